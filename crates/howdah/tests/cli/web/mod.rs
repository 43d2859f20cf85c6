//! What is particular to HDFS over HTTP. The conformance suite has the rest.

mod features;
mod gateway;
mod integrity;
pub mod meddler;
mod releases;
mod retries;
mod security;
mod snapshots;

use std::sync::LazyLock;

use testkit::{Cluster, Hadoop, Kerberos, OldClient, Protection, Transfer};

use crate::clusters::with_small_blocks;
use crate::spot::Spot;

/// With a gateway and a trash.
pub static PLAIN: LazyLock<Cluster> = LazyLock::new(|| {
    let pages = [("dfs.ls.limit", 5), ("dfs.namenode.snapshotdiff.listing.limit", 2)];
    let cluster = pages.iter().fold(with_small_blocks(), |cluster, (key, limit)| cluster.property(key, limit));
    cluster.gateway().property("fs.trash.interval", 1440).property(QUICK_CLOSE, 60).start()
});

/// Kerberos and TLS, with a gateway and a KMS.
pub static SECURE: LazyLock<Cluster> = LazyLock::new(|| {
    let protection = Protection::Authentication;
    let kerberos = Kerberos { rpc: protection, transfer: Transfer::Sasl(protection), realm: None };
    with_small_blocks().kerberos(kerberos).https().gateway().kms().property(QUICK_CLOSE, 60).start()
});

pub static OLD: LazyLock<Cluster> = LazyLock::new(|| Cluster::builder().hadoop(Hadoop::V1_2_1).start());
pub static OLD_CLIENT: LazyLock<OldClient> = LazyLock::new(|| OLD.old_client());

/// How long a server that writes for its client first sleeps when it cannot close a file yet.
const QUICK_CLOSE: &str = "dfs.client.block.write.locateFollowingBlock.initial.delay.ms";

/// A fresh path on [`PLAIN`], at its NameNode's web port.
fn at_namenode() -> Spot {
    over(Spot::on(&PLAIN), |path| PLAIN.web_url("webhdfs", path))
}

/// The same at its gateway, which the URL does not give away.
fn at_gateway() -> Spot {
    over(Spot::on(&PLAIN), |path| PLAIN.gateway_url("webhdfs", path))
}

pub fn over(spot: Spot, url: impl Fn(&str) -> String) -> Spot {
    Spot { url: url(&spot.path), ..spot }
}
