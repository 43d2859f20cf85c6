//! What a restore to some moment would discard.

use std::fmt;

use futures_util::StreamExt;
use jiff::Timestamp;
use metadata::edits::Deed;
use store::{ErrorKind, Result};

use super::block_ids::LastBlocks;
use super::{History, Moment};

/// What is known to have happened after a moment.
#[derive(Default)]
pub struct Later {
    pub changes: u64,
    pub files: u64,
    pub directories: u64,
    pub deletes: u64,
    pub renames: u64,
    pub blocks: u64,
    pub until: Option<Timestamp>,
    /// There is more, which the repository lacks or cannot read.
    pub is_partial: bool,
    pub(super) last_blocks: LastBlocks,
}

/// Damage among the later edits must not stand in the way of a restore to before them.
pub(super) async fn later(history: &History, moment: &Moment) -> Result<Later> {
    let own = &history.timelines[moment.timeline];
    let newer = history.timelines.len() > moment.timeline + 1
        || history.unknown.iter().any(|it| it.number > moment.base.number);
    let mut later = Later { is_partial: newer || own.damage.is_some(), ..Later::default() };
    for (index, timeline) in history.timelines.iter().enumerate().skip(moment.timeline) {
        let mut next = if index == moment.timeline || moment.held.has_txids() { moment.txid + 1 } else { 1 };
        // Timelines may share their first edits, which count once.
        let (mut edits, counted) = (timeline.edits(next..=timeline.end.0), later.until);
        let mut is_new = counted.is_none();
        while let Some(batch) = edits.next().await {
            let batch = match batch {
                Err(error) if matches!(error.kind, ErrorKind::Corrupt | ErrorKind::NotFound) => break,
                batch => batch?,
            };
            later.is_partial |= std::mem::replace(&mut next, batch.txids().end() + 1) != *batch.txids().start();
            for edit in batch.edits() {
                is_new |= edit.time() > counted.map(Timestamp::as_millisecond);
                if is_new {
                    later.count(edit.deed(), edit.time());
                }
            }
        }
        later.is_partial |= next <= timeline.end.0;
        timeline.newest().1.image.blocks.iter().for_each(|block| later.last_blocks.see(*block));
    }
    Ok(later)
}

impl Later {
    fn count(&mut self, deed: Deed, millis: Option<i64>) {
        match deed {
            Deed::BeginSegment | Deed::EndSegment => return,
            Deed::Create => self.files += 1,
            Deed::MakeDirectory => self.directories += 1,
            Deed::Delete => self.deletes += 1,
            Deed::Rename => self.renames += 1,
            Deed::AllocateBlock(block) => {
                self.blocks += 1;
                self.last_blocks.see(block);
            }
            Deed::Other => {}
        }
        self.changes += 1;
        self.until = self.until.max(millis.and_then(|millis| Timestamp::from_millisecond(millis).ok()));
    }
}

impl fmt::Display for Later {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Later { changes, files, directories, deletes, renames, blocks, .. } = self;
        write!(f, "{}{changes} later edits", if self.is_partial { "at least " } else { "" })?;
        self.until.iter().try_for_each(|time| write!(f, ", up to {time:.0}"))?;
        write!(
            f,
            " (new files: {files}, new directories: {directories}, new blocks: {blocks}, deletes: {deletes}, renames: {renames})"
        )
    }
}
