//! The one log that all destinations read.
//!
//! The writer decides which file each event belongs to and when that file closes, and records both. So a file's name and
//! bytes follow from the log alone, whenever a destination comes to it and whatever the settings are by then.

mod cutter;
mod reader;
pub(crate) mod record;
mod recover;
mod scan;
mod segments;
#[cfg(test)]
mod tests;
mod writer;

use std::sync::{Arc, mpsc};

use store::Result;
use tokio::sync::{oneshot, watch};

pub use self::reader::Reader;
pub use self::record::Label;
pub use self::recover::recover;
pub use self::scan::{Cursor, Parcel, Scan};
pub use self::segments::Segments;
use self::writer::{Message, Writer};
use crate::Settings;
use crate::data::Data;
use crate::event::Batch;
use crate::status::Board;

/// Both count from when the data directory was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct End {
    pub position: u64,
    pub events: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Tip {
    /// Destinations read no further, so a power cut never takes back what one of them has seen.
    pub synced: End,
    /// No file closes between this position and the end.
    pub closed: u64,
    pub acknowledged: u64,
    /// On disk.
    pub size: u64,
}

pub struct Log {
    pub segments: Arc<Segments>,
    tip: watch::Receiver<Tip>,
    writer: mpsc::Sender<Message>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Refusal {
    /// None of the batch is in the log.
    NoRoom,
    /// The writer has ended, perhaps with the batch in the log.
    Closed,
}

impl Log {
    /// The second tells how the writer's thread has ended.
    pub fn start(
        data: &Arc<Data>,
        (segments, end): (Segments, End),
        settings: &Settings,
        board: &Arc<Board>,
    ) -> Result<(Arc<Log>, oneshot::Receiver<Result<()>>)> {
        let (segments, (sender, messages), (ending, ended)) = (Arc::new(segments), mpsc::channel(), oneshot::channel());
        let failed = |error| data.error(error);
        let (writer, held) =
            (Writer::new(segments.clone(), end, settings, board.clone()).map_err(failed)?, data.clone());
        let log = Log { segments, tip: writer.tip(), writer: sender };
        let write = move || {
            let outcome = writer.run(&messages).map_err(|error| held.error(error));
            drop(held);
            let _ = ending.send(outcome);
        };
        std::thread::Builder::new().name("log".into()).spawn(write).map_err(failed)?;
        Ok((log.into(), ended))
    }

    pub async fn append(&self, batch: Arc<Batch>) -> Result<(), Refusal> {
        let (reply, outcome) = oneshot::channel();
        self.writer.send(Message::Append(batch, reply)).map_err(|_| Refusal::Closed)?;
        outcome.await.unwrap_or(Err(Refusal::Closed))
    }

    /// Closes every file, and ends the writer.
    pub fn close(&self) {
        let _ = self.writer.send(Message::Close);
    }

    pub fn tip(&self) -> Tip {
        *self.tip.borrow()
    }

    pub async fn wait_for(&self, holds: impl Fn(&Tip) -> bool) {
        let is_over = self.tip.clone().wait_for(holds).await.is_err();
        if is_over {
            std::future::pending().await
        }
    }
}
