//! The bytes of one request. A checksum goes in a header, so they are all held before any is sent.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures_util::TryStreamExt;
use md5::{Digest, Md5};

use super::checksum::Algorithm;
use crate::upload::miscounted;
use crate::{Error, ErrorKind, Pieces, Result, WholeCrc};

#[derive(Default)]
pub(super) struct Body {
    pub chunks: Vec<Bytes>,
    pub crc: WholeCrc,
    md5: Option<String>,
}

impl Body {
    /// For bytes that howdah composes.
    pub fn own(bytes: impl Into<Bytes>) -> Body {
        let bytes = bytes.into();
        let crc = WholeCrc { crc: crc_fast::crc32_iscsi(&bytes), length: bytes.len() as u64 };
        Body { chunks: vec![bytes], crc, md5: None }
    }

    pub async fn gather(mut pieces: Pieces, length: u64, with_md5: bool) -> Result<Body> {
        let (mut chunks, mut crc, mut md5) = (Vec::new(), Algorithm::Crc32c.digest(), with_md5.then(Md5::new));
        while let Some(piece) = pieces.try_next().await? {
            crc.update(piece.data());
            md5.iter_mut().for_each(|md5| md5.update(piece.data()));
            piece.verify().map_err(|mismatch| Error::new(ErrorKind::Other, mismatch))?;
            chunks.push(piece.data().clone());
        }
        if crc.get_amount() != length {
            return Err(miscounted(crc.get_amount(), length));
        }
        let md5 = md5.map(|md5| BASE64_STANDARD.encode(md5.finalize()));
        Ok(Body { chunks, crc: WholeCrc { crc: crc.finalize() as u32, length }, md5 })
    }

    /// Gives it checksums that are not those of its bytes.
    pub fn spoil(&mut self) {
        (self.crc.crc, self.md5) = (!self.crc.crc, Some(BASE64_STANDARD.encode([0; 16])));
    }

    pub fn md5(&self) -> String {
        let compute = || BASE64_STANDARD.encode(self.chunks.iter().fold(Md5::new(), Md5::chain_update).finalize());
        self.md5.clone().unwrap_or_else(compute)
    }
}
