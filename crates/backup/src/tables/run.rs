//! One backup of a table or a namespace, from its claim to its pruning.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use copy::{Amount, Bandwidth, Progress};
use futures_util::TryStreamExt;
use hbase::HFileCheck;
use hbase::manifest::{DESCRIPTION, FileId, MANIFEST};
use repository::{Assembly, Backup, HBASE, Inflow, OUTPUT, Parcel, PointRecord, Repository};
use serde_json::json;
use store::{Detail, Error, ErrorKind, Name, Result};
use tokio::task::JoinSet;

use super::log::{self, Collector, Sink, put_bytes};
use super::shelf::{Shelf, stored_name};
use super::site::Directories;
use super::snapshot::{Series, Snapshot};
use super::spread::{Delegation, files_at_once};
use super::{FORMAT, Request, Saved, Site, Tables, now, other, snapshot_file};
use crate::alarm::Alarm;
use crate::commands::Bracket;
use crate::stored::ending::{Pins, abandon, report_of_a_failure};
use crate::stored::{Settings, Stored, Whose, snapshot_of, source_name};
use crate::{Archive, Pruned, Watch};

const READS_OF_A_FILE: u32 = 3;

pub struct BackedUp {
    /// Nothing in a dry run.
    pub point: Option<String>,
    pub tables: Vec<String>,
    /// Of all the tables' files, and of those that were read.
    pub whole: Amount,
    pub read: Amount,
    /// In packs.
    pub stored: u64,
    /// The files that fail their own checksums. They are stored as they are.
    pub damaged: Vec<Error>,
    pub notes: Vec<String>,
    pub alert: Option<String>,
    pub pruned: Result<Pruned>,
    /// How the `after` command ended.
    pub after: Result<()>,
}

struct Run<'a> {
    request: &'a Request,
    repository: &'a Arc<Repository>,
    backup: &'a Backup,
    directories: &'a Directories,
    series: &'a Series,
    bracket: &'a Bracket<'a>,
    watch: &'a Watch,
}

pub async fn back_up(request: &Request, settings: &Settings, watch: &Watch) -> Result<BackedUp> {
    let (Request { source, target, .. }, name, began) = (request, request.name(settings), Instant::now());
    let found = async {
        let (sites, directories) = (source.tables().await?, source.directories().await?);
        request.check_target(settings, &directories.root.entry(Detail::Brief).await?)?;
        Ok((sites, directories))
    };
    let (sites, directories) = copy::unless_interrupted(&watch.interrupt, found).await?;
    let (repository, mut done) = (settings.for_speed().open(target, request.dry_run).await?, BackedUp::of(&sites));
    if request.dry_run {
        return Ok(done);
    }
    let backup = copy::unless_interrupted(&watch.interrupt, repository.begin_backup(&name, settings.lock_for)).await?;
    let (bracket, series) = (Bracket::new(&request.commands, watch), Series::of(source_name(target) + " " + &name));
    let (repository, directories) = (&repository, &directories);
    let run = Run { request, repository, backup: &backup, directories, series: &series, bracket: &bracket, watch };
    let outcome = Box::pin(run.run(&name, &sites, &mut done)).await;
    bracket.close().await;
    let mut outcome = outcome.map(|()| done);
    bracket.conclude(outcome.as_mut().map(|done| &mut done.after)).await;
    if outcome.is_err() {
        if backup.check().await.is_ok() {
            let _ = tokio::time::timeout(Duration::from_secs(10), series.end(source, &directories.root)).await;
        }
        abandon(&backup).await;
    }
    drop(backup);
    let stored = Stored::new(repository.clone(), Whose::Named(name.clone()));
    stored.keep_report("backup", report(&name, &outcome, began.elapsed())).await;
    if let Ok(done) = &mut outcome {
        done.pruned = stored.apply(&request.retention, None, watch).await;
    }
    outcome
}

impl BackedUp {
    fn of(sites: &[Site]) -> BackedUp {
        BackedUp {
            point: None,
            tables: sites.iter().map(|site| site.name().to_string()).collect(),
            whole: Amount::default(),
            read: Amount::default(),
            stored: 0,
            damaged: Vec::new(),
            notes: Vec::new(),
            alert: None,
            pruned: Ok(Pruned::default()),
            after: Ok(()),
        }
    }

    /// Of a run that has made its point.
    pub fn failure(&self) -> Option<&Error> {
        self.after.as_ref().err().or(self.damaged.first()).or(self.pruned.as_ref().err())
    }
}

impl Run<'_> {
    async fn run(&self, name: &str, sites: &[Site], done: &mut BackedUp) -> Result<()> {
        let (Run { request, backup, directories, watch, .. }, began) = (self, now());
        let parent = backup.parent.as_ref().map(|(_, it)| Tables::of_parent(it, &directories.cluster)).transpose()?;
        let taking = copy::unless_interrupted(&watch.interrupt, Box::pin(self.take_snapshots(sites)));
        let (mut collector, snapshots) = self.bracket.open(&watch.interrupt, taking).await?;
        let time = now();
        self.bracket.close().await;
        let stored = async {
            if let Some(((run, _), parent)) = backup.parent.as_ref().zip(parent.as_ref()) {
                let caught_up = log::catch_up(self.repository, *run, parent, request, directories).await;
                done.notes.extend(caught_up.err().map(|it| format!("the log since the last point is not kept: {it}")));
            }
            self.store(&snapshots, &mut collector, done).await
        };
        let (mut assembly, held, lacks) = copy::unless_interrupted(&watch.interrupt, Box::pin(stored)).await?;
        backup.check().await?;
        let cleared = self.series.clear(&request.source, None).await;
        done.notes.extend(cleared.err().map(|error| format!("the next run will delete this one's snapshots: {error}")));
        done.notes
            .extend(held.mark.gaps.iter().map(|gap| format!("the log after this point is not kept: {}", gap.why)));
        if let Some(output) = self.bracket.output() {
            assembly.put_output(output).await?;
        }
        let pins = Pins::about_the_parent(backup, request.pin, parent.and_then(|it| alarm(&it, &held)));
        done.alert = pins.alert;
        let record = PointRecord {
            source: name.into(),
            time,
            began,
            is_instant: true,
            failed: lacks.len() as u64,
            lacks,
            detail: serde_json::to_value(&held).map_err(other)?,
            ..assembly.finish(HBASE).await?
        };
        done.stored = backup.commit(record, &pins.all).await?;
        done.point = Some(snapshot_of(backup.run(), time).to_string());
        Ok(())
    }

    /// The logs are marked first, so each entry is in a snapshot, or after the mark, or both.
    async fn take_snapshots(&self, sites: &[Site]) -> Result<(Collector, BTreeMap<String, Snapshot>)> {
        let (source, mut snapshots) = (&self.request.source, BTreeMap::new());
        self.series.clear(source, None).await?;
        let collector = Collector::begin(self.request, self.directories, sites).await?;
        for site in sites {
            snapshots.insert(site.name().to_string(), self.series.take(site, &self.directories.root).await?);
        }
        Ok((collector, snapshots))
    }

    /// The parent's files with their sizes. Nothing if they cannot be relied on.
    async fn inheritance(&self) -> Result<Option<HashMap<Name, u64>>> {
        let Some((_, parent)) = self.backup.parent.as_ref().filter(|_| !self.backup.must_repair()) else {
            return Ok(None);
        };
        let (mut listing, mut all) =
            (self.repository.view(Ok(parent.clone()), String::new()).list(Detail::Brief), HashMap::new());
        loop {
            match listing.next().await {
                Ok(Some((name, _))) if name.as_bytes() == OUTPUT.as_bytes() => {}
                // One that was damaged is read again.
                Ok(Some((name, _))) if parent.lacks.iter().any(|it| it == name.as_bytes()) => {
                    _ = all.insert(name, u64::MAX)
                }
                Ok(Some((name, entry))) => _ = all.insert(name, entry.size),
                Ok(None) => return Ok(Some(all)),
                Err(error) if error.kind == ErrorKind::Corrupt => return Ok(None),
                Err(error) => return Err(error),
            }
        }
    }

    /// Also gives the names of the damaged files.
    async fn store(
        &self,
        snapshots: &BTreeMap<String, Snapshot>,
        collector: &mut Collector,
        done: &mut BackedUp,
    ) -> Result<(Assembly<'_>, Tables, Vec<Vec<u8>>)> {
        let (inherited, shelf) = (self.inheritance().await?, Shelf::Root(self.directories.root.clone()));
        let (mut assembly, mut inherited) =
            (self.backup.assemble(inherited.is_some()).await?, inherited.unwrap_or_default());
        let (mut files, mut tables) = (BTreeMap::new(), BTreeMap::new());
        for (table, identity) in collector.identities.clone() {
            let is_unlogged = snapshots[&table].manifest.schema().is_unlogged();
            done.notes.extend(is_unlogged.then(|| log::unlogged(&table)));
            let mut saved = Saved { files: 0, bytes: 0, is_unlogged, identity };
            for (id, size) in snapshots[&table].manifest.files() {
                let size = shelf.size(&id, size).await?;
                (saved.files, saved.bytes) = (saved.files + 1, saved.bytes + size);
                files.insert(id, size);
            }
            tables.insert(table, saved);
        }
        done.whole = Amount { files: files.len() as u64, bytes: files.values().sum() };
        files.retain(|id, size| inherited.remove(&stored_name(id)) != Some(*size));
        done.read = Amount { files: files.len() as u64, bytes: files.values().sum() };
        inherited.into_keys().for_each(|name| assembly.remove(name));
        files.values().for_each(|size| self.watch.progress.plan(*size));
        self.watch.progress.is_listed.store(true, Relaxed);
        for (table, snapshot) in snapshots {
            for (file, bytes) in [DESCRIPTION, MANIFEST].into_iter().zip(&snapshot.files) {
                put_bytes(&mut assembly, snapshot_file(table, file), bytes.clone()).await?;
            }
        }
        // Logs do not last, so they are read while the files are.
        let (mut files, mut reads, mut records, mut lacks) = (files.into_iter(), JoinSet::new(), 0, Vec::new());
        let mut next_look = tokio::time::Instant::now() + collector.rest();
        let mut delegation = None;
        if let Some(crew) = self.watch.crew.as_ref().filter(|_| files.len() > 0) {
            let (root, commission) = (&self.directories.root, self.backup.commission().await?);
            delegation = Some(Arc::new(Delegation::to_store(crew, root, commission, &self.request.bandwidth)));
        }
        loop {
            for (id, size) in files.by_ref().take(files_at_once(delegation.as_deref()) - reads.len()) {
                let (shelf, delegation, mut inflow) = (shelf.clone(), delegation.clone(), assembly.inflow());
                let (bandwidth, progress) = (self.request.bandwidth.clone(), self.watch.progress.clone());
                reads.spawn(async move {
                    let (content, damage) = match delegation {
                        Some(it) => {
                            it.store(&shelf, &id, size, &progress).await.map(|it| (Content::Delivered(it.0), it.1))?
                        }
                        None => {
                            let damage = read(&shelf, &id, size, &mut inflow, (&bandwidth, &progress)).await?;
                            (Content::Read(inflow.into()), damage)
                        }
                    };
                    Ok::<_, Error>((stored_name(&id), content, damage))
                });
            }
            match tokio::time::timeout_at(next_look, reads.join_next()).await {
                Ok(Some(read)) => {
                    let (name, content, damage) = read.map_err(other)??;
                    lacks.extend(damage.as_ref().map(|_| name.as_bytes().to_vec()));
                    done.damaged.extend(damage);
                    match content {
                        Content::Read(inflow) => assembly.put(name, *inflow).await?,
                        Content::Delivered(parcel) => assembly.put_parcel(name, parcel).await?,
                    }
                }
                other => {
                    collector.look_or_give_up(&mut Sink::Point(&mut assembly, &mut records)).await;
                    next_look = tokio::time::Instant::now() + collector.rest();
                    if other.is_ok() {
                        break;
                    }
                }
            }
        }
        let (url, cluster) = (self.request.source.location.to_string(), self.directories.cluster.clone());
        let is_encrypted = self.directories.root.entry(Detail::Brief).await?.is_encrypted;
        Ok((
            assembly,
            Tables { format: FORMAT, url, cluster, is_encrypted, tables, records, mark: collector.mark.clone() },
            lacks,
        ))
    }
}

enum Content {
    Read(Box<Inflow>),
    Delivered(Parcel),
}

/// Returns what is wrong with the file's blocks.
pub(super) async fn read(
    shelf: &Shelf,
    id: &FileId,
    size: u64,
    inflow: &mut Inflow,
    (bandwidth, progress): (&Bandwidth, &Progress),
) -> Result<Option<Error>> {
    let mut tries = 0;
    let damage = loop {
        let attempt = async {
            let ((place, file), mut check) = (shelf.open(id, size).await?, HFileCheck::new(size));
            let mut pieces = bandwidth.pace(file.read(0..size));
            while let Some(piece) = pieces.try_next().await? {
                check.feed(piece.data());
                progress.bytes_done.add(piece.len() as u64);
                inflow.push(piece).await?;
            }
            Ok::<_, Error>(check.damage().map(|offset| super::berth::damage(&place, offset)))
        };
        tries += 1;
        match attempt.await {
            Err(error) if tries < READS_OF_A_FILE && !copy::ends_the_run(&error) => inflow.restart(),
            outcome => break outcome?,
        }
    };
    progress.files_done.add(1);
    progress.copied.add(1);
    progress.bytes.add(size);
    Ok(damage)
}

/// Compactions replace every file and shrink tables all the time, so only a table that has lost half of its bytes counts.
fn alarm(earlier: &Tables, later: &Tables) -> Option<Alarm> {
    const ALWAYS_NOISE: u64 = 1 << 20;
    earlier.tables.iter().find_map(|(table, was)| {
        let left = later.tables.get(table).map_or(0, |it| it.bytes);
        let is_alarming = left < was.bytes / 2 && (left == 0 || was.bytes > ALWAYS_NOISE);
        is_alarming.then(|| Alarm::of_a_table(table, was.bytes, left))
    })
}

fn report(source: &str, outcome: &Result<BackedUp>, took: Duration) -> serde_json::Value {
    match outcome {
        Err(error) => report_of_a_failure(source, error),
        Ok(done) => json!({
            "exit_code": u8::from(done.failure().is_some()),
            "source": source,
            "point": done.point,
            "seconds": took.as_secs_f64(),
            "copied": done.read.files,
            "bytes": done.read.bytes,
            "stored": done.stored,
            "alert": done.alert,
            "error": done.failure().map(Error::to_string),
        }),
    }
}
