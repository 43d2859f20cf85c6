//! A key provider's URI, `kms://https@host1;host2:9600/kms`, and the servers that it stands for.

use reqwest::Url;

use crate::{Config, ConfigError};

const KEY: &str = "hadoop.security.key.provider.path";
/// Hadoop 2.7 has only this one.
const OLD_KEY: &str = "dfs.encryption.key.provider.uri";

#[derive(Debug)]
pub(super) struct Provider {
    pub uri: String,
    pub servers: Vec<Url>,
}

impl Provider {
    /// The NameNode's word counts first, since the configuration may be another cluster's.
    pub(super) fn find(from_namenode: Option<&str>, is_home: bool, config: &Config) -> Result<Provider, ConfigError> {
        let ignores_namenode = config.flag("dfs.client.ignore.namenode.default.kms.uri")?.unwrap_or(false);
        let from_namenode = from_namenode.filter(|uri| !uri.is_empty() && !ignores_namenode).map(str::to_owned);
        if from_namenode.is_none() && !is_home {
            // Another cluster's key of the same name would decrypt without complaint, into garbage.
            let advice = "its NameNode names no KMS, and fs.defaultFS is another cluster; give this side its own \
                          configuration with --source-conf or --target-conf";
            return Err(ConfigError::Missing { key: format!("this cluster's {KEY}"), advice: advice.into() });
        }
        let uri = from_namenode.or(config.get(KEY)?).or(config.get(OLD_KEY)?).ok_or_else(|| ConfigError::Missing {
            key: KEY.into(),
            advice: "set it to the cluster's KMS, which holds the keys of its encryption zones".into(),
        })?;
        let expected = "a KMS, as in kms://https@HOST1;HOST2:9600/kms";
        let servers = servers(&uri).ok_or(ConfigError::Value { setting: KEY.into(), expected })?;
        Ok(Provider { uri, servers })
    }
}

fn servers(uri: &str) -> Option<Vec<Url>> {
    let (scheme, rest) =
        uri.strip_prefix("kms://")?.split_once('@').filter(|(it, _)| matches!(*it, "http" | "https"))?;
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let (hosts, port) = authority.split_at(authority.rfind(':').unwrap_or(authority.len()));
    let url = |host: &str| Url::parse(&format!("{scheme}://{host}{port}{}", path.trim_end_matches('/'))).ok();
    hosts.split(';').map(|host| url(host).filter(|_| !host.is_empty())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_host_gets_the_scheme_port_and_path() {
        let urls = |uri| servers(uri).map(|urls| urls.iter().map(Url::to_string).collect::<Vec<_>>().join(" "));
        assert_eq!(urls("kms://https@a;b:9600/kms/").unwrap(), "https://a:9600/kms https://b:9600/kms");
        assert_eq!(urls("kms://http@a/kms").unwrap(), "http://a/kms");
        for uri in ["jceks://file/keys", "kms://a:1/kms", "kms://ftp@a/kms", "kms://http@/kms", "kms://http@a:x/kms"] {
            assert_eq!(urls(uri), None, "{uri}");
        }
    }

    #[test]
    fn the_namenode_is_believed_before_the_configuration() {
        let mut config = Config::default();
        assert!(Provider::find(Some(""), true, &config).is_err());
        config.set(OLD_KEY, "kms://http@old/kms");
        assert_eq!(Provider::find(None, true, &config).unwrap().uri, "kms://http@old/kms");
        assert!(Provider::find(None, false, &config).is_err());
        assert_eq!(Provider::find(Some("kms://http@nn/kms"), false, &config).unwrap().uri, "kms://http@nn/kms");
    }
}
