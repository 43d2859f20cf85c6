//! The servers that stand in for clouds.

use std::path::PathBuf;
use std::process::Command;

use super::{Package, cache, run};

/// Later ones need Node.js 22.
const AZURITE: &str = "azurite@3.35.0";

pub(crate) const MINIO: Package = Package { title: "MinIO", conda: "minio-server", apt: &["minio"], dnf: &["minio"] };
pub(crate) const NODE: Package =
    Package { title: "Node.js", conda: "nodejs", apt: &["nodejs", "npm"], dnf: &["nodejs", "npm"] };
pub(crate) const OPENSSL: Package =
    Package { title: "OpenSSL", conda: "openssl", apt: &["openssl"], dnf: &["openssl"] };

/// The script of Azurite's blob service.
pub(crate) fn azurite() -> PathBuf {
    let dir = cache::entry(AZURITE, |dir| {
        eprintln!("testkit: installing Azurite");
        let install = ["install", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error", AZURITE];
        run(Command::new(NODE.program("node")).arg(NODE.program("npm")).args(install).arg("--prefix").arg(dir));
    });
    dir.join("node_modules/.bin/azurite-blob")
}
