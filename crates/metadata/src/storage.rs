//! What a name directory says of its file system, and the names of its files.

use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::edits::Layout;

/// The contents of `VERSION`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Storage {
    pub layout: Layout,
    pub namespace: u32,
    /// Hadoop 1 has neither of these two.
    pub cluster: String,
    pub block_pool: String,
    /// Each upgrade raises it. A secure Hadoop 1 does not tell it.
    pub ctime: Option<u64>,
}

impl Storage {
    /// Formatting changes these, and an upgrade does not. One from Hadoop 1 adds the ids that it lacked.
    pub fn is_of_the_same_file_system(&self, earlier: &Storage) -> bool {
        self.namespace == earlier.namespace && (earlier.block_pool.is_empty() || self.block_pool == earlier.block_pool)
    }

    pub fn version_file(&self) -> String {
        let Storage { layout: Layout(layout), namespace, cluster, block_pool, ctime } = self;
        let mut text = format!("layoutVersion={layout}\nnamespaceID={namespace}\ncTime={}\n", ctime.unwrap_or(0));
        if !self.layout.is_of_hadoop1() {
            text += &format!("clusterID={}\nblockpoolID={}\n", escaped(cluster), escaped(block_pool));
        }
        text + "storageType=NAME_NODE\n"
    }

    /// With it in a request, a server of another file system refuses.
    pub fn pin(&self) -> String {
        format!("{}:{}:{}:{}", self.layout.0, self.namespace, self.ctime.unwrap_or(0), self.cluster)
    }
}

/// As a value in one of Java's properties files. An operator chooses a cluster's id.
pub fn escaped(text: &str) -> String {
    let one = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii_graphic() && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    text.encode_utf16().map(one).collect()
}

impl fmt::Display for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "namespace {}", self.namespace)?;
        if self.cluster.is_empty() { Ok(()) } else { write!(f, " of cluster {}", self.cluster.escape_debug()) }
    }
}

pub fn image_name(txid: u64) -> String {
    format!("fsimage_{txid:019}")
}

pub fn segment_name(txids: &RangeInclusive<u64>) -> String {
    format!("edits_{:019}-{:019}", txids.start(), txids.end())
}

pub fn segment_range(name: &str) -> Option<RangeInclusive<u64>> {
    let (start, end) = name.strip_prefix("edits_")?.split_once('-')?;
    Some(start.parse().ok()?..=end.parse().ok()?)
}
