//! What a cluster is to be like.

use super::Cluster;
use crate::jvm::Tuning;
use crate::setup::Hadoop;

#[derive(Clone)]
#[must_use]
pub struct Builder {
    pub(super) hadoop: Hadoop,
    pub(super) datanodes: usize,
    pub(super) yarn: bool,
    pub(super) tuning: Tuning,
    pub(super) properties: Vec<(String, String)>,
}

impl Default for Builder {
    fn default() -> Self {
        Self { hadoop: Hadoop::default(), datanodes: 1, yarn: false, tuning: Tuning::Test, properties: Vec::new() }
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

    /// Adds a ResourceManager and a NodeManager that run MapReduce. Needs Hadoop 3.
    pub fn yarn(self) -> Self {
        Self { yarn: true, ..self }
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
