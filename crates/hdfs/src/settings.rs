//! The client's side of `hdfs-site.xml`.

use std::time::Duration;

use hadoop::{Config, ConfigError};

#[derive(Debug)]
pub(crate) struct Settings {
    /// How long a DataNode may stay silent.
    pub socket_timeout: Duration,
    pub use_datanode_hostname: bool,
    pub block_size: Option<u64>,
    pub replication: Option<u16>,
    /// Nothing if the configuration does not say.
    pub trash_is_on: Option<bool>,
}

impl Settings {
    pub fn new(config: &Config) -> Result<Settings, ConfigError> {
        Ok(Settings {
            socket_timeout: config.timeout("dfs.client.socket-timeout", Duration::from_secs(60))?,
            use_datanode_hostname: config.flag("dfs.client.use.datanode.hostname")?.unwrap_or(false),
            block_size: config.size("dfs.blocksize")?,
            replication: config.parse("dfs.replication")?,
            trash_is_on: config.parse::<f64>("fs.trash.interval")?.map(|minutes| minutes > 0.0),
        })
    }
}
