//! What a cluster is to be like.

use std::net::Ipv4Addr;

use super::{Cluster, Failover, Ha};
use crate::jvm::Tuning;
use crate::kerberos::Kerberos;
use crate::setup::{HBase, Hadoop};

#[derive(Clone)]
#[must_use]
pub struct Builder {
    pub(super) hadoop: Hadoop,
    pub(super) datanodes: usize,
    pub(super) host: Ipv4Addr,
    pub(super) ha: Option<Ha>,
    pub(super) failover: Option<Failover>,
    pub(super) kerberos: Option<Kerberos>,
    pub(super) kms: bool,
    pub(super) https: bool,
    pub(super) gateway: bool,
    pub(super) resource_managers: usize,
    /// With its number of region servers.
    pub(super) hbase: Option<(HBase, usize)>,
    pub(super) tuning: Tuning,
    pub(super) properties: Vec<(String, String)>,
}

impl Default for Builder {
    fn default() -> Self {
        Self {
            hadoop: Hadoop::default(),
            datanodes: 1,
            host: Ipv4Addr::LOCALHOST,
            ha: None,
            failover: None,
            kerberos: None,
            kms: false,
            https: false,
            gateway: false,
            resource_managers: 0,
            hbase: None,
            tuning: Tuning::Test,
            properties: Vec::new(),
        }
    }
}

impl Builder {
    pub fn hadoop(self, hadoop: Hadoop) -> Self {
        Self { hadoop, ..self }
    }

    /// Files get that many replicas by default, up to three.
    pub fn datanodes(self, datanodes: usize) -> Self {
        Self { datanodes, ..self }
    }

    /// Where its daemons listen, for a cluster in a [`crate::Namespace`].
    pub fn host(self, host: Ipv4Addr) -> Self {
        Self { host, ..self }
    }

    pub fn ha(self, ha: Ha) -> Self {
        Self { ha: Some(ha), ..self }
    }

    /// A nameservice that is set up by the usual steps, and whose JournalNodes and controllers can be howdah's.
    pub fn failover(self, ha: Ha, failover: Failover) -> Self {
        Self { failover: Some(failover), ..self.ha(ha) }
    }

    /// The web ports and the KMS take SPNEGO, but speak plain HTTP.
    pub fn kerberos(self, kerberos: Kerberos) -> Self {
        Self { kerberos: Some(kerberos), ..self }
    }

    /// Adds a key management server. Needs Hadoop 3.4.2.
    pub fn kms(self) -> Self {
        Self { kms: true, ..self }
    }

    /// NameNodes and DataNodes also serve HTTPS, and a gateway serves nothing else. See [`crate::setup::authority`].
    pub fn https(self) -> Self {
        Self { https: true, ..self }
    }

    /// Adds an HttpFS gateway. Needs Hadoop 3.
    pub fn gateway(self) -> Self {
        Self { gateway: true, ..self }
    }

    /// Adds a ResourceManager and two NodeManagers that run MapReduce. Needs Hadoop 3.
    pub fn yarn(self) -> Self {
        Self { resource_managers: 1, ..self }
    }

    /// The same with a standby ResourceManager. Failover is on demand.
    pub fn yarn_with_a_standby(self) -> Self {
        Self { resource_managers: 2, ..self }
    }

    /// Adds ZooKeeper, a master and region servers, and picks the Hadoop that the release runs on.
    pub fn hbase(self, release: HBase, region_servers: usize) -> Self {
        Self { hadoop: release.hadoop(), hbase: Some((release, region_servers)), ..self }
    }

    pub fn tuning(self, tuning: Tuning) -> Self {
        Self { tuning, ..self }
    }

    /// Sets a Hadoop property for the daemons and their clients, over the kit's own value.
    pub fn property(mut self, key: &str, value: impl ToString) -> Self {
        self.properties.push((key.into(), value.to_string()));
        self
    }

    /// Returns once the cluster serves.
    pub fn start(self) -> Cluster {
        Cluster::launch(self)
    }
}
