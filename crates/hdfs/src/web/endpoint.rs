//! From a URL's scheme and authority to the servers behind it.

use hadoop::{Address, Config, ConfigError};

use crate::locate;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    WebHdfs,
    SecureWebHdfs,
    HttpFs,
    Hftp,
}

pub(super) struct Endpoint {
    pub dialect: Dialect,
    pub servers: Vec<Address>,
    /// What a delegation token for the cluster may name as its service, other than an address.
    pub token_services: Vec<String>,
    /// The RPC addresses of the same NameNodes, as far as the configuration tells. Their tokens are good here too.
    pub rpc_servers: Vec<Address>,
}

impl Dialect {
    pub fn of_scheme(scheme: &str) -> Option<Dialect> {
        let all = [Dialect::WebHdfs, Dialect::SecureWebHdfs, Dialect::HttpFs, Dialect::Hftp];
        all.into_iter().find(|dialect| dialect.scheme() == scheme)
    }

    pub fn scheme(self) -> &'static str {
        match self {
            Dialect::WebHdfs => "webhdfs",
            Dialect::SecureWebHdfs => "swebhdfs",
            Dialect::HttpFs => "httpfs",
            Dialect::Hftp => "hftp",
        }
    }

    /// `http` or `https`.
    pub(super) fn transport(self) -> &'static str {
        if self == Dialect::SecureWebHdfs { "https" } else { "http" }
    }

    fn default_port(self) -> u16 {
        match self {
            Dialect::WebHdfs => 9870,
            Dialect::SecureWebHdfs => 9871,
            Dialect::HttpFs => 14000,
            Dialect::Hftp => 50070,
        }
    }
}

impl Endpoint {
    pub fn new(dialect: Dialect, authority: &str, config: &Config) -> Result<Endpoint, ConfigError> {
        let (key, port) = (format!("dfs.namenode.{}-address", dialect.transport()), dialect.default_port());
        let literal = vec![Address::parse(authority, port)?];
        let mut servers = match dialect {
            Dialect::HttpFs => literal.clone(),
            _ => locate::addresses(authority, &key, port, config)?,
        };
        let is_nameservice = servers != literal;
        let rpc_servers = match config.default_hdfs()? {
            _ if is_nameservice => locate::namenodes(authority, config).unwrap_or_default(),
            Some(home) => locate::namenodes(&home, config).unwrap_or_default(),
            None => Vec::new(),
        };
        // A NameNode that listens on every interface is found at the host of its RPC address.
        for (server, rpc) in servers.iter_mut().zip(&rpc_servers).filter(|_| is_nameservice) {
            if server.host == "0.0.0.0" {
                server.host.clone_from(&rpc.host);
            }
        }
        // Neither another cluster nor a gateway is shown this cluster's token.
        let port_suffix = format!(":{}", servers[0].port);
        let has_port = |key| config.get(key).ok().flatten().is_some_and(|address| address.ends_with(&port_suffix));
        let is_namenode =
            dialect != Dialect::HttpFs && (servers[0].port == port || config.keys_with_prefix(&key).any(has_port));
        let is_here = |rpc: &Address| is_nameservice || is_namenode && rpc.host.eq_ignore_ascii_case(&servers[0].host);
        let rpc_servers = rpc_servers.into_iter().filter(is_here).collect();
        let token_services = vec![format!("ha-webhdfs:{authority}"), format!("ha-swebhdfs:{authority}")];
        Ok(Endpoint { dialect, servers, token_services, rpc_servers })
    }

    pub fn shown(&self) -> Vec<String> {
        let mut addresses: Vec<_> = self.servers.iter().map(Address::to_string).collect();
        addresses.sort();
        addresses
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nameservice_gives_the_web_ports_of_its_scheme_and_a_host_gives_itself() {
        let mut config = Config::default();
        config.set("fs.defaultFS", "hdfs://prod");
        config.set("dfs.ha.namenodes.prod", "a,b");
        for (kind, a, b) in [("rpc", "one", "two"), ("http", "one:1", "0.0.0.0:2"), ("https", "one", "two:3")] {
            config.set(format!("dfs.namenode.{kind}-address.prod.a"), a);
            config.set(format!("dfs.namenode.{kind}-address.prod.b"), b);
        }
        let find = |dialect, authority| Endpoint::new(dialect, authority, &config).unwrap();
        assert_eq!(find(Dialect::WebHdfs, "prod").shown(), ["one:1", "two:2"]);
        assert_eq!(find(Dialect::SecureWebHdfs, "prod").shown(), ["one:9871", "two:3"]);
        assert_eq!(find(Dialect::HttpFs, "prod").shown(), ["prod:14000"]);
        assert_eq!(find(Dialect::Hftp, "old").shown(), ["old:50070"]);
        let tokens = ["prod", "one", "other"].map(|authority| find(Dialect::WebHdfs, authority).rpc_servers.len());
        assert_eq!(tokens, [2, 1, 0]);
    }
}
