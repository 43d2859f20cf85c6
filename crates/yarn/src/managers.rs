//! The ResourceManagers that a configuration names.

use std::path::Path;

use hadoop::{Address, Config, ConfigError};

const SITE_FILE: &str = "yarn-site.xml";
pub(crate) const PRINCIPAL_KEY: &str = "yarn.resourcemanager.principal";
/// The key of each of its services, and the usual port.
pub(crate) const FOR_CLIENTS: (&str, u16) = ("yarn.resourcemanager.address", 8032);
pub(crate) const FOR_MASTERS: (&str, u16) = ("yarn.resourcemanager.scheduler.address", 8030);

/// Adds `yarn-site.xml`: the one beside the other files, or else the one in `YARN_CONF_DIR`.
pub fn configure(mut config: Config) -> Result<Config, ConfigError> {
    let elsewhere = std::env::var_os("YARN_CONF_DIR").map(|directory| Path::new(&directory).join(SITE_FILE));
    let mut site = config.sibling(SITE_FILE)?;
    if let Some(file) = elsewhere.filter(|_| config.beside(Path::new(SITE_FILE)).is_none()) {
        site.add_file(&file)?;
    }
    config.fill_from(&site);
    Ok(config)
}

pub fn is_configured(config: &Config) -> bool {
    addresses(config, FOR_CLIENTS).is_ok()
}

/// The principal that is to renew an application's delegation tokens.
pub fn renewer(config: &Config) -> Result<String, ConfigError> {
    let host = addresses(config, FOR_CLIENTS)?.swap_remove(0).host;
    Ok(hadoop::principal_on(&config.get(PRINCIPAL_KEY)?.unwrap_or_default(), &host))
}

/// Never empty. A standby does not listen on them.
pub(crate) fn addresses(config: &Config, (key, port): (&str, u16)) -> Result<Vec<Address>, ConfigError> {
    let ids = config.list("yarn.resourcemanager.ha.rm-ids")?;
    let is_ha = config.flag("yarn.resourcemanager.ha.enabled")? == Some(true) && !ids.is_empty();
    let suffixes = if is_ha { ids.iter().map(|id| format!(".{id}")).collect() } else { vec![String::new()] };
    let address = |suffix: String| {
        let key = format!("{key}{suffix}");
        let named = [config.get(&key)?, config.get(&format!("yarn.resourcemanager.hostname{suffix}"))?];
        let advice = format!("put the cluster's {SITE_FILE} in the configuration directory, or in YARN_CONF_DIR");
        let named = named.into_iter().flatten().find(|it| !it.starts_with("0.0.0.0"));
        Address::parse(&named.ok_or(ConfigError::Missing { key, advice })?, port)
    };
    suffixes.into_iter().map(address).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_manager_of_a_pair_is_at_its_address_or_else_its_host() {
        let mut config = Config::default();
        let shown = |config: &Config, service| {
            Vec::from_iter(addresses(config, service).unwrap().iter().map(Address::to_string))
        };
        config.set("yarn.resourcemanager.hostname", "0.0.0.0");
        assert!(!is_configured(&config));
        config.set("yarn.resourcemanager.hostname", "solo");
        assert_eq!(shown(&config, FOR_MASTERS), ["solo:8030"]);
        config.set("yarn.resourcemanager.ha.enabled", "true");
        config.set("yarn.resourcemanager.ha.rm-ids", "a, b");
        config.set("yarn.resourcemanager.hostname.a", "one");
        config.set("yarn.resourcemanager.address.b", "two:1");
        assert_eq!(shown(&config, FOR_CLIENTS), ["one:8032", "two:1"]);
    }
}
