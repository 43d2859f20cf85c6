//! From a `namenode://` URL to the servers that have its records.

use hadoop::{Address, Config};
use reqwest::Url;

use crate::{ErrorKind, Result, Web};

pub const SCHEME: &str = "namenode";
const RPC_ADDRESS: &str = "dfs.namenode.rpc-address";
const SHARED_EDITS: &str = "dfs.namenode.shared.edits.dir";
const RPC_PORT: u16 = 8020;
const JOURNAL_PORT: u16 = 8485;
const FORMS: &str = "write namenode://NAMESERVICE, or namenode://HOST:HTTP_PORT, where the port is often 9870 or 50070";

pub(crate) enum Servers {
    /// Its RPC address, if it tells that.
    Hadoop1(Url, Option<Address>),
    Later {
        name: Option<String>,
        namenodes: Vec<(Url, Address)>,
        journal: Option<Journal>,
    },
}

pub(crate) struct Journal {
    pub name: String,
    pub nameservice: Option<String>,
    pub nodes: Vec<Address>,
}

pub fn is_a_url(text: &str) -> bool {
    text.split_once(':').is_some_and(|(scheme, _)| scheme.eq_ignore_ascii_case(SCHEME))
}

/// The one spelling of a URL: a nameservice as the configuration has it, or a host in lower case with its port.
pub fn name_of(url: &str, config: &Config) -> Result<String> {
    let invalid = |cause: &str| ErrorKind::Invalid.saying(format_args!("{cause}; {FORMS}"));
    let typed = url.split_once("://").map_or("", |(_, rest)| rest).trim_end_matches('/');
    if typed.contains('/') || typed.is_empty() {
        return Err(invalid("it has to name a whole NameNode, and no path"));
    }
    let services = config.list("dfs.nameservices")?;
    let exact = services.iter().find(|name| *name == typed);
    if let Some(service) = exact.or_else(|| services.iter().find(|name| name.eq_ignore_ascii_case(typed))) {
        return Ok(format!("{SCHEME}://{service}"));
    }
    match Address::parse(typed, 0)? {
        Address { port: 0, .. } => Err(invalid("the configuration has no such nameservice, and a host needs its port")),
        Address { host, port } => Ok(format!("{SCHEME}://{}", Address { host: host.to_lowercase(), port })),
    }
}

pub(crate) fn is_any_host(host: &str) -> bool {
    host.trim_matches(['[', ']']).parse().is_ok_and(|ip: std::net::IpAddr| ip.is_unspecified())
}

pub fn web_url(is_https: bool, address: &Address) -> Result<Url> {
    let url = format!("{}://{address}", if is_https { "https" } else { "http" }).parse();
    url.map_err(|cause| ErrorKind::Invalid.saying(format_args!("{address} is no web address: {cause}")))
}

/// `name` is from [`name_of`]. A NameNode that is named by its address is asked for the others'.
pub(crate) async fn servers(name: &str, config: &Config, web: &Web) -> Result<Servers> {
    let authority = name.split_once("://").map_or(name, |(_, rest)| rest);
    let policy = config.get("dfs.http.policy")?.unwrap_or_default().to_uppercase();
    let is_https = policy == "HTTPS_ONLY";
    if config.list("dfs.nameservices")?.iter().any(|service| service == authority) {
        let mut servers = Described { config, service: Some(authority.into()), is_https, named: None }.servers()?;
        if let Servers::Later { namenodes, journal, .. } = &mut servers
            && namenodes.len() > 1
            && !config
                .keys_with_prefix(SHARED_EDITS)
                .any(|key| key == SHARED_EDITS || key.contains(&format!("dir.{authority}")))
        {
            *journal = ask_for_the_journal(namenodes, web).await?;
        }
        return Ok(servers);
    }
    let address = Address::parse(authority, 0)?;
    let secure_port = config.get("dfs.namenode.https-address")?.filter(|_| policy == "HTTP_AND_HTTPS");
    let is_https = is_https || secure_port.is_some_and(|it| it.ends_with(&format!(":{}", address.port)));
    let url = web_url(is_https, &address)?;
    // Only addresses are taken from it. How to log in is for this host's own configuration to say.
    let own = web.configuration(&url).await?.unwrap_or_default();
    let service = own.get("dfs.nameservice.id")?;
    let described = Described { config: &own, service, is_https, named: Some(address) };
    // It shows its defaults too, and this one came with Hadoop 2.
    match own.get("dfs.namenode.num.checkpoints.retained")? {
        Some(_) => described.servers(),
        None => Ok(Servers::Hadoop1(url, described.rpc_address(None).ok())),
    }
}

/// A client's configuration need not say where the shared edits are.
async fn ask_for_the_journal(namenodes: &[(Url, Address)], web: &Web) -> Result<Option<Journal>> {
    let mut failure = ErrorKind::Invalid.saying("no NameNode shows its configuration");
    for (url, _) in namenodes {
        match web.configuration(url).await {
            Ok(Some(own)) => {
                let (service, id) = (own.get("dfs.nameservice.id")?, own.get("dfs.ha.namenode.id")?);
                return Described { config: &own, service, is_https: false, named: None }.journal(id.as_deref());
            }
            Ok(None) => {}
            Err(error) => failure = error,
        }
    }
    Err(failure.about(format_args!("{SHARED_EDITS} is not set, so the NameNodes were asked")))
}

struct Described<'a> {
    config: &'a Config,
    service: Option<String>,
    is_https: bool,
    /// The web address of the NameNode whose configuration it is.
    named: Option<Address>,
}

impl Described<'_> {
    fn servers(&self) -> Result<Servers> {
        let members =
            self.service.as_ref().map(|it| self.config.list(&format!("dfs.ha.namenodes.{it}"))).transpose()?;
        let members = members.filter(|members| !members.is_empty());
        let members = members.map_or(vec![None], |members| members.into_iter().map(Some).collect());
        let namenodes = members.iter().map(|id| self.namenode(id.as_deref(), members.len() == 1));
        let (namenodes, journal) = (namenodes.collect::<Result<_>>()?, self.journal(members[0].as_deref())?);
        Ok(Servers::Later { name: self.service.clone(), namenodes, journal })
    }

    /// The most specific of a key's forms.
    fn get(&self, key: &str, id: Option<&str>) -> Result<Option<String>> {
        let parts = Vec::from_iter([Some(key), self.service.as_deref(), id].into_iter().flatten());
        let mut values = (1..=parts.len()).rev().map(|count| self.config.get(&parts[..count].join(".")));
        Ok(values.find_map(Result::transpose).transpose()?)
    }

    fn missing(&self, key: &str, id: Option<&str>) -> crate::Error {
        let key = Vec::from_iter([Some(key), self.service.as_deref(), id].into_iter().flatten()).join(".");
        ErrorKind::Invalid.saying(format_args!("{key} is not set; set it as the cluster's own hdfs-site.xml does"))
    }

    fn rpc_address(&self, id: Option<&str>) -> Result<Address> {
        let default = self.config.default_hdfs()?.filter(|_| id.is_none() && self.named.is_some());
        let text = self.get(RPC_ADDRESS, id)?.or(default).ok_or_else(|| self.missing(RPC_ADDRESS, id))?;
        let address = Address::parse(&text, RPC_PORT)?;
        let host = self.named.as_ref().filter(|_| is_any_host(&address.host)).map(|named| named.host.clone());
        Ok(Address { host: host.unwrap_or(address.host), ..address })
    }

    fn namenode(&self, id: Option<&str>, is_alone: bool) -> Result<(Url, Address)> {
        let (rpc, key) = (
            self.rpc_address(id)?,
            ["dfs.namenode.http-address", "dfs.namenode.https-address"][usize::from(self.is_https)],
        );
        let is_named = is_alone || self.config.get("dfs.ha.namenode.id")?.as_deref() == id;
        let web = match self.named.clone().filter(|_| is_named) {
            Some(named) => named,
            None => Address::parse(&self.get(key, id)?.ok_or_else(|| self.missing(key, id))?, 9870)?,
        };
        let host = if is_any_host(&web.host) { &rpc.host } else { &web.host }.clone();
        Ok((web_url(self.is_https, &Address { host, ..web })?, rpc))
    }

    fn journal(&self, id: Option<&str>) -> Result<Option<Journal>> {
        let shared = self.get(SHARED_EDITS, id)?.unwrap_or_default();
        Ok(quorum(&shared)?.map(|(name, nodes)| Journal { name, nameservice: self.service.clone(), nodes }))
    }
}

/// The journal's name and the JournalNodes in a value of `dfs.namenode.shared.edits.dir`, unless it is a directory.
pub fn quorum(shared_edits: &str) -> Result<Option<(String, Vec<Address>)>> {
    let Some(rest) = shared_edits.strip_prefix("qjournal://") else { return Ok(None) };
    let nameless = || ErrorKind::Invalid.saying(format_args!("{SHARED_EDITS} names no journal; correct it"));
    let (nodes, name) = rest.trim_end_matches('/').split_once('/').ok_or_else(nameless)?;
    let nodes = nodes.split(';').filter(|it| !it.trim().is_empty()).map(|node| Address::parse(node, JOURNAL_PORT));
    Ok(Some((name.to_owned(), nodes.collect::<Result<_, _>>()?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_as_people_type_them_have_one_name() {
        let mut config = Config::default();
        config.set("dfs.nameservices", "Prod");
        let name = |url| name_of(url, &config).ok();
        assert_eq!(name("NameNode://prod/").as_deref(), Some("namenode://Prod"));
        assert_eq!(name("namenode://NN.example.com:9870//").as_deref(), Some("namenode://nn.example.com:9870"));
        for url in ["namenode://", "namenode:prod", "namenode://prod/data", "namenode://other", "namenode://a:b"] {
            assert_eq!(name(url), None, "{url}");
        }
    }
}
