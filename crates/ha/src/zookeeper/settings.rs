//! The `ha.zookeeper` keys. No error quotes an ACL or a secret.

use std::time::Duration;

use hadoop::zookeeper::Record;
use hadoop::{Address, Config, Dialer, Identity, KerberosService};
use store::Result;

use crate::invalid;

const QUORUM: &str = "ha.zookeeper.quorum";
const PRINCIPAL: &str = "howdah.ha.zookeeper.principal";
const ALL_RIGHTS: &str = "rwcda";

pub(crate) struct Settings {
    pub servers: Vec<Address>,
    /// What the quorum's string puts before every path.
    pub(super) root: String,
    pub(super) session_timeout: Duration,
    pub(super) acl: Record,
    pub(super) secrets: Vec<Record>,
    pub(super) kerberos: Option<KerberosService>,
    pub(super) identity: Identity,
    pub(super) dialer: Dialer,
}

impl Settings {
    pub fn read(config: &Config, identity: &Identity) -> Result<Settings> {
        let quorum = config.get(QUORUM)?.unwrap_or_default();
        let (servers, root) = quorum.split_at(quorum.find('/').unwrap_or(quorum.len()));
        let servers = items(servers).map(|it| Address::parse(it, 2181)).collect::<Result<Vec<_>, _>>()?;
        if servers.is_empty() {
            return Err(invalid(format_args!("{QUORUM} is not set; list ZooKeeper's servers in core-site.xml")));
        }
        if config.flag("hadoop.zk.ssl.enabled")?.or(config.flag("dfs.ha.zkfc.client.ssl.enabled")?) == Some(true) {
            return Err(invalid("TLS to ZooKeeper is asked for, which howdah lacks; use Java's controller there"));
        }
        let secrets = indirect(config, "ha.zookeeper.auth")?.unwrap_or_default();
        let secret =
            |entry: &str| entry.split_once(':').map(|(scheme, it)| Record::default().int(0).bytes(scheme).bytes(it));
        let secrets = items(&secrets).map(secret).collect::<Option<Vec<_>>>();
        let secrets =
            secrets.ok_or_else(|| invalid("ha.zookeeper.auth is not valid; write SCHEME:SECRET, or @FILE"))?;
        let acl = indirect(config, "ha.zookeeper.acl")?.unwrap_or_else(|| format!("world:anyone:{ALL_RIGHTS}"));
        let acl = if items(&acl).next().is_none() { format!("auth::{ALL_RIGHTS}") } else { acl };

        // Java logs in if its JVM has a JAAS file, which is not to be seen from here. The ACL shows whether it must.
        let needs_login =
            items(&acl).any(|it| it.starts_with("sasl:") || it.starts_with("auth:") && secrets.is_empty());
        let principal =
            config.get(PRINCIPAL)?.or((needs_login && identity.is_secure()).then(|| "zookeeper/_HOST".into()));
        Ok(Settings {
            servers,
            root: root.trim_end_matches('/').into(),
            session_timeout: config.timeout("ha.zookeeper.session-timeout.ms", Duration::from_secs(10))?,
            acl: parse_acl(&acl)
                .ok_or_else(|| invalid("ha.zookeeper.acl is not valid; write SCHEME:ID:RIGHTS, or @FILE"))?,
            secrets,
            // ZooKeeper wraps nothing, so the cluster's level of protection does not apply.
            kerberos: principal
                .map(|it| KerberosService::new(it, "hadoop.rpc.protection", &Config::default()))
                .transpose()?,
            identity: identity.clone(),
            dialer: Dialer::new(config)?,
        })
    }
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

fn indirect(config: &Config, key: &str) -> Result<Option<String>> {
    let value = config.untrimmed(key)?;
    let Some(file) = value.as_ref().and_then(|it| it.trim().strip_prefix('@')) else { return Ok(value) };
    let text = hadoop::small_file::read(file.trim()).and_then(|bytes| std::io::read_to_string(&bytes[..]));
    let text = text.map_err(|cause| invalid(format_args!("cannot read {file}, which {key} names: {cause}")))?;
    Ok(Some(text.trim_start_matches('\u{feff}').into()))
}

fn parse_acl(text: &str) -> Option<Record> {
    items(text).try_fold(Record::default().int(items(text).count() as i32), |record, entry| {
        let (scheme, rest) = entry.split_once(':')?;
        let (id, rights) = rest.rsplit_once(':')?;
        let rights = rights.chars().try_fold(0, |all, right| Some(all | 1 << ALL_RIGHTS.find(right)?))?;
        Some(record.int(rights).bytes(scheme).bytes(id))
    })
}
