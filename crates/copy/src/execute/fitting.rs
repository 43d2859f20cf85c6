//! Gives one file or directory its source's attributes, in an order in which it is never open to more people.

use std::collections::{BTreeSet, HashSet};

use parking_lot::{Mutex, MutexGuard};
use store::{Described, Entry, ErrorKind, Objects, Place, RAW_XATTRS, Result, Setting};

use super::label;
use crate::access::{Kept, exposes, permitted, safe_under_any_name};
use crate::compare::Rules;
use crate::{Attribute, Permit};

const OWNER_WRITES: u16 = 0o200;

/// The owners and groups that the target has refused to give files to, so that each is tried once.
pub(super) struct Refusals {
    user: String,
    names: Mutex<HashSet<(Attribute, String)>>,
}

pub(super) struct Fitting {
    pub place: Place,
    /// Others can reach it, because it is not in staging.
    pub is_live: bool,
    pub permit: Permit,
    rules: Rules,
    source: Described,
    before: Described,
    current: Described,
    /// The mode that it is to end with, once the owner, group and ACL are settled.
    mode: Option<u16>,
    time_is_stale: bool,
}

impl Refusals {
    pub fn new(user: String) -> Refusals {
        Refusals { user, names: Mutex::default() }
    }

    fn names(&self) -> MutexGuard<'_, HashSet<(Attribute, String)>> {
        self.names.lock()
    }
}

impl Fitting {
    pub fn new(rules: Rules, place: Place, source: Described, current: Described, is_live: bool) -> Fitting {
        let source = rules.keeping.wanted(source, &current);
        let before = current.clone();
        Fitting { place, is_live, permit: None, rules, source, before, current, mode: None, time_is_stale: false }
    }

    /// Takes a later look at the source for the one that it is to be like.
    pub fn follow(&mut self, source: Described) {
        (self.source, self.mode) = (self.rules.keeping.wanted(source, &self.current), None);
    }

    /// Sets the owner, group, ACL and mode. The owner gets the `extra` bits until [`Fitting::finish`].
    pub async fn settle_access(&mut self, refusals: &Refusals, extra: u16) -> Result<()> {
        if let Some(objects) = self.place.store.clone().objects() {
            return self.relabel(objects).await;
        }
        // The mode of what someone else has made is theirs, unless it is to be the source's.
        let extra = if self.is_live && !self.rules.keeping.has(Attribute::Mode) { 0 } else { extra };
        if self.mode.is_none() {
            self.set_erasure_policy().await?;
            self.give_away(refusals).await?;
            self.mode = Some(self.set_acl().await? & self.place.store.abilities().mode_bits);
        }
        self.set_mode(self.mode.unwrap_or(0) | extra).await?;
        if self.is_live && exposes(&self.current, &self.source) {
            let cause = "more people may read it than may read its source, and this user cannot change that; \
                         run as its owner, or copy to a new directory";
            return Err(self.place.error(ErrorKind::Denied, cause));
        }
        Ok(())
    }

    /// Adds to the owner's rights until [`Fitting::finish`], and expects the time to change meanwhile.
    pub async fn allow_changes(&mut self, rights: u16) -> Result<()> {
        self.time_is_stale = self.rules.keeping.has(Attribute::Time);
        if self.place.store.objects().is_some() || self.is_live && !self.rules.keeping.has(Attribute::Mode) {
            return Ok(());
        }
        self.set_mode(self.current.entry.mode | rights).await
    }

    /// The time comes last but for the mode, so that a file with its source's time has all else too.
    pub async fn finish(&mut self, refusals: &Refusals) -> Result<()> {
        if let Some(objects) = self.place.store.clone().objects() {
            return self.relabel(objects).await;
        }
        let differences = self.rules.differences(&self.source, &self.current);
        let sets_time = self.time_is_stale || differences.contains(&Attribute::Time);
        let needs_write = sets_time
            || differences
                .iter()
                .any(|it| matches!(it, Attribute::XAttrs | Attribute::Replication | Attribute::StoragePolicy));
        self.settle_access(refusals, if needs_write { OWNER_WRITES } else { 0 }).await?;
        self.set_xattrs().await?;
        if let Some(layout) = self.source.entry.layout.filter(|_| differences.contains(&Attribute::Replication))
            && self.try_set(Setting::Replication(layout.replication)).await?
        {
            self.current.entry.layout.iter_mut().for_each(|own| own.replication = layout.replication);
        }
        // Not before the bytes are written, since the cluster may have no disks of that kind.
        let policy = self.source.entry.storage_policy;
        if differences.contains(&Attribute::StoragePolicy) && self.try_set(Setting::StoragePolicy(policy)).await? {
            self.current.entry.storage_policy = policy;
        }
        let (modified, accessed) = (self.source.entry.modified, self.source.entry.accessed);
        if sets_time && self.try_set(Setting::Times { modified, accessed }).await? {
            self.current.entry.modified = modified;
        }
        self.settle_access(refusals, 0).await
    }

    /// Undoes [`Fitting::allow_changes`], for a run that ends before it has changed anything.
    pub async fn restore(&mut self) -> Result<()> {
        if self.time_is_stale && self.place.store.objects().is_none() {
            self.try_set(Setting::Times { modified: self.before.entry.modified, accessed: None }).await?;
        }
        self.set_mode(self.before.entry.mode).await
    }

    pub fn note_written(&mut self, inode: u64, size: u64) {
        (self.current.entry.id, self.current.entry.size) = (inode, size);
    }

    pub fn entry(&self) -> &Entry {
        &self.current.entry
    }

    pub fn changed(&self) -> Vec<Attribute> {
        self.rules.differences(&self.current, &self.before)
    }

    /// What still differs from `original`, which is the source before any shielding.
    pub fn not_kept(&self, original: &Described) -> BTreeSet<Attribute> {
        let original = &self.rules.keeping.wanted(original.clone(), &self.current);
        let (source, copy) = (&original.entry, &self.current.entry);
        let mut lost = BTreeSet::from_iter(self.rules.differences(original, &self.current));
        lost.extend((source.mode & !self.place.store.abilities().mode_bits != 0).then_some(Attribute::Mode));
        let layouts = source.layout.zip(copy.layout);
        lost.extend(
            layouts.filter(|(source, copy)| source.block_size != copy.block_size).map(|_| Attribute::BlockSize),
        );
        let loses_policy = source.erasure_policy.is_some() && source.erasure_policy != copy.erasure_policy;
        lost.extend(loses_policy.then_some(Attribute::ErasurePolicy));
        lost
    }

    async fn relabel(&mut self, objects: &dyn Objects) -> Result<()> {
        let mut label = label::fitted(objects, &self.source);
        if !self.rules.differences(&label, &self.current).is_empty() {
            label.entry = objects.label(&self.place.path, &self.current.entry, &label).await?;
            self.current = label;
        }
        Ok(())
    }

    async fn set_erasure_policy(&mut self) -> Result<()> {
        let is_lacking = self.rules.keeping.sets(Attribute::ErasurePolicy)
            && self.rules.differences(&self.source, &self.current).contains(&Attribute::ErasurePolicy);
        let policy = &self.source.entry.erasure_policy;
        if is_lacking && self.try_set(Setting::ErasurePolicy(policy.clone())).await? {
            self.current.entry.erasure_policy.clone_from(policy);
        }
        Ok(())
    }

    async fn give_away(&mut self, refusals: &Refusals) -> Result<()> {
        let (source, current) = (&self.source.entry, &self.current.entry);
        let to_try = |attribute, wanted: &String, now: &String| {
            let is_new = !wanted.is_empty() && wanted != now;
            (is_new && !refusals.names().contains(&(attribute, wanted.clone()))).then(|| wanted.clone())
        };
        let owner = to_try(Attribute::Owner, &source.owner, &current.owner);
        let group = to_try(Attribute::Group, &source.group, &current.group);
        if owner.is_none() && group.is_none() {
            return Ok(());
        }
        // A refusal about someone else's file says nothing about the name.
        let is_own = current.owner == refusals.user;
        if self.is_live && group.is_some() {
            let (same_acl, mode) = (self.current.extended.acl == self.source.extended.acl, current.mode);
            let safe = if same_acl {
                source.mode
            } else {
                permitted(&self.source, Kept { owner: true, group: false, acl: false }).0
            };
            self.set_mode(mode & (safe | 0o7700)).await?;
        }
        if owner.is_some() && group.is_some() && self.set_owner(owner.clone(), group.clone()).await? {
            return Ok(());
        }
        if let Some(group) = group
            && !self.set_owner(None, Some(group.clone())).await?
            && is_own
        {
            refusals.names().insert((Attribute::Group, group));
        }
        if let Some(owner) = owner
            && !self.set_owner(Some(owner.clone()), None).await?
            && is_own
        {
            refusals.names().insert((Attribute::Owner, owner));
        }
        Ok(())
    }

    async fn set_owner(&mut self, owner: Option<String>, group: Option<String>) -> Result<bool> {
        // Linux drops the setuid and setgid bits of a file that changes hands.
        self.set_mode(self.current.entry.mode & 0o1777).await?;
        let done = self.try_set(Setting::Owner { owner: owner.clone(), group: group.clone() }).await?;
        let entry = &mut self.current.entry;
        owner.filter(|_| done).inspect(|owner| entry.owner.clone_from(owner));
        group.filter(|_| done).inspect(|group| entry.group.clone_from(group));
        Ok(done)
    }

    /// Falls back to no ACL. Returns the mode that goes with what it could set.
    async fn set_acl(&mut self) -> Result<u16> {
        let has_default = |acl: &[store::AclEntry]| acl.iter().any(|entry| entry.is_default);
        for keeps_acl in [true, false] {
            let (mode, entries) =
                permitted(&self.source, Kept { acl: keeps_acl, ..Kept::by(&self.current, &self.source) });
            if entries == self.current.extended.acl {
                return Ok(mode);
            }
            let drops_default = has_default(&self.current.extended.acl) && !has_default(&entries);
            let bits = mode & 0o077 | self.current.entry.mode & 0o700;
            if self.try_set(Setting::Acl { mode: bits, entries: entries.clone() }).await?
                && (!drops_default || self.try_set(Setting::NoDefaultAcl).await?)
            {
                self.current.entry.mode = self.current.entry.mode & 0o7000 | bits;
                self.current.extended.acl = entries;
                return Ok(mode);
            }
        }
        Ok(safe_under_any_name(&self.source))
    }

    async fn set_mode(&mut self, mode: u16) -> Result<()> {
        if mode != self.current.entry.mode && self.try_set(Setting::Mode(mode)).await? {
            self.current.entry.mode = mode;
        }
        Ok(())
    }

    async fn set_xattrs(&mut self) -> Result<()> {
        let (wanted, current) = (&self.source.extended.xattrs, &self.current.extended.xattrs);
        let surplus = current.keys().filter(|name| !wanted.contains_key(*name));
        let lacking = wanted.keys().filter(|name| wanted.get(*name) != current.get(*name));
        let changes: Vec<_> = surplus.chain(lacking).map(|name| (name.clone(), wanted.get(name).cloned())).collect();
        for (name, value) in changes {
            let setting = Setting::XAttr { name: name.clone(), value: value.clone() };
            let is_set = match name.starts_with(RAW_XATTRS) {
                true => self.place.set(setting).await.map(|()| true),
                false => self.try_set(setting).await,
            };
            if is_set? {
                self.current.extended.xattrs.remove(&name);
                self.current.extended.xattrs.extend(value.map(|value| (name, value)));
            }
        }
        Ok(())
    }

    /// False if this user or this store cannot.
    async fn try_set(&self, setting: Setting) -> Result<bool> {
        if self.before.entry.has_other_links {
            return Err(self.place.error(ErrorKind::Exists, "it has other hard links, which would change with it"));
        }
        match self.place.set(setting).await {
            Err(error) if matches!(error.kind, ErrorKind::Denied | ErrorKind::Unsupported) => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }
}
