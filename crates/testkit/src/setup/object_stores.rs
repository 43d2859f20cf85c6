//! The servers that stand in for clouds.

use std::path::PathBuf;

use super::{Package, npm};

/// Later ones need Node.js 22.
const AZURITE: &str = "azurite@3.35.0";

pub(crate) const MINIO: Package = Package { title: "MinIO", conda: "minio-server", apt: &["minio"], dnf: &["minio"] };
pub(crate) const NODE: Package =
    Package { title: "Node.js", conda: "nodejs", apt: &["nodejs", "npm"], dnf: &["nodejs", "npm"] };
pub const OPENSSL: Package = Package { title: "OpenSSL", conda: "openssl", apt: &["openssl"], dnf: &["openssl"] };

/// The script of Azurite's blob service.
pub(crate) fn azurite() -> PathBuf {
    npm::script(AZURITE, "azurite-blob")
}
