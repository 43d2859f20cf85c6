//! From the authority of a URL to the addresses of its NameNodes.

use hadoop::{Address, Config, ConfigError};

const DEFAULT_PORT: u16 = 8020;

pub(crate) fn namenodes(authority: &str, config: &Config) -> Result<Vec<Address>, ConfigError> {
    addresses(authority, "dfs.namenode.rpc-address", DEFAULT_PORT, config)
}

/// `prefix` begins the keys that hold a nameservice's addresses of one kind.
pub(crate) fn addresses(
    authority: &str,
    prefix: &str,
    default_port: u16,
    config: &Config,
) -> Result<Vec<Address>, ConfigError> {
    let literal = Address::parse(authority, default_port)?;
    // The address has its host in lower case, and nameservices are told apart by case.
    let service = authority.split(':').next().unwrap_or(authority);
    let address_at = |key: String| match config.get(&key)? {
        Some(address) => Address::parse(&address, default_port),
        None => {
            let advice = format!("set it, or dfs.ha.namenodes.{service}, as the cluster's own hdfs-site.xml does");
            Err(ConfigError::Missing { key, advice })
        }
    };
    let members = config.list(&format!("dfs.ha.namenodes.{service}"))?;
    if !members.is_empty() {
        return members.iter().map(|id| address_at(format!("{prefix}.{service}.{id}"))).collect();
    }
    if config.list("dfs.nameservices")?.iter().any(|listed| listed == authority) {
        return Ok(vec![address_at(format!("{prefix}.{service}"))?]);
    }
    Ok(vec![literal])
}

/// Whether the configuration is that of the cluster with these NameNodes, and not one that only knows of it.
pub(crate) fn is_home(namenodes_in_use: &[&Address], config: &Config) -> Result<bool, ConfigError> {
    let mut homes = config.list("dfs.internal.nameservices")?;
    homes.extend(config.default_hdfs()?);
    for home in &homes {
        if namenodes(home, config)?.iter().any(|address| namenodes_in_use.contains(&address)) {
            return Ok(true);
        }
    }
    Ok(homes.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(authority: &str) -> Result<Vec<String>, ConfigError> {
        let mut config = Config::default();
        config.set("dfs.nameservices", "Prod, solo, broken");
        config.set("dfs.ha.namenodes.Prod", "a, b");
        config.set("dfs.namenode.rpc-address.Prod.a", "one:9000");
        config.set("dfs.namenode.rpc-address.Prod.b", "two");
        config.set("dfs.namenode.rpc-address.solo", "three:1");
        Ok(namenodes(authority, &config)?.iter().map(Address::to_string).collect())
    }

    #[test]
    fn a_configuration_is_at_home_only_in_its_default_and_internal_clusters() {
        let mut config = Config::default();
        let is_at_home = |config: &Config, host| is_home(&[&Address::parse(host, 8020).unwrap()], config).unwrap();
        assert!(is_at_home(&config, "any"));
        config.set("fs.defaultFS", "hdfs://new/");
        config.set("dfs.internal.nameservices", "side");
        config.set("dfs.ha.namenodes.side", "a");
        config.set("dfs.namenode.rpc-address.side.a", "one");
        assert!(is_at_home(&config, "new:8020") && is_at_home(&config, "one") && !is_at_home(&config, "old"));
    }

    #[test]
    fn a_nameservice_gives_its_namenodes_and_a_host_gives_itself() {
        assert_eq!(resolve("Prod").unwrap(), ["one:9000", "two:8020"]);
        assert_eq!(resolve("Prod:8020").unwrap(), ["one:9000", "two:8020"]);
        assert_eq!(resolve("solo").unwrap(), ["three:1"]);
        assert_eq!(resolve("other").unwrap(), ["other:8020"]);
        assert!(resolve("broken").unwrap_err().to_string().contains("dfs.namenode.rpc-address.broken is not set"));
    }
}
