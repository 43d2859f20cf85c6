//! How bytes are named and stored: compressed if that pays, and then encrypted, or without a key only checksummed.
//!
//! Each message has a key of its own, derived from a random salt, so there is no limit on their number. Its context,
//! which is its name, is authenticated too, so that one cannot pass for another.

use parking_lot::Mutex;
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use ring::rand::{SecureRandom, SystemRandom};
use store::{Error, ErrorKind, LONGEST_OBJECT, Result};
use zstd::bulk::{Compressor, Decompressor};
use zstd::zstd_safe::CParameter;

use crate::ids::{BlobId, BlobKind, Lane, number};

const RAW: u8 = 0;
const ZSTD: u8 = 1;
pub(crate) const LEVEL: i32 = 3;
/// Tables of short fields, which is what clusters hold, compress better for leaving short matches out.
const SHORTEST_MATCHES: [(usize, u32); 2] = [(128 << 10, 5), (usize::MAX, 6)];
const TAG: usize = 16;
const SALT: usize = 16;
pub(crate) const OVERHEAD: usize = 1 + TAG + SALT;

/// Each holds megabytes, so they are shared instead of kept by every thread that ever needed one.
static COMPRESSORS: Mutex<Vec<Compressor<'static>>> = Mutex::new(Vec::new());
static DECOMPRESSORS: Mutex<Vec<Decompressor<'static>>> = Mutex::new(Vec::new());

pub(crate) struct Sealer {
    /// Without encryption it is the repository's id, and no secret.
    pub master: [u8; 32],
    pub is_encrypted: bool,
    /// Of zstd.
    pub level: i32,
    id_keys: [[u8; 32]; 2],
    seal_key: [u8; 32],
}

pub(crate) fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    let filled = SystemRandom::new().fill(&mut bytes);
    filled.map(|()| bytes).map_err(|_| Error::new(ErrorKind::Other, "the system gives no random numbers"))
}

fn with_one_of<C, T>(
    pool: &Mutex<Vec<C>>,
    new: impl FnOnce() -> Option<C>,
    work: impl FnOnce(&mut C) -> T,
) -> Option<T> {
    let idle = pool.lock().pop();
    let mut context = idle.or_else(new)?;
    let outcome = work(&mut context);
    pool.lock().push(context);
    Some(outcome)
}

impl Sealer {
    pub fn new(master: [u8; 32], is_encrypted: bool) -> Sealer {
        let derive = |purpose| blake3::derive_key(purpose, &master);
        let id_keys = [derive("howdah repository 1 chunk"), derive("howdah repository 1 page")];
        Sealer { master, is_encrypted, level: LEVEL, id_keys, seal_key: derive("howdah repository 1 seal") }
    }

    fn hasher(&self, purpose: &str) -> blake3::Hasher {
        blake3::Hasher::new_keyed(&blake3::derive_key(purpose, &self.master))
    }

    pub fn id(&self, kind: BlobKind, bytes: &[u8]) -> BlobId {
        BlobId(blake3::keyed_hash(&self.id_keys[kind as usize], bytes).into())
    }

    pub fn lane(&self, source: &str) -> Lane {
        let hash = self.hasher("howdah repository 1 source").update(source.as_bytes()).finalize();
        Lane::of_source(number(&hash.as_bytes()[..8]))
    }

    /// Hides one number in the object of this name.
    pub fn mask(&self, name: &[u8]) -> u32 {
        number(&self.hasher("howdah repository 1 mask").update(name).finalize().as_bytes()[..4]) as u32
    }

    /// Shows that a master key is this repository's.
    pub fn proof(&self, repository: &[u8]) -> String {
        self.hasher("howdah repository 1 proof").update(repository).finalize().to_string()
    }

    /// What decides where files are cut. It is secret, so that the cuts tell nothing of the bytes.
    pub fn gear(&self) -> Vec<u64> {
        let mut bytes = [0; 256 * 8];
        self.hasher("howdah repository 1 gear").finalize_xof().fill(&mut bytes);
        bytes.chunks(8).map(number).collect()
    }

    pub fn seal(&self, context: &[u8], bytes: &[u8]) -> Result<Vec<u8>> {
        // zstd soon finds out that bytes are random, and then skims them.
        let mut body = Vec::with_capacity(zstd::zstd_safe::compress_bound(bytes.len()) + OVERHEAD);
        let shortest = SHORTEST_MATCHES.iter().find(|(up_to, _)| bytes.len() <= *up_to).map_or(0, |it| it.1);
        let compress = |it: &mut Compressor| {
            let set = [CParameter::CompressionLevel(self.level), CParameter::MinMatch(shortest)];
            let size = set
                .into_iter()
                .try_for_each(|parameter| it.set_parameter(parameter))
                .and_then(|()| it.compress_to_buffer(bytes, &mut body));
            size.is_ok_and(|size| size < bytes.len())
        };
        let pays = with_one_of(&COMPRESSORS, || Compressor::new(LEVEL).ok(), compress) == Some(true);
        if !pays {
            body.clear();
            body.extend_from_slice(bytes);
        }
        body.push(if pays { ZSTD } else { RAW });
        self.close(context, body)
    }

    /// Its length follows from that of the bytes.
    pub fn seal_raw(&self, context: &[u8], mut bytes: Vec<u8>) -> Result<Vec<u8>> {
        bytes.push(RAW);
        self.close(context, bytes)
    }

    fn close(&self, context: &[u8], mut body: Vec<u8>) -> Result<Vec<u8>> {
        if !self.is_encrypted {
            body.extend(self.checksum(context, &body));
            return Ok(body);
        }
        let salt = random::<SALT>()?;
        let sealed = self
            .cipher(&salt)
            .and_then(|(key, nonce)| key.seal_in_place_append_tag(nonce, Aad::from(context), &mut body).ok());
        sealed.ok_or_else(|| Error::new(ErrorKind::Other, "it cannot be encrypted"))?;
        body.extend(salt);
        Ok(body)
    }

    /// Nothing unless it is just what was sealed with this key and context.
    pub fn open(&self, context: &[u8], mut sealed: Vec<u8>) -> Option<Vec<u8>> {
        let (rest, last) = sealed.split_last_chunk_mut::<SALT>()?;
        let length = match self.is_encrypted {
            true => self
                .cipher(last)
                .and_then(|(key, nonce)| key.open_in_place(nonce, Aad::from(context), rest).ok())?
                .len(),
            false => (self.checksum(context, rest) == *last).then_some(rest.len())?,
        };
        sealed.truncate(length);
        match sealed.pop()? {
            RAW => Some(sealed),
            ZSTD => {
                let size = zstd::zstd_safe::get_frame_content_size(&sealed).ok()?.filter(|it| *it <= LONGEST_OBJECT)?;
                with_one_of(&DECOMPRESSORS, || Decompressor::new().ok(), |it| it.decompress(&sealed, size as usize))?
                    .ok()
            }
            _ => None,
        }
    }

    fn cipher(&self, salt: &[u8; SALT]) -> Option<(LessSafeKey, Nonce)> {
        let key = UnboundKey::new(&AES_256_GCM, blake3::keyed_hash(&self.seal_key, salt).as_bytes()).ok()?;
        Some((LessSafeKey::new(key), Nonce::assume_unique_for_key([0; 12])))
    }

    fn checksum(&self, context: &[u8], body: &[u8]) -> [u8; SALT] {
        let mut checksum = [0; SALT];
        blake3::Hasher::new_keyed(&self.seal_key).update(body).update(context).finalize_xof().fill(&mut checksum);
        checksum
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_flipped_bit_or_another_context_or_key_is_noticed() {
        for (is_encrypted, bytes) in [(true, vec![]), (true, vec![7; 500]), (false, vec![7; 500]), (false, vec![1, 2])]
        {
            let sealer = Sealer::new([1; 32], is_encrypted);
            let sealed = sealer.seal(b"name", &bytes).unwrap();
            assert!(sealed.len() < 100 && sealer.open(b"name", sealed.clone()) == Some(bytes));
            assert_eq!(sealer.open(b"other", sealed.clone()), None);
            assert_eq!(Sealer::new([2; 32], is_encrypted).open(b"name", sealed.clone()), None);
            for bit in 0..sealed.len() * 8 {
                let mut flipped = sealed.clone();
                flipped[bit / 8] ^= 1 << (bit % 8);
                assert_eq!(sealer.open(b"name", flipped), None);
                assert_eq!(sealer.open(b"name", sealed[..bit / 8].to_vec()), None);
            }
        }
    }
}
