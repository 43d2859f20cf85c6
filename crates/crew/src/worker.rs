//! A worker's end of its connection: it sets up for each shift, and runs each task.

use std::collections::HashMap;
use std::io;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::future::{BoxFuture, Shared};
use futures_util::{FutureExt, StreamExt, stream};
use parking_lot::Mutex;
use serde::Serialize;
use store::{Error, ErrorKind, Result};
use tokio::sync::{Semaphore, SetOnce, mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::messages::{Hello, Order, Welcome, Word};
use crate::{Channel, News, decode, encode};

/// Beyond these, a task that replies faster than the master hears has to wait.
const WORDS_UNSENT: usize = 64;
const BETWEEN_NEWS: Duration = Duration::from_millis(500);

/// What a worker's process can do.
#[async_trait]
pub trait Workshop: Send + Sync {
    async fn set_up(&self, trade: &str, briefing: &[u8], post: Post) -> Result<Arc<dyn Trade>>;

    fn heed(&self, _notice: &[u8]) {}
}

/// Does the tasks of one shift, many at once.
#[async_trait]
pub trait Trade: Send + Sync {
    async fn perform(&self, task: &[u8], errand: &Errand) -> Result<()>;
}

pub struct Worker {
    pub name: String,
    pub host: String,
    /// The weight of the tasks that it takes at once.
    pub capacity: u32,
    pub workshop: Arc<dyn Workshop>,
    /// Lines for the master's log.
    pub log: mpsc::UnboundedReceiver<String>,
}

/// A shift's tie to the master.
#[derive(Clone)]
pub struct Post {
    line: Arc<Line>,
    shift: u64,
    ration: Option<Arc<Ration>>,
}

/// A task's tie to the master.
pub struct Errand {
    line: Arc<Line>,
    task: u64,
    pub stop: CancellationToken,
}

struct Line {
    words: mpsc::Sender<Word>,
    began: Instant,
    patience: Duration,
    /// When the newest ping was sent that the master has answered. An old answer may have waited out a pause.
    answered: watch::Sender<Duration>,
    moved: AtomicU64,
    tasks: Mutex<HashMap<u64, CancellationToken>>,
    briefings: Mutex<HashMap<u64, Vec<u8>>>,
    /// Why this worker cannot do a shift. Its host may be to blame, so it leaves, and others get its tasks.
    unfitness: SetOnce<Error>,
}

struct Ration {
    portion: usize,
    credit: tokio::sync::Mutex<usize>,
    grants: Semaphore,
}

type SetUp = Shared<BoxFuture<'static, Result<Arc<dyn Trade>>>>;

impl Worker {
    /// Works until the master hangs up or falls silent. Its tasks end with it.
    pub async fn work(self, mut channel: Channel) -> io::Result<()> {
        let (Worker { name, host, capacity, workshop, mut log }, began) = (self, Instant::now());
        channel.send(&Hello { name, host, capacity }).await?;
        let (Welcome { patience }, (words, mut unsent)) = (channel.receive().await?, mpsc::channel(WORDS_UNSENT));
        let (answered, moved, tasks, briefings, unfitness) = Default::default();
        let (line, (sink, mut orders)) = (
            Arc::new(Line { words, began, patience, answered, moved, tasks, briefings, unfitness }),
            channel.0.split(),
        );
        let obeyed = async {
            let (mut shifts, mut running) = (HashMap::new(), JoinSet::new());
            while let Some(frame) = timeout(2 * patience, orders.next()).await? {
                line.obey(decode(&frame?).map_err(io::Error::other)?, &workshop, &mut shifts, &mut running);
                while running.try_join_next().is_some() {}
            }
            Ok(())
        };
        let pinged = async {
            loop {
                line.say(Word::Ping { sent: began.elapsed() }).await;
                sleep(patience / 8).await;
            }
        };
        let logged = async {
            while let Some(text) = log.recv().await {
                line.say(Word::Log(text)).await;
            }
            std::future::pending().await
        };
        let words = stream::poll_fn(|context| unsent.poll_recv(context)).map(|word| Ok(Bytes::from(encode(&word))));
        tokio::select! {
            outcome = obeyed => outcome,
            outcome = words.forward(sink) => outcome,
            outcome = pinged => outcome,
            outcome = logged => outcome,
            error = line.unfitness.wait() => Err(io::Error::other(error.to_string())),
        }
    }
}

impl Line {
    async fn say(&self, word: Word) {
        let _ = self.words.send(word).await;
    }

    fn obey(
        self: &Arc<Self>,
        order: Order,
        workshop: &Arc<dyn Workshop>,
        shifts: &mut HashMap<u64, (Post, SetUp)>,
        running: &mut JoinSet<()>,
    ) {
        match order {
            Order::Brief { shift, slice } => self.briefings.lock().entry(shift).or_default().extend(slice),
            Order::Begin { shift, trade, draw } => {
                let briefing = self.briefings.lock().remove(&shift).unwrap_or_default();
                let ration =
                    draw.map(|portion| Arc::new(Ration { portion, credit: 0.into(), grants: Semaphore::new(0) }));
                let post = Post { line: self.clone(), shift, ration };
                let (workshop, trade, own) = (workshop.clone(), trade.to_owned(), post.clone());
                shifts.insert(
                    shift,
                    (post, async move { workshop.set_up(&trade, &briefing, own).await }.boxed().shared()),
                );
            }
            Order::End { shift } => {
                shifts.remove(&shift).and_then(|(post, _)| post.ration).inspect(|ration| ration.grants.close());
            }
            Order::Task { shift, task, body } => {
                let errand = Errand { line: self.clone(), task, stop: CancellationToken::new() };
                self.tasks.lock().insert(task, errand.stop.clone());
                running.spawn(errand.run(shifts.get(&shift).map(|it| it.1.clone()), body.to_vec()));
            }
            Order::Cancel { task } => _ = self.tasks.lock().get(&task).inspect(|stop| stop.cancel()),
            Order::Grant { shift } => {
                shifts.get(&shift).and_then(|(post, _)| post.ration.as_ref()).inspect(|it| it.grants.add_permits(1));
            }
            Order::Echo { sent } => _ = self.answered.send_replace(sent),
            Order::Notice(notice) => workshop.heed(notice),
        }
    }
}

impl Errand {
    pub async fn reply(&self, reply: &(impl Serialize + Sync)) {
        self.line.say(Word::Reply { task: self.task, body: encode(reply) }).await;
    }

    /// Replies with [`News`] of the work, now and then and at its end.
    pub async fn report<P, R>(&self, progress: impl Fn() -> P, work: impl Future<Output = Result<R>>) -> Result<()>
    where
        P: Serialize + Sync,
        R: Serialize + Sync,
    {
        let mut work = std::pin::pin!(work);
        loop {
            let ended = timeout(BETWEEN_NEWS, &mut work).await;
            self.reply(&News::<P, R>::Progress(progress())).await;
            if let Ok(outcome) = ended {
                self.reply(&News::<P, R>::Ended(outcome?)).await;
                return Ok(());
            }
        }
    }

    async fn run(self, set_up: Option<SetUp>, body: Vec<u8>) {
        let performed = async {
            match set_up.ok_or_else(Error::interrupted)?.await {
                Ok(trade) => trade.perform(&body, &self).await,
                Err(error) => {
                    let _ = self.line.unfitness.set(error);
                    std::future::pending().await
                }
            }
        };
        let bug = |_| Err(Error::new(ErrorKind::Other, "howdah has a bug; please report what the worker has logged"));
        let outcome = AssertUnwindSafe(performed).catch_unwind().await.unwrap_or_else(bug);
        self.line.tasks.lock().remove(&self.task);
        self.line.say(Word::Done { task: self.task, outcome, moved: self.line.moved.load(Relaxed) }).await;
    }
}

impl Post {
    /// Counts bytes as moved, and waits until the master and the shift's limit let them.
    pub async fn pay(&self, bytes: usize) {
        self.confirm().await;
        self.line.moved.fetch_add(bytes as u64, Relaxed);
        let Some(Ration { portion, credit, grants }) = self.ration.as_deref() else { return };
        let mut credit = credit.lock().await;
        if *credit < bytes {
            let drawn = (bytes - *credit).max(*portion);
            self.line.say(Word::Draw { shift: self.shift, bytes: drawn }).await;
            grants.acquire().await.into_iter().for_each(|grant| grant.forget());
            *credit += drawn;
        }
        *credit -= bytes;
    }

    /// Waits until the master is known not to have given this worker up. One that was paused waits here until it ends.
    pub async fn confirm(&self) {
        let Line { began, patience, answered, .. } = &*self.line;
        let _ = answered.subscribe().wait_for(|sent| began.elapsed() < *sent + *patience / 2).await;
    }
}
