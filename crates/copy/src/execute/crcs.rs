//! The checksum of a whole file, taken from its parts as they pass.

use std::collections::BTreeMap;
use std::sync::Arc;

use crc_fast::{CrcAlgorithm, Digest};
use futures_util::{StreamExt, TryStreamExt};
use parking_lot::{Mutex, MutexGuard};
use store::{Pieces, WholeCrc};

/// By where each part begins. Nothing if no checksum is wanted.
pub(super) struct PartCrcs(Option<Mutex<BTreeMap<u64, WholeCrc>>>);

impl PartCrcs {
    pub fn new(is_wanted: bool) -> PartCrcs {
        PartCrcs(is_wanted.then(Mutex::default))
    }

    /// The pieces' own CRCs are checked again after this, so they vouch for it. Another try at a part replaces the last.
    pub fn follow(self: &Arc<Self>, start: u64, pieces: Pieces) -> Pieces {
        if self.0.is_none() {
            return pieces;
        }
        let (all, mut digest) = (self.clone(), Digest::new(CrcAlgorithm::Crc32Iscsi));
        let noted = pieces.inspect_ok(move |piece| {
            digest.update(piece.data());
            let so_far = WholeCrc { crc: digest.finalize() as u32, length: digest.get_amount() };
            all.set(start, so_far);
        });
        noted.boxed()
    }

    pub fn set(&self, start: u64, crc: WholeCrc) {
        self.parts().map(|mut parts| parts.insert(start, crc));
    }

    pub fn whole(&self) -> Option<u32> {
        Some(self.parts()?.values().copied().reduce(WholeCrc::followed_by).unwrap_or_default().crc)
    }

    fn parts(&self) -> Option<MutexGuard<'_, BTreeMap<u64, WholeCrc>>> {
        Some(self.0.as_ref()?.lock())
    }
}
