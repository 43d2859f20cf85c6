//! The master's end of each worker's connection.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use parking_lot::{Mutex, MutexGuard};
use store::{Error, Result};
use tokio::sync::{SetOnce, mpsc, oneshot};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::messages::{Hello, Order, Welcome, Word};
use crate::roster::{Booking, Roster};
use crate::{Channel, Hand, Logbook, Pace, WorkerId, decode, encode};

/// Clones are the same crew.
#[derive(Clone)]
pub struct Crew(pub(crate) Arc<Shared>);

/// The bytes that each worker has moved, by its name.
pub type Tally = BTreeMap<String, u64>;

pub(crate) struct Shared {
    size: usize,
    patience: Duration,
    log: Box<dyn Fn(&str) + Send + Sync>,
    pub is_needed: SetOnce<()>,
    pub failure: SetOnce<Error>,
    pub logbook: OnceLock<Box<dyn Logbook>>,
    state: Mutex<State>,
}

pub(crate) struct State {
    pub roster: Roster<oneshot::Sender<Hand>>,
    pub links: HashMap<WorkerId, Link>,
    /// Each with the orders that begin it, for workers that come later.
    pub shifts: HashMap<u64, (Vec<Bytes>, Option<Pace>)>,
    notice: Option<Bytes>,
    last_id: u64,
    tally: Tally,
    lost: Vec<String>,
}

pub(crate) struct Link {
    name: String,
    pub orders: mpsc::UnboundedSender<Bytes>,
    pub tasks: HashMap<u64, (Booking, mpsc::UnboundedSender<Answer>)>,
    cut: CancellationToken,
}

pub(crate) enum Answer {
    Reply(Vec<u8>),
    Done(Result<()>),
}

impl State {
    pub fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn tell(&self, worker: WorkerId, order: &Order) {
        self.links.get(&worker).inspect(|link| _ = link.orders.send(encode(order).into()));
    }

    pub fn tell_all(&self, order: &Order) -> Bytes {
        let order = Bytes::from(encode(order));
        self.links.values().for_each(|link| _ = link.orders.send(order.clone()));
        order
    }
}

impl Crew {
    /// `size` is how many workers there are to be. One that is silent for `patience` is given up. Their logs go to `log`.
    pub fn new(size: usize, patience: Duration, log: impl Fn(&str) + Send + Sync + 'static) -> Crew {
        let (links, shifts, notice, last_id, tally, lost) = Default::default();
        let state = Mutex::new(State { roster: Roster::new(), links, shifts, notice, last_id, tally, lost });
        let (is_needed, failure) = (SetOnce::new(), SetOnce::new());
        Crew(Arc::new(Shared {
            size,
            patience,
            log: Box::new(log),
            is_needed,
            failure,
            logbook: OnceLock::new(),
            state,
        }))
    }

    pub fn size(&self) -> usize {
        self.0.size
    }

    /// Waits for the first shift. Some jobs have none.
    pub async fn needed(&self) {
        self.0.is_needed.wait().await;
    }

    pub fn present(&self) -> usize {
        self.state().links.len()
    }

    /// Those who have ever come.
    pub fn tally(&self) -> Tally {
        self.state().tally.clone()
    }

    /// Gives each worker these bytes, also those that come later, until there is a newer notice.
    pub fn post(&self, notice: &[u8]) {
        let mut state = self.state();
        state.notice = Some(state.tell_all(&Order::Notice(notice)));
    }

    /// Gives a worker up at once. Returns whether it had ever come.
    pub fn dismiss(&self, name: &str) -> bool {
        let state = self.state();
        state.links.values().filter(|link| link.name == name).for_each(|link| link.cut.cancel());
        state.tally.contains_key(name)
    }

    /// The names of those who have been given up since the last call. They may still hold their places.
    pub fn take_lost(&self) -> Vec<String> {
        std::mem::take(&mut self.state().lost)
    }

    /// No more workers will come, so whoever waits for one gets this error.
    pub fn give_up(&self, error: Error) {
        let _ = self.0.failure.set(error);
    }

    /// Keeps the worker at the other end busy, until it is gone or given up.
    pub async fn employ(&self, mut channel: Channel) -> io::Result<()> {
        let hello: Hello = timeout(self.0.patience, channel.receive()).await??;
        channel.send(&Welcome { patience: self.0.patience }).await?;
        let ((orders, mut unsent), cut, name) =
            (mpsc::unbounded_channel(), CancellationToken::new(), hello.name.clone());
        let worker = self.enlist(hello, orders, cut.clone());
        let (sink, mut words) = channel.0.split();
        let heard = async {
            let silent = |_| io::Error::other(format!("it has been silent for {:?}", self.0.patience));
            while let Some(frame) = timeout(self.0.patience, words.next()).await.map_err(silent)? {
                self.hear(worker, &name, decode(&frame?).map_err(io::Error::other)?);
            }
            Err(io::ErrorKind::UnexpectedEof.into())
        };
        let outcome = tokio::select! {
            outcome = heard => outcome,
            outcome = stream::poll_fn(|context| unsent.poll_recv(context)).map(Ok).forward(sink) => outcome,
            () = cut.cancelled() => Err(io::Error::other("it has ended")),
        };
        let mut state = self.state();
        state.roster.leave(worker);
        state.lost.push(name.clone());
        if let Some((link, cause)) = state.links.remove(&worker).zip(outcome.as_ref().err()) {
            drop(state);
            let tasks = link.tasks.len();
            (tasks > 0).then(|| tracing::warn!("the worker {name} is lost ({cause}); others take its {tasks} tasks"));
        }
        outcome
    }

    fn enlist(&self, hello: Hello, orders: mpsc::UnboundedSender<Bytes>, cut: CancellationToken) -> WorkerId {
        let (Hello { name, host, capacity }, mut state) = (hello, self.state());
        let worker = state.new_id();
        state
            .notice
            .iter()
            .chain(state.shifts.values().flat_map(|it| &it.0))
            .for_each(|it| _ = orders.send(it.clone()));
        state.tally.entry(name.clone()).or_default();
        state.links.insert(worker, Link { name, orders, tasks: HashMap::new(), cut });
        let served = state.roster.join(worker, host, capacity);
        drop(state);
        self.serve(served);
        worker
    }

    fn hear(&self, worker: WorkerId, name: &str, word: Word) {
        let mut state = self.state();
        match word {
            Word::Reply { task, body } => {
                let listener = state.links.get(&worker).and_then(|link| link.tasks.get(&task));
                listener.inspect(|(_, listener)| _ = listener.send(Answer::Reply(body)));
            }
            Word::Done { task, outcome, moved } => {
                state.tally.get_mut(name).into_iter().for_each(|total| *total = moved.max(*total));
                let ended = state.links.get_mut(&worker).and_then(|link| link.tasks.remove(&task));
                let Some((booking, listener)) = ended else { return };
                drop(state);
                let _ = listener.send(Answer::Done(outcome));
                self.release(booking);
            }
            Word::Draw { shift, bytes } => {
                let (crew, pace) = (self.clone(), state.shifts.get(&shift).and_then(|it| it.1.clone()));
                tokio::spawn(async move {
                    futures_util::future::OptionFuture::from(pace.map(|pace| (pace.pay)(bytes))).await;
                    crew.state().tell(worker, &Order::Grant { shift });
                });
            }
            Word::Ping { sent } => state.tell(worker, &Order::Echo { sent }),
            Word::Log(line) => {
                drop(state);
                (self.0.log)(&line);
            }
        }
    }

    pub(crate) fn release(&self, booking: Booking) {
        let served = self.state().roster.release(booking);
        self.serve(served);
    }

    pub(crate) fn serve(&self, mut served: Vec<(Booking, oneshot::Sender<Hand>)>) {
        while let Some((booking, waiter)) = served.pop() {
            // Left to its drop, each that no longer waits would release the next one level deeper.
            if let Err(mut hand) = waiter.send(Hand::new(self.clone(), booking)) {
                served.extend(hand.booking.take().into_iter().flat_map(|it| self.state().roster.release(it)));
            }
        }
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock()
    }
}
