//! The ways that a copy can take, besides the plain one from HDFS to HDFS.

use testkit::{Bucket, Cluster, Daemon, Minio, OwnedChild};

use super::arena::{Arena, SourceTree, TARGET};
use super::daemon;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Route {
    #[default]
    Hdfs,
    FromWeb,
    ToWeb,
    FromS3,
    ToS3,
    /// The source is beyond a relay.
    Relayed,
}

impl Route {
    pub fn has_s3(self) -> bool {
        matches!(self, Self::FromS3 | Self::ToS3)
    }

    /// The source's URL and the target's.
    pub fn urls(self, arena: &Arena, tree: &SourceTree) -> (String, String) {
        let web = |cluster: &Cluster, path| format!("webhdfs://{}{path}", cluster.web_address(Daemon::NameNode(0)));
        let (from, to) = (tree.url.clone(), arena.target.url(TARGET));
        match self {
            Self::Hdfs | Self::Relayed => (from, to),
            Self::FromWeb => (web(&arena.source, &*tree.root), to),
            Self::ToWeb => (from, web(&arena.target, TARGET)),
            Self::FromS3 => (s3a(arena.minio(), &tree.root), to),
            Self::ToS3 => (from, s3a(arena.minio(), TARGET)),
        }
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Hdfs => "",
            Self::FromWeb => ", from WebHDFS",
            Self::ToWeb => ", to WebHDFS",
            Self::FromS3 => ", from MinIO",
            Self::ToS3 => ", to MinIO",
            Self::Relayed => ", from a cluster beyond a relay",
        }
    }
}

/// The spelling that DistCp takes, and howdah too.
pub fn s3a(minio: &Minio, path: &str) -> String {
    format!("{}{path}", minio.url().replacen("s3:", "s3a:", 1))
}

pub struct Relay {
    pub process: OwnedChild,
    pub address: String,
}

impl Relay {
    pub fn start(arena: &Arena) -> Relay {
        let mut command = arena.native(&arena.howdah);
        command.args(["relay", "--json", "--listen", "127.0.0.1:0", "--allow", "127.0.0.0/8"]);
        let (process, address) = daemon::start(&mut command, "/listening");
        Relay { process, address }
    }
}
