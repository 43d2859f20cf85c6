//! A look through a source: what cannot be read, and what the other checks want to know of it.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet, VecDeque};
use std::time::Duration;

use copy::{Filter, Whose};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use store::{Detail, Entry, Error, ErrorKind, Kind, Path, Place, Result};
use tokio::time::timeout;

const LONGEST: Duration = Duration::from_secs(10);
/// A superuser can read all, so more would only cost the NameNode.
const NAMES_FOR_A_SUPERUSER: u64 = 5000;
const DIRECTORIES_AT_ONCE: usize = 8;
const MOST_FAILURES: usize = 3;
const MOST_KEPT: usize = 32;

/// Paths start at the source's top.
#[derive(Default)]
pub(super) struct Survey {
    pub names: u64,
    pub is_whole: bool,
    /// The look ends after the first few.
    pub failures: Vec<Error>,
    /// Files that have bytes, with their sizes.
    pub samples: Vec<(u64, Path)>,
    /// Encrypted directories that are not in another.
    pub zones: Vec<Path>,
    pub owners: BTreeSet<String>,
    /// The first few, from the top down.
    pub directories: Vec<Path>,
    pub warehouse: Option<Path>,
    pub hbase_root: Option<Path>,
    /// Each with whether it is encrypted.
    pending: VecDeque<(Path, bool)>,
}

struct Walk<'a> {
    top: &'a Place,
    filter: &'a Filter,
    is_superuser: bool,
    survey: RefCell<Survey>,
}

impl Survey {
    pub async fn take(top: &Place, entry: &Entry, filter: &Filter, is_superuser: bool) -> Survey {
        let walk = Walk { top, filter, is_superuser, survey: RefCell::default() };
        walk.survey.borrow_mut().note(&Path::default(), entry, false);
        let is_whole = timeout(LONGEST, walk.run()).await.is_ok() && !walk.has_seen_enough();
        Survey { is_whole, pending: VecDeque::new(), ..walk.survey.into_inner() }
    }

    fn note(&mut self, path: &Path, entry: &Entry, is_in_a_zone: bool) {
        self.names += 1;
        if self.owners.len() < MOST_KEPT && !entry.owner.is_empty() {
            self.owners.insert(entry.owner.clone());
        }
        let name = path.name().map(|name| name.to_string()).unwrap_or_default();
        if entry.is_directory() {
            self.pending.push_back((path.clone(), entry.is_encrypted));
            self.zones.extend((entry.is_encrypted && !is_in_a_zone).then(|| path.clone()));
            self.directories.extend((self.directories.len() < MOST_KEPT).then(|| path.clone()));
            // Hive keeps each database in NAME.db.
            self.warehouse = self.warehouse.take().or(path.parent().filter(|_| name.ends_with(".db")));
        } else if name == "hbase.version" {
            self.hbase_root = path.parent();
        }
    }
}

impl Walk<'_> {
    fn has_seen_enough(&self) -> bool {
        let survey = self.survey.borrow();
        survey.failures.len() >= MOST_FAILURES
            || self.is_superuser && survey.names >= NAMES_FOR_A_SUPERUSER && !survey.samples.is_empty()
    }

    async fn run(&self) {
        let mut open = FuturesUnordered::new();
        while !self.has_seen_enough() {
            while open.len() < DIRECTORIES_AT_ONCE
                && let Some((directory, is_encrypted)) = self.next_directory()
            {
                open.push(self.look_into(directory, is_encrypted));
            }
            let Some(outcome) = open.next().await else { return };
            self.record(outcome);
        }
    }

    fn next_directory(&self) -> Option<(Path, bool)> {
        self.survey.borrow_mut().pending.pop_front()
    }

    /// The source is live, so what was listed may be gone.
    fn record(&self, outcome: Result<()>) {
        self.survey.borrow_mut().failures.extend(outcome.err().filter(|error| error.kind != ErrorKind::NotFound));
    }

    async fn look_into(&self, directory: Path, is_encrypted: bool) -> Result<()> {
        let (mut listing, mut tried) = (self.top.join(&directory).list(Detail::Brief), HashSet::new());
        while !self.has_seen_enough()
            && let Some((name, entry)) = listing.next().await?
        {
            let path = directory.child(&name);
            let is_own = copy::is_run_directory(&name) || name.as_bytes().starts_with(super::writing::PROBE.as_bytes());
            if is_own || self.filter.leaves_out_entry(&path, Whose::Source, entry.is_directory()) {
                continue;
            }
            self.survey.borrow_mut().note(&path, &entry, is_encrypted);
            // Files side by side with the same owner, group and mode are open to the same people.
            let is_new_kind = entry.kind == Kind::File
                && (entry.has_acl || tried.insert((entry.owner.clone(), entry.group.clone(), entry.mode)));
            let outcome = match entry.kind {
                Kind::Directory => continue,
                Kind::File if is_new_kind && !self.is_superuser => self.try_file(&path, &entry).await,
                Kind::File => Ok(()),
                kind => {
                    let cause = format!("it is a {}, which no backup can hold; exclude it", kind.noun());
                    Err(self.top.join(&path).error(ErrorKind::Unsupported, cause))
                }
            };
            let mut survey = self.survey.borrow_mut();
            if outcome.is_ok() && entry.size > 0 && survey.samples.len() < MOST_KEPT {
                survey.samples.push((entry.size, path));
            }
            drop(survey);
            self.record(outcome);
        }
        Ok(())
    }

    async fn try_file(&self, path: &Path, entry: &Entry) -> Result<()> {
        let file = self.top.join(path);
        // A local file shows its attributes to those who cannot read it.
        if file.store.is_local() { file.open(entry).await.map(drop) } else { file.extended(entry).await.map(drop) }
    }
}
