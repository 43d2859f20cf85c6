//! Files in encryption zones. DataNodes hold them encrypted, and the client has the KMS decrypt each file's key.

use hadoop::AesCtr;
use hadoop::kms::{self, EncryptedKey};

use crate::checksum::{Mismatch, Piece};
use crate::{Client, Result};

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

impl Client {
    /// The key server of this cluster's zones.
    pub async fn kms(&self) -> Result<&kms::Client> {
        let shared = &self.0;
        let find = || async {
            let provider = self.server_defaults().await?.key_provider.as_deref();
            Ok(kms::Client::new(provider, &shared.identity, &shared.dialer, &shared.config)?)
        };
        shared.kms.get_or_try_init(find).await
    }

    pub(crate) async fn cipher(&self, key: &EncryptedKey) -> Result<AesCtr> {
        Ok(self.kms().await?.file_cipher(key).await?)
    }
}
