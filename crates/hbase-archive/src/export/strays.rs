//! Files that the index does not have, and those that only the index has.

use std::collections::{BTreeMap, HashSet};

use futures_util::{StreamExt, TryStreamExt, stream};
use store::{Error, Listed, Result, Time};

use super::Export;
use crate::index::FORMAT;
use crate::pack::Signature;
use crate::run::{blocking, workers};
use crate::unpack::{Packed, is_hidden};
use crate::verify::sorted;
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
            self.save().await?;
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
            if signature.is_none() && !adopts {
                let advice = "run again with --adopt --tz ZONE, naming the zone of the times in their names";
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

    /// If one name does not fit its cells the zone is in doubt, and none is indexed.
    async fn index_strays(&mut self, strays: &[Stray]) -> Result<()> {
        let described: Vec<_> = describe(&self.archive, strays, &self.run).await?;
        let mut chunks = Vec::new();
        for (stray, file) in strays.iter().zip(described) {
            match file {
                Ok(file) => chunks.push((self.chunk_of(stray, file)?, stray.signature.is_none())),
                Err(error) => {
                    let cause = format!("{}; move it out of the archive, and run again", error.cause);
                    self.done.failures.push(Error { cause, ..error });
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

    fn chunk_of(&self, stray: &Stray, file: File) -> Result<Chunk> {
        let (Archive { grid, index, .. }, place) = (&self.archive, self.archive.place(&stray.path)?);
        let (seen, cells) = (Some(file.contents.digest), file.contents.span());
        let files = vec![File { path: stray.path.clone(), ..file }];
        if let Some(Signature { span, late, read, .. }) = stray.signature.clone() {
            let ended = stray.written.min(read.saturating_add(LONGEST_PASS)).max(read);
            let lack = plan::eaten(&index.schema, &span, ended).filter(|_| late == 0);
            return Ok(Chunk { span, files, read, seen, lack });
        }
        let unnamed =
            "its name is not like 2021-01-02-07-00-00TO2021-01-02-08-00-00.tar.gz; rename it, or move it away";
        let times = old_names::wall_times(&stray.path).ok_or_else(|| place.refusal(unnamed))?;
        let span = old_names::span_of(times, &grid.zone, cells.clone()).ok_or_else(|| {
            let cells = cells.map(|it| format!(", whose cells are from {}", grid.describe(&it))).unwrap_or_default();
            place.refusal(format_args!("in {} its name does not fit it{cells}; give the right --tz", index.zone))
        })?;
        Ok(Chunk { span, files, read: stray.written.min(now()), seen, lack: None })
    }

    /// The cells of a missing file are taken again, unless they may have expired.
    fn note_losses(&mut self, listed: &BTreeMap<String, Listed>) {
        let (index, mut harmed) = (&mut self.archive.index, Vec::new());
        for chunk in &mut index.chunks {
            let (cells, can_be_taken) = (chunk.cells(), plan::eaten(&index.schema, &chunk.span, now()).is_none());
            let is_missing = |file: &mut File| can_be_taken && !listed.contains_key(&file.path);
            for file in chunk.files.extract_if(.., is_missing) {
                self.done.notes.push(format!("{} is missing, so its chunk is read again", file.path));
                (chunk.read, chunk.seen) = (0, None);
                chunk.lack.get_or_insert(Lack::Lost { cells });
            }
            let is_harmed = |file: &&File| listed.get(&file.path).is_none_or(|it| it.size != Some(file.bytes));
            harmed.extend(chunk.files.iter().filter(is_harmed).map(|file| file.path.clone()));
        }
        if let Some(first) = harmed.first() {
            self.done.notes.push(format!("{first} is missing or has another length; `howdah verify` names all such"));
        }
    }
}

async fn describe(archive: &Archive, strays: &[Stray], run: &Run) -> Result<Vec<Result<File>>> {
    let places = strays.iter().map(|stray| archive.place(&stray.path)).collect::<Result<Vec<_>>>()?;
    let described = stream::iter(places).map(|place| {
        let run = run.clone();
        blocking(move || sorted(Packed { place, recorded: None }.describe(&run)))
    });
    described.buffered(workers()).try_collect().await
}
