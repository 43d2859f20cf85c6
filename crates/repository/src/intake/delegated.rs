//! The master's side of an intake by workers. It keeps the order of names, builds the directories, and writes the index.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use copy::{Crew, Spool};
use crew::{Heard, Losses, Need, STREAM, Shift};
use futures_util::{StreamExt, TryStreamExt, stream};
use store::{Entry, Error, File, Name, Path, Place, Result, WholeCrc};
use tokio::sync::{Mutex, Semaphore, SetOnce, mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};

use super::cutter::Cutter;
use super::directory::{Sighting, Visit};
use super::file::Wanted;
use super::share::{Briefing, Cut, Record, Seen, Span, TRADE, Taken, Task};
use super::{BUDGET, Intake, Walk};
use crate::Backup;
use crate::tree::{Link, Node};

/// Each task leaves packs of its own, so groups from many directories are gathered, for a while, until they are this much.
const BYTES_IN_A_TASK: u64 = 64 << 20;
const BYTES_FOR_A_FILE: u64 = 16 << 10;
const GATHERING: Duration = Duration::from_millis(200);
/// A larger file is cut in spans of about this size, by several workers.
const SPAN: u64 = 128 << 20;
const WORTH_LOCATING: u64 = 8 << 20;
const TASKS_FOR_A_WORKER: usize = 4;
const WEIGHT: u32 = 2 * STREAM;
/// Most only wait for their files' task.
const DIRECTORIES_AT_ONCE: usize = 4096;

pub(super) struct Delegation {
    crew: Crew,
    briefing: Briefing,
    shift: SetOnce<Shift>,
    groups: mpsc::UnboundedSender<Group>,
    ungathered: Mutex<mpsc::UnboundedReceiver<Group>>,
}

struct Group {
    files: Vec<Wanted>,
    hosts: Vec<String>,
    nodes: oneshot::Sender<Vec<Option<Node>>>,
}

impl Delegation {
    pub fn size(&self) -> usize {
        self.crew.size()
    }
}

impl Walk {
    pub(super) fn with_crew(self, crew: &Crew, intake: &Intake) -> Walk {
        let briefing = Briefing {
            tree: self.source.directions(),
            terms: self.terms.clone(),
            changes: intake.changes.clone().map(Arc::new),
        };
        let (groups, ungathered) = mpsc::unbounded_channel();
        let (crew, shift, ungathered) = (crew.clone(), SetOnce::new(), Mutex::new(ungathered));
        Walk {
            budget: Arc::new(Semaphore::new(BUDGET * 2 * TASKS_FOR_A_WORKER * crew.size())),
            walkers: Arc::new(Semaphore::new(DIRECTORIES_AT_ONCE)),
            delegation: Some(Delegation { crew, briefing, shift, groups, ungathered }),
            ..self
        }
    }

    /// Gathers groups into tasks and gives those out, until one fails.
    pub(super) async fn dispatch(self: &Arc<Self>, backup: &Backup) -> Error {
        let Some(delegation) = &self.delegation else { return std::future::pending().await };
        let briefing = match backup.commission().await {
            Ok(commission) => (commission, &delegation.briefing),
            Err(error) => return error,
        };
        let _ = delegation.shift.set(delegation.crew.open(TRADE, &briefing, self.bandwidth.shared()));
        let (ungathered, mut tasks) = (&mut *delegation.ungathered.lock().await, JoinSet::new());
        loop {
            tokio::select! {
                Some(first) = ungathered.recv() => drop(tasks.spawn(self.clone().have_taken(gather(first, ungathered).await))),
                Some(ended) = tasks.join_next() => {
                    if let Err(error) = crate::tasks::joined(ended) {
                        return error;
                    }
                }
            }
        }
    }

    pub(super) async fn take_group(self: Arc<Self>, directory: Place, files: Vec<Wanted>) -> Result<Vec<Option<Node>>> {
        let Some(delegation) = &self.delegation else { return self.take_files(directory, files).await };
        let opened = match &files[..] {
            [file] if file.entry.size >= WORTH_LOCATING => self.source.join(&file.path).open(&file.entry).await.ok(),
            _ => None,
        };
        if opened.as_ref().is_some_and(|file| is_for_several(&**file, 0)) {
            return self.take_files(directory, files).await;
        }
        let ((nodes, taken), hosts) = (oneshot::channel(), opened.map(|file| file.hosts(0)).unwrap_or_default());
        let _ = delegation.groups.send(Group { files, hosts, nodes });
        // If its task fails, that ends the walk, with the cause.
        match taken.await {
            Ok(nodes) => Ok(nodes),
            Err(_) => std::future::pending().await,
        }
    }

    async fn have_taken(self: Arc<Self>, mut groups: Vec<Group>) -> Result<()> {
        let Some((delegation, writer)) = self.delegation.as_ref().zip(self.writer.as_ref()) else { return Ok(()) };
        let hosts = groups.iter_mut().map(|group| std::mem::take(&mut group.hosts)).find(|it| !it.is_empty());
        let (files, waiting): (Vec<_>, Vec<_>) = groups.into_iter().map(|group| (group.files, group.nodes)).unzip();
        let (need, task) = (Need::moving(WEIGHT, hosts.unwrap_or_default()), Task::Take(files));
        let Taken { nodes, delivery, record } =
            delegation.shift.wait().await.perform(need, &task, self.moved()).await?;
        writer.take_in(delivery).await?;
        self.absorb(record)?;
        waiting.into_iter().zip(nodes).for_each(|(group, nodes)| _ = group.send(nodes));
        Ok(())
    }

    /// After a loss, another worker goes on from the last name that arrived.
    pub(super) async fn have_listed(
        &self,
        delegation: &Delegation,
        visit: &Visit,
        all: &Spool<(Name, Sighting)>,
    ) -> Result<()> {
        let (shift, mut done, mut losses) = (delegation.shift.wait().await, None, Losses::default());
        loop {
            let task = Task::List(visit.clone().into(), done.clone());
            let mut replies = shift.give(shift.hire(Need::listing()).await?, &task);
            loop {
                match replies.next().await? {
                    Heard::Reply(Seen { sightings, last, record }) => {
                        self.absorb(record)?;
                        sightings.iter().try_for_each(|sighting| all.push(sighting))?;
                        done = last.or(done);
                    }
                    Heard::Done => {
                        all.close();
                        return Ok(());
                    }
                    Heard::Lost => break losses.count()?,
                }
            }
        }
    }

    /// Has workers store a large file from `start` on, and gives `cutter` the chunks. Returns their CRC.
    pub(super) async fn have_cut(
        &self,
        (path, entry, file): (&Path, &Entry, &dyn File),
        start: u64,
        cutter: &mut Cutter,
    ) -> Result<Option<WholeCrc>> {
        let both = self.delegation.as_ref().zip(self.writer.as_ref()).filter(|_| is_for_several(file, start));
        let Some((delegation, writer)) = both else { return Ok(None) };
        let (shift, mut guide) = (delegation.shift.wait().await, cutter.take_guide());
        let (mut spans, mut next, mark) = (Vec::new(), start, file.mark().unwrap_or_default());
        while next < file.length() {
            let (length, guide) = next_span(&mut guide, file.length() - next);
            let (path, entry) = (path.clone(), Entry { hint: Vec::new(), ..entry.clone() });
            spans.push(Span { path, entry, mark: mark.clone(), range: next..next + length, guide });
            next += length;
        }
        let cuts = stream::iter(spans).map(|span| async move {
            let (range, need) = (span.range.clone(), Need::moving(WEIGHT, file.hosts(span.range.start)));
            let cut: Cut = shift.perform(need, &Task::Cut(span.into()), self.moved()).await?;
            Ok::<_, Error>((range, cut))
        });
        let (mut cuts, mut whole) = (cuts.buffered(TASKS_FOR_A_WORKER * delegation.size()), None);
        while let Some((range, Cut { links, crc, checksum, has_followed, delivery })) = cuts.try_next().await? {
            writer.take_in(delivery).await?;
            let crc = WholeCrc { crc, length: range.end - range.start };
            file.count_part(range, checksum)?;
            whole = Some(whole.map_or(crc, |whole: WholeCrc| whole.followed_by(crc)));
            cutter.links.extend(links);
            if !has_followed || !guide.is_empty() {
                cutter.stray();
            }
        }
        Ok(whole)
    }

    fn moved(&self) -> impl Fn(u64) {
        |bytes| _ = self.progress.bytes_done.add(bytes)
    }

    fn absorb(&self, Record { counts, failures, tallies: (named, kept) }: Record) -> Result<()> {
        self.progress.add_counts(&counts);
        self.tally(named, kept);
        failures.iter().try_for_each(|failure| self.report.lock().add_failure(failure))
    }
}

fn is_for_several(file: &dyn File, start: u64) -> bool {
    file.length() - start > SPAN && file.mark().is_some()
}

/// Its length, and the last version's chunks for it. It ends where one of those did, so the same bytes are cut alike.
fn next_span(guide: &mut VecDeque<Link>, left: u64) -> (u64, Vec<Link>) {
    let (mut length, mut own) = (0, Vec::new());
    while length < SPAN.min(left)
        && let Some(link) = guide.pop_front()
    {
        length += link.bytes;
        own.push(link);
    }
    (length.max(SPAN).min(left), own)
}

async fn gather(first: Group, ungathered: &mut mpsc::UnboundedReceiver<Group>) -> Vec<Group> {
    let cost = |group: &Group| group.files.iter().map(|file| file.entry.size + BYTES_FOR_A_FILE).sum::<u64>();
    let (mut gathered, mut groups, until) = (cost(&first), vec![first], Instant::now() + GATHERING);
    while gathered < BYTES_IN_A_TASK
        && let Ok(Some(group)) = timeout_at(until, ungathered.recv()).await
    {
        gathered += cost(&group);
        groups.push(group);
    }
    groups
}
