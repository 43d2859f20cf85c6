//! What the configuration says of one nameservice and its NameNodes.

use std::net::{ToSocketAddrs, UdpSocket};
use std::path::PathBuf;

use hadoop::access::Account;
use hadoop::{Address, Config};
use reqwest::Url;
use store::Result;

use crate::invalid;

pub(crate) const SHARED_EDITS: &str = "dfs.namenode.shared.edits.dir";
pub(crate) const RPC_ADDRESS: &str = "dfs.namenode.rpc-address";
const RPC_PORT: u16 = 8020;

/// Those that Hadoop also reads with a nameservice and a NameNode after them.
const SUFFIXED_KEYS: [&str; 19] = [
    RPC_ADDRESS,
    SHARED_EDITS,
    "dfs.namenode.rpc-bind-host",
    "dfs.namenode.servicerpc-address",
    "dfs.namenode.servicerpc-bind-host",
    "dfs.namenode.lifeline.rpc-address",
    "dfs.namenode.http-address",
    "dfs.namenode.https-address",
    "dfs.namenode.name.dir",
    "dfs.namenode.keytab.file",
    "dfs.namenode.kerberos.principal",
    "dfs.ha.fencing.methods",
    "dfs.ha.zkfc.port",
    "dfs.ha.automatic-failover.enabled",
    "ha.zookeeper.quorum",
    "ha.zookeeper.session-timeout.ms",
    "ha.zookeeper.parent-znode",
    "ha.zookeeper.acl",
    "ha.zookeeper.auth",
];

pub struct Nameservice {
    pub name: String,
    /// Two or more.
    pub(crate) members: Vec<Member>,
    /// The one on this host.
    pub(crate) local: Option<usize>,
    pub(crate) is_automatic: bool,
    pub(crate) shared_edits: Option<SharedEdits>,
}

pub(crate) struct Member {
    pub id: String,
    /// Where its state is changed.
    pub address: Address,
    /// Where its health is asked.
    pub lifeline: Address,
    pub controller: Address,
    /// As this NameNode sees it.
    pub config: Config,
}

pub(crate) enum SharedEdits {
    Quorum { journal: String, nodes: Vec<Address> },
    Directory(PathBuf),
}

/// Each NameNode of a nameservice, with the configuration in which its own settings stand under the plain keys.
pub(crate) fn views(config: &Config, nameservice: &str) -> Result<Vec<(String, Config)>> {
    let view = |id: String| {
        let mut view = config.clone();
        for key in SUFFIXED_KEYS {
            let own = config.get(&format!("{key}.{nameservice}.{id}"))?;
            own.or(config.get(&format!("{key}.{nameservice}"))?).into_iter().for_each(|value| view.set(key, value));
        }
        Ok((id, view))
    };
    config.list(&format!("dfs.ha.namenodes.{nameservice}"))?.into_iter().map(view).collect()
}

pub(crate) fn address(config: &Config, key: &str) -> Result<Option<Address>> {
    Ok(config.get(key)?.map(|text| Address::parse(&text, RPC_PORT)).transpose()?)
}

impl SharedEdits {
    pub(crate) fn read(config: &Config) -> Result<Option<SharedEdits>> {
        let Some(value) = config.get(SHARED_EDITS)? else { return Ok(None) };
        Ok(Some(match metadata::quorum(&value).map_err(invalid)? {
            Some((journal, nodes)) => SharedEdits::Quorum { journal, nodes },
            None => SharedEdits::Directory(
                Url::parse(&value).ok().and_then(|it| it.to_file_path().ok()).unwrap_or(value.into()),
            ),
        }))
    }
}

impl Nameservice {
    /// The one in `dfs.nameservice.id`, the only one, that of a NameNode on this host, or the default file system.
    pub fn find(config: &Config) -> Result<Nameservice> {
        if let Some(name) = config.get("dfs.nameservice.id")? {
            return Nameservice::read(name, config);
        }
        let mut names = config.list("dfs.internal.nameservices")?;
        if names.is_empty() {
            names = config.list("dfs.nameservices")?;
        }
        if let [name] = &names[..] {
            return Nameservice::read(name.clone(), config);
        }
        let all = names.iter().filter_map(|name| Nameservice::read(name.clone(), config).ok());
        let mut local = Vec::from_iter(all.filter(|it| it.local.is_some()));
        match (local.pop(), config.default_hdfs()?.filter(|name| names.contains(name))) {
            (Some(only), _) if local.is_empty() => Ok(only),
            (None, Some(name)) => Nameservice::read(name, config),
            _ if names.is_empty() => {
                Err(invalid("dfs.nameservices is not set; point HADOOP_CONF_DIR at an HA cluster's configuration"))
            }
            _ => Err(invalid(format_args!(
                "there are several nameservices; choose one of {} with --nameservice",
                names.join(", ")
            ))),
        }
    }

    fn read(name: String, config: &Config) -> Result<Nameservice> {
        let members = views(config, &name)?.into_iter().map(|(id, view)| Member::read(&name, id, view));
        let members = members.collect::<Result<Vec<_>>>()?;
        if !(2..=64).contains(&members.len()) {
            return Err(invalid(format_args!(
                "dfs.ha.namenodes.{name} does not name 2 to 64 NameNodes; check the nameservice's name"
            )));
        }
        let named = config.get("dfs.ha.namenode.id")?;
        let is_local = |it: &Member| named.as_ref().map_or_else(|| is_this_host(&it.address), |id| *id == it.id);
        let local = Vec::from_iter((0..members.len()).filter(|index| is_local(&members[*index])));
        let local = local.first().copied().filter(|_| local.len() == 1);
        let view = &members[local.unwrap_or(0)].config;
        let is_automatic = view.flag("dfs.ha.automatic-failover.enabled")?.unwrap_or(false);
        Ok(Nameservice { name, local, is_automatic, shared_edits: SharedEdits::read(view)?, members })
    }

    pub(crate) fn config(&self) -> &Config {
        &self.members[self.local.unwrap_or(0)].config
    }

    /// Logs in as the NameNode on this host, if there is one. On a secure cluster this blocks on the KDC.
    pub fn local_account(&self) -> Result<Option<Account>> {
        let Some(Member { config, address: service, .. }) = self.local.map(|index| &self.members[index]) else {
            return Ok(None);
        };
        let host = address(config, RPC_ADDRESS)?.map_or_else(|| service.host.clone(), |it| it.host);
        Ok(Some(Account::log_in("dfs.namenode", &host, config)?))
    }
}

impl Member {
    fn read(nameservice: &str, id: String, config: Config) -> Result<Member> {
        let missing =
            || invalid(format_args!("{RPC_ADDRESS}.{nameservice}.{id} is not set; set it as the NameNodes have it"));
        let service = address(&config, "dfs.namenode.servicerpc-address")?;
        let service = service.or(address(&config, RPC_ADDRESS)?).ok_or_else(missing)?;
        let lifeline = address(&config, "dfs.namenode.lifeline.rpc-address")?.unwrap_or_else(|| service.clone());
        let controller = Address { port: config.parse("dfs.ha.zkfc.port")?.unwrap_or(8019), ..service.clone() };
        Ok(Member { id, address: service, lifeline, controller, config })
    }

    pub fn web_url(&self) -> Result<Url> {
        web_url(&self.config, "dfs.namenode", [9870, 9871], &self.address.host)
    }
}

/// Where a daemon on `host` serves its pages. `ports` are the defaults, without TLS and with it.
pub(crate) fn web_url(config: &Config, role: &str, ports: [u16; 2], host: &str) -> Result<Url> {
    let is_https = config.get("dfs.http.policy")?.is_some_and(|it| it.eq_ignore_ascii_case("HTTPS_ONLY"));
    let (scheme, port) = if is_https { ("https", ports[1]) } else { ("http", ports[0]) };
    let configured =
        config.get(&format!("{role}.{scheme}-address"))?.map(|it| Address::parse(&it, port)).transpose()?;
    let port = configured.map_or(port, |it| it.port);
    metadata::web_url(is_https, &Address { host: host.into(), port }).map_err(invalid)
}

fn is_this_host(address: &Address) -> bool {
    (&*address.host, 0).to_socket_addrs().into_iter().flatten().any(|own| UdpSocket::bind(own).is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_key_wins_and_the_local_namenode_picks_the_nameservice() {
        let mut config = Config::default();
        for (key, value) in [
            ("dfs.nameservices", "far, near"),
            ("dfs.ha.namenodes.far", "a,b"),
            ("dfs.ha.namenodes.near", "a,b"),
            ("dfs.namenode.rpc-address.far.a", "198.51.100.1"),
            ("dfs.namenode.rpc-address.far.b", "198.51.100.2"),
            ("dfs.namenode.rpc-address.near.a", "198.51.100.3"),
            ("dfs.namenode.rpc-address.near.b", "127.0.0.1"),
            ("dfs.namenode.servicerpc-address.near.b", "127.0.0.1:8022"),
            ("dfs.ha.zkfc.port.near", "1"),
            ("dfs.ha.zkfc.port.near.b", "2"),
        ] {
            config.set(key, value);
        }
        let found = Nameservice::find(&config).unwrap();
        let ports = Vec::from_iter(found.members.iter().map(|it| (it.address.port, it.controller.port)));
        assert_eq!((&*found.name, found.local, ports), ("near", Some(1), vec![(8020, 1), (8022, 2)]));
    }
}
