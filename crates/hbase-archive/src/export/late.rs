//! Adds the cells that a chunk has in the table and not in its files. Nothing is taken out of a chunk.

use std::sync::Arc;

use store::{Error, Result};

use super::Export;
use super::pass::Window;
use crate::contents::Hashes;
use crate::known::Known;
use crate::run::blocking;
use crate::unpack::{Packed, with_damage_apart};
use crate::{Chunk, Span};

/// Unless one chunk has more. It bounds the temporary file at 1.2 GB.
const CELLS_IN_A_PASS: u64 = 50_000_000;

impl Export<'_> {
    pub(super) async fn add_late_cells(&mut self, changed: Vec<Span>) -> Result<()> {
        let (mut batch, mut cells) = (Vec::new(), 0);
        for chunk in Vec::from_iter(changed.iter().filter_map(|span| self.archive.index.chunk_mut(span).cloned())) {
            if cells + chunk.cells() > CELLS_IN_A_PASS {
                self.compare(std::mem::take(&mut batch)).await?;
                cells = 0;
            }
            cells += chunk.cells();
            batch.push(chunk);
        }
        self.compare(batch).await
    }

    async fn compare(&mut self, chunks: Vec<Chunk>) -> Result<()> {
        let (mut known, mut windows) = (Known::with_room_for(chunks.iter().map(Chunk::cells).sum())?, Vec::new());
        for chunk in chunks {
            let (files, run) = (self.archive.packed(&chunk)?, self.run.clone());
            let outcome;
            (known, outcome) = blocking(move || {
                let mut learn = |file: &Packed| file.read(&run, |cell| known.insert(Hashes::of(&cell))).map(drop);
                let outcome = with_damage_apart(files.iter().try_for_each(&mut learn))?;
                Ok((known, outcome))
            })
            .await?;
            match outcome {
                Ok(()) => windows.push(Window { file: Some(self.next_file(&chunk)), span: chunk.span }),
                Err(error) => {
                    let advice = "move it out of the archive, and the next export takes what the table still has";
                    self.done.failures.push(Error { cause: format!("{}; {advice}", error.cause), ..error });
                }
            }
        }
        self.take(&windows, Some(Arc::new(known))).await.map(drop)
    }

    fn next_file(&self, chunk: &Chunk) -> u32 {
        let is_free = |late: &u32| {
            let path = self.archive.grid.path(&chunk.span, *late);
            !self.occupied.contains(&path) && chunk.files.iter().all(|it| it.path != path)
        };
        (u32::from(!chunk.files.is_empty())..u32::MAX).find(is_free).unwrap_or(u32::MAX)
    }
}
