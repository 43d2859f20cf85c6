//! Encryption keys and zones, and delegation tokens.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::json;

use super::Judge;

/// The two layouts of a token file.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum TokenFormat {
    Writable,
    Protobuf,
}

impl Judge {
    /// Creates the key `name@0` in the KMS. Two clusters share a key if both are given the same material.
    #[track_caller]
    pub fn create_key(&self, name: &str, material: [u8; 16]) {
        self.call("create_key", json!({ "path": "/", "name": name, "material": BASE64_STANDARD.encode(material) }))
    }

    /// Adds the key's next version, which new files then use.
    #[track_caller]
    pub fn roll_key(&self, name: &str, material: [u8; 16]) {
        self.call("roll_key", json!({ "path": "/", "name": name, "material": BASE64_STANDARD.encode(material) }))
    }

    /// Creates a directory that is an encryption zone.
    #[track_caller]
    pub fn create_zone(&self, path: &str, key: &str) {
        self.call("create_zone", json!({ "path": path, "name": key }))
    }

    /// The contents of a token file, with a token for the NameNode and one for any KMS. This user may renew them.
    #[track_caller]
    pub(crate) fn delegation_tokens(&self, format: TokenFormat) -> Vec<u8> {
        self.call_for_bytes("delegation_tokens", json!({ "path": "/", "format": format }))
    }
}
