//! Brings one file up to date: by its attributes alone, by its tail, or by a new copy.

use std::sync::Arc;

use store::{Blueprint, Detail, Entry, ErrorKind, File, Kind, Path, Place, Result};
use tokio::try_join;

use super::Executor;
use super::directory::Directory;
use super::fitting::Fitting;
use super::transfer::Meter;
use super::version::{Version, is_same_version};
use crate::compare::{Content, compare_content};
use crate::job::ends_the_run;
use crate::plan::{Described, FileOp, Occupant};
use crate::walk::MOST_BYTES_STAGED_WHOLE;
use crate::{Action, Change};

const MOST_TRIES: usize = 3;
const OWNER_READS_AND_WRITES: u16 = 0o600;

/// One try at one version of a source file.
struct Attempt<'a> {
    executor: &'a Arc<Executor>,
    directory: &'a Directory,
    meter: &'a Arc<Meter>,
    path: &'a Path,
    from: &'a Place,
    to: &'a Place,
    source: Described,
    is_last: bool,
}

impl Executor {
    pub(super) async fn file(self: &Arc<Self>, directory: &Directory, op: FileOp, meter: &Arc<Meter>) -> Result<()> {
        let FileOp { path, mut source, mut target } = op;
        let (from, to) = (self.job.source.join(&path), directory.place_of(&path));
        for tries in 1.. {
            let described = Described::plain(source.clone());
            let attempt = Attempt {
                executor: self,
                directory,
                meter,
                path: &path,
                from: &from,
                to: &to,
                source: described,
                is_last: tries == MOST_TRIES,
            };
            let error = match attempt.run(&target).await {
                Err(error) if !ends_the_run(&error) => error,
                outcome => return outcome,
            };
            let Some(now) = from.stat(Detail::ForReading).await?.filter(|now| now.kind == Kind::File) else {
                if path.is_top() {
                    return Err(from.error(ErrorKind::NotFound, "it was removed or renamed while it was copied"));
                }
                self.job.vanished(&path);
                break;
            };
            if tries == MOST_TRIES || error.kind != ErrorKind::Changed && is_same_version(&source, &now) {
                return Err(error);
            }
            source = now;
            if let Occupant::SameKind(_) = target {
                target =
                    Occupant::of(to.stat(Detail::ForReading).await?.filter(|now| now.kind == Kind::File), Kind::File);
            }
        }
        Ok(())
    }
}

impl Attempt<'_> {
    async fn run(mut self, occupant: &Occupant<Entry>) -> Result<()> {
        let job = &self.executor.job;
        let entry = &self.source.entry;
        if let Some(target) =
            occupant.same_kind().filter(|it| !job.demands_checksums() && job.rules.looks_unchanged(entry, it))
        {
            let mut target = Described::plain(target.clone());
            if entry.has_acl || target.entry.has_acl {
                (self.source.extended, target.extended) =
                    try_join!(self.from.extended(entry), self.to.extended(&target.entry))?;
                job.key_proofs.require(job, self.from, &self.source.extended).await?;
            }
            // Size and time are kept by a copy that encrypts anew, too. Its key must never be replaced under its bytes.
            if target.extended.raw_xattrs().eq(self.source.extended.raw_xattrs()) {
                let has_other_links = target.entry.has_other_links;
                match self.update(target).await {
                    Err(error) if has_other_links && error.kind == ErrorKind::Exists => {}
                    outcome => return outcome,
                }
            }
        }
        let (extended, file) =
            job.unless_stopped(async { try_join!(self.from.extended(entry), self.from.open(entry)) }).await?;
        job.key_proofs.require(job, self.from, &extended).await?;
        self.source.extended = extended;
        if let Some(target) = occupant.same_kind() {
            match self.reuse(&*file, target).await {
                Ok(true) => return Ok(()),
                Err(error) if ends_the_run(&error) && error.kind != ErrorKind::Full => return Err(error),
                // The tail of the next version may do. A file that never rests is copied whole in the end.
                Err(error) if error.kind == ErrorKind::Changed && !self.is_last => return Err(error),
                // A new copy mends whatever is wrong with the old one.
                Err(error) => tracing::debug!("{} is copied anew: {error}", self.to),
                Ok(false) => {}
            }
        }
        self.put(&file, occupant).await
    }

    /// Whether the target's bytes were of use.
    async fn reuse(&self, file: &dyn File, target: &Entry) -> Result<bool> {
        let (executor, job) = (self.executor, &self.executor.job);
        let _admitted = executor.throttle.admit(file.length(), file.stripe_memory()).await;
        self.directory.lock().check().await?;
        let prefix = match job.unless_stopped(compare_content(job, file, self.to, target)).await? {
            Content::Different => return Ok(false),
            Content::Same => None,
            Content::Prefix(prefix) => Some(prefix),
        };
        // Taking it from a dead writer changes its time.
        let target = Described::stat(self.to).await?;
        match prefix {
            Some(prefix) => self.append(file, &*prefix, target).await?,
            None => self.update(target).await?,
        }
        Ok(true)
    }

    async fn update(&self, target: Described) -> Result<()> {
        let job = &self.executor.job;
        self.directory.lock().check().await?;
        let mut fitting = self.fitting(self.to, target, true);
        fitting.finish(&self.executor.refusals).await?;
        if job.is_first_pass() {
            job.not_kept(self.path, fitting.not_kept(&self.source));
        }
        match fitting.changed() {
            changed if changed.is_empty() => job.unchanged(),
            changed => job.record(self.change(Action::Update(changed), 0)),
        }
        Ok(())
    }

    async fn append(&self, file: &dyn File, prefix: &dyn File, target: Described) -> Result<()> {
        let (job, refusals) = (&self.executor.job, &self.executor.refusals);
        let tail = prefix.length()..file.length();
        let length = tail.end - tail.start;
        self.directory.lock().check().await?;
        let mut fitting = self.fitting(self.to, target, true);
        fitting.settle_access(refusals, 0).await?;
        fitting.allow_changes(OWNER_READS_AND_WRITES).await?;
        self.meter.advance(tail.start);
        let appended = prefix.append(self.version(file).vouch_for(self.meter.read(file, tail)), length).await;
        if let Err(error) = appended {
            return fitting.settle_access(refusals, 0).await.and(Err(error));
        }

        fitting.finish(refusals).await?;
        job.not_kept(self.path, fitting.not_kept(&self.source));
        job.record(self.change(Action::Append, length));
        Ok(())
    }

    async fn put(&self, file: &Arc<dyn File>, occupant: &Occupant<Entry>) -> Result<()> {
        let (executor, job, entry) = (self.executor, &self.executor.job, &self.source.entry);
        let is_in_place = self.directory.is_staged() && file.length() <= MOST_BYTES_STAGED_WHOLE;
        let staged = if is_in_place { self.to.clone() } else { self.directory.lock().stage() };
        let mode = entry.mode & 0o777 | OWNER_READS_AND_WRITES;
        let unfinished = is_in_place.then(|| self.directory.unfinished_file());
        let blueprint = Blueprint {
            size: file.length(),
            mode,
            block_size: entry.layout.map(|it| it.block_size),
            replication: entry.layout.map(|it| it.replication),
            erasure_policy: None,
        };
        let upload = match staged.store.create(&staged.path, blueprint).await {
            Ok(upload) => upload,
            Err(error) => {
                // It may exist all the same, unless its name was the trouble.
                if matches!(error.kind, ErrorKind::Exists)
                    || staged.stat(Detail::Brief).await.map_or(error.kind == ErrorKind::Unsupported, |it| it.is_none())
                {
                    unfinished.inspect(|it| it.resolve());
                }
                return Err(error);
            }
        };
        let mut fitting = self.fitting(&staged, Described::plain(upload.entry().clone()), false);
        let published = async {
            fitting.allow_changes(OWNER_READS_AND_WRITES).await?;
            executor.transfer(file, &upload, self.meter).await?;
            self.version(&**file).confirm(job, &staged).await?;
            fitting.finish(&executor.refusals).await?;
            if is_in_place { Ok(()) } else { executor.publish(self.directory, &staged, self.path, occupant).await }
        };
        let published = published.await;
        if published.is_ok() || upload.abort().await.is_ok() {
            unfinished.inspect(|it| it.resolve());
        }
        published?;
        job.not_kept(self.path, fitting.not_kept(&self.source));
        self.directory.record(job, self.change(occupant.action(), file.length()));
        Ok(())
    }

    fn version(&self, file: &dyn File) -> Version {
        Version { place: self.from.clone(), entry: self.source.entry.clone(), length: file.length() }
    }

    fn fitting(&self, place: &Place, current: Described, is_live: bool) -> Fitting {
        let Executor { job, ancestors, .. } = &**self.executor;
        let wanted = if self.path.is_top() { ancestors.shield(&self.source) } else { self.source.clone() };
        Fitting::new(job.rules, place.clone(), wanted, current, is_live)
    }

    fn change(&self, action: Action, bytes: u64) -> Change {
        Change { path: self.path.clone(), kind: Kind::File, action, bytes }
    }
}
