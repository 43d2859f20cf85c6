//! The region servers' logs, wherever they are: with a server, with a dead one's that are being recovered, or archived.

use std::collections::BTreeMap;
use std::sync::Arc;

use store::{Detail, Entry, ErrorKind, File, Name, Place, Result, Time};

use crate::tables::shelf::with_retries;

/// Between the creation of a log and the closing, or archiving, of others in the same roll.
const MILLIS_OF_A_ROLL: i64 = 2000;

pub(super) struct LogFile {
    pub place: Place,
    pub is_open: bool,
    pub is_archived: bool,
    /// When it was created, closed or archived, whichever was last, by the NameNode's clock.
    changed: i64,
}

impl LogFile {
    /// As long as it is now.
    pub async fn open(&self) -> Result<Arc<dyn File>> {
        self.place.open(&self.place.entry(Detail::ForReading).await?).await
    }
}

/// By stream and number.
pub(super) type LogFiles = BTreeMap<(String, u64), LogFile>;

/// `HOST%2CPORT%2CSTART[.GROUP].NUMBER`. Those of `hbase:meta` and of the master have other endings.
fn parse(name: &Name) -> Option<(String, u64)> {
    let (stream, number) = str::from_utf8(name.as_bytes()).ok()?.rsplit_once('.')?;
    Some((stream.to_owned(), number.parse().ok()?)).filter(|_| stream.contains("%2C"))
}

/// In the order in which files move, so that none is missed.
pub(super) async fn list(logs: &Place) -> Result<LogFiles> {
    with_retries(|| async {
        let mut all = LogFiles::new();
        for (top, is_archived) in [("WALs", false), ("oldWALs", true)] {
            let mut directories = vec![logs.child(&Name::own(top))];
            while let Some(directory) = directories.pop() {
                let mut listing = directory.list(if is_archived { Detail::Brief } else { Detail::ForReading });
                while let Some((name, entry @ Entry { is_open, .. })) = listing.next().await? {
                    match (directory.child(&name), parse(&name)) {
                        (place, _) if entry.is_directory() => directories.push(place),
                        (place, Some(key)) => {
                            let changed = entry.modified.in_units(Time::MILLISECOND) as i64;
                            all.insert(key, LogFile { place, is_open, is_archived, changed });
                        }
                        _ => {}
                    }
                }
            }
        }
        // Only HDFS tells which files are still being written.
        match all.values().any(|file| file.is_open) {
            true => Ok(all),
            false => {
                Err(logs
                    .error(ErrorKind::Invalid, "no server has an open log here; set HBASE_CONF_DIR, for hbase.wal.dir"))
            }
        }
    })
    .await
}

/// A log's number is when it was created. The one before it was closed then, and archived no sooner. That one can
/// have gone before an older one, which holds another table's unflushed entries.
pub(super) fn may_follow_a_lost_log(files: &LogFiles, key: &(String, u64), deletable_before: i64) -> bool {
    let ((stream, number), first) = (key, (key.0.clone(), 0));
    let newest = files.range(key.clone()..=(stream.clone(), u64::MAX)).next_back().filter(|(_, it)| it.is_open);
    let born = *number as i64 + newest.map_or(0, |((_, number), it)| it.changed - *number as i64);
    let mut earlier = files.range(&first..key).map(|(_, it)| it).rev().peekable();
    match earlier.peek() {
        Some(last) if !last.is_archived && !last.is_open => born > last.changed + MILLIS_OF_A_ROLL,
        _ => {
            let has_outlived_it = |it: &LogFile| it.is_archived && it.changed <= born + MILLIS_OF_A_ROLL;
            (*number as i64) < deletable_before && !earlier.any(has_outlived_it)
        }
    }
}

/// Reads the beginning of an open log, and returns how many there are.
pub(crate) async fn probe_logs(logs: &Place) -> Result<usize> {
    let open = Vec::from_iter(list(logs).await?.into_values().filter(|file| file.is_open));
    if let Some(log) = open.first() {
        super::reading::header(&log.place, &*log.open().await?).await?;
    }
    Ok(open.len())
}
