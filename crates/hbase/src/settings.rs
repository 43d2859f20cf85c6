//! What `hbase-site.xml` and a URL say of a cluster.

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hadoop::{Address, Backoff, Config, ConfigError, KerberosService};

use crate::Location;

pub const SITE_FILE: &str = "hbase-site.xml";
const QUORUM: &str = "hbase.zookeeper.quorum";
const USUAL_PRINCIPAL: &str = "hbase/_HOST";

pub(crate) struct Settings {
    pub quorum: Vec<Address>,
    pub znode: String,
    pub rpc_timeout: Duration,
    /// For a cluster that has answered: long enough for a dead server to be missed, and its log replayed.
    pub outage: Backoff,
    /// For one that never has, which is more likely a wrong address.
    pub first_contact: Backoff,
    pub master: KerberosService,
    pub region_server: KerberosService,
}

/// Adds HBase's configuration to Hadoop's. It is in `directory` if that has one, or else where HBase's commands find it.
pub fn configure(mut config: Config, directory: Option<&Path>) -> Result<Config, ConfigError> {
    let path_in = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let has_it = |directory: &PathBuf| directory.join(SITE_FILE).exists();
    let directory = (directory.map(PathBuf::from).filter(has_it))
        .or_else(|| path_in("HBASE_CONF_DIR"))
        .or_else(|| Some(config.beside(SITE_FILE.as_ref())?.parent()?.into()))
        .or_else(|| path_in("HBASE_HOME").map(|home| home.join("conf")).filter(has_it))
        .or_else(|| Some("/etc/hbase/conf".into()).filter(has_it));
    if let Some(directory) = directory {
        let file = directory.join(SITE_FILE);
        file.metadata().map_err(|cause| ConfigError::Unreadable { file: file.clone(), cause })?;
        config.add_file(&directory.join("core-site.xml"))?;
        config.add_file(&file)?;
        // HBase has a switch of its own. Without its file, it is taken to be as secure as its Hadoop.
        let method = config.get("hbase.security.authentication")?.unwrap_or("simple".into());
        config.set("hadoop.security.authentication", method);
    }
    Ok(config)
}

impl Settings {
    pub fn new(location: &Location, config: &Config) -> Result<Settings, ConfigError> {
        let znode = Some(location.znode.clone()).filter(|it| !it.is_empty()).or(config.get("zookeeper.znode.parent")?);
        let service = |key| {
            let principal = config.get(key)?.unwrap_or(USUAL_PRINCIPAL.into());
            KerberosService::new(principal, "hbase.rpc.protection", config)
        };
        let patience = config.timeout("hbase.client.operation.timeout", Duration::from_mins(10))?;
        let (first, longest) = (Duration::from_millis(50), Duration::from_secs(3));
        Ok(Settings {
            quorum: quorum(&location.quorum, config)?,
            znode: znode.unwrap_or("/hbase".into()).trim_end_matches('/').into(),
            rpc_timeout: config.timeout("hbase.rpc.timeout", Duration::from_secs(60))?,
            outage: Backoff::new(first, longest, patience),
            first_contact: Backoff::new(first, longest, patience.min(Duration::from_secs(5))),
            master: service("hbase.master.kerberos.principal")?,
            region_server: service("hbase.regionserver.kerberos.principal")?,
        })
    }
}

/// In a URL, the last host's port is that of each host without one.
fn quorum(typed: &str, config: &Config) -> Result<Vec<Address>, ConfigError> {
    let port = config.parse("hbase.zookeeper.property.clientPort")?.unwrap_or(2181);
    let (hosts, port) = match typed.rsplit(',').next().filter(|last| !last.is_empty()) {
        Some(last) => (typed.split(',').map(String::from).collect(), Address::parse(last, port)?.port),
        None => (config.list(QUORUM)?, port),
    };
    if hosts.is_empty() {
        let advice = "write hbase://ZOOKEEPER_HOST:PORT/TABLE, or set HBASE_CONF_DIR".into();
        return Err(ConfigError::Missing { key: QUORUM.into(), advice });
    }
    hosts.iter().map(|host| Address::parse(host, port)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_comes_before_the_configuration() {
        let mut config = Config::default();
        config.set(QUORUM, "x, y:1");
        let hosts = |typed| Vec::from_iter(quorum(typed, &config).unwrap().iter().map(Address::to_string)).join(" ");
        assert_eq!(["a,b:7", "a:6,b", ""].map(hosts), ["a:7 b:7", "a:6 b:2181", "x:2181 y:1"]);
        assert!(quorum("", &Config::default()).is_err());
    }
}
