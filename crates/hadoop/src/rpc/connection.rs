//! One connection to one server, with any number of calls in flight.
//!
//! A task owns the socket. Callers only queue a frame and wait, so dropping a call never tears a frame.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};
use tokio::io::AsyncWriteExt;
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::sync::{Notify, oneshot};
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep};

use super::fault::Fault;
use super::frame::{FrameError, Inbox, Reply, append_frame};
use super::handshake::{self, Caller};
use super::messages::{RequestHeader, STATUS_ERROR, STATUS_SUCCESS};
use super::{Error, wrapping};
use crate::Address;
use crate::sasl::Layer;

/// A failure to connect is repeated to callers for this long, so that hundreds of them do not each dial.
const REDIAL_PAUSE: Duration = Duration::from_millis(50);
/// A server that answers other calls may keep one for this many silence limits.
const STARVATION_FACTOR: u32 = 4;

type Outcome = Result<Bytes, Fault>;

pub(super) struct Connection {
    line: Arc<Line>,
    task: AbortHandle,
}

impl Connection {
    /// Returns at once. Calls queue up while the connection is being made.
    pub(super) fn open(caller: Arc<Caller>, address: Address) -> Connection {
        let state = State {
            phase: Phase::Opening,
            outbox: Vec::new(),
            waiting: BTreeMap::new(),
            quiet_since: Instant::now(),
            has_answered: false,
        };
        let line = Arc::new(Line { caller, address, state: Mutex::new(state), queued: Notify::new() });
        let owner = CloseOnDrop(line.clone());
        let task = tokio::spawn(async move {
            let Err(fault) = owner.0.run().await;
            owner.0.close(fault);
        });
        Connection { line, task: task.abort_handle() }
    }

    /// Queues a call. `None` means that the connection has ended and a new one should take its place.
    pub(super) fn send(&self, header: &RequestHeader, body: &[u8]) -> Option<oneshot::Receiver<Outcome>> {
        let (answer, answered) = oneshot::channel();
        let now = Instant::now();
        let mut state = self.line.state();
        match &state.phase {
            Phase::Opening | Phase::Open => {}
            Phase::NeverOpened { fault, at } if now < *at + REDIAL_PAUSE => {
                let _ = answer.send(Err(fault.clone()));
                return Some(answered);
            }
            Phase::NeverOpened { .. } | Phase::Closed => return None,
        }
        if state.waiting.is_empty() {
            state.quiet_since = now;
        }
        state.waiting.insert(header.call_id as u32, Waiter { answer, since: now });
        let writer_may_sleep = state.outbox.is_empty();
        append_frame(&mut state.outbox, header, body);
        drop(state);
        if writer_may_sleep {
            self.line.queued.notify_one();
        }
        Some(answered)
    }

    pub(super) fn close(self, fault: Fault) {
        self.line.close(fault);
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// What the callers and the task share.
struct Line {
    caller: Arc<Caller>,
    address: Address,
    state: Mutex<State>,
    queued: Notify,
}

struct State {
    phase: Phase,
    /// Frames that the next write takes all together.
    outbox: Vec<u8>,
    waiting: BTreeMap<u32, Waiter>,
    /// When bytes last arrived, or the server began to owe some.
    quiet_since: Instant,
    has_answered: bool,
}

enum Phase {
    Opening,
    Open,
    NeverOpened { fault: Fault, at: Instant },
    Closed,
}

struct Waiter {
    answer: oneshot::Sender<Outcome>,
    since: Instant,
}

/// Releases the callers even if the task is dropped with its runtime.
struct CloseOnDrop(Arc<Line>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.close(Fault::Lost("the connection was shut down".into()));
    }
}

impl Line {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    async fn run(&self) -> Result<Infallible, Fault> {
        let (mut socket, layer) = handshake::open(&self.caller, &self.address).await?;
        {
            let mut state = self.state();
            state.phase = Phase::Open;
            state.quiet_since = Instant::now();
        }
        let (reader, writer) = socket.split();
        tokio::select! {
            biased;
            ended = self.read_replies(reader, layer.as_ref()) => ended,
            ended = self.write_calls(writer, layer.as_ref()) => ended,
            ended = self.watch() => ended,
        }
    }

    async fn write_calls(&self, mut socket: WriteHalf<'_>, layer: Option<&Layer>) -> Result<Infallible, Fault> {
        let mut batch = Vec::new();
        loop {
            self.queued.notified().await;
            batch.clear();
            mem::swap(&mut batch, &mut self.state().outbox);
            if let Some(layer) = layer {
                batch = wrapping::wrap(layer, &batch)?;
            }
            if socket.write_all(&batch).await.is_err() {
                // The reader ends the connection: the server may have said why before it hung up.
                return std::future::pending().await;
            }
        }
    }

    async fn read_replies(&self, mut socket: ReadHalf<'_>, layer: Option<&Layer>) -> Result<Infallible, Fault> {
        let [mut inbox, mut unwrapped] = [(); 2].map(|()| Inbox::new(self.caller.settings.largest_reply));
        loop {
            inbox.fill(&mut socket).await.map_err(|error| self.fault_of(error))?;
            self.state().quiet_since = Instant::now();
            while let Some(reply) = inbox.take_reply().map_err(|error| self.fault_of(error))? {
                match layer {
                    Some(layer) => wrapping::unwrap(layer, reply, &mut unwrapped)?,
                    None => self.deliver(reply)?,
                }
                while let Some(reply) = unwrapped.take_reply().map_err(|error| self.fault_of(error))? {
                    self.deliver(reply)?;
                }
            }
        }
    }

    fn deliver(&self, Reply { header, body }: Reply) -> Result<(), Fault> {
        let call_id = header.call_id.unwrap_or(u32::MAX);
        let outcome = match header.status {
            Some(STATUS_SUCCESS) => Ok(body),
            Some(STATUS_ERROR) => Err(Fault::of_exception(header)),
            _ => {
                let fault = Fault::of_fatal_exception(header, &self.address);
                let is_refusal = matches!(fault, Fault::Final(Error::Login { .. }));
                // A server that sheds load hangs up on one call, but may already be running the others.
                if !is_refusal && self.answer(call_id, Err(fault.clone())) {
                    return Err(Fault::Lost("the server closed the connection over another call".into()));
                }
                return Err(fault);
            }
        };
        if self.answer(call_id, outcome) { Ok(()) } else { Err(Fault::Lost("it answered a call never made".into())) }
    }

    /// Returns whether there is such a call. Its caller may have stopped waiting, which is no error.
    fn answer(&self, call_id: u32, outcome: Outcome) -> bool {
        let mut state = self.state();
        state.has_answered = true;
        let Some(waiter) = state.waiting.remove(&call_id) else { return false };
        drop(state);
        let _ = waiter.answer.send(outcome);
        true
    }

    fn fault_of(&self, error: FrameError) -> Fault {
        let has_answered = self.state().has_answered;
        match error {
            FrameError::TooLarge { call_id, .. } => {
                let error = Error::Protocol { address: self.address.clone(), problem: error.to_string() };
                if !self.answer(call_id, Err(Fault::Final(error.clone()))) {
                    // A wrapped reply does not show whose it is.
                    return Fault::Final(error);
                }
                Fault::Lost("the connection was closed over another call's reply".into())
            }
            FrameError::Closed | FrameError::Io(_) if !has_answered => {
                Fault::Lost(format!("{error} before any answer; this may not be a Hadoop RPC port"))
            }
            _ => Fault::Lost(error.to_string()),
        }
    }

    /// Ends a connection that is idle or stuck. One timer serves all calls.
    async fn watch(&self) -> Result<Infallible, Fault> {
        let settings = &self.caller.settings;
        let longest_call = settings.silence_limit * STARVATION_FACTOR;
        loop {
            sleep(settings.silence_limit.min(settings.idle_limit) / 8).await;
            let mut state = self.state();
            let quiet = state.quiet_since.elapsed();
            if state.waiting.is_empty() {
                if quiet >= settings.idle_limit {
                    // Under the lock, so that no call joins a connection that is about to go.
                    state.phase = Phase::Closed;
                    return Err(Fault::Lost("the connection was idle".into()));
                }
            } else if quiet >= settings.silence_limit {
                return Err(Fault::Lost(format!("it sent nothing for {:?}", settings.silence_limit)));
            } else if state.waiting.values().any(|waiter| waiter.since.elapsed() >= longest_call) {
                return Err(Fault::Lost(format!("it left a call unanswered for {longest_call:?}")));
            }
        }
    }

    fn close(&self, fault: Fault) {
        let mut state = self.state();
        match state.phase {
            Phase::Opening => state.phase = Phase::NeverOpened { fault: fault.clone(), at: Instant::now() },
            Phase::Open => state.phase = Phase::Closed,
            Phase::NeverOpened { .. } | Phase::Closed => return,
        }
        tracing::debug!(address = %self.address, ?fault, "RPC connection ended");
        state.outbox = Vec::new();
        for waiter in mem::take(&mut state.waiting).into_values() {
            let _ = waiter.answer.send(Err(fault.clone()));
        }
    }
}
