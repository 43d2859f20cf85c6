//! What stands between a connection and the log: TLS, limits on time and memory, and waiting for room.

use std::fmt::Display;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use copy::CancellationToken;
use hadoop::Backoff;
use jiff::tz::TimeZone;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use super::Stream;
use crate::event::Batch;
use crate::log::{Log, Refusal};
use crate::status::Board;
use crate::{Limits, Listeners};

/// To hold more than so many bytes, a connection needs one of so many turns. Each takes them in this order.
const TIERS: [(usize, usize); 2] = [(64 << 10, 16), (1 << 20, 2)];
/// For a handshake, or for one request from its first byte to its last.
const PATIENCE: Duration = Duration::from_secs(60);
/// As long as a Flume source waits for room in its channel, and far less than its clients wait for an answer.
const WAIT_FOR_ROOM: Duration = Duration::from_secs(3);

pub struct Intake {
    pub(super) limits: Limits,
    pub(super) zone: TimeZone,
    pub(super) board: Arc<Board>,
    pub(super) stop: CancellationToken,
    tls: Option<TlsAcceptor>,
    log: Arc<Log>,
    tiers: [Semaphore; 2],
}

/// The memory that one connection may use for a request.
pub(super) struct Room<'a> {
    intake: &'a Intake,
    turns: Vec<SemaphorePermit<'a>>,
}

impl Intake {
    pub fn new(
        listeners: Listeners,
        zone: TimeZone,
        log: Arc<Log>,
        board: Arc<Board>,
        stop: CancellationToken,
    ) -> Intake {
        let Listeners { limits, tls, .. } = listeners;
        Intake { limits, zone, board, stop, tls, log, tiers: TIERS.map(|(_, turns)| Semaphore::new(turns)) }
    }

    pub(super) fn has_tls(&self) -> bool {
        self.tls.is_some()
    }

    pub(super) async fn secure(&self, stream: Stream) -> io::Result<Stream> {
        let Some(tls) = &self.tls else { return Ok(stream) };
        let secured = self.stop.run_until_cancelled(self.in_time(tls.accept(stream))).await;
        Ok(Box::new(secured.ok_or(io::ErrorKind::Interrupted)??))
    }

    pub(super) fn patience(&self) -> Duration {
        PATIENCE.min(self.limits.idle)
    }

    pub(super) async fn in_time<T>(&self, work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
        timeout(self.patience(), work).await?
    }

    /// Leaves it in the stream. Nothing at the stream's end, after the idle time, or after a stop.
    pub(super) async fn next_byte(&self, stream: &mut BufReader<Stream>) -> io::Result<Option<u8>> {
        match self.stop.run_until_cancelled(timeout(self.limits.idle, stream.fill_buf())).await {
            Some(Ok(bytes)) => Ok(bytes?.first().copied()),
            _ => Ok(None),
        }
    }

    pub(super) fn room(&self) -> Room<'_> {
        Room { intake: self, turns: Vec::new() }
    }

    /// For a sender that gets an answer. Returns whether the batch is in the log. If that is unknown, it must get none.
    pub(super) async fn offer(&self, batch: Batch) -> io::Result<bool> {
        self.append(batch, WAIT_FOR_ROOM).await
    }

    /// For a sender that gets none, and that only silence holds back.
    pub(super) async fn insist(&self, batch: Batch) {
        let batch_size = batch.size();
        if !self.append(batch, Duration::MAX).await.unwrap_or(false) {
            self.board
                .warn(format_args!("{batch_size} bytes of syslog are dropped at the stop, for the log has no room"));
        }
    }

    async fn append(&self, batch: Batch, patience: Duration) -> io::Result<bool> {
        let (batch, mut backoff) =
            (Arc::new(batch), Backoff::new(Duration::from_millis(20), Duration::from_millis(250), patience));
        while !batch.is_empty() {
            match self.log.append(batch.clone()).await {
                Ok(()) => break,
                Err(Refusal::NoRoom) if !self.stop.is_cancelled() && backoff.wait().await => {}
                Err(Refusal::Closed) => return Err(io::Error::other("the log has closed")),
                Err(Refusal::NoRoom) => {
                    self.board.refused.add(1);
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    pub(super) fn refuse(&self, protocol: &str, sender: SocketAddr, why: impl Display) {
        self.board.refused.add(1);
        self.board.warn(format_args!("{protocol} from {sender} is refused: {why}"));
    }
}

impl Limits {
    pub(super) fn check_batch(&self, bytes: usize) -> Result<(), String> {
        let most = self.batch;
        if bytes <= most {
            Ok(())
        } else {
            Err(format!("a batch has over {most} bytes; send smaller ones, or raise max-batch"))
        }
    }

    pub(super) fn check_event(&self, bytes: usize) -> Result<(), String> {
        let most = self.event;
        if bytes <= most {
            Ok(())
        } else {
            Err(format!("an event has over {most} bytes; shorten it, or raise max-event"))
        }
    }
}

impl Room<'_> {
    pub async fn grow_to(&mut self, bytes: usize) {
        while TIERS.get(self.turns.len()).is_some_and(|(most, _)| bytes > *most) {
            let Ok(turn) = self.intake.tiers[self.turns.len()].acquire().await else { return };
            self.turns.push(turn);
        }
    }

    pub fn shrink_to(&mut self, bytes: usize) {
        self.turns.truncate(TIERS.iter().filter(|(most, _)| bytes > *most).count());
    }

    /// Whether others may be waiting for what it holds.
    pub fn is_scarce(&self) -> bool {
        !self.turns.is_empty()
    }
}
