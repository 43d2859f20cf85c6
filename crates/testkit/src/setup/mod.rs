//! Finds or installs what the clusters need, once for each machine.

mod authority;
mod cache;
#[macro_use]
mod classes;
pub(crate) mod flume;
mod hbase;
mod jars;
mod jdk;
mod npm;
mod object_stores;
mod packages;
mod run;

pub use authority::{STORE_PASSWORD, authority};
pub use classes::lint_java;
pub(crate) use classes::own_classes;
pub use hbase::HBase;
pub use jars::Hadoop;
pub(crate) use jdk::Jdk;
pub use npm::{biome, typescript};
pub use object_stores::OPENSSL;
pub(crate) use object_stores::{MINIO, NODE, azurite};
pub use packages::{
    CARGO_DENY, DPKG, FAKETIME, KERBEROS, LOGGER, OLD_LINUX_GCC, PROMETHEUS, Package, RCLONE, RESTIC, SHELLCHECK,
    STRACE,
};
pub(crate) use packages::{CHROMIUM, IPROUTE, OPENSSH};
pub use run::run;

/// Fetches ahead what the tests would fetch on first use, so that the wait and any failure are in plain sight.
pub fn prepare(releases: &[Hadoop]) {
    Jdk::v17();
    for release in releases {
        release.classpath();
    }
    Hadoop::default().gateway_classpath();
    HBase::default().judge_classes();
    flume::client_classes();
    authority();
    own_classes();
    KERBEROS.program("krb5kdc");
}
