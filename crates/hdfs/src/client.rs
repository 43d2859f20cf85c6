//! One user's connection to one HDFS namespace.

use std::sync::{Arc, Once};

use hadoop::{Config, ConfigError, Dialer, Identity, kms, rpc};
use prost::Message;
use tokio::sync::OnceCell;

use crate::datanode::{Pool, Suspects, TransferSecurity};
use crate::lease::Lease;
use crate::messages::{DefaultsReply, Empty, Named, ServerDefaults};
use crate::report_delay::ReportDelay;
use crate::settings::Settings;
use crate::{Result, locate};

pub(crate) const NAMENODE: rpc::Service = rpc::Service {
    protocol: "org.apache.hadoop.hdfs.protocol.ClientProtocol",
    version: 1,
    principal_key: "dfs.namenode.kerberos.principal",
};

/// Clones share their connections and their lease. Paths are absolute.
#[derive(Clone)]
pub struct Client(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    /// What the NameNode knows this client's lease by.
    pub name: String,
    pub authority: String,
    pub namenode: rpc::Client,
    pub identity: Identity,
    pub dialer: Dialer,
    pub config: Config,
    pub settings: Settings,
    pub lease: Lease,
    pub pool: Pool,
    pub suspects: Suspects,
    pub report_delay: ReportDelay,
    /// Warns that block groups are written with blocks missing.
    pub short_groups: Once,
    pub transfer_security: TransferSecurity,
    pub kms: OnceCell<kms::Client>,
    defaults: OnceCell<ServerDefaults>,
}

impl Client {
    /// `authority` is a nameservice, `HOST` or `HOST:PORT`. Connects on first use.
    pub fn new(authority: &str, config: &Config, identity: &Identity) -> Result<Client, ConfigError> {
        let dialer = Dialer::new(config)?;
        let namenode = rpc::Client::new(NAMENODE, locate::namenodes(authority, config)?, identity, &dialer, config)?;
        let name = format!("howdah_{}", uuid::Uuid::new_v4().simple());
        let (method, request) = probe(&name);
        let namenode = namenode.with_probe(method, &request);
        Ok(Client(Arc::new(Shared {
            lease: Lease::new(namenode.clone(), name.clone()),
            name,
            authority: authority.into(),
            namenode,
            identity: identity.clone(),
            dialer,
            config: config.clone(),
            settings: Settings::new(config)?,
            pool: Pool::default(),
            suspects: Suspects::default(),
            report_delay: ReportDelay::default(),
            short_groups: Once::new(),
            transfer_security: TransferSecurity::new(identity, config)?,
            kms: OnceCell::new(),
            defaults: OnceCell::new(),
        })))
    }

    /// In order. They tell apart clusters whose nameservices have the same name.
    pub fn namenodes(&self) -> Vec<String> {
        let mut addresses: Vec<_> = self.0.namenode.addresses().map(ToString::to_string).collect();
        addresses.sort();
        addresses
    }

    pub async fn server_defaults(&self) -> Result<&ServerDefaults> {
        let ask = || async { Ok(self.call::<_, DefaultsReply>("getServerDefaults", Empty {}).await?.defaults) };
        self.0.defaults.get_or_try_init(ask).await
    }

    /// The block size and replication of a new file: the configuration's, or else the NameNode's.
    pub async fn default_layout(&self) -> Result<(u64, u16)> {
        let (settings, server) = (&self.0.settings, self.server_defaults().await?);
        Ok((
            settings.block_size.unwrap_or(server.block_size),
            settings.replication.unwrap_or(server.replication as u16),
        ))
    }

    pub(crate) async fn call<Q: Message, R: Message + Default>(&self, method: &'static str, request: Q) -> Result<R> {
        Ok(self.0.namenode.call(method, &request).await?)
    }

    /// A call whose reply says nothing.
    pub(crate) async fn tell(&self, method: &'static str, request: impl Message) -> Result<()> {
        self.call(method, request).await.map(|Empty {}| ())
    }
}

/// Renews a lease that nobody holds. To a NameNode that is a write, so neither a standby nor an observer serves it.
pub(crate) fn probe(client_name: &str) -> (&'static str, Named) {
    ("renewLease", Named { name: format!("{client_name}_probe") })
}
