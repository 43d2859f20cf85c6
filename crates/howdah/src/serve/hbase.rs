//! A job that archives an HBase table. Its chunks are its points.

use async_trait::async_trait;
use backup::Watch;
use hbase_archive::{Archive, Chunk, Run, timestamp};
use server::{Following, Outcome, Peril, Point, Work};
use store::Result;

use super::work::FilesWork;
use crate::exit::invalid;
use crate::hbase::archived::Archived;
use crate::hbase::{drill, export, list, prune, run_of, state};
use crate::jobs::KeepOptions;
use crate::points::Which;
use crate::side::{Side, Sides};

/// It waits for data as any job does.
pub struct ArchiveWork(pub FilesWork);

#[async_trait]
impl Work for ArchiveWork {
    async fn back_up(&self, prunes: bool, watch: &Watch) -> Result<Outcome> {
        let (run, usual) = (self.run(watch)?, export::Arguments::default());
        let request = copy::unless_interrupted(&watch.interrupt, usual.request(&self.0.named)).await?;
        let done = hbase_archive::export::run(&request, &run).await?;
        let (failures, mut notes) = (export::failures(&done), vec![export::sentence(&done, false)]);
        notes.extend(done.notes.iter().cloned().chain(failures.iter().skip(1).map(ToString::to_string)));
        if prunes && failures.is_empty() && self.within()?.is_some() {
            let failed = |error| vec![format!("the chunks are taken, but pruning failed: {error}")];
            notes.extend(self.prune(watch).await.map_or_else(failed, |pruned| pruned.notes));
        }
        Ok(Outcome {
            error: failures.into_iter().next(),
            point: done.taken.last().map(|chunk| done.grid.name(&chunk.span)),
            is_incomplete: done.taken.iter().any(|chunk| chunk.lack.is_some()),
            notes,
            ..Outcome::default()
        })
    }

    async fn drill(&self, watch: &Watch) -> Result<Outcome> {
        let (archived, job) = (self.open(watch).await?, &self.0.named.job);
        let chunks = archived.to_drill(&Which::default(), job.drill_sample)?;
        let scratch = archived.scratch(job.drill_to.as_deref(), &Side::default())?;
        let drilled = hbase_archive::drill::run(&archived.archive, &chunks, &scratch, &self.run(watch)?).await?;
        let (point, notes) = (chunks.last().map(|it| archived.archive.grid.name(&it.span)), drill::sentences(&drilled));
        Ok(Outcome { error: drilled.failures.into_iter().next(), point, notes, ..Outcome::default() })
    }

    async fn prune(&self, watch: &Watch) -> Result<Outcome> {
        let note = match self.within()? {
            Some(within) => {
                let pruned = self.open(watch).await?.archive.prune(within, false, &self.run(watch)?).await?;
                format!("pruned {}", prune::tally(&pruned))
            }
            None => "the job has no `keep`, so all is kept".into(),
        };
        Ok(Outcome { notes: vec![note], ..Outcome::default() })
    }

    async fn follow(&self, _: &Watch, _: &(dyn Fn(Following) + Sync)) -> Result<()> {
        Err(invalid("an archive takes only closed chunks; take `continuous` out"))
    }

    async fn points(&self) -> Result<Vec<Point>> {
        let named = &self.0.named;
        let Some(archive) = Archive::find(&named.archive_top(&Side::default())?).await? else { return Ok(Vec::new()) };
        let mut points = Vec::from_iter(archive.index.chunks.iter().map(|chunk| self.describe(&archive, chunk)));
        if let Some((newest, (from, text))) = points.last_mut().zip(list::peril(&archive, named)?) {
            newest.peril = Some(Peril { from: timestamp(from), text });
        }
        Ok(points)
    }

    async fn first_present(&self, paths: &[String]) -> Result<Option<usize>> {
        self.0.first_present(paths).await
    }
}

impl ArchiveWork {
    fn run(&self, watch: &Watch) -> Result<Run> {
        Ok(run_of(watch, self.0.limit()?))
    }

    fn within(&self) -> Result<Option<i64>> {
        prune::within(&KeepOptions::default(), &self.0.named.job)
    }

    async fn open(&self, watch: &Watch) -> Result<Archived> {
        let [_, side] = Sides::default().each();
        let found = copy::unless_interrupted(&watch.interrupt, Archived::find(self.0.named.clone(), &side)).await?;
        found.ok_or_else(|| invalid("it has no archive"))
    }

    fn describe(&self, archive: &Archive, chunk: &Chunk) -> Point {
        let [from, to] = [chunk.span.start, chunk.span.end].map(|time| timestamp(time).to_string());
        let (table, file) = (format!("{}_restored", archive.index.source), self.0.file.to_string_lossy());
        let words =
            ["howdah", "hbase", "import", &self.0.named.name, &table, "--config", &file, "--from", &from, "--to", &to];
        Point {
            name: archive.grid.name(&chunk.span),
            time: timestamp(chunk.span.end),
            state: state(chunk).into(),
            is_complete: chunk.lack.is_none(),
            files: Some(chunk.files.len() as u64),
            bytes: Some(chunk.bytes()),
            pinned: None,
            alarm: None,
            peril: None,
            restore: shlex::try_join(words).unwrap_or_default(),
        }
    }
}
