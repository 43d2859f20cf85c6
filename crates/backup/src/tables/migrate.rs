//! Moves a table to another cluster while it takes writes.
//!
//! Each pass takes a snapshot and copies the files that the target lacks. The last is of a read-only source, and its
//! files are cloned as a read-only target. The one step that makes that writable, and marks it, is the cut-over.

use std::time::{Duration, Instant};

use copy::{Amount, Bandwidth};
use hbase::manifest::{LiveFile, Manifest, plain_name};
use hbase::{Schema, TableName};
use store::{Detail, Error, ErrorKind, Result};

use super::berth::{Berth, Present};
use super::marks::{FROM, TO, marked, state_of, without_marks};
use super::restore::at_rest;
use super::shelf::Shelf;
use super::site::Directories;
use super::snapshot::Series;
use super::{Site, scratch, token};
use crate::Watch;

const MOST_PASSES: usize = 10;
/// After a pass this quick, the next would gain nothing.
const QUICK: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    CatchUp,
    Finish,
    Abort,
}

pub struct Request {
    pub source: Site,
    pub target: Site,
    pub goal: Goal,
    pub allow_decrypt: bool,
    pub bandwidth: Bandwidth,
    pub dry_run: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum State {
    #[default]
    Copying,
    /// The source takes no writes, since a `--finish` was cut off.
    Stopped,
    Moved,
    Aborted,
}

#[derive(Clone, Copy)]
pub struct Pass {
    pub copied: Amount,
    /// How old its snapshot was when all of it had arrived.
    pub behind: Duration,
}

#[derive(Default)]
pub struct Migrated {
    pub state: State,
    pub passes: Vec<Pass>,
    /// From when the source was told to stop taking writes until the target took them.
    pub stopped: Option<Duration>,
    pub notes: Vec<String>,
}

struct Migration<'a> {
    request: &'a Request,
    berth: &'a Berth<'a>,
    directories: Directories,
    series: Series,
    /// Each table as the other's mark names it.
    source_id: String,
    target_id: String,
    tell: &'a (dyn Fn(&Pass) + Sync),
    watch: &'a Watch,
}

/// Of one table. `tell` hears of each pass.
pub async fn run(request: &Request, watch: &Watch, tell: &(dyn Fn(&Pass) + Sync)) -> Result<Migrated> {
    let Request { source, target, .. } = request;
    let found = async { tokio::try_join!(source.directories(), target.directories()) };
    let (directories, of_the_target) = copy::unless_interrupted(&watch.interrupt, found).await?;
    let [source_id, target_id] =
        [(&directories, source), (&of_the_target, target)].map(|(at, it)| format!("{}/{}", at.cluster, it.name()));
    if request.dry_run {
        return Ok(Migrated { state: standing(request, &source_id, &target_id).await?.0, ..Migrated::default() });
    }
    let berth = Berth::enter(target, &request.bandwidth, watch).await?;
    let series = Series::of(format_args!("migrate {target_id}"));
    let migration = Migration { request, berth: &berth, directories, series, source_id, target_id, tell, watch };
    let outcome = Box::pin(migration.run()).await;
    if berth.is_still_held().await {
        let cleared =
            tokio::time::timeout(Duration::from_secs(30), migration.series.end(source, &migration.directories.root))
                .await;
        if !matches!(cleared, Ok(Ok(()))) {
            tracing::warn!("the snapshots {} are left on the source, until the next run", migration.series.pattern());
        }
    }
    berth.leave(outcome).await
}

/// By both tables' marks. It refuses those that no run of this migration would have left. Also gives the source's schema.
async fn standing(request: &Request, source_id: &str, target_id: &str) -> Result<(State, Schema)> {
    let Request { source, target, goal, .. } = request;
    let (schema, existing) = (source.required_schema().await?, target.schema().await?);
    let others = existing.as_ref().map(|it| state_of(it, FROM, source_id).unwrap_or_default());
    let state = match (state_of(&schema, TO, target_id), others) {
        (Some(""), _) => {
            Err(source.refusal(format_args!("its {TO} names another target; finish or abort that migration")))
        }
        (Some(_), Some("done")) if *goal == Goal::Abort => Err(source
            .refusal("it has been cut over, and the target may have newer cells; migrate that back to a new table")),
        (Some(_), Some("done")) => Ok(State::Moved),
        (None, Some("done")) => Err(target
            .refusal("it has been cut over to, but the source has since been reopened; compare them with howdah diff")),
        (Some("moved"), _) => Err(target.refusal(
            "the source has been moved here, but that table is gone; restore it, or reopen the source in HBase's shell",
        )),
        (_, Some("")) if *goal != Goal::Abort => {
            Err(target.refusal("it exists; name a table that does not, or drop it"))
        }
        (Some(_), _) => Ok(State::Stopped),
        (None, _) => Ok(State::Copying),
    };
    Ok((state?, schema))
}

impl Migration<'_> {
    async fn run(&self) -> Result<Migrated> {
        let Request { source, target, goal, allow_decrypt, .. } = self.request;
        let (state, schema) = standing(self.request, &self.source_id, &self.target_id).await?;
        let mut done = Migrated { state, ..Migrated::default() };
        self.series.clear(source, None).await?;
        match (state, goal) {
            (State::Moved, _) => self.conclude(None, &mut done).await?,
            (_, Goal::Abort) => {
                self.undo().await?;
                scratch::clear(&self.scratch()).await?;
                // A table that is there is not the migration's, and may need what a restore has held for it.
                match target.schema().await? {
                    Some(_) => done.notes.extend(self.berth.settle(None).await?),
                    None => self.berth.let_go(None).await?,
                }
                done.state = State::Aborted;
            }
            (_, goal) => {
                let is_encrypted = self.directories.root.entry(Detail::Brief).await?.is_encrypted;
                self.berth.check_may_take(is_encrypted, *allow_decrypt)?;
                if *goal == Goal::Finish {
                    Box::pin(self.finish(&mut done)).await?;
                } else {
                    self.catch_up(Present::IsTrusted, &mut done).await?;
                    let needed = |it| format!("{} needs the coprocessor {it} on the new cluster", source.name());
                    done.notes.extend(schema.clone().take_coprocessors().into_iter().map(|(_, it)| needed(it)));
                }
            }
        }
        Ok(done)
    }

    fn is_stopped(&self, source: &Schema) -> bool {
        state_of(source, TO, &self.target_id).is_some_and(|state| state.starts_with("stopped"))
    }

    async fn snapshot(&self) -> Result<Manifest> {
        let taking = self.series.take(&self.request.source, &self.directories.root);
        Ok(copy::unless_interrupted(&self.watch.interrupt, taking).await?.manifest)
    }

    /// A read-only table keeps its files, so their names will mostly do. A snapshot would be a third of the stop.
    async fn files_at_rest(&self, earlier: &Manifest, schema: &Schema) -> Result<Manifest> {
        let (source, table) = (&self.request.source, self.request.source.table());
        source.ask(table.flush()).await?;
        match earlier.with_files(source.ask(table.store_files()).await?).filter(|_| !schema.has_mob()) {
            Some(manifest) => Ok(manifest),
            None => self.snapshot().await,
        }
    }

    async fn pass(
        &self,
        manifest: impl Future<Output = Result<Manifest>>,
        present: Present,
        done: &mut Migrated,
    ) -> Result<(Manifest, String)> {
        let (root, began, manifest) = (&self.directories.root, Instant::now(), manifest.await?);
        let (hold, copied) = self.berth.bring(&manifest, &Shelf::Root(root.clone()), present).await?;
        let pass = Pass { copied, behind: began.elapsed() };
        (self.tell)(&pass);
        done.passes.push(pass);
        Ok((manifest, hold))
    }

    /// Until a pass is quick, or no quicker than the one before.
    async fn catch_up(&self, present: Present, done: &mut Migrated) -> Result<Manifest> {
        let (mut before, mut left) = (Duration::MAX, MOST_PASSES);
        self.drop_pending().await?;
        loop {
            let (began, (manifest, hold)) = (Instant::now(), self.pass(self.snapshot(), present, done).await?);
            let took = began.elapsed();
            self.berth.let_go(Some(&hold)).await?;
            self.series.clear(&self.request.source, None).await?;
            left -= 1;
            if took < QUICK || took >= std::mem::replace(&mut before, took) || left == 0 {
                return Ok(manifest);
            }
        }
    }

    fn scratch(&self) -> Site {
        let target = &self.request.target;
        target.at(TableName { qualifier: format!("howdah_trial_{}", token(target.name())), ..target.name().clone() })
    }

    /// Shows that the target's servers can read these files, while the source still takes writes.
    async fn try_out(&self, manifest: &Manifest) -> Result<()> {
        let (scratch, schema) = (self.scratch(), at_rest(&manifest.schema()));
        scratch::clear(&scratch).await?;
        self.berth.clone_as(&scratch, manifest, &schema, false).await?;
        let read = scratch::count(&scratch, &schema, 1).await;
        read.and(scratch::clear(&scratch).await)
    }

    async fn finish(&self, done: &mut Migrated) -> Result<()> {
        let Request { source, target, .. } = self.request;
        if done.state == State::Stopped {
            done.notes.push("an earlier run had stopped the writes, and the time since then is not counted".into());
        } else {
            self.try_out(&self.catch_up(Present::IsCompared, done).await?).await?;
        }
        let earlier = self.catch_up(Present::IsCompared, done).await?;
        self.berth.go_on_without_workers();
        // A migration to another target has its own lock, and may have begun its stop meanwhile.
        let (present, began) = (standing(self.request, &self.source_id, &self.target_id).await?.1, Instant::now());
        let schema = without_marks(present.clone());
        let state = if schema.is_read_only() { "stopped-already" } else { "stopped" };
        let proven = async {
            let (manifest, hold) = self.pass(self.files_at_rest(&earlier, &schema), Present::IsCompared, done).await?;
            let pending = marked(&schema, FROM, "pending", &self.source_id, true);
            let cloned = self.berth.clone_as(target, &manifest, &pending, true).await?;
            done.notes.extend(self.berth.mob_note(&manifest));
            tokio::try_join!(require_files(source, &manifest), require_files(target, &cloned))?;
            match self.is_stopped(&source.required_schema().await?) {
                true => self.berth.check().await.map(|()| hold),
                false => Err(source.error(ErrorKind::Changed, "someone has changed its mark during the stop")),
            }
        };
        let prepared = async {
            self.berth.check().await?;
            // This is waited for, or it could take effect after its undoing.
            source.modify(&marked(&present, TO, state, &self.target_id, true)).await?;
            copy::unless_interrupted(&self.watch.interrupt, Box::pin(proven)).await
        };
        let hold = match prepared.await {
            Ok(hold) => hold,
            Err(error) => {
                let next = match self.undo().await {
                    Ok(()) => "the source takes writes again".into(),
                    Err(failure) => {
                        format!("the source may not be taking writes, so run again with --abort ({failure})")
                    }
                };
                return Err(Error { cause: format!("{}; {next}", error.cause), ..error });
            }
        };
        let unsure =
            "it is not known whether it has been cut over, so the source stays read-only; run again with --finish";
        let cut_over = target.modify(&marked(&schema, FROM, "done", &self.source_id, false)).await;
        cut_over.map_err(|error| Error { cause: format!("{}; {unsure}", error.cause), ..error })?;
        (done.state, done.stopped) = (State::Moved, Some(began.elapsed()));
        self.conclude(Some(&hold), done).await
    }

    /// After the cut-over.
    async fn conclude(&self, hold: Option<&str>, done: &mut Migrated) -> Result<()> {
        let (source, schema) = (&self.request.source, self.request.source.required_schema().await?);
        if self.is_stopped(&schema) {
            source.modify(&marked(&schema, TO, "moved", &self.target_id, true)).await?;
        }
        done.notes.extend(self.berth.settle(hold).await?);
        Ok(())
    }

    /// Before the cut-over. The source comes first, since the target may be what has failed.
    async fn undo(&self) -> Result<()> {
        let source = &self.request.source;
        if self.berth.is_lost().await {
            return Err(source.error(ErrorKind::Changed, "another run has taken this migration over"));
        }
        let schema = source.required_schema().await?;
        if self.is_stopped(&schema) {
            let mut reopened = without_marks(schema.clone());
            reopened
                .attributes
                .extend(schema.attributes.get_key_value(FROM).map(|(key, it)| (key.clone(), it.clone())));
            source.modify(&reopened).await?;
        } else if schema.attributes.contains_key(TO) {
            return Err(source.error(ErrorKind::Changed, "another run has stopped it, or cut it over"));
        }
        if let Err(error) = self.drop_pending().await {
            tracing::warn!("the next run will drop the unfinished target: {error}");
        }
        Ok(())
    }

    /// It has been read-only all its life.
    async fn drop_pending(&self) -> Result<()> {
        self.berth.outwait_clones().await?;
        let target = &self.request.target;
        match target.schema().await?.filter(|it| state_of(it, FROM, &self.source_id) == Some("pending")) {
            Some(schema) if schema.is_read_only() => target.drop_table().await,
            Some(_) => {
                Err(target.refusal("someone has let it take writes before the cut-over; look at it, and drop it"))
            }
            None => Ok(()),
        }
    }
}

/// With equal files under each, the two tables are equal. A read-only table still takes a bulk load.
async fn require_files(site: &Site, manifest: &Manifest) -> Result<()> {
    let leads_to = |file: LiveFile| (file.family, plain_name(&file.name).to_owned());
    let mut sides = [site.ask(site.table().store_files()).await?, manifest.store_files()]
        .map(|it| Vec::from_iter(it.into_iter().map(leads_to)));
    sides.iter_mut().for_each(|side| side.sort());
    match sides[0] == sides[1] {
        true => Ok(()),
        false => Err(site.error(
            ErrorKind::Changed,
            "its regions do not have the files of the last pass; stop any bulk loads, and run again",
        )),
    }
}
