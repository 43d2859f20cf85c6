//! Chooses among a block's replicas, and reports the ones that are corrupt.

use std::sync::Arc;

use crate::datanode::Fault;
use crate::messages::{BadBlocksRequest, LocatedBlock, Node};
use crate::{Error, OpenFile, Result};

/// Remembers what went wrong with each replica since the last progress.
pub(crate) struct Replicas {
    pub file: Arc<OpenFile>,
    pub located: LocatedBlock,
    relocated: bool,
    failures: Vec<(Node, Fault)>,
    /// These sent bad bytes once, which the network may have caused.
    doubted: Vec<Node>,
}

impl Replicas {
    pub fn new(file: Arc<OpenFile>, located: LocatedBlock) -> Replicas {
        Replicas { file, located, relocated: false, failures: Vec::new(), doubted: Vec::new() }
    }

    pub async fn choose(&mut self) -> Result<Node> {
        loop {
            let untried = self.located.nodes.iter().filter(|node| self.failures.iter().all(|it| it.0.id != node.id));
            if let Some(node) = untried.min_by_key(|node| self.file.client.0.suspects.contains(node)) {
                return Ok(node.clone());
            }
            if std::mem::replace(&mut self.relocated, true) {
                return Err(self.exhausted());
            }
            self.located = self.file.relocate(&self.located).await?;
            self.failures.retain(|(_, fault)| matches!(fault, Fault::Corrupt(_)) || fault.is_silence());
        }
    }

    pub async fn failed(&mut self, node: Node, fault: Fault) -> Result<()> {
        tracing::debug!(block = %self.located.block, %node, %fault, "a replica failed");
        match fault {
            Fault::Final(error) => return Err(error),
            Fault::Corrupt(_) if !self.doubted.contains(&node) => {
                self.doubted.push(node);
                return Ok(());
            }
            Fault::Corrupt(_) => self.report_corrupt(&node).await,
            Fault::Network(_) => self.file.client.0.suspects.add(&node, &fault),
            Fault::Refused { .. } => {}
        }
        self.failures.push((node, fault));
        Ok(())
    }

    pub fn progressed(&mut self) {
        self.relocated = false;
        self.failures.clear();
        self.doubted.clear();
    }

    /// The NameNode then replaces the replica from a good one.
    async fn report_corrupt(&self, node: &Node) {
        let Some(index) = self.located.nodes.iter().position(|it| it == node) else { return };
        tracing::warn!("{}: the replica of {} on {node} is corrupt", self.file.path.escape_debug(), self.located.block);
        let replica = LocatedBlock {
            nodes: vec![node.clone()],
            storage_types: self.located.storage_types.get(index).copied().into_iter().collect(),
            storage_ids: self.located.storage_ids.get(index).cloned().into_iter().collect(),
            ..self.located.clone()
        };
        if let Err(error) = self.file.client.tell("reportBadBlocks", BadBlocksRequest { blocks: vec![replica] }).await {
            tracing::warn!("the NameNode could not be told of it: {error}");
        }
    }

    fn exhausted(&self) -> Error {
        let block = self.located.block.to_string();
        let causes: Vec<_> = self.failures.iter().map(|(node, fault)| format!("{node}: {fault}")).collect();
        let causes = if causes.is_empty() { "no live DataNode has it".into() } else { causes.join("; ") };
        // A block that is nowhere may come back with its DataNode, or with a report to a new NameNode.
        if !self.failures.is_empty() && self.failures.iter().all(|(_, fault)| matches!(fault, Fault::Corrupt(_))) {
            return Error::Lost { block, causes };
        }
        Error::DataNodes(format!("no DataNode served {block} ({causes})"))
    }
}
