//! The state of a link, which the test sets and every connection obeys.

use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::{Notify, watch};

/// A kind of connection and a direction in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    ToNameNode,
    FromNameNode,
    ToDataNode,
    FromDataNode,
}

/// What can happen to one connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// One bit of the byte changes.
    FlipBit,
    /// The connection is reset before the byte is delivered.
    Cut,
    /// The connection stays open, but delivers nothing from the byte on.
    Silence,
}

#[derive(Default)]
pub(super) struct Conditions {
    state: Mutex<State>,
    silent: watch::Sender<bool>,
    cut: Notify,
}

#[derive(Default)]
struct State {
    round_trip: Duration,
    armed: Option<(Fault, Lane, u64)>,
    times_armed: u64,
    bytes: [u64; 4],
}

/// What one direction of one connection has carried since a fault was last armed.
#[derive(Default)]
pub(super) struct Odometer {
    bytes: u64,
    times_armed: u64,
}

impl Conditions {
    pub fn round_trip(&self) -> Duration {
        self.state.lock().unwrap().round_trip
    }

    pub fn set_round_trip(&self, round_trip: Duration) {
        self.state.lock().unwrap().round_trip = round_trip;
    }

    pub fn cut_all(&self) {
        self.cut.notify_waiters();
    }

    pub async fn until_cut(&self) {
        self.cut.notified().await;
    }

    pub fn set_silent(&self, silent: bool) {
        self.silent.send_replace(silent);
    }

    pub async fn until_not_silent(&self) {
        let _ = self.silent.subscribe().wait_for(|silent| !silent).await;
    }

    pub fn arm(&self, fault: Fault, lane: Lane, offset: u64) {
        let mut state = self.state.lock().unwrap();
        state.armed = Some((fault, lane, offset));
        state.times_armed += 1;
    }

    pub fn has_struck(&self) -> bool {
        let state = self.state.lock().unwrap();
        state.times_armed > 0 && state.armed.is_none()
    }

    pub fn bytes(&self, lane: Lane) -> u64 {
        self.state.lock().unwrap().bytes[lane as usize]
    }

    /// Counts a piece of a stream. Returns the fault that strikes it, if any, and at which of its bytes.
    pub fn carry(&self, lane: Lane, odometer: &mut Odometer, length: usize) -> Option<(Fault, usize)> {
        let mut state = self.state.lock().unwrap();
        state.bytes[lane as usize] += length as u64;
        if odometer.times_armed != state.times_armed {
            *odometer = Odometer { bytes: 0, times_armed: state.times_armed };
        }
        let piece = odometer.bytes..odometer.bytes + length as u64;
        odometer.bytes = piece.end;
        let (fault, _, offset) = state.armed.take_if(|(_, armed, offset)| *armed == lane && piece.contains(offset))?;
        Some((fault, (offset - piece.start) as usize))
    }
}
