//! The way of a snapshot's files into a cluster, for one table.
//!
//! They go into the archive, as the files of a table that does not exist, and a clone links to them. The master deletes
//! what no snapshot or link there names, so a snapshot that only holds them is written before the first of them.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use copy::{Amount, Bandwidth, Crew, Tenure};
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use hadoop::Backoff;
use hbase::manifest::{FileId, Manifest, split_reference};
use hbase::{Schema, TableName};
use parking_lot::Mutex;
use store::{Detail, Entry, Error, ErrorKind, Name, Place, Result, Setting};

use super::ferry::{Cargo, Ferry};
use super::shelf::{self, ARCHIVE, MOB, Shelf};
use super::snapshot::{SNAPSHOTS, Series};
use super::spread::{Delegation, files_at_once};
use super::{Site, now, token};
use crate::Watch;

const OWN: &str = ".howdah";
const PATIENCE_WITH_REFERENCES: Duration = Duration::from_mins(2);

pub(super) struct Berth<'a> {
    pub site: &'a Site,
    pub root: Place,
    /// What is made gets its owner and mode.
    root_entry: Entry,
    directory: Place,
    tenure: Tenure,
    home: TableName,
    holds: Series,
    clones: Series,
    bandwidth: Bandwidth,
    watch: &'a Watch,
    crew: Mutex<Option<Crew>>,
    /// The files that this run knows to be right.
    proven: Mutex<HashSet<FileId>>,
}

/// What is done about a file that is there already.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Present {
    IsTrusted,
    IsCompared,
}

pub(super) fn damage(file: &Place, offset: u64) -> Error {
    let cause = format!(
        "the block at {offset} fails HBase's own checksum; restore the table from a backup that is older than the damage"
    );
    file.error(ErrorKind::Corrupt, cause)
}

impl<'a> Berth<'a> {
    /// Only one run at a time has a table's. [`Berth::leave`] must end it.
    pub async fn enter(site: &'a Site, bandwidth: &Bandwidth, watch: &'a Watch) -> Result<Berth<'a>> {
        let (found, id) = (copy::unless_interrupted(&watch.interrupt, site.directories()).await?, token(site.name()));
        let (root_entry, own) = (found.root.entry(Detail::Brief).await?, found.root.child(&Name::own(OWN)));
        let directory = own.child(&Name::own(&id));
        make_directory(&directory, &root_entry).await?;
        // An interrupt ends the wait for the lock, and not the tenure: there is clearing up to do under it.
        let lasting = copy::CancellationToken::new();
        let tenure = copy::unless_interrupted(&watch.interrupt, Tenure::take(&directory, &lasting)).await?;
        Ok(Berth {
            site,
            root: found.root,
            root_entry,
            tenure,
            directory,
            home: TableName { namespace: "default".into(), qualifier: format!("howdah-{id}") },
            holds: Series::of(format_args!("hold {id}")),
            clones: Series::of(format_args!("clone {id}")),
            bandwidth: bandwidth.clone(),
            watch,
            crew: watch.crew.clone().into(),
            proven: Mutex::default(),
        })
    }

    /// Whatever fails here, the next run clears.
    pub async fn leave<T>(self, outcome: Result<T>) -> Result<T> {
        let _ = self.tenure.release().await;
        let _ = self.directory.remove(false).await;
        outcome
    }

    /// Fails if another run has taken this one's place, or it is to stop.
    pub async fn check(&self) -> Result<()> {
        if self.watch.interrupt.is_cancelled() { Err(Error::interrupted()) } else { self.tenure.check().await }
    }

    pub async fn is_still_held(&self) -> bool {
        self.tenure.check().await.is_ok()
    }

    /// Whether another run is known to have it. A cluster that does not answer tells nothing.
    pub async fn is_lost(&self) -> bool {
        let checked = tokio::time::timeout(Duration::from_secs(5), self.tenure.check()).await;
        matches!(checked, Ok(Err(error)) if !matches!(error.kind, ErrorKind::Unreachable | ErrorKind::Unavailable))
    }

    pub fn check_may_take(&self, are_files_encrypted: bool, allow_decrypt: bool) -> Result<()> {
        if are_files_encrypted && !self.root_entry.is_encrypted && !allow_decrypt {
            return Err(self
                .site
                .refusal("the files are from an encryption zone, and would not be in one; add --allow-decrypt"));
        }
        Ok(())
    }

    /// For a run that ends with its files still held.
    pub fn holding(&self, error: Error) -> Error {
        let left = format!("; the snapshots {} keep what has been copied, for the next run", self.holds.pattern());
        Error { cause: error.cause.clone() + &left, ..error }
    }

    /// Returns the name of the snapshot that holds the files, and how much was copied.
    pub async fn bring(&self, manifest: &Manifest, from: &Shelf, present: Present) -> Result<(String, Amount)> {
        let (hold, mut files) = (self.holds.new_name(), BTreeMap::new());
        self.publish(&hold, &self.moved(manifest).as_a_hold(), &manifest.schema()).await?;
        for (id, size) in manifest.files() {
            files.insert(id.clone(), from.size(&id, size).await?);
        }
        let (root, crew) = ((&self.root, &self.root_entry), self.crew.lock().clone());
        let ferry =
            Ferry { from, root, tenure: &self.tenure, bandwidth: &self.bandwidth, progress: &self.watch.progress };
        let delegation = &crew.map(|crew| Delegation::to_bring(&crew, &ferry));
        let copies = stream::iter(files).map(|(id, size)| async move {
            let is_trusted = present == Present::IsTrusted || self.proven.lock().contains(&id);
            let cargo = Cargo { moved: id.moved_to(&self.home), id, size, is_trusted };
            let is_copied = match delegation {
                Some(delegation) => delegation.carry(&ferry, &cargo).await?,
                None => ferry.carry(&cargo).await?,
            };
            self.proven.lock().extend((is_copied || !is_trusted).then_some(cargo.id));
            Ok::<_, Error>(is_copied.then_some(size))
        });
        let copies = copies.buffer_unordered(files_at_once(delegation.as_ref())).try_collect::<Vec<_>>().boxed();
        let sizes =
            Vec::from_iter(copy::unless_interrupted(&self.watch.interrupt, copies).await?.into_iter().flatten());
        Ok((hold, Amount { files: sizes.len() as u64, bytes: sizes.iter().sum() }))
    }

    /// For files that must not wait for a container.
    pub fn go_on_without_workers(&self) {
        self.crew.lock().take();
    }

    fn moved(&self, manifest: &Manifest) -> Manifest {
        manifest.moved_to(&self.home, now().unsigned_abs())
    }

    async fn publish(&self, name: &str, manifest: &Manifest, schema: &Schema) -> Result<()> {
        let (staged, snapshots) = (self.tenure.stage(), self.root.child(&Name::own(SNAPSHOTS)));
        make_directory(&staged, &self.root_entry).await?;
        for (file, bytes) in manifest.write(name, schema) {
            let file = staged.child(&Name::own(file));
            file.write(bytes.len() as u64, &bytes[..]).await?;
            file.set(Setting::Mode(self.root_entry.mode & 0o666)).await?;
            hand_over(&file, &file.entry(Detail::Brief).await?, &self.root_entry).await?;
        }
        make_directory(&snapshots, &self.root_entry).await?;
        self.check().await?;
        staged.rename(&snapshots.child(&Name::own(name)), false).await
    }

    /// Creates `table`, which must not exist, over the files that have been brought. Returns the manifest that it has.
    pub async fn clone_as(
        &self,
        table: &Site,
        manifest: &Manifest,
        schema: &Schema,
        with_grants: bool,
    ) -> Result<Manifest> {
        let (name, moved, client) = (self.clones.new_name(), self.moved(manifest), &table.client);
        table.ask(client.create_namespace_if_missing(&table.name().namespace)).await?;
        self.publish(&name, &moved, schema).await?;
        let cloned = match table.schema().await? {
            Some(_) => Err(table.refusal("someone has just created it; name another table")),
            None => table.ask(client.clone_snapshot(&name, table.name(), with_grants && manifest.has_grants())).await,
        };
        let cleared = self.clones.clear(self.site, None).await;
        cloned.and(cleared)?;
        self.unlink_mob_files(table, manifest).await.map(|()| moved)
    }

    /// The master goes on with the clone of a run that was cut off. After this, its table is there or will not come.
    pub async fn outwait_clones(&self) -> Result<()> {
        if self.clones.all(self.site).await?.is_empty() {
            return Ok(());
        }
        self.site.ask(self.site.client.wait_for_clones()).await?;
        self.clones.clear(self.site, None).await
    }

    /// 2.6 cannot take a snapshot of a table with a link to a MOB file. Under its old name, it can have the files themselves.
    async fn unlink_mob_files(&self, table: &Site, manifest: &Manifest) -> Result<()> {
        for id in manifest.files().into_keys().filter(|id| id.is_mob && id.table() == *table.name()) {
            let [archived, own] = [ARCHIVE, MOB].map(|directory| shelf::place_of(&self.root, directory, &id));
            if own.stat(Detail::Brief).await?.is_none() {
                archived.rename(&own, false).await?;
            }
            shelf::place_of(&self.root, MOB, &FileId { name: id.link(), ..id }).remove(false).await?;
        }
        Ok(())
    }

    /// For a table that has been cloned under another name. The trouble is with the newer names of MOB files, which end in `_REGION`.
    pub fn mob_note(&self, manifest: &Manifest) -> Option<String> {
        let is_linked = |id: &FileId| id.is_mob && id.table() != *self.site.name() && id.name.contains('_');
        let note = "its MOB files are links, and HBase 2.6.1 can take no snapshot, and so no backup, of such a table";
        manifest
            .files()
            .keys()
            .any(is_linked)
            .then(|| format!("{}: {note}; its old name avoids that", self.site.name()))
    }

    /// The master then deletes the files that nothing else needs.
    pub async fn let_go(&self, kept: Option<&str>) -> Result<()> {
        self.tenure.check().await?;
        self.holds.clear(self.site, kept).await
    }

    /// A link keeps its file, and a reference does not. So the hold stays until a compaction has replaced those, which
    /// a region begins when it opens. Gives a note if it has to stay.
    pub async fn settle(&self, hold: Option<&str>) -> Result<Option<String>> {
        if self.holds.all(self.site).await?.is_empty() {
            return Ok(None);
        }
        let schema = self.site.required_schema().await?;
        let is_stuck = schema.is_read_only()
            || schema.attributes.get("COMPACTION_ENABLED").is_some_and(|it| it.eq_ignore_ascii_case("false"));
        let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(2), PATIENCE_WITH_REFERENCES);
        while self
            .site
            .ask(self.site.table().store_files())
            .await?
            .iter()
            .any(|file| split_reference(&file.name).1.is_some())
        {
            if is_stuck || self.watch.interrupt.is_cancelled() || !backoff.wait().await {
                let hold = hold.map_or_else(|| self.holds.pattern(), String::from);
                return Ok(Some(format!(
                    "the snapshot {hold} holds files of {}; delete it after a major compaction",
                    self.site.name()
                )));
            }
        }
        self.let_go(None).await.map(|()| None)
    }
}

pub(super) async fn make_directory(directory: &Place, root: &Entry) -> Result<()> {
    for made in directory.make_with_parents(root.mode & 0o777, root.mode & 0o777).await?.iter().rev() {
        hand_over(made, &made.entry(Detail::Brief).await?, root).await?;
    }
    Ok(())
}

/// The servers must be able to move and delete it.
pub(super) async fn hand_over(place: &Place, entry: &Entry, root: &Entry) -> Result<()> {
    if entry.owner == root.owner {
        return Ok(());
    }
    let handed = place.set(Setting::Owner { owner: Some(root.owner.clone()), group: Some(root.group.clone()) }).await;
    handed.map_err(|error| match error.kind {
        ErrorKind::Denied => {
            place.error(error.kind, format!("it must be {0}'s; run as {0}, or as HDFS's superuser", root.owner))
        }
        _ => error,
    })
}
