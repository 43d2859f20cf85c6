//! `/.reserved/raw`, where HDFS shows ciphertext, and each file's encrypted key as an xattr.

use async_trait::async_trait;
use hadoop::kms::{DataKey, EncryptedKey};
use hdfs::ZoneDefinition;

use super::HdfsStore;
use crate::{Error, ErrorKind, Extended, Path, RawView, Result, Zone};

const PREFIX: &[u8] = b".reserved/raw";
const FILE_KEY: &[u8] = b"raw.hdfs.crypto.file.encryption.info";
/// Left out of a directory's attributes: changing it under files would make them unreadable, and it cannot be removed.
pub(super) const ZONE_DEFINITION: &[u8] = b"raw.hdfs.crypto.encryption.zone";

pub(super) fn is_raw(path: &Path) -> bool {
    below_the_prefix(path).is_some()
}

/// The ordinary path of what a raw path shows. Any other path stays as it is.
pub(super) fn ordinary(path: &Path) -> Path {
    below_the_prefix(path).unwrap_or_else(|| path.clone())
}

fn below_the_prefix(path: &Path) -> Option<Path> {
    path.below(&Path::parse(PREFIX)?)
}

#[async_trait]
impl RawView for HdfsStore {
    async fn zone(&self, path: &Path) -> Result<Option<Zone>> {
        let absolute = self.absolute(&ordinary(path))?;
        let zone = self.client.zone(&absolute).await.map_err(self.failed(path))?;
        Ok(zone.map(|zone| Zone {
            begins_here: zone.path == absolute,
            key_name: zone.key_name,
            suite: zone.suite,
            protocol: zone.protocol,
        }))
    }

    async fn create_zone(&self, path: &Path, model: &Zone) -> Result<()> {
        let zone = ZoneDefinition { suite: model.suite, protocol: model.protocol, key_name: model.key_name.clone() };
        self.client.define_zone(&self.absolute(path)?, &zone).await.map_err(self.failed(path))
    }

    fn key_version(&self, file: &Extended) -> Result<Option<String>> {
        let malformed = || Error::new(ErrorKind::Corrupt, "the xattr that holds its key is malformed");
        file.xattrs.get(FILE_KEY).map(|xattr| hdfs::key_version(xattr).ok_or_else(malformed)).transpose()
    }

    async fn key_server(&self) -> Result<String> {
        Ok(self.client.kms().await.map_err(self.failed(&Path::default()))?.uri().to_owned())
    }

    async fn try_key(&self, key_name: &str, version: &str, sample: [u8; 16]) -> Result<DataKey> {
        let key = EncryptedKey {
            key_name: key_name.into(),
            key_version: version.into(),
            material: sample.to_vec().into(),
            iv: sample.to_vec().into(),
            ..EncryptedKey::default()
        };
        let decrypted = async { Ok(self.client.kms().await?.decrypt(&key).await?) };
        decrypted.await.map_err(self.failed(&Path::default()))
    }
}
