//! Adds tables to the index, and keeps them few. A backup merges by adding a table that replaces others; prune deletes.

use std::collections::BTreeSet;
use std::sync::Arc;

use store::{Error, ErrorKind, Result};

use super::stored::{INDEX, Stored};
use super::{Coverage, Index, Table, Tables};
use crate::ids::{Batch, ENTRY, Location, Run};
use crate::tasks::compute;
use crate::{pack, runs};

/// A run may merge this many entries, which are under half a MiB, or sixteen times what it has added.
const LEAST_ALLOWANCE: u64 = 10_000;

impl Index {
    pub async fn publish(&self, run: Run, table: Arc<Table<ENTRY>>, covers: Coverage) -> Result<Batch> {
        let stored = Arc::new(Stored::publish(&self.vault, run, table, covers).await?);
        let (name, _alone) = (stored.name, self.search.lock().await);
        let mut tables = self.tables.lock();
        let others = tables.iter().flat_map(|it| it.iter()).filter(|it| !stored.covers.replaces.contains(&it.name));
        *tables = Some(Arc::new(others.cloned().chain([stored.clone()]).collect()));
        Ok(name)
    }

    /// Saves the next run the reading of trailers that this one has done.
    pub async fn publish_what_was_found(&self, run: Run) -> Result<()> {
        let (table, batches) = (self.from_trailers.sorted()?, std::mem::take(&mut self.search.lock().await.adopted));
        let replaces = self.broken.lock().keys().copied().collect::<BTreeSet<_>>();
        if table.entries > 0 || !batches.is_empty() {
            self.publish(run, table, Coverage { batches, replaces }).await?;
        }
        Ok(())
    }

    /// Merges tables of about one size where there are enough of them.
    pub async fn compact(&self, run: Run, added: u64) -> Result<()> {
        let (allowance, enough) = (LEAST_ALLOWANCE.max(16 * added), self.vault.tuning.tables_in_a_merge);
        let mut tables = Vec::clone(&*self.tables().await?);
        tables.sort_by_key(|it| it.table.entries);
        let sum = |group: &[Arc<Stored>]| group.iter().fold(0, |sum, it| it.table.entries.saturating_add(sum));
        let is_even =
            |group: &[Arc<Stored>]| group[enough - 1].table.entries <= (sum(group) / 2).max(LEAST_ALLOWANCE / 2);
        let Some(group) = tables.windows(enough).find(|group| is_even(group) && sum(group) <= allowance) else {
            return Ok(());
        };
        let group = Arc::new(group.to_vec());
        if Arc::ptr_eq(&self.fetch(&group, None).await?, &group) {
            let mut covers = coverage(&group);
            covers.replaces.extend(group.iter().flat_map(|it| it.covers.replaces.iter().copied().chain([it.name])));
            self.publish(run, merge(&group, None, |_| true).await?, covers).await?;
        }
        Ok(())
    }

    async fn fetch_all(&self) -> Result<Tables> {
        let mut tables = self.tables().await?;
        loop {
            let fetched = self.fetch(&tables, None).await?;
            if Arc::ptr_eq(&fetched, &std::mem::replace(&mut tables, fetched.clone())) {
                return Ok(tables);
            }
        }
    }

    /// Reads all of it. Returns the tables that cannot be read and that none has replaced.
    pub async fn check(&self) -> Result<Vec<(Batch, Error)>> {
        let (tables, names) = (self.fetch_all().await?, self.vault.names(INDEX).await?);
        let (broken, mut damaged) = (self.broken.lock().clone(), Vec::new());
        for (name, error) in broken {
            // A run that woke after it was fenced may have finished a table whose parts prune had cleared away.
            let is_late = error.kind == ErrorKind::NotFound && runs::is_fenced(&self.vault, name.run).await?;
            if !is_late
                && names.contains(&name.to_string())
                && !tables.iter().any(|it| it.covers.replaces.contains(&name))
            {
                damaged.push((name, error));
            }
        }
        Ok(damaged)
    }

    /// Leaves one table, of the packs that exist. Tables of runs that may be writing them stay.
    pub async fn rewrite(&self, run: Run, has_ended: impl Fn(&Batch) -> bool) -> Result<()> {
        let table_of = |name: &String| Batch::parse(name.split('.').next()?);
        let mut old = self.vault.names(INDEX).await?;
        old.retain(|name| table_of(name).is_some_and(|table| has_ended(&table)));
        self.adopt(&has_ended).await?;
        let (tables, found) = (self.fetch_all().await?, self.from_trailers.sorted()?);
        let is_one = tables.len() <= 1 && old.iter().all(|name| table_of(name) == tables.first().map(|it| it.name));
        let packs = Arc::new(pack::list_all(&self.vault).await?);
        let mut covers = coverage(&tables);
        covers.batches.append(&mut self.search.lock().await.adopted);
        let batches = BTreeSet::from_iter(packs.keys().map(|pack| pack.batch));
        covers.batches.retain(|batch| batches.contains(batch));
        let is_whole = found.entries == 0;
        let merged = merge(&tables, Some(found), move |entry| packs.contains_key(&Location::of(entry).pack)).await?;
        if is_one && is_whole && tables.iter().all(|it| it.table.entries == merged.entries && merged.entries > 0) {
            return Ok(());
        } else if merged.entries > 0 {
            self.publish(run, merged, covers).await?;
        }
        let (parts, heads): (Vec<_>, Vec<_>) =
            old.iter().map(|name| format!("{INDEX}/{name}")).partition(|it| it.contains('.'));
        self.vault.remove_all(heads).await?;
        self.vault.depot.settle(INDEX).await?;
        self.vault.remove_all(parts).await
    }
}

fn coverage(tables: &Tables) -> Coverage {
    Coverage { batches: tables.iter().flat_map(|it| &it.covers.batches).copied().collect(), replaces: BTreeSet::new() }
}

async fn merge(
    tables: &Tables,
    more: Option<Arc<Table<ENTRY>>>,
    wanted: impl Fn(&[u8; ENTRY]) -> bool + Send + 'static,
) -> Result<Arc<Table<ENTRY>>> {
    let tables = Vec::from_iter(tables.iter().map(|it| it.table.clone()).chain(more));
    let segments: usize = tables.iter().map(|it| it.firsts.len().saturating_sub(1)).sum();
    compute(segments << 16, move || Table::merge(&tables, wanted).map(Arc::new)).await
}
