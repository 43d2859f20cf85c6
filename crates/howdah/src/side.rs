//! Each side's configuration, login and route. Two clusters seldom share any of them.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use hadoop::{Address, Config, ConfigError, Dialer, Identity, KerberosOptions, LoginOptions};
use repository::{Access, Secret};
use schemars::JsonSchema;
use serde::Deserialize;
use store::{Credentials, Place, Time};

use crate::exit::invalid;
use crate::on_yarn::Carried;
use crate::on_yarn::cabin::{self, Cabin};

#[derive(clap::Args, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[command(next_help_heading = "Cluster")]
pub struct Side {
    /// The Hadoop configuration directory [default: HADOOP_CONF_DIR]
    #[arg(long, value_name = "DIR")]
    pub conf: Option<PathBuf>,

    /// Log in to Kerberos with this keytab
    #[arg(long, value_name = "FILE")]
    keytab: Option<PathBuf>,

    /// The Kerberos principal [default: the keytab's first, or the ticket cache's]
    #[arg(long, value_name = "NAME")]
    principal: Option<String>,

    /// The Kerberos ticket cache [default: KRB5CCNAME]
    #[arg(long, value_name = "CACHE")]
    #[serde(alias = "ticket-cache")]
    ticket_cache: Option<String>,

    /// Connect through this SOCKS5 proxy, such as `howdah relay` or `ssh -D`
    #[arg(long, value_name = "HOST:PORT")]
    via: Option<String>,

    /// A file with the relay's USER:PASSWORD [default: the value of HOWDAH_RELAY_CREDENTIAL]
    #[arg(long, value_name = "FILE")]
    #[serde(alias = "via-credential")]
    via_credential: Option<String>,

    /// A file with a repository's key or passphrase. A repository that is made with one is encrypted
    #[arg(long, value_name = "FILE", help_heading = "Repository")]
    #[serde(skip)]
    pub key_file: Option<PathBuf>,

    /// Read a repository in S3 as it was then, whatever has been written or deleted over it since
    #[arg(long, value_name = "WHEN", help_heading = "Repository")]
    #[serde(skip)]
    pub as_of: Option<String>,

    /// In a container: whether the client's `conf` had HBase's file. Such a side takes nothing from any other.
    #[arg(skip)]
    #[serde(skip)]
    had_hbase_site: Option<bool>,
}

/// Declares the options of [`Side`] again for one of two sides.
macro_rules! side {
    ($name:ident, $side:literal) => {
        #[derive(clap::Args, Clone, Default)]
        struct $name {
            #[arg(long = concat!($side, "-conf"), id = concat!($side, "-conf"), value_name = "DIR")]
            #[arg(help = concat!("--conf for the ", $side, " alone"))]
            conf: Option<PathBuf>,

            #[arg(long = concat!($side, "-keytab"), id = concat!($side, "-keytab"), value_name = "FILE")]
            #[arg(help = concat!("--keytab for the ", $side, " alone"))]
            keytab: Option<PathBuf>,

            #[arg(long = concat!($side, "-principal"), id = concat!($side, "-principal"), value_name = "NAME")]
            #[arg(help = concat!("--principal for the ", $side, " alone"))]
            principal: Option<String>,

            #[arg(long = concat!($side, "-ticket-cache"), id = concat!($side, "-ticket-cache"), value_name = "CACHE")]
            #[arg(help = concat!("--ticket-cache for the ", $side, " alone"))]
            ticket_cache: Option<String>,

            #[arg(long = concat!($side, "-via"), id = concat!($side, "-via"), value_name = "HOST:PORT")]
            #[arg(help = concat!("--via for the ", $side, " alone"))]
            via: Option<String>,

            #[arg(long = concat!($side, "-via-credential"), id = concat!($side, "-via-credential"), value_name = "FILE")]
            #[arg(help = concat!("--via-credential for the ", $side, " alone"))]
            via_credential: Option<String>,
        }

        impl $name {
            fn or(&self, both: &Side) -> Side {
                let $name { conf, keytab, principal, ticket_cache, via, via_credential } = self.clone();
                Side { conf, keytab, principal, ticket_cache, via, via_credential, ..Side::default() }.or(both)
            }
        }
    };
}

side!(SourceSide, "source");
side!(TargetSide, "target");

#[derive(clap::Args, Default)]
pub struct Sides {
    #[command(flatten)]
    both: Side,
    #[command(flatten)]
    source: SourceSide,
    #[command(flatten)]
    target: TargetSide,
}

impl Side {
    pub fn carried(carried: &Carried) -> Side {
        let Carried { directory, key_file, as_of, has_hbase_site, .. } = carried.clone();
        Side { conf: Some(directory), key_file, as_of, had_hbase_site: Some(has_hbase_site), ..Side::default() }
    }

    pub fn has_hbase_site(&self) -> bool {
        self.had_hbase_site.unwrap_or_else(|| self.conf.as_ref().is_some_and(|it| it.join(hbase::SITE_FILE).exists()))
    }

    /// With a keytab or a ticket cache of its own, it takes no part of the other's login.
    pub fn or(self, other: &Side) -> Side {
        if self.had_hbase_site.is_some() {
            return self;
        }
        let other = other.clone();
        let (keytab, principal, ticket_cache) = match (self.keytab, self.principal, self.ticket_cache) {
            (None, principal, None) => (other.keytab, principal.or(other.principal), other.ticket_cache),
            own => own,
        };
        let (via, via_credential) = (self.via.or(other.via), self.via_credential.or(other.via_credential));
        let (key_file, as_of) = (self.key_file.or(other.key_file), self.as_of.or(other.as_of));
        let conf = self.conf.or(other.conf);
        Side { conf, keytab, principal, ticket_cache, via, via_credential, key_file, as_of, had_hbase_site: None }
    }

    pub fn start_paths_from(&mut self, directory: &Path) {
        [&mut self.conf, &mut self.keytab].into_iter().flatten().for_each(|path| *path = directory.join(&*path));
        self.via_credential.iter_mut().for_each(|path| *path = directory.join(&*path).display().to_string());
    }

    pub fn resolve(&self, url: &OsStr) -> store::Result<Place> {
        store::resolve(url, self)
    }

    /// Also takes `REPOSITORY/.snapshot/POINT/PATH`.
    pub async fn resolve_tree(&self, url: &OsStr) -> store::Result<Place> {
        backup::stored::tree_at(self.resolve(url)?, || self.access()).await
    }

    /// `--as-of` must not be given and go unheeded.
    pub fn check_as_of(&self, trees: &[&Place]) -> store::Result<()> {
        let is_a_point = |tree: &&Place| tree.store.is_frozen(&tree.path) && tree.store.snapshots().is_none();
        match self.as_of.is_some() && !trees.iter().any(is_a_point) {
            true => Err(invalid("--as-of reads a restore point; name one, as in REPOSITORY/.snapshot/latest")),
            false => Ok(()),
        }
    }

    pub fn access(&self) -> store::Result<Access> {
        let moment = |text| {
            backup::when::moment(text, &cabin::now().to_zoned_datetime(jiff::tz::TimeZone::system()))
                .map_err(|it| invalid(it).at("--as-of"))
        };
        let as_of = self.as_of.as_deref().map(moment).transpose()?.map(|time| Time(time.as_nanosecond()));
        Ok(Access { secret: self.key_file.as_deref().map(Secret::read).transpose()?, as_of, ..Access::default() })
    }
}

impl Credentials for Side {
    fn config(&self) -> Result<Config, ConfigError> {
        let mut config = self.conf.as_deref().map_or_else(Config::from_env, Config::load)?;
        if let Some(via) = &self.via {
            config.set(Dialer::RELAY_KEY, relay_address(via)?.to_string());
        }
        if let Some(file) = &self.via_credential {
            config.set(Dialer::RELAY_CREDENTIAL_KEY, file);
        }
        Ok(config)
    }

    fn identity(&self, config: &Config) -> Result<Identity, ConfigError> {
        let (keytab, principal, ticket_cache) =
            (self.keytab.clone(), self.principal.clone(), self.ticket_cache.clone());
        let kerberos = KerberosOptions { keytab, principal, ticket_cache };
        let log_in = || Identity::new(config, LoginOptions { kerberos, ..LoginOptions::from_env() });
        // A KDC that is down must not hold up other jobs, or a signal.
        if self.keytab.is_some() { tokio::task::block_in_place(log_in) } else { log_in() }
    }
}

/// The error does not quote the text, in which a password may have been typed.
fn relay_address(text: &str) -> Result<Address, ConfigError> {
    let bare = ["socks5://", "socks5h://"].iter().find_map(|scheme| text.strip_prefix(scheme)).unwrap_or(text);
    // A port alone, as `ssh -D` takes it, would be read as an IP address.
    let address = Address::parse(bare.trim_end_matches('/'), Dialer::RELAY_PORT).ok();
    address.filter(|address| address.host.parse::<u32>().is_err()).ok_or_else(|| ConfigError::Value {
        setting: "--via".into(),
        expected: "HOST:PORT, and give any credential in HOWDAH_RELAY_CREDENTIAL or with --via-credential",
    })
}

impl Sides {
    /// The source's, and the target's.
    pub fn each(&self) -> [Side; 2] {
        cabin::get().map_or_else(|| [self.source.or(&self.both), self.target.or(&self.both)], Cabin::sides)
    }
}
