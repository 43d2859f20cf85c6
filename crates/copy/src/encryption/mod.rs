//! What keeps an encrypted file from landing in the clear, or where nobody can decrypt it.
//!
//! An ordinary copy decrypts what it reads from a zone, and encrypts what it writes into one. A raw copy moves the
//! stored bytes with each file's encrypted key, so the target needs the same zones with the same keys.

mod key_proofs;
mod zoning;

pub(crate) use key_proofs::KeyProofs;
use store::{Place, RawView, Result};
pub(crate) use zoning::Zoning;

use crate::job::Job;

/// Half a raw copy would store ciphertext without its key, or plaintext in a zone.
pub(crate) fn check_views(job: &Job) -> Result<()> {
    match (raw_view(&job.source.top), raw_view(&job.target)) {
        (Some(_), None) | (None, Some(_)) if !job.options.is_diff() => Err(job.target.refusal(
            "only one side is under /.reserved/raw, so the copy could not be read; put both there, or neither",
        )),
        _ => Ok(()),
    }
}

fn raw_view(place: &Place) -> Option<&dyn RawView> {
    place.store.raw_view(&place.path)
}
