//! One destination's queue: a directory for each batch, named for the millisecond of its claim.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use tokio::sync::Notify;

use super::tree::{Amount, link_tree, measure, move_tree, sync_tree};
use crate::disk::{remove_tree, sync_directory};
use crate::status::Board;

const MOST_GATHERED: usize = 2000;

pub struct Queue {
    directory: PathBuf,
    /// The engine gives a directory at the destination the mode that it has here.
    mode: u16,
    board: Arc<Board>,
    number: usize,
    arrivals: Notify,
}

impl Queue {
    pub fn new(directory: PathBuf, mode: u16, board: Arc<Board>, number: usize) -> Queue {
        Queue { directory, mode, board, number, arrivals: Notify::new() }
    }

    pub fn path(&self, batch: &str) -> PathBuf {
        self.directory.join(batch)
    }

    pub(super) fn link(&self, claim: &Path, batch: &str) -> io::Result<()> {
        let hidden = self.path(&format!(".{batch}"));
        remove_tree(&hidden)?;
        link_tree(claim, &hidden, self.mode)?;
        sync_directory(&self.directory)
    }

    /// Does nothing if that has been done.
    pub(super) fn reveal(&self, batch: &str) -> io::Result<()> {
        let hidden = self.path(&format!(".{batch}"));
        if hidden.try_exists()? {
            let (amount, mut standing) = (measure(&hidden)?, self.board.of(self.number));
            fs::rename(hidden, self.path(batch))?;
            standing.queued += amount;
            self.arrivals.notify_one();
        }
        sync_directory(&self.directory)
    }

    pub async fn arrival(&self) {
        self.arrivals.notified().await;
    }

    /// The oldest batches.
    pub fn waiting(&self) -> io::Result<BTreeSet<String>> {
        let mut batches = BTreeSet::new();
        for entry in fs::read_dir(&self.directory)? {
            batches.extend(entry?.file_name().into_string().ok().filter(|name| !name.starts_with('.')));
            if batches.len() > MOST_GATHERED {
                batches.pop_last();
            }
        }
        self.board.of(self.number).oldest_file = batches.first().and_then(|name| name.split('-').next()?.parse().ok());
        Ok(batches)
    }

    /// The oldest batch, once later ones have been moved into it: each delivery costs dozens of round trips.
    pub fn gather(&self) -> io::Result<Option<String>> {
        let mut batches = self.waiting()?;
        let Some(first) = batches.pop_first() else { return Ok(None) };
        let (into, mut amount) = (self.path(&first), measure(&self.path(&first))?);
        for batch in batches.iter().map(|batch| self.path(batch)) {
            if amount.fills_a_batch() {
                break;
            }
            amount += measure(&batch)?;
            // A file whose name is taken stays behind the first of that name. So does one that a full disk cannot move.
            if !move_tree(&batch, &into).unwrap_or(false) {
                sync_tree(&batch)?;
                break;
            }
        }
        sync_tree(&into)?;
        sync_directory(&self.directory).map(|()| Some(first))
    }

    /// Returns whether it was there.
    pub fn remove(&self, batch: &str) -> io::Result<bool> {
        if batch.is_empty() || !self.path(batch).try_exists()? {
            return sync_directory(&self.directory).map(|()| false);
        }
        let removed = measure(&self.path(batch))?;
        remove_tree(&self.path(batch))?;
        {
            let Amount { files, bytes } = &mut self.board.of(self.number).queued;
            (*files, *bytes) = (files.saturating_sub(removed.files), bytes.saturating_sub(removed.bytes));
        }
        sync_directory(&self.directory).map(|()| true)
    }
}
