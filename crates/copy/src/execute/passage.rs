//! Entering a directory of the target, which makes it if need be, and leaving it with its attributes set.

use std::sync::Arc;

use store::{Described, Detail, Entry, ErrorKind, Kind, Path, Place, Result};

use super::directory::{Directory, OWNER_HAS_ALL, Volume};
use super::fitting::Fitting;
use super::{Executor, label};
use crate::access::{exposes, exposes_to_its_owner, narrowed};
use crate::job::Job;
use crate::lock::{self, Lock};
use crate::plan::{DirectoryOp, Occupant};
use crate::{Action, Attribute, Change, Comparison, Keeping, Permit, Step};

/// Directories with equal names for their volumes can share staging.
pub(super) async fn volume_name(job: &Job, place: &Place, directory: &Described) -> Result<String> {
    let mut entry = directory.entry.clone();
    // A file that is given its erasure policy can be staged anywhere.
    entry.erasure_policy.take_if(|_| matches!(job.rules.keeping, Keeping::AllWithPolicies));
    let mut name = place.store.volume(&place.path, &entry).await?;
    if job.rules.keeping.asked().is_some() && place.store.objects().is_none() {
        // What is staged must inherit as it would in its place.
        let defaults: Vec<_> = directory.extended.acl.iter().filter(|entry| entry.is_default).collect();
        name += &format!(" {:?} {defaults:?}", directory.entry.group);
    }
    Ok(name)
}

/// What has just been made has no policy of its own, except that a file is striped or not for good.
pub(super) async fn made(job: &Job, place: &Place, mut entry: Entry) -> Result<Described> {
    entry.storage_policy = 0;
    if entry.is_directory() && matches!(job.rules.keeping, Keeping::AllWithPolicies) {
        entry.erasure_policy = None;
    }
    Described::made(place, entry).await
}

/// What an existing directory is to become. Even one that cannot be like its source must keep out whom that does.
pub(super) async fn model(
    job: &Job,
    path: &Path,
    source: &Described,
    existing: &Described,
) -> Result<(Described, Permit)> {
    let is_too_open = exposes(existing, source);
    if job.options.leaves_existing {
        let cause =
            "more people may enter it than could enter the original; close it to them, or restore to a new place";
        return match is_too_open {
            true => Err(job.target.join(path).error(ErrorKind::Denied, cause)),
            false => Ok((existing.clone(), None)),
        };
    }
    let is_untouched = existing.entry.mode & OWNER_HAS_ALL == OWNER_HAS_ALL
        && job.rules.differences(source, existing).iter().all(|it| *it == Attribute::Time);
    let alter = Step::Alter { wanted: source, target: existing, size: 0 };
    if let Some(permit) = if is_untouched { Some(None) } else { job.permit(path, alter).await? } {
        return Ok((source.clone(), permit));
    }
    let mut model = if is_too_open { narrowed(existing, source) } else { existing.clone() };
    // The old owner is to be out, and the new one not yet in.
    if let Some(tenure) = job.options.tenure.as_ref().filter(|_| exposes_to_its_owner(existing, source)) {
        model.entry.owner.clone_from(&tenure.lock.user);
    }
    Ok((model, job.require(path, Step::Narrow { target: &existing.entry }).await?))
}

impl Executor {
    pub(super) async fn enter(&self, parent: &Directory, op: &DirectoryOp) -> Result<Directory> {
        let place = parent.place_of(&op.path);
        if let Occupant::SameKind(target) = &op.target {
            return self.enter_existing(parent, op, target.clone()).await;
        }
        // Another run may make the same directory at any moment, and an object store cannot rename one.
        if place.store.objects().is_some() || self.job.options.shares_target && !op.is_staged_whole {
            let made = self.make_in_place(parent, op, &place).await?;
            return self.enter_in_place(parent, op, made, None).await;
        }
        let staged = parent.lock().stage();
        let mut made = self.make(parent, op, &staged).await?;
        op.zoning.create_if_new(&staged, &mut made.entry).await?;
        let mut fitting = self.directory_fitting(op, &staged, made.clone(), false);
        fitting.allow_changes(OWNER_HAS_ALL).await?;
        if op.is_staged_whole {
            return Ok(Directory::new(staged, op.path.clone(), Some(fitting), parent.volume.clone()).staged_whole());
        }
        if let Err(error) = self.publish_directory(parent, op, &mut fitting).await {
            // A warden's runs go on side by side, and another may have made it.
            let may_have_rival = error.kind == ErrorKind::Exists && self.job.options.warden.is_some();
            let rival = if may_have_rival { place.stat(Detail::Brief).await? } else { None };
            let Some(rival) = rival.filter(Entry::is_directory) else { return Err(error) };
            staged.remove(false).await?;
            return self.enter_existing(parent, op, self::made(&self.job, &place, rival).await?).await;
        }
        let volume = match op.zoning.is_new {
            true => self.volume_of(parent, &mut fitting, &made).await?,
            false => parent.volume.clone(),
        };
        Ok(Directory::new(place, op.path.clone(), Some(fitting), volume))
    }

    async fn enter_existing(&self, parent: &Directory, op: &DirectoryOp, found: Described) -> Result<Directory> {
        parent.lock().check().await?;
        let (source, permit) = model(&self.job, &op.path, &op.source, &found).await?;
        self.enter_in_place(parent, &DirectoryOp { source, ..op.clone() }, found, permit).await
    }

    async fn enter_in_place(
        &self,
        parent: &Directory,
        op: &DirectoryOp,
        mut found: Described,
        permit: Permit,
    ) -> Result<Directory> {
        let place = parent.place_of(&op.path);
        let mut fitting = self.directory_fitting(op, &place, found.clone(), true);
        fitting.permit = permit;
        fitting.settle_access(&self.refusals, 0).await?;
        op.zoning.create_if_new(&place, &mut found.entry).await?;
        let volume = self.volume_of(parent, &mut fitting, &found).await?;
        Ok(Directory::new(place, op.path.clone(), Some(fitting), volume))
    }

    async fn make_in_place(&self, parent: &Directory, op: &DirectoryOp, place: &Place) -> Result<Described> {
        parent.lock().check().await?;
        self.clear_the_way(parent, &op.path, &op.target).await?;
        let made = match place.store.objects() {
            Some(objects) => {
                let keeping = self.job.rules.for_directory(op).keeping;
                let blank = label::blank(keeping, &op.source.entry);
                let label = label::fitted(objects, &keeping.wanted(op.source.clone(), &blank));
                Described { entry: objects.label(&place.path, &blank.entry, &label).await?, ..label }
            }
            None => self.make(parent, op, place).await?,
        };
        self.record_directory(&op.path, op.target.action());
        Ok(made)
    }

    async fn make(&self, parent: &Directory, op: &DirectoryOp, place: &Place) -> Result<Described> {
        let keeping = self.job.rules.for_directory(op).keeping;
        // A default ACL takes the place of the umask.
        let is_unmasked = parent.volume.has_default_acl && !keeping.has(Attribute::Mode);
        let mode =
            if is_unmasked { 0o777 } else { keeping.first_mode(op.source.entry.mode & 0o777 | OWNER_HAS_ALL, 0o777) };
        made(&self.job, place, place.make_directory(mode).await?).await
    }

    fn directory_fitting(&self, op: &DirectoryOp, place: &Place, current: Described, is_live: bool) -> Fitting {
        Fitting::new(self.job.rules.for_directory(op), place.clone(), op.source.clone(), current, is_live)
    }

    /// The parent's volume, unless the directory begins another, which is then locked.
    async fn volume_of(&self, parent: &Directory, fitting: &mut Fitting, found: &Described) -> Result<Arc<Volume>> {
        let name = volume_name(&self.job, &fitting.place, found).await?;
        if name == parent.volume.name {
            return Ok(parent.volume.clone());
        }
        fitting.allow_changes(OWNER_HAS_ALL).await?;
        Ok(Volume::new(
            name,
            Lock::claim(&self.job, lock::run_directory(&self.job, &fitting.place)).await?.into(),
            found,
        ))
    }

    pub(super) async fn leave(&self, parent: &Directory, directory: &Directory, op: &DirectoryOp) -> Result<()> {
        let job = &self.job;
        let Some(mut fitting) = directory.fitting.lock().await.take() else { return Ok(()) };
        if !Arc::ptr_eq(&directory.volume, &parent.volume) {
            directory.lock().release().await?;
        }
        directory.place.sync_directory().await?;
        if directory.is_staged() {
            let cause = "it is left out, because a file that failed could not be removed from it; run again";
            let files =
                directory.take_staged().ok_or_else(|| job.target.join(&op.path).error(ErrorKind::Other, cause))?;
            match self.publish_directory(parent, op, &mut fitting).await {
                Err(error) if error.kind == ErrorKind::Exists && job.options.shares_target => {
                    let paths = files.iter().map(|(change, _)| &change.path);
                    fitting = self.merge_with_rival(parent, directory, op, paths).await?;
                }
                published => published?,
            }
            files.into_iter().for_each(|(change, visit)| parent.record(job, change, visit));
        }
        parent.lock().check().await?;
        fitting.finish(&self.refusals).await?;
        if op.target.same_kind().is_none() || job.is_first_pass() && !job.options.leaves_existing {
            job.not_kept(&op.path, fitting.not_kept(&op.source));
        }
        if op.target.same_kind().is_some() {
            self.report_update(&op.path, &fitting);
        }
        Ok(())
    }

    /// Another run has made the directory meanwhile, so its files are published one by one.
    async fn merge_with_rival(
        &self,
        parent: &Directory,
        staged: &Directory,
        op: &DirectoryOp,
        files: impl Iterator<Item = &Path>,
    ) -> Result<Fitting> {
        let place = parent.place_of(&op.path);
        let mut fitting = self.directory_fitting(op, &place, Described::stat(&place).await?, true);
        fitting.allow_changes(OWNER_HAS_ALL).await?;
        for path in files {
            let must_stay = self.job.comparison(path) == Comparison::Existence;
            match staged.place_of(path).rename(&parent.place_of(path), !must_stay).await {
                Err(error) if error.kind == ErrorKind::Exists && must_stay => {}
                renamed => renamed?,
            }
        }
        place.sync_directory().await.map(|()| fitting)
    }

    pub(super) fn report_update(&self, path: &Path, fitting: &Fitting) {
        // A directory's time changes with all that is put in it, which is reported already.
        let changed: Vec<_> = fitting.changed().into_iter().filter(|it| *it != Attribute::Time).collect();
        if !changed.is_empty() {
            self.record_directory(path, Action::Update(changed));
        }
    }

    fn record_directory(&self, path: &Path, action: Action) {
        self.job.record(Change { path: path.clone(), kind: Kind::Directory, action, bytes: 0 });
    }

    /// Its default ACL is set only now, so that nothing staged in it has inherited that.
    async fn publish_directory(&self, parent: &Directory, op: &DirectoryOp, fitting: &mut Fitting) -> Result<()> {
        fitting.settle_access(&self.refusals, OWNER_HAS_ALL).await?;
        let publish =
            Step::Publish { source: &op.source.entry, stamp: None, copy: fitting.entry(), crc: None, replaces: false };
        fitting.permit = self.job.require(&op.path, publish).await?;
        self.publish(parent, &fitting.place, &op.path, &op.target).await?;
        (fitting.place, fitting.is_live) = (parent.place_of(&op.path), true);
        self.record_directory(&op.path, op.target.action());
        Ok(())
    }
}
