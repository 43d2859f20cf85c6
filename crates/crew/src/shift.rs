//! Giving tasks out, and hearing how they go.

use std::num::NonZeroU64;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use store::{Error, ErrorKind, Result};
use tokio::sync::{mpsc, oneshot};

use crate::master::Answer;
use crate::messages::Order;
use crate::roster::Booking;
use crate::{Crew, Need, WorkerId, decode, encode};

/// Pre-emption can take many workers in a row. More than this, and the task itself is what ends them.
const MOST_LOSSES: u32 = 10;
const SLICE: usize = 32 << 10;

/// A limit on the bytes of all workers together. They draw on it as they go, so the busy get what the idle leave.
#[derive(Clone)]
pub struct Pace {
    pub rate: NonZeroU64,
    pub pay: Arc<dyn Fn(usize) -> BoxFuture<'static, ()> + Send + Sync>,
}

/// Tasks that share one briefing. Workers forget that once this is dropped.
pub struct Shift {
    crew: Crew,
    id: u64,
}

/// A worker that has room for one task.
pub struct Hand {
    crew: Crew,
    worker: WorkerId,
    pub(crate) booking: Option<Booking>,
}

/// Dropping it cancels the task.
pub struct Replies {
    crew: Crew,
    worker: WorkerId,
    /// Nothing once it has ended or been cancelled.
    task: Option<u64>,
    answers: mpsc::UnboundedReceiver<Answer>,
}

pub enum Heard<R> {
    Reply(R),
    Done,
    /// Any of the task may have been done, and the worker may yet do more of it.
    Lost,
}

/// The replies of a task that tells how far it has come.
#[derive(Serialize, Deserialize)]
pub enum News<P, R> {
    Progress(P),
    Ended(R),
}

/// How often one task has been lost.
#[derive(Default)]
pub struct Losses(u32);

impl Crew {
    /// `trade` tells a worker what the briefing and the tasks are.
    pub fn open(&self, trade: &str, briefing: &impl Serialize, pace: Option<Pace>) -> Shift {
        let draw = pace.as_ref().map(|it| (it.rate.get() as usize / self.size() / 20).clamp(16 << 10, 8 << 20));
        let (briefing, mut state) = (&encode(briefing), self.state());
        let id = state.new_id();
        let orders = briefing.chunks(SLICE).map(|slice| Order::Brief { shift: id, slice });
        let orders =
            orders.chain([Order::Begin { shift: id, trade, draw }]).map(|order| state.tell_all(&order)).collect();
        state.shifts.insert(id, (orders, pace));
        let _ = self.0.is_needed.set(());
        Shift { crew: self.clone(), id }
    }
}

impl Shift {
    pub fn crew(&self) -> &Crew {
        &self.crew
    }

    pub async fn hire(&self, need: Need) -> Result<Hand> {
        let (waiter, hand) = oneshot::channel();
        let served = self.crew.state().roster.book(need, waiter);
        self.crew.serve(Vec::from_iter(served));
        tokio::select! {
            Ok(hand) = hand => Ok(hand),
            error = self.crew.0.failure.wait() => Err(error.clone()),
        }
    }

    pub fn give(&self, mut hand: Hand, task: &impl Serialize) -> Replies {
        let ((listener, answers), id) = (mpsc::unbounded_channel(), self.crew.state().new_id());
        let order = Bytes::from(encode(&Order::Task { shift: self.id, task: id, body: &encode(task) }));
        if let Some((link, booking)) = self.crew.state().links.get_mut(&hand.worker).zip(hand.booking.take()) {
            link.tasks.insert(id, (booking, listener));
            let _ = link.orders.send(order);
        }
        Replies { crew: self.crew.clone(), worker: hand.worker, task: Some(id), answers }
    }

    /// For a task that replies with [`News`], and does no harm if two workers do it.
    pub async fn perform<P, R>(&self, need: Need, task: &impl Serialize, told: impl Fn(P)) -> Result<R>
    where
        P: DeserializeOwned,
        R: DeserializeOwned,
    {
        let mut losses = Losses::default();
        loop {
            match self.give(self.hire(need.clone()).await?, task).outcome(&told).await? {
                Some(outcome) => return Ok(outcome),
                None => losses.count()?,
            }
        }
    }
}

impl Drop for Shift {
    fn drop(&mut self) {
        let mut state = self.crew.state();
        state.shifts.remove(&self.id);
        state.tell_all(&Order::End { shift: self.id });
    }
}

impl Hand {
    pub(crate) fn new(crew: Crew, booking: Booking) -> Hand {
        Hand { crew, worker: booking.worker, booking: Some(booking) }
    }

    pub fn worker(&self) -> WorkerId {
        self.worker
    }
}

impl Drop for Hand {
    fn drop(&mut self) {
        self.booking.take().inspect(|booking| self.crew.release(*booking));
    }
}

impl Replies {
    /// Fails with the task's own error.
    pub async fn next<R: DeserializeOwned>(&mut self) -> Result<Heard<R>> {
        match self.answers.recv().await {
            Some(Answer::Reply(body)) => decode(&body).map(Heard::Reply),
            Some(Answer::Done(outcome)) => {
                self.task = None;
                outcome.map(|()| Heard::Done)
            }
            None => Ok(Heard::Lost),
        }
    }

    /// For a task that replies with [`News`]. Nothing if it is lost.
    pub async fn outcome<P: DeserializeOwned, R: DeserializeOwned>(&mut self, told: impl Fn(P)) -> Result<Option<R>> {
        while let Heard::Reply(news) = self.next().await? {
            match news {
                News::Progress(progress) => told(progress),
                News::Ended(outcome) => return Ok(Some(outcome)),
            }
        }
        Ok(None)
    }

    /// Asks the task to stop. What it still says can be heard.
    pub fn cancel(&mut self) {
        self.task.take().inspect(|task| self.crew.state().tell(self.worker, &Order::Cancel { task: *task }));
    }
}

impl Drop for Replies {
    fn drop(&mut self) {
        self.cancel();
    }
}

impl Losses {
    pub fn any(&self) -> bool {
        self.0 > 0
    }

    /// Fails once the task is not worth another worker.
    pub fn count(&mut self) -> Result<()> {
        self.0 += 1;
        let cause = format!(
            "{MOST_LOSSES} workers in a row were lost over one task; see their logs, and give them more memory"
        );
        if self.0 < MOST_LOSSES { Ok(()) } else { Err(Error::new(ErrorKind::Unreachable, cause)) }
    }
}
