//! Secure clusters and encryption zones.

mod logins;
mod matrix;
mod mistakes;
mod raw_copies;
mod relayed;
mod zones;

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use testkit::{Cluster, FileSpec, Kerberos, Protection, Sandbox, Transfer};

use crate::clusters::with_small_blocks;
use crate::command::{Howdah, copy};

const BLOCK: u64 = 64 << 10;

/// Kerberos with privacy on every connection, and a KMS.
static SECURE: LazyLock<Cluster> = LazyLock::new(|| {
    let kerberos = Kerberos { rpc: Protection::Privacy, transfer: Transfer::Sasl(Protection::Privacy), realm: None };
    with_small_blocks()
        .kerberos(kerberos)
        .kms()
        .property("fs.trash.interval", 1440)
        // The NameNode's stock of file keys is small, so that a new key version is soon used.
        .property("hadoop.security.kms.client.encrypted.key.cache.size", 4)
        .start()
});

/// An empty file, a small one and one of several blocks, none of which ends on a chunk or a cipher block.
fn write_sample(cluster: &Cluster, root: &str) {
    let files = [("empty", 0), ("dir/small", 1001), ("dir/blocks", 3 * BLOCK + 77)];
    let file = |(name, length)| (format!("{root}/{name}"), FileSpec::new(length).block_size(BLOCK));
    cluster.judge().write_all(files.map(file));
}

/// A copy within one cluster, as its superuser.
fn copy_within(cluster: &Cluster, source: &str, target: &str) -> Howdah {
    copy(cluster.url(source), cluster.url(target)).env(cluster.client_env())
}

/// A copy between two clusters, of which at most the source is secure, as the superuser of each.
fn copy_between(from: &Cluster, source: &str, to: &Cluster, target: &str) -> Howdah {
    copy(from.url(source), to.url(target)).env(from.client_env()).option("--target-conf", to.conf_dir())
}

/// The cluster's configuration with one property changed.
fn conf_with(cluster: &Cluster, sandbox: &Sandbox, key: &str, value: &str) -> PathBuf {
    let property = format!("<property><name>{key}</name><value>{value}</value></property></configuration>");
    for name in ["core-site.xml", "hdfs-site.xml"] {
        if let Ok(site) = fs::read_to_string(cluster.conf_dir().join(name)) {
            sandbox.write(&format!("{key}/{name}"), site.replace("</configuration>", &property));
        }
    }
    sandbox.path().join(key)
}

impl Howdah {
    fn option(self, name: &str, value: impl AsRef<OsStr>) -> Howdah {
        self.args([name.as_ref(), value.as_ref()])
    }
}
