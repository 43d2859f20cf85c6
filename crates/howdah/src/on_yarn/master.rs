//! The ApplicationMaster: it runs the command, keeps the workers, and tells clients how it goes.

use std::fs::File;
use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use copy::CancellationToken;
use crew::Channel;
use hadoop::{Address, Dialer};
use store::{Credentials, Error, ErrorKind, Result};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, RwLock, Semaphore, SetOnce};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use yarn::{Attempt, FinalStatus, Launch, Staging};

use super::bulletin::{Bulletin, Caller, Epitaph, LONGEST_KEPT, Question};
use super::cabin::Cabin;
use super::logbook::Logbook;
use super::submit::ENVIRONMENT;
use super::{PROGRAM, WORKERS_LUGGAGE, passes};
use crate::exit::{Exit, invalid, system};
use crate::progress;

const BETWEEN_BULLETINS: Duration = Duration::from_millis(100);
const HANDSHAKES_AT_ONCE: usize = 1024;
const LARGEST_EXCERPT: usize = 1 << 20;
/// A short run waits so long for its client, which would otherwise get only the end of the report.
const TIME_TO_CALL: Duration = Duration::from_secs(3);
const TIME_TO_READ: Duration = Duration::from_secs(300);
const TIME_TO_LEAVE: Duration = Duration::from_secs(10);
const ADDRESS: &str = "master";

struct Master {
    cabin: &'static Cabin,
    /// Standard output and standard error, which are files of the container.
    report: File,
    log: File,
    is_heard: SetOnce<()>,
    /// Each client holds it for reading.
    audience: RwLock<()>,
    exit_code: SetOnce<u8>,
    is_replaced: CancellationToken,
}

/// An error leaves the application to another attempt.
pub async fn run(cabin: &'static Cabin, command: impl Future<Output = u8>) -> Result<u8> {
    let (papers, side) = (&cabin.papers, &cabin.sides()[cabin.papers.host_side]);
    let (config, host) = (side.config()?, super::worker::own_host());
    // A host's own name may stand for its loopback address, or for one of several.
    let interface: IpAddr = host.parse().unwrap_or(Ipv4Addr::UNSPECIFIED.into());
    let (identity, listener) = (side.identity(&config)?, TcpListener::bind((interface, 0)).await.map_err(system)?);
    let (port, master) = (listener.local_addr().map_err(system)?.port(), Master::new(cabin).map_err(system)?);
    tokio::spawn(master.clone().take_calls(listener));
    let (mut attempt, registered) = (Attempt::register(&config, &identity, &host, port).await?, Instant::now());
    let id = papers.application.parse().map_err(invalid)?;
    let staging = Staging::of(&id, &papers.staging_home, &(config.clone(), identity))?;
    let is_a_successor = take_over(cabin, &staging, &Dialer::new(&config)?).await?;
    cabin.crew.note(ADDRESS, &format!("{host}:{port}")).await?;
    let launch = Launch::new("worker", &config, &staging, &[PROGRAM, WORKERS_LUGGAGE], &ENVIRONMENT).await?;
    let words = |name: &str| {
        [&format!("./{PROGRAM}"), "container", "worker", name, &host, &port.to_string()].map(str::to_owned)
    };
    let line = |name: &str| shlex::try_join(words(name).iter().map(String::as_str)).unwrap_or_default();
    let code = tokio::select! {
        code = command => code,
        error = attempt.keep(&cabin.crew, &launch, line, || progress::fraction(&cabin.progress)) => return Err(error),
        Err(error) = passes::keep_fresh(cabin, is_a_successor) => return Err(error),
        () = master.is_replaced.cancelled() => return Err(Error::new(ErrorKind::Other, "YARN has started another master")),
    };
    cabin
        .crew
        .tally()
        .iter()
        .for_each(|(name, bytes)| tracing::info!("{name} has moved {bytes} bytes ({})", ByteSize(*bytes)));
    let _ = timeout_at(registered + TIME_TO_CALL, master.is_heard.wait()).await;
    attempt.finish(status(code), master.epitaph(code).map_err(system)?.write()).await?;
    let _ = staging.remove().await.inspect_err(|error| tracing::warn!("the staging files are left: {error}"));
    let _ = (master.exit_code.set(code), timeout(TIME_TO_READ, master.audience.write()).await);
    Ok(0)
}

/// Ends the earlier masters, which may only have lost touch with YARN, and reads their notes. Returns whether there were any.
async fn take_over(cabin: &Cabin, staging: &Staging, dialer: &Dialer) -> Result<bool> {
    let mut logbook = Logbook::open(staging).await?;
    let addresses = Vec::from_iter(logbook.all(ADDRESS).filter_map(|text| Address::parse(text, 0).ok()));
    for Address { host, port } in &addresses {
        let dismissed = async {
            let mut channel = cabin.papers.key.connect(dialer.connect(host, *port).await?).await?;
            channel.send(&Caller::Successor).await?;
            channel.receive::<()>().await
        };
        let _ = timeout(TIME_TO_LEAVE, dismissed).await;
    }
    if !addresses.is_empty() {
        tracing::warn!("the master was lost; this one goes on from what is finished");
        logbook = Logbook::open(staging).await?;
    }
    cabin.crew.keep_logbook(logbook);
    Ok(!addresses.is_empty())
}

fn status(code: u8) -> FinalStatus {
    match code {
        0 => FinalStatus::Succeeded,
        _ if code == Exit::Interrupted as u8 => FinalStatus::Killed,
        _ => FinalStatus::Failed,
    }
}

impl Master {
    fn new(cabin: &'static Cabin) -> io::Result<Arc<Master>> {
        let (report, log) = (File::open("/proc/self/fd/1")?, File::open("/proc/self/fd/2")?);
        let (is_heard, audience, exit_code, is_replaced) = Default::default();
        Ok(Arc::new(Master { cabin, report, log, is_heard, audience, exit_code, is_replaced }))
    }

    async fn take_calls(self: Arc<Self>, listener: TcpListener) {
        let handshakes = Arc::new(Semaphore::new(HANDSHAKES_AT_ONCE));
        while let Ok(turn) = handshakes.clone().acquire_owned().await {
            match listener.accept().await {
                Ok((socket, _)) => drop(tokio::spawn(self.clone().answer(socket, turn))),
                Err(_) => sleep(BETWEEN_BULLETINS).await,
            }
        }
    }

    async fn answer(self: Arc<Self>, socket: TcpStream, turn: OwnedSemaphorePermit) -> io::Result<()> {
        let mut channel = self.cabin.papers.key.accept(socket).await?;
        drop(turn);
        match channel.receive().await? {
            Caller::Worker => self.cabin.crew.employ(channel).await,
            Caller::Client => self.inform(channel).await,
            // It learns that this process has ended from the end of the connection.
            Caller::Successor => {
                self.is_replaced.cancel();
                std::future::pending().await
            }
        }
    }

    async fn inform(&self, mut channel: Channel) -> io::Result<()> {
        let _seat = (self.audience.read().await, self.is_heard.set(()));
        loop {
            let question: Question = channel.receive().await?;
            question.wants_a_stop.then(|| self.cabin.interrupt.cancel());
            let exit_code = timeout(BETWEEN_BULLETINS, self.exit_code.wait()).await.ok().copied();
            let mut log = excerpt(&self.log, question.log)?;
            if let Some(end) = log
                .iter()
                .rposition(|byte| *byte == b'\n')
                .filter(|_| exit_code.is_none() || log.len() == LARGEST_EXCERPT)
            {
                log.truncate(end + 1);
            }
            let report = if exit_code.is_some() && log.is_empty() {
                excerpt(&self.report, question.report)?
            } else {
                Vec::new()
            };
            let exit_code = exit_code.filter(|_| log.is_empty() && report.is_empty());
            channel.send(&Bulletin { counts: self.cabin.progress.counts(), log, report, exit_code }).await?;
        }
    }

    fn epitaph(&self, exit_code: u8) -> io::Result<Epitaph> {
        io::stdout().flush()?;
        let text = |file, offset| excerpt(file, offset).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let log = text(&self.log, self.log.metadata()?.len().saturating_sub(LONGEST_KEPT as u64))?;
        Ok(Epitaph { exit_code, report: Some(text(&self.report, 0)?).filter(|it| it.len() <= LONGEST_KEPT), log })
    }
}

fn excerpt(file: &File, offset: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; (file.metadata()?.len().saturating_sub(offset) as usize).min(LARGEST_EXCERPT)];
    file.read_exact_at(&mut bytes, offset).map(|()| bytes)
}
