//! What is yet to be copied, what is under way and what is owed, and from that, how far the mirror has come.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use store::{Cursor, Path};

use super::Following;
use super::position::Position;
use super::renames::Rename;
use crate::recorded;

/// Beyond this the feed waits, and the source's log is the queue.
const MOST_WAITING: usize = 20_000;
/// The top stands for any more.
const MOST_DEBTS: usize = 10_000;
const FIRST_DELAY: Duration = Duration::from_millis(500);
const LONGEST_DELAY: Duration = Duration::from_secs(60);
const DELAY_FOR_OPEN_FILES: Duration = Duration::from_secs(3);
/// A first failure is often a race with the source.
const FAILURES_THAT_COUNT: u32 = 2;

#[derive(Default)]
pub(super) struct Work {
    pub written: HashSet<Path>,
    /// Each without what is under it.
    pub touched: HashSet<Path>,
    pub trees: HashSet<Path>,
    pub renames: Vec<Rename>,
    /// They need no work, and do not go on the agenda.
    pub deleted: Vec<Path>,
    pub is_whole: bool,
}

pub(super) struct Batch {
    pub id: u64,
    pub work: Work,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Setback {
    Failed,
    /// Something else has to end first.
    Busy,
    /// Its source is still being written.
    Open,
}

/// A moment of the source's.
#[derive(Clone, Copy)]
struct Mark {
    serial: u64,
    time: Timestamp,
    cursor: Option<Cursor>,
}

#[derive(Default)]
struct Debt {
    failures: u32,
    /// How many other paths it stands for.
    others: u64,
    /// Or else it is under way.
    due: Option<Instant>,
    batch: Option<u64>,
    /// The mirror has come no further than this.
    since: Option<Mark>,
}

pub(super) struct Agenda {
    pub fallback: Option<String>,
    /// Renames up to this edit may have been made.
    pub renamed: i64,
    read: Mark,
    waiting: Work,
    waiting_since: Option<Mark>,
    under_way: HashMap<u64, (Option<Mark>, Work)>,
    comparing: Option<u64>,
    debts: HashMap<Path, Debt>,
    last_batch: u64,
}

impl Work {
    pub fn add_tree(&mut self, path: Path) {
        if path.is_top() { self.is_whole = true } else { _ = self.trees.insert(path) }
    }

    /// All that it names, to be looked at again.
    pub fn paths(&self) -> Work {
        let trees = self.trees.iter().chain(self.renames.iter().map(|it| &it.from)).cloned().collect();
        Work { trees, touched: &self.touched | &self.written, ..Work::default() }
    }

    pub fn extend(&mut self, more: Work) {
        self.written.extend(more.written);
        self.touched.extend(more.touched);
        self.trees.extend(more.trees);
        self.renames.extend(more.renames);
        self.is_whole |= more.is_whole;
    }

    fn len(&self) -> usize {
        self.written.len() + self.touched.len() + self.trees.len() + self.renames.len() + usize::from(self.is_whole)
    }
}

fn earliest(marks: impl IntoIterator<Item = Option<Mark>>) -> Option<Mark> {
    marks.into_iter().flatten().min_by_key(|mark| mark.serial)
}

fn upwards(path: &Path) -> impl Iterator<Item = Path> {
    std::iter::once(path.clone()).chain(path.ancestors())
}

impl Agenda {
    /// `since` is the time of the newest point.
    pub fn new(since: Timestamp, position: Option<&Position>) -> Agenda {
        let time = position.and_then(|it| Timestamp::from_millisecond(it.millis).ok()).unwrap_or(since);
        let debt = |path| (path, Debt { failures: FAILURES_THAT_COUNT, due: Some(Instant::now()), ..Debt::default() });
        Agenda {
            fallback: None,
            renamed: position.map_or(0, |it| it.renamed),
            read: Mark { serial: 0, time, cursor: position.map(|it| it.cursor) },
            waiting: Work::default(),
            waiting_since: None,
            under_way: HashMap::new(),
            comparing: None,
            debts: position.iter().flat_map(|it| recorded::paths(&it.owed)).map(debt).collect(),
            last_batch: 0,
        }
    }

    /// It brings the mirror up to `cursor`, and to `time` if there is one.
    pub fn add(&mut self, work: Work, time: Option<Timestamp>, cursor: Option<Cursor>) {
        if work.len() > 0 {
            self.waiting_since.get_or_insert(self.read);
        }
        if !work.renames.is_empty() {
            self.waiting_since = earliest([self.waiting_since, self.unfinished_since(&work.renames)]);
        }
        self.waiting.extend(work);
        self.read = Mark { serial: self.read.serial + 1, time: time.unwrap_or(self.read.time), cursor };
    }

    /// Work under an old name will find its source gone, so the rename's batch has to answer for it.
    fn unfinished_since(&self, renames: &[Rename]) -> Option<Mark> {
        let old_names = HashSet::<&Path>::from_iter(renames.iter().map(|it| &it.from));
        let above = HashSet::<Path>::from_iter(old_names.iter().flat_map(|path| path.ancestors()));
        let has_moved = |path: &Path| upwards(path).any(|it| old_names.contains(&it));
        let has_lost = |tree: &Path| above.contains(tree) || has_moved(tree);
        let is_hit = |id: u64, work: &Work| {
            self.comparing == Some(id) || work.trees.iter().any(has_lost) || work.touched.iter().any(has_moved)
        };
        let batches = self.under_way.iter().filter(|(id, (_, work))| is_hit(**id, work)).map(|(_, (since, _))| *since);
        earliest(batches.chain(self.debts.iter().filter(|(path, _)| has_lost(path)).map(|(_, debt)| debt.since)))
    }

    pub fn is_full(&self) -> bool {
        self.waiting.len() >= MOST_WAITING
    }

    /// Whether a diff would only repeat what is in hand.
    pub fn is_behind(&self) -> bool {
        self.waiting.len() > 0 || self.comparing.is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.len() == 0 && self.debts.is_empty()
    }

    pub fn take(&mut self, now: Instant) -> Option<Batch> {
        let (id, mut work, mut since) = (self.last_batch + 1, Work::default(), None);
        for (path, debt) in self.debts.iter_mut().filter(|(_, debt)| debt.due.is_some_and(|due| due <= now)) {
            (debt.due, debt.batch, since) = (None, Some(id), earliest([since, debt.since]));
            work.add_tree(path.clone());
        }
        if work.len() == 0 {
            // A comparison is long and passes over xattrs, so the paths that are named get a run of their own.
            work = match std::mem::take(&mut self.waiting.is_whole) {
                true => Work { renames: std::mem::take(&mut self.waiting.renames), is_whole: true, ..work },
                false => std::mem::take(&mut self.waiting),
            };
            since = if self.waiting.len() == 0 { self.waiting_since.take() } else { self.waiting_since };
        } else {
            // A tree that is tried again would get copies of what is about to be renamed into it.
            work.renames = std::mem::take(&mut self.waiting.renames);
        }
        if work.len() == 0 {
            return None;
        }
        self.renamed = work.renames.iter().filter_map(|it| it.txid).fold(self.renamed, i64::max);
        self.comparing = work.is_whole.then_some(id).or(self.comparing);
        self.under_way.insert(id, (since, work.paths()));
        self.last_batch = id;
        Some(Batch { id, work })
    }

    pub fn is_newest(&self, batch: u64) -> bool {
        batch == self.last_batch
    }

    /// Comes before its batch is finished. Returns whether the path has just come to count as failed.
    pub fn owe(&mut self, batch: u64, path: Path, setback: Setback, now: Instant) -> bool {
        // The event of its close will bring it back.
        if setback == Setback::Open && self.fallback.is_none() {
            return false;
        }
        let is_listed = self.debts.len() < MOST_DEBTS || self.debts.contains_key(&path);
        let debt = self.debts.entry(if is_listed { path } else { Path::default() }).or_default();
        let is_news = debt.batch == Some(batch) || debt.failures == 0;
        debt.others = if debt.batch == Some(batch) { 0 } else { debt.others + u64::from(!is_listed) };
        debt.failures += u32::from(setback == Setback::Failed && is_news);
        let delay = match setback {
            Setback::Failed => (FIRST_DELAY * 2u32.pow(debt.failures.min(10) - 1)).min(LONGEST_DELAY),
            Setback::Busy => FIRST_DELAY,
            Setback::Open => DELAY_FOR_OPEN_FILES,
        };
        let holds_back = setback != Setback::Open && debt.failures < FAILURES_THAT_COUNT;
        let since = earliest([debt.since, self.under_way.get(&batch).and_then(|(since, _)| *since)]);
        (debt.due, debt.batch, debt.since) = (debt.due.or(Some(now + delay)), None, since.filter(|_| holds_back));
        setback == Setback::Failed && is_news && debt.failures == FAILURES_THAT_COUNT
    }

    pub fn finish(&mut self, batch: u64) {
        self.under_way.remove(&batch);
        self.comparing.take_if(|id| *id == batch);
        self.debts.retain(|_, debt| debt.batch != Some(batch));
    }

    fn done(&self) -> Mark {
        let debts = self.debts.values().map(|debt| debt.since);
        earliest(self.under_way.values().map(|(since, _)| *since).chain(debts).chain([self.waiting_since]))
            .unwrap_or(self.read)
    }

    pub fn following(&self) -> Following {
        let failed = self.debts.values().filter(|it| it.failures >= FAILURES_THAT_COUNT).map(|it| it.others + 1).sum();
        Following { caught_up_to: Some(self.done().time), fallback: self.fallback.clone(), failed, silence: None }
    }

    pub fn position(&self, number: u64) -> Option<Position> {
        let Mark { time, cursor, .. } = self.done();
        let owed = self.debts.iter().filter(|(_, debt)| debt.failures > 0).map(|(path, _)| recorded::text(path));
        let (millis, renamed) = (time.as_millisecond(), self.renamed);
        Some(Position { number, cursor: cursor?, millis, owed: owed.collect(), renamed })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn path(text: &str) -> Path {
        Path::parse(text.as_bytes()).unwrap()
    }

    fn written(text: &str) -> Work {
        Work { written: [path(text)].into(), ..Work::default() }
    }

    fn progress(agenda: &Agenda) -> (i64, u64) {
        (agenda.following().caught_up_to.unwrap().as_second(), agenda.following().failed)
    }

    #[test]
    fn the_mirror_has_come_only_as_far_as_its_oldest_unfinished_batch() {
        let (mut agenda, now) = (Agenda::new(at(0), None), Instant::now());
        let [slow, quick] = [1, 2].map(|second| {
            agenda.add(written("a"), Some(at(second)), None);
            agenda.take(now).unwrap().id
        });
        agenda.add(Work::default(), Some(at(3)), None);
        agenda.finish(quick);
        assert_eq!(progress(&agenda), (0, 0));
        agenda.finish(slow);
        assert_eq!(progress(&agenda), (3, 0));
    }

    #[test]
    fn a_rename_holds_the_time_back_for_what_was_under_way_under_its_old_name() {
        for (from, expected) in [("d/large", 0), ("d", 0), ("other", 2)] {
            let (mut agenda, now) = (Agenda::new(at(0), None), Instant::now());
            agenda.add(written("d/large"), Some(at(1)), None);
            let first = agenda.take(now).unwrap().id;
            agenda.add(Work::default(), Some(at(2)), None);
            let renames = vec![Rename { from: path(from), to: path("new"), txid: None }];
            agenda.add(Work { renames, ..Work::default() }, Some(at(3)), None);
            agenda.take(now).unwrap();
            agenda.finish(first);
            assert_eq!(progress(&agenda), (expected, 0));
        }
    }

    #[test]
    fn a_failure_holds_the_time_back_until_it_is_counted_and_is_tried_until_it_passes() {
        let (mut agenda, mut now) = (Agenda::new(at(0), None), Instant::now());
        agenda.add(written("a"), Some(at(1)), None);
        for expected in [(0, 0), (1, 1), (1, 1)] {
            let batch = agenda.take(now).unwrap().id;
            agenda.owe(batch, path("a"), Setback::Failed, now);
            agenda.finish(batch);
            assert!(progress(&agenda) == expected && agenda.take(now).is_none());
            now += LONGEST_DELAY;
        }
        let batch = agenda.take(now).unwrap().id;
        agenda.finish(batch);
        assert!(progress(&agenda) == (1, 0) && agenda.is_empty());
    }

    #[test]
    fn the_renames_that_wait_come_before_what_is_tried_again() {
        let (mut agenda, now) = (Agenda::new(at(0), None), Instant::now());
        agenda.owe(0, path("table"), Setback::Busy, now);
        let renames = vec![Rename { from: path("a"), to: path("table/a"), txid: Some(7) }];
        agenda.add(Work { renames, trees: [path("table/a")].into(), ..Work::default() }, Some(at(1)), None);
        let batches = [(); 2].map(|()| agenda.take(now + FIRST_DELAY).unwrap().work);
        assert_eq!(batches.map(|it| (it.trees.contains(&path("table")), it.renames.len())), [(true, 1), (false, 0)]);
    }

    #[test]
    fn very_many_failures_take_no_more_room_and_are_all_tried_again() {
        let (mut agenda, now) = (Agenda::new(at(0), None), Instant::now());
        agenda.add(written("a"), Some(at(1)), None);
        let batch = agenda.take(now).unwrap().id;
        (0..3 * MOST_DEBTS).for_each(|index| _ = agenda.owe(batch, path(&index.to_string()), Setback::Failed, now));
        agenda.finish(batch);
        assert!(agenda.debts.len() == MOST_DEBTS + 1 && agenda.take(now + LONGEST_DELAY).unwrap().work.is_whole);
    }
}
