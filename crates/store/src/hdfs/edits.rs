//! The NameNode's inotify stream, cut down to one directory.

use async_trait::async_trait;
use hdfs::Namespace;

use super::HdfsStore;
use crate::{Cursor, EditLog, Edits, Error, ErrorKind, Event, Path, Result};

const PURGED: &str = "the NameNode no longer has the edits that were to be read next";
const RESTORED: &str = "the NameNode has gone back to an earlier state";

impl HdfsStore {
    /// A NameNode that is becoming active answers about its log with old numbers. A look at a path waits until it is done.
    async fn wait_for_takeover(&self) -> Result<()> {
        self.client.status("/").await.map(drop).map_err(self.failed(&Path::default()))
    }
}

#[async_trait]
impl EditLog for HdfsStore {
    async fn end(&self) -> Result<Cursor> {
        self.wait_for_takeover().await?;
        let txid = self.client.last_txid().await.map_err(self.failed(&Path::default()))?;
        let closed = || Error::new(ErrorKind::Unavailable, "the NameNode has not opened its edit log yet");
        Ok(Cursor { txid: txid.ok_or_else(closed)?, landmark: None })
    }

    async fn read(&self, directory: &Path, after: Cursor) -> Result<Edits> {
        let mut list = self.client.edits_from(after.txid + 1).await.map_err(self.failed(directory))?;
        // No proof of a rollback: a takeover shows old numbers, and a cursor can be ahead of what is synced.
        if list.synced < after.txid {
            if self.end().await?.txid < after.txid {
                return Err(Error::new(ErrorKind::Changed, RESTORED));
            }
            list = self.client.edits_from(after.txid + 1).await.map_err(self.failed(directory))?;
        }
        if list.last < 0 {
            return Ok(Edits { events: Vec::new(), cursor: after, is_all: (1..=after.txid).contains(&list.synced) });
        }
        if list.first != after.txid + 1 {
            return Err(Error::new(ErrorKind::Changed, PURGED));
        }
        let (watched, mut events) = (super::raw::ordinary(directory), Vec::new());
        for edit in &list.edits {
            for packed in &edit.events {
                let event = packed.unpack().map_err(self.failed(directory))?;
                events.extend(event.and_then(|event| within(event, &watched)).map(|event| (edit.txid, event)));
            }
        }
        let landmark = list.edits.last().map(|edit| (edit.txid, edit.fingerprint())).or(after.landmark);
        Ok(Edits { events, cursor: Cursor { txid: list.last, landmark }, is_all: list.last >= list.synced })
    }

    async fn recognize(&self, cursor: Cursor) -> Result<()> {
        let Some((txid, fingerprint)) = cursor.landmark else { return Ok(()) };
        self.wait_for_takeover().await?;
        let list = self.client.edits_from(txid).await.map_err(self.failed(&Path::default()))?;
        match list.edits.first() {
            Some(edit) if (edit.txid, edit.fingerprint()) == (txid, fingerprint) => Ok(()),
            _ if list.first == txid || list.synced < txid => Err(Error::new(ErrorKind::Changed, RESTORED)),
            _ => Err(Error::new(ErrorKind::Changed, PURGED)),
        }
    }
}

/// What happens to a directory above `watched` happens to its top.
fn within(event: hdfs::Event, watched: &Path) -> Option<Event> {
    let inside = |text: String| {
        let path = Path::parse(text.as_bytes())?;
        path.below(watched).or_else(|| watched.below(&path).map(|_| Path::default()))
    };
    match event {
        hdfs::Event::Written(path) => inside(path).map(Event::Written),
        hdfs::Event::Made(path) | hdfs::Event::Attributes(path) => inside(path).map(Event::Touched),
        hdfs::Event::Deleted(path) => inside(path).map(Event::Left),
        hdfs::Event::Renamed { from, to } => match (inside(from), inside(to)) {
            (Some(from), Some(to)) if !from.is_top() && !to.is_top() => Some(Event::Renamed { from, to }),
            (Some(from), _) if from.is_top() => Some(Event::Left(from)),
            (_, Some(to)) => Some(Event::Arrived(to)),
            (from, None) => from.map(Event::Left),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rename_across_the_edge_is_an_arrival_or_a_departure() {
        let path = |text: &str| Path::parse(text.as_bytes()).unwrap();
        let rename =
            |from: &str, to: &str| within(hdfs::Event::Renamed { from: from.into(), to: to.into() }, &path("/top/in"));
        assert_eq!(rename("/top/in/a", "/top/in/b/c"), Some(Event::Renamed { from: path("a"), to: path("b/c") }));
        assert_eq!(rename("/top/inner", "/top/in/a"), Some(Event::Arrived(path("a"))));
        assert_eq!(rename("/top/in/a", "/top/inner"), Some(Event::Left(path("a"))));
        assert_eq!(rename("/top", "/old"), Some(Event::Left(path(""))));
        assert_eq!(rename("/new", "/top/in"), Some(Event::Arrived(path(""))));
        assert_eq!(rename("/top/a", "/top/b"), None);
    }
}
