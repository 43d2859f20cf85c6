//! An ingest from its start to its stop.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use copy::CancellationToken;
use store::{Error, ErrorKind, Result};
use tokio::sync::oneshot;
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::{sleep, timeout};

use crate::data::{Data, bug};
use crate::deliver::Courier;
use crate::listen::{Intake, Sockets};
use crate::log::Log;
use crate::roster::Roster;
use crate::spool::{Claimer, Queue};
use crate::status::Board;
use crate::{Settings, Status};

const BETWEEN_REPORTS: Duration = Duration::from_millis(250);
/// How long a stop waits for the destinations to take what is left.
const GRACE: Duration = Duration::from_secs(10);

pub struct Ingest {
    reporter: Arc<Reporter>,
    /// Stops the listeners and the spool.
    closing: CancellationToken,
    sources: JoinSet<()>,
    /// None ends, unless it panics.
    others: JoinSet<Infallible>,
    writer: oneshot::Receiver<Result<()>>,
}

struct Reporter {
    data: Arc<Data>,
    log: Arc<Log>,
    board: Arc<Board>,
    fixed: Status,
}

impl Ingest {
    /// Returns once it listens. No destination need be up.
    pub async fn start(settings: Settings) -> Result<Ingest> {
        settings.check()?;
        let (path, wanted, detached) = (settings.data.clone(), settings.destinations.clone(), settings.detach.clone());
        let data = spawn_blocking(move || Data::open(&path)).await.map_err(bug)??;
        let (sockets, held) = (Sockets::bind(&settings.listeners).await?, data.clone());
        let recovered = spawn_blocking(move || {
            let mut roster = Roster::read(&held)?;
            let (segments, end) = roster.recover_log()?;
            roster.adjust(&wanted, &detached, end).map(|()| (roster.members, segments, end))
        });
        let (members, segments, end) = recovered.await.map_err(bug)??;
        let board = Arc::new(Board::new(&members));
        let (log, writer) = Log::start(&data, (segments, end), &settings, &board)?;
        let Settings { listeners, spool, destinations, layout, disk_limit, is_in_memory, .. } = settings;
        let fixed = Status { listening: sockets.addresses(), disk_limit, is_in_memory, ..Status::default() };
        let reporter = Arc::new(Reporter { data: data.clone(), log: log.clone(), board: board.clone(), fixed });
        reporter.report(&mut Status::default()).await;
        if is_in_memory {
            tracing::warn!(
                "events are acknowledged before they are on disk, so a crash of this host can lose the last second's"
            );
        }

        let (closing, mut sources, mut others) = (CancellationToken::new(), JoinSet::new(), JoinSet::new());
        let (mut queues, shares_files) = (Vec::new(), spool.as_ref().is_some_and(|spool| spool.shares_files));
        for (number, (member, destination)) in members.into_iter().zip(destinations).enumerate() {
            let queue = Arc::new(Queue::new(member.home.queue(), destination.directory_mode(), board.clone(), number));
            let courier =
                Arc::new(Courier { data: data.clone(), board: board.clone(), number, home: member.home, destination });
            others.spawn(courier.clone().carry_events(log.clone()));
            others.spawn(courier.carry_files(queue.clone(), shares_files));
            queues.push(queue);
        }
        others.spawn(reporter.clone().keep_reporting());
        let intake = Intake::new(listeners, layout.directory.clock.zone.clone(), log, board.clone(), closing.clone());
        sockets.serve(&intake.into(), &mut sources);
        sources.spawn(Claimer { data, spool, pattern: layout.directory, queues, board }.run(closing.clone()));
        Ok(Ingest { reporter, closing, sources, others, writer })
    }

    /// By the listener's name.
    pub fn listening(&self) -> &BTreeMap<String, SocketAddr> {
        &self.reporter.fixed.listening
    }

    /// After `stop` it answers the senders that wait, closes its files, and gives the destinations a while to take them.
    pub async fn run(mut self, stop: &CancellationToken) -> Result<Status> {
        let ended = |_| Error::new(ErrorKind::Other, "the log's writer has ended; please report the message above");
        let failure = tokio::select! {
            () = stop.cancelled() => None,
            outcome = &mut self.writer => Some(outcome.map_err(ended).flatten()),
            Some(Err(panic)) = self.others.join_next() => Some(Err(bug(panic))),
            Some(Err(panic)) = self.sources.join_next() => Some(Err(bug(panic))),
        };
        self.closing.cancel();
        let _ = timeout(GRACE, async { while self.sources.join_next().await.is_some() {} }).await;
        self.sources.shutdown().await;
        self.reporter.log.close();
        let outcome = match failure {
            Some(failure) => failure.and(Err(Error::new(ErrorKind::Other, "the log has closed by itself"))),
            None => (&mut self.writer).await.map_err(ended).flatten(),
        };
        if outcome.is_ok() {
            let _ = timeout(GRACE, self.reporter.drained()).await;
        }
        self.others.shutdown().await;
        let mut last = Status::default();
        self.reporter.report(&mut last).await;
        outcome.map(|()| last)
    }
}

impl Drop for Ingest {
    fn drop(&mut self) {
        self.reporter.log.close();
    }
}

impl Reporter {
    fn status(&self) -> Status {
        self.board.status(&self.fixed, self.log.tip())
    }

    async fn report(&self, last: &mut Status) {
        let (status, path) = (self.status(), self.data.path.clone());
        if status != *last {
            match self.data.work(move || status.write(&path).map(|()| status)).await {
                Ok(written) => *last = written,
                Err(error) => self.board.warn(format_args!("the status cannot be written: {error}")),
            }
        }
    }

    async fn keep_reporting(self: Arc<Self>) -> Infallible {
        let mut last = Status::default();
        loop {
            sleep(BETWEEN_REPORTS).await;
            self.report(&mut last).await;
        }
    }

    async fn drained(&self) {
        while self.status().destinations.iter().any(|it| it.events + it.files > 0 && it.error.is_none()) {
            sleep(Duration::from_millis(20)).await;
        }
    }
}
