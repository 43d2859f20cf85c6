//! Brings one file up to date: by its attributes alone, by its tail, or by a new copy.

use std::sync::Arc;

use store::{
    Blueprint, Described, Detail, Entry, Error, ErrorKind, File, Kind, NewObject, Objects, Path, Place, Result, Upload,
};

use super::delegated::Sharing;
use super::directory::Directory;
use super::fitting::Fitting;
use super::transfer::Meter;
use super::version::{Landed, Version};
use super::{Executor, label, passage};
use crate::compare::{Need, Pair};
use crate::job::ends_the_run;
use crate::plan::{FileOp, Occupant};
use crate::spread::batches::MOST_BYTES_IN_A_BATCH;
use crate::walk::MOST_BYTES_STAGED_WHOLE;
use crate::{Action, Attribute, Change, Comparison, Keeping, Outcome, Step, Visit};

const MOST_TRIES: usize = 3;
const OWNER_READS_AND_WRITES: u16 = 0o600;

/// One try at one version of a source file.
struct Attempt<'a> {
    executor: &'a Arc<Executor>,
    directory: &'a Directory,
    meter: &'a Arc<Meter>,
    path: &'a Path,
    pair: Pair<'a>,
    occupant: &'a Occupant<Entry>,
    is_last: bool,
    /// The copy then gets an earlier time than its source, so that the next run looks at both again.
    grows_unseen: bool,
}

impl Executor {
    pub(super) async fn file(self: &Arc<Self>, directory: &Directory, op: FileOp, meter: &Arc<Meter>) -> Result<()> {
        let (job, FileOp { path, mut source, mut target, must_copy }) = (&self.job, op);
        let (from, to) = (job.source.join(&path), directory.place_of(&path));
        let examine = Step::Examine { source: &source, target: target.same_kind() };
        let Some(_permit) = job.permit(&path, examine).await? else { return Ok(()) };
        for tries in 1.. {
            let (mut pair, is_last) = (Pair::new(job, &path, (&from, &to), source.clone()), tries == MOST_TRIES);
            if must_copy && tries == 1 {
                pair.comparison = Comparison::Nothing;
            }
            let attempt = Attempt {
                executor: self,
                directory,
                meter,
                path: &path,
                pair,
                occupant: &target,
                is_last,
                grows_unseen: false,
            };
            let error = match attempt.run().await {
                Err(error) if !ends_the_run(&error) => error,
                outcome => return outcome,
            };
            let now = match from.stat(Detail::ForReading).await {
                Ok(now) => now.filter(|now| now.kind == Kind::File),
                Err(error) => return self.forgive(&path, &source, error),
            };
            let Some(now) = now else {
                if path.is_top() {
                    return Err(from.error(ErrorKind::NotFound, "it was removed or renamed while it was copied"));
                }
                job.vanished(&path);
                break;
            };
            let has_rival = job.options.shares_target && matches!(error.kind, ErrorKind::Exists | ErrorKind::Changed);
            // Its directory may have been renamed, and renamed back.
            let may_pass = has_rival || matches!(error.kind, ErrorKind::Changed | ErrorKind::NotFound);
            if is_last || !may_pass && source.is_same_version(&now) {
                return self.forgive(&path, &source, error);
            }
            source = now;
            if has_rival || target.same_kind().is_some() {
                target =
                    Occupant::of(to.stat(Detail::ForReading).await?.filter(|now| now.kind == Kind::File), Kind::File);
            }
        }
        Ok(())
    }

    /// Lets the error pass if it is the source's, and the run is to ignore those.
    fn forgive(&self, path: &Path, source: &Entry, error: Error) -> Result<()> {
        let job = &self.job;
        let is_unreadable = error.place.as_ref() == Some(&job.source.join(path).to_string()) && !ends_the_run(&error);
        job.visit_once(|| Visit::new(path, source, None, Outcome::Failed(error.clone())));
        if !job.options.ignore_unreadable || !is_unreadable {
            return Err(error);
        }
        tracing::warn!("left out: {error}");
        Ok(())
    }
}

impl Attempt<'_> {
    async fn run(mut self) -> Result<()> {
        let target = self.occupant.same_kind();
        let glance = match target {
            Some(target) => self.pair.glance(target).await?,
            None => Some(Need::Copy),
        };
        if let Some(Need::Attributes(target)) = glance {
            return self.update(target).await;
        }
        let file = self.pair.open().await?;
        self.grows_unseen = file.grows_unseen();
        if let Some(target) = target.filter(|_| glance.is_none()) {
            match self.reuse(&*file, target).await {
                Ok(true) => return Ok(()),
                Err(error) if ends_the_run(&error) && error.kind != ErrorKind::Full => return Err(error),
                // The tail of the next version may do. A file that never rests is copied whole in the end.
                Err(error) if error.kind == ErrorKind::Changed && !self.is_last => return Err(error),
                Err(error) if self.pair.must_stay() => return Err(error),
                // A new copy mends whatever is wrong with the old one.
                Err(error) => tracing::debug!("{} is copied anew: {error}", self.pair.to),
                Ok(false) => {}
            }
        }
        let replace = target.map(|target| Step::Replace { source: &self.pair.source.entry, target });
        if let Some(step) = replace
            && self.executor.job.permit(self.path, step).await?.is_none()
        {
            return Ok(());
        }
        if !self.executor.job.may_copy(self.path, file.length()) {
            return Ok(());
        }
        if self.hands_back(&*file) {
            return Ok(());
        }
        let (fitting, crc) = match self.pair.to.store.objects() {
            Some(objects) => self.put_object(objects, &file).await?,
            None => self.put(&file).await?,
        };
        self.report(&fitting, self.occupant.action(), file.length(), file.length(), crc);
        Ok(())
    }

    /// A worker leaves a file of several parts to its master, which has the whole crew copy it.
    fn hands_back(&self, file: &dyn File) -> bool {
        let Some(handed_back) = &self.executor.handed_back else { return false };
        let source = &self.pair.source.entry;
        let is_large = file.length() > MOST_BYTES_IN_A_BATCH.max(source.layout.map_or(0, |it| it.block_size));
        if !is_large || file.mark().is_none() || !self.pair.to.store.shares_uploads() || self.directory.is_staged() {
            return false;
        }
        let op =
            FileOp { path: self.path.clone(), source: source.clone(), target: self.occupant.clone(), must_copy: true };
        handed_back.lock().push(op);
        true
    }

    fn sharing(&self, file: &dyn File, upload: &dyn Upload) -> Option<Arc<Sharing>> {
        self.executor.job.shift.get().filter(|_| file.length() > 0).and(upload.ticket(0))?;
        let (path, source) = (self.path.clone(), Entry { hint: Vec::new(), ..self.pair.source.entry.clone() });
        Some(Arc::new(Sharing { path, source, mark: file.mark()?, volume: self.directory.volume.clone() }))
    }

    /// Whether the target's bytes were of use.
    async fn reuse(&mut self, file: &dyn File, target: &Entry) -> Result<bool> {
        let _admitted = self.executor.throttle.admit(file.length(), file.stripe_memory()).await;
        self.directory.lock().check().await?;
        match self.pair.examine(file, target).await? {
            Need::Copy => return Ok(false),
            Need::Tail(target, prefix) => self.append(file, &*prefix, target).await?,
            Need::Attributes(target) => self.update(target).await?,
        }
        Ok(true)
    }

    async fn update(&self, target: Described) -> Result<()> {
        let job = &self.executor.job;
        self.directory.lock().check().await?;
        let (wanted, size) = (self.wanted(), target.entry.size);
        let permit = match self.pair.rules.differences(&wanted, &target).is_empty() {
            true => Some(None),
            false => job.permit(self.path, Step::Alter { wanted: &wanted, target: &target, size }).await?,
        };
        let Some(_permit) = permit else { return Ok(()) };
        let mut fitting = self.refitting(target);
        fitting.finish(&self.executor.refusals).await?;
        if job.is_first_pass() {
            job.not_kept(self.path, fitting.not_kept(&self.pair.source));
        }
        match fitting.changed() {
            changed if changed.is_empty() => job.unchanged(),
            changed => job.record(self.change(Action::Update(changed), 0)),
        }
        let visit = || Visit::new(self.path, &self.pair.source.entry, self.occupant.same_kind(), Outcome::Skipped);
        job.visit_once(|| Visit { crc: self.pair.known_crc, ..visit() });
        Ok(())
    }

    async fn append(&self, file: &dyn File, prefix: &dyn File, target: Described) -> Result<()> {
        let refusals = &self.executor.refusals;
        let tail = prefix.length()..file.length();
        let length = tail.end - tail.start;
        if !self.executor.job.may_copy(self.path, length) {
            return Ok(());
        }
        let alter = Step::Alter { wanted: &self.wanted(), target: &target, size: file.length() };
        let Some(_permit) = self.executor.job.permit(self.path, alter).await? else { return Ok(()) };
        self.directory.lock().check().await?;
        let mut fitting = self.refitting(target);
        fitting.settle_access(refusals, 0).await?;
        fitting.allow_changes(OWNER_READS_AND_WRITES).await?;
        self.meter.advance(tail.start);
        let appended = prefix.append(self.version(file).vouch_for(self.meter.count(file.read(tail))), length).await;
        if let Err(error) = appended {
            return fitting.settle_access(refusals, 0).await.and(Err(error));
        }
        fitting.finish(refusals).await?;
        self.report(&fitting, Action::Append, length, file.length(), None);
        Ok(())
    }

    async fn put(&self, file: &Arc<dyn File>) -> Result<(Fitting, Option<u32>)> {
        let (executor, job) = (self.executor, &self.executor.job);
        let is_in_place = self.directory.is_staged() && file.length() <= MOST_BYTES_STAGED_WHOLE;
        let staged = if is_in_place { self.pair.to.clone() } else { self.directory.lock().stage() };
        let unfinished = is_in_place.then(|| self.directory.unfinished_file());
        let upload = match staged.store.create(&staged.path, self.blueprint(file.length())).await {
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
        let published = async {
            let mut fitting = self.fitting(&staged, passage::made(job, &staged, upload.entry().clone()).await?, false);
            fitting.allow_changes(OWNER_READS_AND_WRITES).await?;
            let crc = executor
                .transfer((file, &upload), self.sharing(&**file, &*upload), self.meter, async { Ok(()) })
                .await?;
            self.version(&**file).confirm(job, Landed::At(&staged)).await?;
            fitting.note_written(upload.inode(), file.length());
            fitting.finish(&executor.refusals).await?;
            if !is_in_place {
                let (source, replaces) = (&self.pair.source.entry, self.occupant.same_kind().is_some());
                let publish = Step::Publish { source, stamp: file.stamp(), copy: fitting.entry(), crc, replaces };
                fitting.permit = job.require(self.path, publish).await?;
                executor.publish(self.directory, &staged, self.path, self.occupant).await?;
            }
            Ok((fitting, crc))
        };
        let published = published.await;
        if published.is_ok() || upload.abort().await.is_ok() {
            unfinished.inspect(|it| it.resolve());
        }
        published
    }

    fn blueprint(&self, size: u64) -> Blueprint {
        let (keeping, entry) = (self.pair.rules.keeping, &self.pair.source.entry);
        let layout = |attribute| entry.layout.filter(|_| keeping.has(attribute));
        Blueprint {
            size,
            mode: keeping.first_mode(entry.mode & 0o777 | OWNER_READS_AND_WRITES, 0o666),
            block_size: layout(Attribute::BlockSize).map(|layout| layout.block_size),
            replication: layout(Attribute::Replication).map(|layout| layout.replication),
            is_one_part: self.executor.job.options.warden.is_some(),
            erasure_policy: match keeping {
                Keeping::AllWithPolicies => entry.erasure_policy.clone().or(Some(store::REPLICATED.into())),
                _ => entry.erasure_policy.clone().filter(|_| keeping.sets(Attribute::ErasurePolicy)),
            },
        }
    }

    /// Finishing the upload is what publishes it.
    async fn put_object(&self, objects: &dyn Objects, file: &Arc<dyn File>) -> Result<(Fitting, Option<u32>)> {
        let (executor, to, keeping) = (self.executor, self.pair.to, self.pair.rules.keeping);
        let blank = label::blank(keeping, &self.pair.source.entry);
        let label = label::fitted(objects, &keeping.wanted(self.wanted(), &blank));
        let object =
            NewObject { size: file.length(), label: label.clone(), replaces: self.occupant.same_kind().cloned() };
        let upload = objects.begin(&to.path, object).await?;
        let clear_to_publish = async {
            self.version(&**file).confirm(&executor.job, Landed::Unseen(upload.written())).await?;
            self.directory.lock().check().await?;
            executor.clear_the_way(self.directory, self.path, self.occupant).await
        };
        let crc =
            executor.transfer((file, &upload), self.sharing(&**file, &*upload), self.meter, clear_to_publish).await;
        if crc.is_err() {
            // If this fails too, its note in the lock leads to it.
            let _ = upload.abort().await;
        }
        Ok((self.fitting(to, label, true), crc?))
    }

    fn report(&self, fitting: &Fitting, action: Action, bytes: u64, size: u64, crc: Option<u32>) {
        let job = &self.executor.job;
        job.not_kept(self.path, fitting.not_kept(&self.pair.source));
        let visit = Visit::new(self.path, &self.pair.source.entry, self.occupant.same_kind(), Outcome::Copied(bytes));
        self.directory.record(
            job,
            self.change(action, bytes),
            Visit { size, crc, target_id: fitting.entry().id, ..visit },
        );
    }

    fn version(&self, file: &dyn File) -> Version {
        // Some stores learn only on opening a file that it is being written.
        let listed = &self.pair.source.entry;
        let entry = Entry { is_open: listed.is_open || file.is_open(), ..listed.clone() };
        Version { place: self.pair.from.clone(), entry, length: file.length() }
    }

    fn wanted(&self) -> Described {
        let source = &self.pair.source;
        let mut wanted = if self.path.is_top() { self.executor.ancestors.shield(source) } else { source.clone() };
        if self.grows_unseen {
            wanted.entry.modified.0 -= store::Time::SECOND;
        }
        wanted
    }

    fn fitting(&self, place: &Place, current: Described, is_live: bool) -> Fitting {
        Fitting::new(self.pair.rules, place.clone(), self.wanted(), current, is_live)
    }

    /// For a file whose bytes stay. How they are laid out cannot change, so asking for that fails only new files.
    fn refitting(&self, current: Described) -> Fitting {
        let mut rules = self.pair.rules;
        rules.keeping = rules.keeping.without(Attribute::BlockSize).without(Attribute::ErasurePolicy);
        Fitting::new(rules, self.pair.to.clone(), self.wanted(), current, true)
    }

    fn change(&self, action: Action, bytes: u64) -> Change {
        Change { path: self.path.clone(), kind: Kind::File, action, bytes }
    }
}
