//! The table `[serve]` of `howdah.toml`.

use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroU64};
use std::path::{Path, PathBuf};

use jiff::civil::Time;
use schemars::JsonSchema;
use serde::Deserialize;
use server::{Budget, Channels, Home, Webhook};
use store::Result;

use super::on_alert::OnAlert;
use crate::exit::invalid;
use crate::jobs;
use crate::jobs::CommandLine;
use crate::rate::bandwidth_setting;

const USUAL_ADDRESS: &str = "127.0.0.1:9877";
const USUAL_CONCURRENCY: NonZeroU16 = NonZeroU16::new(4).unwrap();

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Serving {
    /// The time zone of schedules, retention and ingests [default: this host's]
    pub zone: Option<String>,
    /// The service's directory [default: /var/lib/howdah for /etc/howdah/howdah.toml; outside /etc, howdah.state beside the file]
    state: Option<PathBuf>,
    /// How many backups, drills and prunes run at once [default: 4]
    concurrency: Option<NonZeroU16>,
    /// What all runs together may read in a second, or that from times of day, as { "08:00" = "20MiB", "20:00" = "unlimited" }
    bandwidth: Option<Rates>,
    /// A URL that alerts are posted to
    webhook: Option<String>,

    /// A line for `sh`, or a program and its arguments, to run for each alert
    #[serde(alias = "on-alert")]
    on_alert: Option<CommandLine>,
    /// HOST:PORT for the status page and the metrics, or a port on loopback [default: 127.0.0.1:9877]
    listen: Option<Address>,
    /// A file with the token that the page and the metrics ask for
    #[serde(alias = "token-file")]
    token_file: Option<PathBuf>,
    /// Serve them over TLS, with this chain of certificates, as PEM
    #[serde(alias = "tls-certificate")]
    tls_certificate: Option<PathBuf>,
    /// Its key, as PEM
    #[serde(alias = "tls-key")]
    tls_key: Option<PathBuf>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = r#"write it as "100MiB", or as { "08:00" = "20MiB", "20:00" = "unlimited" }"#)]
enum Rates {
    Always(String),
    From(BTreeMap<String, String>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = r#"write it as "HOST:PORT""#)]
enum Address {
    Port(u16),
    Text(String),
}

impl Serving {
    pub fn start_paths_from(&mut self, directory: &Path) {
        let paths = [&mut self.token_file, &mut self.tls_certificate, &mut self.tls_key];
        paths.into_iter().flatten().for_each(|path| *path = directory.join(&*path));
    }

    /// Two files in one directory each have their own.
    pub(super) fn home(&self, file: &Path) -> Home {
        let (directory, name) = (file.parent().unwrap_or(file), file.file_stem().unwrap_or_default());
        Home(match &self.state {
            Some(state) => directory.join(state),
            None if file.starts_with("/etc") && name == "howdah" => "/var/lib/howdah".into(),
            None if file.starts_with("/etc") => Path::new("/var/lib/howdah").join(name).with_added_extension("state"),
            None => file.with_extension("state"),
        })
    }

    pub(super) fn web(&self, typed: Option<&String>) -> Result<server::web::Settings> {
        let listen = typed.cloned().unwrap_or(match &self.listen {
            Some(Address::Port(port)) => port.to_string(),
            Some(Address::Text(text)) => text.clone(),
            None => USUAL_ADDRESS.into(),
        });
        if self.tls_certificate.is_some() != self.tls_key.is_some() {
            return Err(invalid("TLS takes both tls_certificate and tls_key"));
        }
        let tls = self.tls_certificate.clone().zip(self.tls_key.clone());
        Ok(server::web::Settings { listen, token_file: self.token_file.clone(), tls })
    }

    pub(super) fn concurrency(&self) -> NonZeroU16 {
        self.concurrency.unwrap_or(USUAL_CONCURRENCY)
    }

    pub(super) fn channels(&self, file: &Path) -> Result<Channels> {
        let blank = || invalid("it is empty; write a command, or leave the key out").at("on_alert");
        let words = self.on_alert.as_ref().map(|line| line.words("-c").ok_or_else(blank)).transpose()?;
        let command = words.map(|words| Box::new(OnAlert { words, directory: file.with_file_name("") }) as _);
        Ok(Channels { webhook: self.webhook.as_deref().map(Webhook::new).transpose()?, command })
    }

    pub(super) fn budget(&self) -> Result<Budget> {
        let mut rates = BTreeMap::new();
        match &self.bandwidth {
            None => {}
            Some(Rates::Always(text)) => _ = rates.insert(Time::midnight(), rate(text)?),
            Some(Rates::From(times)) => {
                for (time, text) in times {
                    let unclear = || invalid(format!("{time:?} is no time of day, or comes twice; write it as 08:00"));
                    let from = backup::when::time_of_day(time).filter(|from| !rates.contains_key(from));
                    rates.insert(from.ok_or_else(|| unclear().at("bandwidth"))?, rate(text)?);
                }
            }
        }
        Ok(Budget { rates, zone: jobs::zone(self.zone.as_ref())? })
    }
}

fn rate(text: &str) -> Result<Option<NonZeroU64>> {
    let is_limited = !text.trim().eq_ignore_ascii_case("unlimited");
    bandwidth_setting(is_limited.then_some(text))
}
