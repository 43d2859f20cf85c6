//! Hadoop's `AES/CTR/NoPadding`, which encrypts both the files of an encryption zone and DataNode connections.

use std::fmt;
use std::sync::Arc;

use aes::cipher::consts::U16;
use aes::cipher::{BlockCipherEncrypt, InnerIvInit, KeyInit, StreamCipher, StreamCipherSeek};
use aes::{Aes128Enc, Aes192Enc, Aes256Enc};
use ctr::{Ctr128BE, CtrCore};

/// A key and its IV. Encrypting and decrypting are the same operation. Cheap to clone.
#[derive(Clone)]
pub struct AesCtr {
    key: Arc<Key>,
    iv: [u8; 16],
}

enum Key {
    Bits128(Aes128Enc),
    Bits192(Aes192Enc),
    Bits256(Aes256Enc),
}

impl AesCtr {
    /// The number of this cipher in Hadoop's `CipherSuiteProto`.
    pub const SUITE: i32 = 2;

    /// `None` unless the key has 16, 24 or 32 bytes and the IV has 16.
    pub fn new(key: &[u8], iv: &[u8]) -> Option<AesCtr> {
        let key = match key.len() {
            16 => Key::Bits128(KeyInit::new_from_slice(key).ok()?),
            24 => Key::Bits192(KeyInit::new_from_slice(key).ok()?),
            _ => Key::Bits256(KeyInit::new_from_slice(key).ok()?),
        };
        Some(AesCtr { key: Arc::new(key), iv: iv.try_into().ok()? })
    }

    /// Encrypts or decrypts `bytes`, which lie at `offset` in their file or stream.
    pub fn apply(&self, offset: u64, bytes: &mut [u8]) {
        match &*self.key {
            Key::Bits128(key) => self.apply_with(key, offset, bytes),
            Key::Bits192(key) => self.apply_with(key, offset, bytes),
            Key::Bits256(key) => self.apply_with(key, offset, bytes),
        }
    }

    fn apply_with(&self, key: &impl BlockCipherEncrypt<BlockSize = U16>, offset: u64, bytes: &mut [u8]) {
        let mut keystream = Ctr128BE::from_core(CtrCore::inner_iv_init(key, &self.iv.into()));
        keystream.seek(offset);
        keystream.apply_keystream(bytes);
    }
}

impl fmt::Debug for AesCtr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AesCtr").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_in_any_order_give_the_same_bytes_as_the_whole() {
        for key in [&[1; 16][..], &[2; 24], &[3; 32]] {
            let cipher = AesCtr::new(key, &[9; 16]).unwrap();
            let (mut whole, mut pieces) = ([7; 1000], [7; 1000]);
            cipher.apply(0, &mut whole);
            for range in [517..1000, 0..3, 19..517, 3..19] {
                cipher.apply(range.start as u64, &mut pieces[range]);
            }
            assert_eq!(whole, pieces);
            assert_ne!(whole, [7; 1000]);
        }
    }

    #[test]
    fn the_counter_carries_through_the_whole_iv() {
        for iv in [u128::from(u64::MAX), u128::MAX] {
            let (mut second_block, mut first_of_next) = ([0; 16], [0; 16]);
            AesCtr::new(&[1; 16], &iv.to_be_bytes()).unwrap().apply(16, &mut second_block);
            AesCtr::new(&[1; 16], &iv.wrapping_add(1).to_be_bytes()).unwrap().apply(0, &mut first_of_next);
            assert_eq!(second_block, first_of_next);
        }
    }

    #[test]
    fn other_lengths_are_refused() {
        assert!(AesCtr::new(&[0; 20], &[0; 16]).is_none());
        assert!(AesCtr::new(&[0; 16], &[0; 12]).is_none());
    }
}
