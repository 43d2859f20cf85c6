//! Gathers the configuration, logins and keys that a command would have used on this host.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use hadoop::{Config, Dialer, RelayCredential, Token};
use store::Result;

use super::Leg;
use super::luggage::{Carried, Luggage};
use crate::exit::invalid;

const KEYS_OF_FILES: [&str; 5] = [
    "ssl.client.truststore.location",
    "ssl.client.keystore.location",
    "fs.gs.auth.service.account.json.keyfile",
    "google.cloud.auth.service.account.json.keyfile",
    Dialer::RELAY_CREDENTIAL_KEY,
];
/// How the URLs of each cloud begin, and how its variables do. Those of a cloud that is not used stay here.
const CLOUDS: [(&[&str], &str); 3] = [(&["s3"], "AWS_"), (&["gs:"], "GOOGLE_"), (&["abfs", "az:"], "AZURE_")];
/// Each with where that file is by default, from the home directory.
const VARIABLES_OF_FILES: [(&str, &str); 7] = [
    ("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials"),
    ("AWS_CONFIG_FILE", ".aws/config"),
    ("AWS_WEB_IDENTITY_TOKEN_FILE", ""),
    ("GOOGLE_APPLICATION_CREDENTIALS", ".config/gcloud/application_default_credentials.json"),
    ("AZURE_FEDERATED_TOKEN_FILE", ""),
    ("KRB5_CONFIG", ""),
    ("SSL_CERT_FILE", ""),
];

#[derive(Default)]
pub struct Packing {
    pub files: BTreeMap<PathBuf, Vec<u8>>,
    pub variables: BTreeMap<String, OsString>,
}

/// How a side is to log in and connect, over there.
pub struct Terms<'a> {
    pub tokens: &'a [Token],
    pub takes_keytab: bool,
    /// The containers are in its network, and need no relay to it.
    pub is_near: bool,
}

impl Packing {
    /// Returns where it will be.
    pub fn add(&mut self, bytes: Vec<u8>) -> PathBuf {
        let path = Luggage::path(&self.files.len().to_string());
        self.files.insert(path.clone(), bytes);
        path
    }

    pub fn add_file(&mut self, file: &Path) -> Result<PathBuf> {
        Ok(self.add(hadoop::small_file::read(file).map_err(|error| invalid(error).at(file.display()))?))
    }

    pub fn add_leg(&mut self, name: &str, leg: &Leg, mut config: Config, terms: Terms) -> Result<Carried> {
        let key_file = leg.side.key_file.as_deref().map(|file| self.add_file(file)).transpose()?;
        let (as_of, has_hbase_site) = (leg.side.as_of.clone(), leg.side.has_hbase_site());
        let carried = Carried {
            directory: Luggage::path(name),
            key_file,
            as_of,
            is_of_hbase: leg.is_of_hbase(),
            has_hbase_site,
            stores: BTreeMap::new(),
        };
        config.fill_from(&config.sibling(&config.get("hadoop.ssl.client.conf")?.unwrap_or("ssl-client.xml".into()))?);
        if terms.is_near {
            [Dialer::RELAY_KEY, Dialer::RELAY_CREDENTIAL_KEY].into_iter().for_each(|key| config.set(key, ""));
        }
        // Many a configuration names one that is absent, which is no error until it is needed.
        for key in KEYS_OF_FILES {
            if let Some(there) = config.get(key)?.and_then(|file| self.add_file(file.as_ref()).ok()) {
                config.set(key, there.to_string_lossy());
            }
        }
        if let Ok(identity) = &leg.identity {
            let keytab =
                identity.keytab().filter(|_| terms.takes_keytab).map(|file| self.add_file(file)).transpose()?;
            identity.hand_over(&mut config, &carried.token_file(), keytab.as_deref());
        }
        if leg.is_of_hbase() {
            let mut of_hbase = hbase::configure(config.clone(), leg.side.conf.as_deref())?;
            of_hbase.set(
                "hbase.security.authentication",
                of_hbase.get("hadoop.security.authentication")?.unwrap_or_default(),
            );
            for key in KEYS_OF_FILES.into_iter().chain([Dialer::RELAY_KEY]) {
                of_hbase.set(key, config.get(key)?.unwrap_or_default());
            }
            self.files.insert(carried.directory.join(hbase::SITE_FILE), of_hbase.to_xml().into());
        }
        self.files.insert(carried.directory.join("core-site.xml"), config.to_xml().into());
        self.files.insert(carried.token_file(), Token::write_all(terms.tokens));
        Ok(carried)
    }

    pub fn add_variables<'a>(&mut self, urls: impl Iterator<Item = &'a String>) {
        let urls = Vec::from_iter(urls.map(|url| url.to_lowercase()));
        let is_used = |starts: &[&str]| starts.iter().any(|start| urls.iter().any(|url| url.starts_with(start)));
        let cloud_of = |name: &str| CLOUDS.into_iter().find(|(_, prefix)| name.starts_with(prefix));
        for (name, value) in env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value))) {
            if cloud_of(&name).map_or(name == RelayCredential::VARIABLE, |(starts, _)| is_used(starts)) {
                self.variables.insert(name, value);
            }
        }
        for (name, usual) in VARIABLES_OF_FILES.into_iter().filter(|it| cloud_of(it.0).is_none_or(|it| is_used(it.0))) {
            let file = env::var_os(name).map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(usual)));
            if let Some(there) = file.and_then(|file| self.add_file(&file).ok()) {
                self.variables.insert(name.into(), there.into());
            }
        }
        // Times are typed and shown in this host's zone.
        let zone = jiff::tz::TimeZone::system().iana_name().map(OsString::from);
        self.variables.extend(env::var_os("TZ").or(zone).map(|zone| ("TZ".into(), zone)));
    }
}
