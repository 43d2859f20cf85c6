//! What the record of a point of files says of its source.

use repository::PointRecord;
use serde::{Deserialize, Serialize};
use store::Path;

use crate::origin::SourceRecord;

/// In a point's detail, whether or not that is of a snapshot.
pub(super) const DIRECTORIES: &str = "directories";

/// What the next run needs in order to go by a diff.
#[derive(Serialize, Deserialize)]
pub(super) struct Detail {
    pub source: SourceRecord,
    /// When the whole tree was last listed, in milliseconds.
    pub listed: i64,
}

impl Detail {
    pub fn of(record: &PointRecord) -> Option<Detail> {
        serde_json::from_value(record.detail.clone()).ok()
    }
}

/// Those of a source that is a list.
pub(super) fn directories_of(record: &PointRecord) -> Vec<Path> {
    let listed = record.detail[DIRECTORIES].as_array().into_iter().flatten();
    listed.filter_map(|it| Path::parse(it.as_str()?.as_bytes())).collect()
}
