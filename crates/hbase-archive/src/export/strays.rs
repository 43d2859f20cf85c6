//! Files that the index does not have, and those that only the index has.

use std::collections::{BTreeMap, HashSet};

use futures_util::{StreamExt, TryStreamExt, stream};
use store::{Error, ErrorKind, Listed, Result, Time};

use super::Export;
use crate::index::FORMAT;
use crate::pack::Signature;
use crate::run::{blocking, workers};
use crate::unpack::{Packed, is_hidden, with_damage_apart};
use crate::{Archive, Chunk, File, Lack, Run, now, old_names, plan};

/// The index is saved after each batch, so an adoption of years can be stopped and resumed.
const IN_A_BATCH: usize = 256;
const HEADS_AT_ONCE: usize = 16;
/// A file that was written longer than this after its scan began has been copied since.
const LONGEST_PASS: i64 = 24 * 3_600_000;

#[derive(Clone)]
struct Stray {
    path: String,
    written: i64,
    /// Nothing if howdah did not write it.
    signature: Option<Signature>,
}

impl Export<'_> {
    /// Indexes what a run published just before it was killed, and with `adopts` what another job wrote.
    pub(super) async fn take_stock(&mut self) -> Result<()> {
        let listed = self.archive.files().await?;
        let strays = self.strays(&listed).await?;
        for batch in strays.chunks(IN_A_BATCH) {
            self.index_strays(batch).await?;
            // Only cells can show that the zone is right, and saving fixes it.
            if self.archive.index.chunks.iter().any(|chunk| chunk.cells() > 0) {
                self.save().await?;
            }
        }
        self.note_losses(&listed);
        Ok(())
    }

    async fn strays(&self, listed: &BTreeMap<String, Listed>) -> Result<Vec<Stray>> {
        let (Archive { top, index, .. }, adopts) = (&self.archive, self.request.adopts);
        let indexed = index.chunks.iter().flat_map(|chunk| &chunk.files).map(|file| &file.path).chain(&index.doomed);
        let (indexed, depot) = (HashSet::<&String>::from_iter(indexed), &top.depot()?);
        let is_stray = |(path, file): &(&String, &Listed)| {
            old_names::is_packed(path) && !is_hidden(file.name.as_bytes()) && !indexed.contains(path)
        };
        let strays = Vec::from_iter(listed.iter().filter(is_stray).map(|(path, file)| (path.clone(), file.clone())));
        let strays = stream::iter(strays).map(|(path, file)| async move {
            let head = match file.size.unwrap_or(0).min(Signature::WITHIN) {
                0 => Vec::new(),
                length => depot.read(&path, Some(0..length)).await?,
            };
            let signature = Signature::of(&head).filter(|it| it.howdah == FORMAT && !it.span.is_empty());
            if let Some(Signature { table, cluster_id, zone, chunk, .. }) = &signature {
                if *table != index.table || *cluster_id != index.cluster_id && !adopts {
                    let advice = "name another destination, or add --adopt if the table has moved to this cluster";
                    return Err(top.refusal(format_args!("{path} is of {table} in the cluster {cluster_id}; {advice}")));
                }
                if (zone, chunk) != (&index.zone, &index.chunk) {
                    return Err(top.refusal(format_args!(
                        "{path} belongs to an archive with --zone {zone} --chunk {chunk}; give those"
                    )));
                }
            } else if !adopts {
                let advice = "run again with --adopt --zone ZONE, naming the zone of the times in their names";
                return Err(
                    top.refusal(format_args!("it has chunks that howdah did not write, such as {path}; {advice}"))
                );
            }
            Ok(Stray { path, written: file.written.in_units(Time::MILLISECOND) as i64, signature })
        });
        let mut strays: Vec<_> = strays.buffered(HEADS_AT_ONCE).try_collect().await?;
        strays.sort_by_key(|stray| stray.signature.as_ref().map(|it| (it.read, it.late)));
        Ok(strays)
    }

    /// If one name does not fit its cells the zone is in doubt, and none of them is indexed.
    async fn index_strays(&mut self, strays: &[Stray]) -> Result<()> {
        let described: Vec<_> = describe(&self.archive, strays, &self.run).await?;
        let (mut chunks, lifetime) = (Vec::new(), plan::Lifetime::of(&self.archive.index));
        for (stray, file) in strays.iter().zip(described) {
            match file {
                Ok(file) => chunks.push((self.chunk_of(stray, file, &lifetime)?, stray.signature.is_none())),
                Err(error) => {
                    let cause = format!("{}; move it out of the archive, and run again", error.cause);
                    self.done.failures.push(Error { cause, ..error });
                    self.occupied.insert(stray.path.clone());
                }
            }
        }
        for (chunk, is_adopted) in chunks {
            self.done.adopted += u64::from(is_adopted);
            self.done.taken.extend((!is_adopted && chunk.lack.is_some()).then(|| chunk.clone()));
            self.archive.index.insert(chunk);
        }
        Ok(())
    }

    fn chunk_of(&self, stray: &Stray, file: File, lifetime: &plan::Lifetime) -> Result<Chunk> {
        let (Archive { grid, index, .. }, place) = (&self.archive, self.archive.place(&stray.path)?);
        let (seen, cells) = (Some(file.contents.digest), file.contents.span());
        let files = vec![File { path: stray.path.clone(), ..file }];
        if let Some(Signature { span, late, read, .. }) = stray.signature.clone() {
            let ended = stray.written.min(read.saturating_add(LONGEST_PASS)).max(read);
            let lack = lifetime.lack(&span, ended).filter(|_| late == 0);
            return Ok(Chunk { span, files, read, seen, lack });
        }
        let unnamed =
            "its name is not like 2021-01-02-07-00-00TO2021-01-02-08-00-00.tar.gz; rename it, or move it away";
        let times = old_names::wall_times(&stray.path).ok_or_else(|| place.refusal(unnamed))?;
        let span = old_names::span_of(times, &grid.zone, cells.clone()).ok_or_else(|| {
            let cells = cells.map(|it| format!(", whose cells are from {}", grid.describe(&it))).unwrap_or_default();
            place.refusal(format_args!("in {} its name does not fit it{cells}; give the right --zone", index.zone))
        })?;
        Ok(Chunk { span, files, read: stray.written.min(now()), seen, lack: None })
    }

    /// A missing file leaves the index, and its chunk is incomplete unless the table still has as many cells.
    fn note_losses(&mut self, listed: &BTreeMap<String, Listed>) {
        for chunk in &mut self.archive.index.chunks {
            let cells = chunk.cells();
            for file in chunk.files.extract_if(.., |file| !listed.contains_key(&file.path)) {
                let words = format!("{} is missing, so its chunk is read again", file.path);
                (chunk.read, chunk.seen) = (0, None);
                match chunk.lack.get_or_insert(Lack::Lost { cells }) {
                    Lack::Lost { .. } => self.done.notes.push(words),
                    // It stays incomplete for its first reason, so the loss is told now or never.
                    _ => self.done.failures.push(self.archive.top.error(ErrorKind::NotFound, words)),
                }
            }
            let resized = chunk.files.iter().filter(|file| listed[&file.path].size != Some(file.bytes));
            let cause = |file: &File| {
                format!("{} has another length than was recorded; move it away, and run again", file.path)
            };
            self.done.failures.extend(resized.map(|file| self.archive.top.error(ErrorKind::Corrupt, cause(file))));
        }
    }
}

async fn describe(archive: &Archive, strays: &[Stray], run: &Run) -> Result<Vec<Result<File>>> {
    let places = strays.iter().map(|stray| archive.place(&stray.path)).collect::<Result<Vec<_>>>()?;
    let described = stream::iter(places).map(|place| {
        let run = run.clone();
        blocking(move || with_damage_apart(Packed { place, recorded: None }.describe(&run)))
    });
    described.buffered(workers()).try_collect().await
}
