//! Real Hadoop clusters on loopback, Apache's own client as the judge of what is on them, and a simulated link.
//!
//! Like an assertion, every call here panics with the reason when it cannot do its job.
//!
//! ```no_run
//! use testkit::{Aspect, Cluster, FileSpec};
//!
//! let cluster = Cluster::builder().datanodes(3).start();
//! let judge = cluster.judge();
//! judge.write("/data/file", FileSpec::new(3_000_000).block_size(1 << 20));
//! judge.shell(&["-cp", "/data", "/copy"]).assert_success();
//! judge.describe("/data").assert_same(&judge.describe("/copy"), &[Aspect::Content]);
//! ```

mod browser;
mod cable;
mod child;
mod cloud;
mod cluster;
mod cpu;
mod flume;
mod judge;
mod jvm;
mod kerberos;
mod link;
mod namespace;
mod ports;
mod sandbox;
pub mod setup;
mod small_disk;
mod sshd;
mod wait;

pub use browser::Browser;
pub use child::OwnedChild;
pub use cloud::{Azurite, Bucket, FakeGcs, Minio, Mishap};
pub use cluster::{Builder, Cluster, Daemon, Failover, Ha, Make, OldClient, OldEntry, Replica};
pub use cpu::{cpu_time_of, peak_mib_of, resident_mib_of};
pub use flume::{Flume, FlumeAgent, Sending};
pub use judge::{
    Aspect, ChecksumType, Entry, FileSpec, Judge, Kind, ListedFile, OpenFile, TokenFormat, ToolOutput, Tree,
};
pub use judge::{Exporter, HBaseJudge, HBaseTable, Marker, Mutation, Scanned};
pub use jvm::Tuning;
pub use kerberos::{Kerberos, Protection, Realm, Transfer};
pub use link::{Fault, Lane, Link};
pub use namespace::Namespace;
pub use sandbox::Sandbox;
pub use setup::{HBase, Hadoop};
pub use small_disk::SmallDisk;
pub use sshd::Sshd;
pub use wait::wait_until;
