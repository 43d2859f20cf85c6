//! Encrypted files as they are stored, which can be copied without being decrypted.

use async_trait::async_trait;
use hadoop::kms::DataKey;
use serde::{Deserialize, Serialize};

use crate::{Extended, Path, Result};

/// The xattrs whose names begin so belong to a file's bytes, which are useless without them.
pub const RAW_XATTRS: &[u8] = b"raw.";

/// A tree whose files have their keys encrypted with one named key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Zone {
    pub key_name: String,
    /// Whether the path asked about is its top.
    pub begins_here: bool,
    pub suite: i32,
    pub protocol: i32,
}

#[async_trait]
pub trait RawView: Send + Sync {
    async fn zone(&self, path: &Path) -> Result<Option<Zone>>;

    /// Makes an empty directory a zone like `model`.
    async fn create_zone(&self, path: &Path, model: &Zone) -> Result<()>;

    /// The version of its zone's key that a file with these attributes needs, if it is encrypted.
    fn key_version(&self, file: &Extended) -> Result<Option<String>>;

    /// Names where the keys are kept.
    async fn key_server(&self) -> Result<String>;

    /// Decrypts `sample` as if it were a file's key. Two servers give equal results only if their keys are equal.
    async fn try_key(&self, key_name: &str, version: &str, sample: [u8; 16]) -> Result<DataKey>;
}
