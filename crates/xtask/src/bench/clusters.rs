//! The kinds of cluster that a benchmark copies between.

use std::thread;

use testkit::{Builder, Cluster, Kerberos, Protection, Realm, Transfer, Tuning};

/// The directory on the target cluster that copies are made in.
const TARGET_PARENT: &str = "/target";
pub const ERASURE_POLICY: &str = "RS-3-2-1024k";

/// Without these, Java's client sleeps 400 ms on about half of all small files. So does a DataNode that takes them by
/// WebHDFS. The shorter sleeps must still add up to enough on a busy machine.
pub const QUICK_CLOSE: [(&str, u32); 2] = [
    ("dfs.client.block.write.locateFollowingBlock.initial.delay.ms", 10),
    ("dfs.client.block.write.locateFollowingBlock.retries", 12),
];

/// What every cluster starts from that peers write to.
pub fn tuned() -> Builder {
    let builder = Cluster::builder().tuning(Tuning::Benchmark);
    QUICK_CLOSE.iter().fold(builder, |builder, (key, value)| builder.property(key, value))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clusters {
    Plain,
    /// Both encrypt RPC and data. They share a realm, because DistCp logs in only once.
    Kerberos,
    /// The target stripes its files over five DataNodes.
    Erasure,
}

impl Clusters {
    /// Returns the source and the target.
    pub fn start(self, with_yarn: bool) -> (Cluster, Cluster) {
        let mut both = tuned();
        if self == Self::Kerberos {
            let realm = Some(Realm::start());
            both = both.kerberos(Kerberos { rpc: Protection::Privacy, transfer: Transfer::Encrypted, realm });
        }
        // howdah has each block synced to disk. This way the peers pay for that too.
        let target = both.clone().property("dfs.datanode.synconclose", true);
        let target = if self == Self::Erasure { target.datanodes(5) } else { target };
        let source = if with_yarn { both.yarn() } else { both };
        let (source, target) = thread::scope(|scope| {
            let target = scope.spawn(|| target.start());
            (source.start(), target.join().expect("the target cluster starts"))
        });
        target.judge().mkdir(TARGET_PARENT);
        if self == Self::Erasure {
            target.judge().set_erasure_policy(TARGET_PARENT, ERASURE_POLICY);
        }
        (source, target)
    }
}
