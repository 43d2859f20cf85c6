//! What the fuzz targets of all crates have in common.

use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};

pub struct Target {
    pub name: &'static str,
    /// Inputs that `read` accepts.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Nothing if the input is refused. Only a panic, a hang or too much memory is a finding.
    pub read: fn(&[u8]) -> Option<()>,
}

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Builder::new_current_thread().enable_time().build().unwrap());
    RUNTIME.block_on(work)
}

/// The bytes as a socket might hand them over. A `step` of zero gives all at once.
pub fn reads(bytes: &[u8], step: u8) -> std::slice::Chunks<'_, u8> {
    bytes.chunks(if step == 0 { usize::MAX } else { step.into() })
}

/// Cuts an input up, for a target that puts the lengths and checksums around each part itself.
pub fn parts(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || crate::writable::take_bytes(&mut bytes))
}

/// What [`parts`] takes apart.
pub fn joined(parts: &[&[u8]]) -> Vec<u8> {
    let mut bytes = Vec::new();
    parts.iter().for_each(|part| crate::writable::put_bytes(&mut bytes, part));
    bytes
}
