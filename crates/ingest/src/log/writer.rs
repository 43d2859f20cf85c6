//! The thread that writes the log. The batches that arrive during one sync share the next.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use tokio::sync::{oneshot, watch};

use super::cutter::Cutter;
use super::record::{Draft, Kind};
use super::segments::Tail;
use super::{End, Refusal, Segments, Tip};
use crate::Settings;
use crate::event::{self, Batch};
use crate::status::Board;

const TICK: Duration = Duration::from_millis(200);
const LARGEST_SEGMENT: u64 = 64 << 20;
const LARGE_GROUP: usize = 4 << 20;
const LARGE_DRAFT: usize = 1 << 20;
/// With `is_in_memory`, how long events may wait for a sync.
const LONGEST_UNSYNCED: Duration = Duration::from_millis(800);

type Reply = oneshot::Sender<Result<(), Refusal>>;

pub enum Message {
    Append(Arc<Batch>, Reply),
    Close,
}

pub struct Writer {
    segments: Arc<Segments>,
    tail: Tail,
    cutter: Cutter,
    draft: Draft,
    /// Up to here nothing is taken back.
    committed: End,
    /// Since when something has been committed and not synced.
    unsynced: Option<Instant>,
    /// Files are open in the log of which the cutter knows nothing. They are closed before anything else is written.
    has_orphans: bool,
    is_disk_failing: bool,
    tip: watch::Sender<Tip>,
    board: Arc<Board>,
    limit: u64,
    is_in_memory: bool,
}

impl Writer {
    pub fn new(segments: Arc<Segments>, end: End, settings: &Settings, board: Arc<Board>) -> io::Result<Writer> {
        let tip =
            Tip { synced: end, closed: end.position, acknowledged: end.events, size: end.position - segments.first() };
        Ok(Writer {
            tail: segments.open_tail(segments.last().unwrap_or_default())?,
            cutter: Cutter::new(&settings.layout),
            draft: Draft::new(end, segments.salt),
            committed: end,
            unsynced: None,
            has_orphans: board.needs_from() < end.position,
            is_disk_failing: false,
            tip: watch::Sender::new(tip),
            segments,
            board,
            limit: settings.disk_limit,
            is_in_memory: settings.is_in_memory,
        })
    }

    pub fn tip(&self) -> watch::Receiver<Tip> {
        self.tip.subscribe()
    }

    /// A write that fails only turns senders away. After a sync that fails nobody knows what the disk has, so that ends it.
    pub fn run(mut self, messages: &Receiver<Message>) -> io::Result<()> {
        let mut is_closing = false;
        self.commit(Vec::new())?;
        while !is_closing {
            let wait = self.cutter.next_due.map_or(TICK, |due| due.saturating_duration_since(Instant::now()).min(TICK));
            let first = match messages.recv_timeout(wait) {
                Err(RecvTimeoutError::Disconnected) => Some(Message::Close),
                received => received.ok(),
            };
            self.free()?;
            let (mut group, mut size, mut is_at_the_limit) = (Vec::new(), 0, false);
            for message in first.into_iter().chain(messages.try_iter()) {
                match message {
                    Message::Close => is_closing = true,
                    Message::Append(batch, reply) if self.has_room(size, batch.size()) => {
                        size += batch.size();
                        group.push((batch, reply));
                    }
                    Message::Append(_, reply) => {
                        is_at_the_limit = true;
                        let _ = reply.send(Err(Refusal::NoRoom));
                    }
                }
                if is_closing || size >= LARGE_GROUP {
                    break;
                }
            }
            self.commit(group)?;
            if is_at_the_limit {
                self.push_back("the log has reached its disk limit; see which destination is behind".into());
            }
            // Nothing is freed until it is delivered, and nothing is delivered until its file is closed.
            if (is_at_the_limit || is_closing) && self.cutter.has_open_files() {
                self.has_orphans = true;
                self.commit(Vec::new())?;
            }
        }
        Ok(())
    }

    fn size(&self) -> u64 {
        self.committed.position - self.segments.first()
    }

    /// A batch that is larger than the limit fits an empty log.
    fn has_room(&self, ahead: usize, size: usize) -> bool {
        let used = self.size() + ahead as u64;
        used == 0 || used + size as u64 <= self.limit
    }

    fn commit(&mut self, group: Vec<(Arc<Batch>, Reply)>) -> io::Result<()> {
        let mut written = self.close_orphans()?;
        if written.is_ok()
            && !group.is_empty()
            && self.committed.position - self.tail.start >= LARGEST_SEGMENT.min(self.limit / 8)
        {
            written = self.rotate(true)?;
        }
        let had_open_files = self.cutter.has_open_files();
        match written.and_then(|()| self.write(&group)) {
            Ok(()) => self.accept()?,
            Err(error) => {
                self.take_back()?;
                self.is_disk_failing = true;
                self.push_back(format!("the log cannot be written: {error}"));
                group.into_iter().for_each(|(_, reply)| _ = reply.send(Err(Refusal::NoRoom)));
                self.cutter.forget();
                self.has_orphans |= had_open_files;
                return self.close_orphans().map(drop);
            }
        }
        if !group.is_empty() || self.is_disk_failing && self.tail.reserve(LARGE_DRAFT).is_ok() {
            self.is_disk_failing = false;
            *self.board.pushback.lock() = None;
        }
        group.into_iter().for_each(|(_, reply)| _ = reply.send(Ok(())));
        Ok(())
    }

    fn write(&mut self, group: &[(Arc<Batch>, Reply)]) -> io::Result<()> {
        let (arrived, mut diverted) = (event::now(), 0);
        self.cutter.close_due(Instant::now(), &mut self.draft);
        for event in group.iter().flat_map(|(batch, _)| batch.events()) {
            diverted += u64::from(self.cutter.add(&event, arrived, &mut self.draft));
            if self.draft.bytes.len() >= LARGE_DRAFT {
                self.write_draft()?;
            }
        }
        self.cutter.flush(&mut self.draft);
        self.write_draft()?;
        if diverted > 0 {
            self.board.diverted.add(diverted);
            self.board.warn(format_args!(
                "{diverted} events would make more paths than allowed, and go to `overflow` paths; check their headers, or \
                 raise max-paths"
            ));
        }
        Ok(())
    }

    fn write_draft(&mut self) -> io::Result<()> {
        if !self.draft.bytes.is_empty() {
            self.tail.reserve(self.draft.bytes.len())?;
        }
        self.write_draft_in_spare_room()
    }

    fn write_draft_in_spare_room(&mut self) -> io::Result<()> {
        self.tail.write(&self.draft.bytes)?;
        self.draft.bytes.clear();
        self.draft.bytes.shrink_to(2 * LARGE_DRAFT);
        Ok(())
    }

    /// The inner error is that of a write.
    fn close_orphans(&mut self) -> io::Result<io::Result<()>> {
        if !self.has_orphans {
            return Ok(Ok(()));
        }
        self.cutter.close_all(&mut self.draft);
        let written = self.write_draft_in_spare_room();
        self.has_orphans = written.is_err();
        if written.is_ok() { self.accept() } else { self.take_back() }.map(|()| written)
    }

    /// Keeps what was written, and syncs it if that is due.
    fn accept(&mut self) -> io::Result<()> {
        let written = self.draft.end;
        self.unsynced = self.unsynced.or((written != self.committed).then(Instant::now));
        let is_due = |since: Instant| {
            !self.is_in_memory || self.draft.closed > self.tip.borrow().closed || since.elapsed() >= LONGEST_UNSYNCED
        };
        if self.unsynced.is_some_and(is_due) {
            return self.sync();
        }
        self.committed = written;
        self.tell(|_| {});
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        if let Err(error) = self.tail.sync() {
            let _ = self.take_back();
            return Err(error);
        }
        let (synced, closed) = (self.draft.end, self.draft.closed);
        (self.committed, self.unsynced) = (synced, None);
        self.draft.put(Kind::Synced, 0, &[]);
        match self.write_draft_in_spare_room() {
            Ok(()) => self.committed = self.draft.end,
            Err(_) => self.take_back()?,
        }
        self.tell(|tip| (tip.synced, tip.closed) = (synced, closed.max(tip.closed)));
        Ok(())
    }

    fn take_back(&mut self) -> io::Result<()> {
        self.draft = Draft::new(self.committed, self.segments.salt);
        self.tail.cut(self.committed.position)
    }

    /// Goes on in a new segment. The inner error leaves it in the old one.
    fn rotate(&mut self, needs_room: bool) -> io::Result<io::Result<()>> {
        self.tail.sync()?;
        let start = self.committed;
        let begun = self.segments.prepare(start).and_then(|mut next| {
            if needs_room { next.reserve(0) } else { Ok(()) }?;
            self.segments.adopt(start).map(|()| next)
        });
        match begun {
            Ok(next) => self.tail = next,
            Err(error) => return Ok(Err(error)),
        }
        self.segments.sync()?;
        self.unsynced = None;
        self.tell(|tip| tip.synced = start);
        Ok(Ok(()))
    }

    fn free(&mut self) -> io::Result<()> {
        let (needed, synced) = (self.board.needs_from(), self.tip.borrow().synced.position);
        // The last segment can go only once another follows it.
        if needed >= synced && self.unsynced.is_none() && self.committed.position > self.tail.start {
            self.rotate(false)?
                .unwrap_or_else(|error| self.board.warn(format_args!("the log cannot be freed: {error}")));
        }
        if self.segments.free(needed)? {
            self.board.pushback.lock().take_if(|_| !self.is_disk_failing);
            self.tell(|_| {});
        }
        Ok(())
    }

    fn tell(&self, change: impl FnOnce(&mut Tip)) {
        self.tip.send_modify(|tip| {
            (tip.acknowledged, tip.size) = (self.committed.events, self.size());
            change(tip);
        });
    }

    fn push_back(&self, reason: String) {
        if self.board.pushback.lock().replace(reason.clone()).is_none() {
            self.board.warn(format_args!("senders are held back: {reason}"));
        }
    }
}
