//! Paths as records hold them.

use store::Path;

/// Only for paths on HDFS, whose names are UTF-8.
pub(crate) fn text(path: &Path) -> String {
    String::from_utf8_lossy(path.as_bytes()).into_owned()
}

/// Passes over any that has `..`.
pub(crate) fn paths(texts: &[impl AsRef<[u8]>]) -> impl Iterator<Item = Path> {
    texts.iter().filter_map(|text| Path::parse(text.as_ref()))
}
