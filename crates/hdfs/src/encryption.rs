//! Files in encryption zones. DataNodes hold them encrypted, and the client has the KMS decrypt each file's key.

use hadoop::AesCtr;
use hadoop::kms::{self, EncryptedKey};
use prost::Message;

use crate::checksum::{Mismatch, Piece};
use crate::messages::{Named, StoredKey, XAttr, Zone, ZoneDefinition, ZoneReply};
use crate::{Attributes, Client, Result, locate};

const RAW_NAMESPACE: i32 = 4;

/// Encrypts or decrypts consecutive pieces of one file.
pub(crate) struct Keystream {
    cipher: AesCtr,
    offset: u64,
}

impl Keystream {
    pub fn new(cipher: AesCtr, offset: u64) -> Keystream {
        Keystream { cipher, offset }
    }

    pub fn apply(&mut self, piece: Piece) -> Result<Piece, Mismatch> {
        let offset = self.offset;
        self.offset += piece.len() as u64;
        piece.transformed(|bytes| self.cipher.apply(offset, bytes))
    }
}

/// The version of the zone's key in the value of a file's `raw.hdfs.crypto.file.encryption.info`.
pub fn key_version(xattr: &[u8]) -> Option<String> {
    Some(StoredKey::decode(xattr).ok()?.key_version)
}

impl Client {
    /// The encryption zone that `path` is in.
    pub async fn zone(&self, path: &str) -> Result<Option<Zone>> {
        Ok(self.call::<_, ZoneReply>("getEZForPath", Named { name: path.into() }).await?.zone)
    }

    /// Makes a directory under `/.reserved/raw` a zone. Unlike `createEncryptionZone`, this does not ask the KMS.
    pub async fn define_zone(&self, path: &str, zone: &ZoneDefinition) -> Result<()> {
        let name = "hdfs.crypto.encryption.zone".into();
        self.set_xattr(path, XAttr { namespace: RAW_NAMESPACE, name, value: Some(zone.encode_to_vec()) }).await
    }

    /// The key server of this cluster's zones.
    pub async fn kms(&self) -> Result<&kms::Client> {
        let shared = &self.0;
        let find = || async {
            let provider = self.server_defaults().await?.key_provider.as_deref();
            let is_home = locate::is_home(&shared.namenode.addresses().collect::<Vec<_>>(), &shared.config)?;
            Ok(kms::Client::new(provider, is_home, &shared.identity, &shared.dialer, &shared.config)?)
        };
        shared.kms.get_or_try_init(find).await
    }

    pub(crate) async fn cipher(&self, key: &EncryptedKey) -> Result<AesCtr> {
        Ok(self.kms().await?.file_cipher(key).await?)
    }
}
