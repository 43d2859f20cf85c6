//! The NameNodes that a configuration speaks for.

use super::{Config, ConfigError};
use crate::Address;

const RPC_ADDRESS: &str = "dfs.namenode.rpc-address";
const DEFAULT_PORT: u16 = 8020;

impl Config {
    /// The authority in `fs.defaultFS`, if that is an `hdfs://` URL.
    pub fn default_hdfs(&self) -> Result<Option<String>, ConfigError> {
        let default = self.get("fs.defaultFS")?.unwrap_or_default();
        Ok(default.strip_prefix("hdfs://").and_then(|rest| rest.split('/').next()).map(str::to_owned))
    }

    /// Every RPC address given for one nameservice, or with `None` for any, the default file system included.
    pub(crate) fn namenodes(&self, nameservice: Option<&str>) -> Result<Vec<Address>, ConfigError> {
        let prefix = nameservice.map_or(RPC_ADDRESS.to_owned(), |name| format!("{RPC_ADDRESS}.{name}"));
        let mut authorities = Vec::new();
        for key in self.keys_with_prefix(&prefix).filter(|key| *key == prefix || key[prefix.len()..].starts_with('.')) {
            authorities.extend(self.get(key)?);
        }
        if nameservice.is_none() {
            authorities.extend(self.default_hdfs()?);
        }
        authorities.iter().map(|authority| Address::parse(authority, DEFAULT_PORT)).collect()
    }
}
