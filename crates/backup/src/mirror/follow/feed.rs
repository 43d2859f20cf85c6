//! Learns what changes in the source: from its events, and from diffs where there are none to be had.

use std::time::{Duration, Instant};

use copy::Whose;
use jiff::Timestamp;
use store::{Cursor, EditLog, Error, ErrorKind, Event, Path, Result};
use tokio::time::sleep;

use super::Follower;
use super::agenda::Work;
use super::diffs::Diffs;
use super::pace::{Pace, Reach, SHORTEST_POLL};
use super::renames::Rename;

const MOST_DELETES_KNOWN: usize = 10_000;
/// No NameNode is stopped, restored and started sooner.
const SHORTEST_ABSENCE: Duration = Duration::from_secs(6);
const TIME_BETWEEN_DIFFS: Duration = Duration::from_secs(3);
const REST_AFTER_A_DIFF: u32 = 10;
const LONGEST_REST: Duration = Duration::from_secs(600);

impl Follower<'_> {
    /// Ends only with an error.
    pub(super) async fn feed(&self, diffs: &mut Diffs, mut cursor: Option<Cursor>) -> Result<()> {
        let mut log = self.request.source.store.edit_log();
        if log.is_none() {
            self.fall_back(Error::new(ErrorKind::Unsupported, "this kind of source has none"))?;
        }
        loop {
            if let Some((log, cursor)) = log.zip(cursor.take()) {
                let Err(error) = self.read_events(log, cursor, diffs).await;
                self.fall_back(error)?;
                self.diff_and_rest(diffs).await?;
            }
            let Some(available) = log else {
                self.diff_and_rest(diffs).await?;
                continue;
            };
            match self.catch_up(available, diffs).await? {
                Ok(end) => cursor = Some(end),
                Err(error) => {
                    log.take_if(|_| error.kind == ErrorKind::Denied);
                    self.fall_back(error)?;
                    self.diff_and_rest(diffs).await?;
                }
            }
        }
    }

    fn fall_back(&self, error: Error) -> Result<()> {
        let reason = match error.kind {
            _ if copy::ends_the_run(&error) => return Err(error),
            ErrorKind::Denied => "only a superuser may read the NameNode's events".into(),
            ErrorKind::Changed => format!("events were missed: {}", error.cause),
            _ => format!("no events can be read: {}", error.cause),
        };
        self.agenda().fallback = Some(reason);
        self.report();
        Ok(())
    }

    fn add(&self, mut work: Work, time: Option<Timestamp>, cursor: Option<Cursor>) {
        let mut deleted = self.shared.deleted.lock();
        let room = MOST_DELETES_KNOWN - deleted.len();
        deleted.extend(work.deleted.drain(..).take(room));
        drop(deleted);
        self.agenda().add(work, time, cursor);
        self.has_work.notify_one();
        self.report();
    }

    /// A diff brings the mirror to the end of the log. The inner error is the log's.
    async fn catch_up(&self, log: &dyn EditLog, diffs: &mut Diffs) -> Result<Result<Cursor>> {
        let (time, before) = (Timestamp::now(), log.end().await);
        let Ok(before) = before else { return Ok(before) };
        let work = diffs.next().await?;
        let after = log.end().await;
        // The diff may have the renames that came between the two.
        self.agenda().renamed = after.as_ref().map_or(before.txid, |after| after.txid);
        self.add(work, Some(time), Some(before));
        Ok(after.map(|_| before))
    }

    async fn diff_and_rest(&self, diffs: &mut Diffs) -> Result<()> {
        let (time, began) = (Timestamp::now(), Instant::now());
        let work = diffs.next().await?;
        let (is_whole, mut took) = (work.is_whole, began.elapsed());
        self.add(work, Some(time), None);
        while self.agenda().is_behind() {
            sleep(SHORTEST_POLL).await;
            took = if is_whole { began.elapsed() } else { took };
        }
        sleep((took * REST_AFTER_A_DIFF).clamp(TIME_BETWEEN_DIFFS, LONGEST_REST)).await;
        Ok(())
    }

    async fn read_events(
        &self,
        log: &dyn EditLog,
        mut cursor: Cursor,
        diffs: &mut Diffs,
    ) -> Result<std::convert::Infallible> {
        let (began, renamed) = (Timestamp::now(), self.agenda().renamed);
        let (mut heard, mut pace) = (None::<Instant>, Pace::new(Instant::now()));
        loop {
            let (time, asked) = (Timestamp::now(), Instant::now());
            let edits = log.read(&self.shared.source.path, cursor).await?;
            let took = asked.elapsed();
            if heard.is_none_or(|heard| heard.elapsed() > SHORTEST_ABSENCE) {
                log.recognize(cursor).await?;
            }
            let reach = match edits.cursor != cursor {
                _ if edits.is_all => Reach::TheEnd,
                true => Reach::Further,
                false => Reach::NoFurther,
            };
            (heard, cursor) = (Some(Instant::now()), edits.cursor);
            self.add(self.work_of(edits.events, renamed), edits.is_all.then_some(time), Some(cursor));
            let following = self.agenda().following();
            if following.caught_up_to >= Some(began) {
                diffs.release().await?;
                self.agenda().fallback = None;
            }
            sleep(pace.rest_after(reach, took, Instant::now())?).await;
            while self.agenda().is_full() {
                sleep(SHORTEST_POLL).await;
                pace.waited_for_copies(Instant::now());
            }
        }
    }

    /// Renames up to the edit `renamed` are not made again.
    fn work_of(&self, events: Vec<(i64, Event)>, renamed: i64) -> Work {
        let is_wanted = |path: &Path| !self.shared.books.filter.leaves_out_entry(path, Whose::Source, false);
        let mut work = Work::default();
        for (txid, event) in events {
            match event {
                Event::Written(path) if is_wanted(&path) => _ = work.written.insert(path),
                Event::Touched(path) if is_wanted(&path) => _ = work.touched.insert(path),
                Event::Arrived(path) if is_wanted(&path) => work.add_tree(path),
                // The engine will find the source gone.
                Event::Left(path) if path.is_top() => _ = work.touched.insert(path),
                Event::Left(path) => work.deleted.push(path),
                Event::Renamed { from, to } if is_wanted(&to) => {
                    // What happened under the old name may have been looked for when it was gone.
                    work.add_tree(to.clone());
                    if is_wanted(&from) && txid > renamed {
                        work.add_tree(from.clone());
                        work.renames.push(Rename { from, to, txid: Some(txid) });
                    }
                }
                _ => {}
            }
        }
        work
    }
}
