//! The client's side of a running application.

use std::io::{self, Write};
use std::time::Duration;

use backup::Watch;
use hadoop::Dialer;
use store::{Error, ErrorKind, Result};
use tokio::time::{Instant, sleep, timeout};
use yarn::{ApplicationId, Report, Staging, State};

use super::bulletin::{Bulletin, Caller, Epitaph, Question};
use crate::exit::unwritten;

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const FIRST_WARNING: Duration = Duration::from_secs(10);
const BETWEEN_WARNINGS: Duration = Duration::from_secs(300);
const SILENCE_OF_A_MASTER: Duration = Duration::from_secs(20);
/// A master that takes longer to stop is killed.
const TIME_TO_STOP: Duration = Duration::from_secs(60);

pub type Log<'a> = &'a (dyn Fn(&str) + Sync);

pub struct Application {
    pub id: ApplicationId,
    pub client: yarn::Client,
    pub staging: Staging,
    pub dialer: Dialer,
    /// Nothing once its staging is gone.
    pub key: Option<crew::Key>,
}

struct Following<'a> {
    application: &'a Application,
    watch: &'a Watch,
    out: &'a mut (dyn Write + Send),
    log: Log<'a>,
    /// The master that has been heard, and how much of it.
    heard: (Option<i32>, Question),
}

impl Application {
    /// Returns the command's exit code.
    pub async fn follow(&self, watch: &Watch, out: &mut (dyn Write + Send), log: Log<'_>) -> Result<u8> {
        let mut following = Following { application: self, watch, out, log, heard: Default::default() };
        let overdue = async { (watch.interrupt.cancelled().await, sleep(TIME_TO_STOP).await) };
        tokio::select! {
            outcome = following.until_the_end() => outcome,
            _ = overdue => Err(self.kill().await),
        }
    }

    async fn kill(&self) -> Error {
        let killed = self.client.kill(&self.id).await;
        self.clean_up().await;
        killed.err().unwrap_or_else(Error::interrupted)
    }

    pub async fn clean_up(&self) {
        let left = |error: &_| tracing::warn!("its staging files are left for the next run to remove: {error}");
        let _ = self.staging.remove().await.inspect_err(left);
    }

    /// Removes what applications have left that were killed with no client there.
    pub async fn sweep_neighbours(&self) {
        for (id, staging) in self.staging.neighbours().await.unwrap_or_default() {
            // One that is unknown may not be submitted yet, or be another YARN's.
            let has_ended = match self.client.report(&id).await {
                Ok(Some(report)) => report.has_ended(),
                Ok(None) => staging.is_ancient().await,
                Err(_) => false,
            };
            if has_ended {
                let _ = staging.remove().await;
            }
        }
    }
}

impl Following<'_> {
    async fn until_the_end(&mut self) -> Result<u8> {
        let Application { id, client, .. } = self.application;
        let (mut since, mut warning, mut pause) = (Instant::now(), FIRST_WARNING, FIRST_PAUSE);
        loop {
            let lost = |error: Error| Error {
                cause: format!("{}; it may run on, and `howdah attach {id}` follows it", error.cause),
                ..error
            };
            let unknown =
                || Error::new(ErrorKind::Other, "the ResourceManager does not know it, or how it ended").at(id);
            let report = client.report(id).await.map_err(lost)?.ok_or_else(unknown)?;
            if report.has_ended() {
                self.application.clean_up().await;
                return self.read_the_epitaph(&report);
            }
            let mut trouble = format!("waits for room in the queue {}: {}", report.queue, report.diagnostics.trim());
            if let Some((host, port)) = report.master() {
                let asked = Instant::now();
                match self.listen(&report, host, port).await? {
                    Ok(code) => return Ok(code),
                    Err(error) => {
                        trouble = format!(
                            "is {:.0}% done; its master at {host}:{port} cannot be reached ({error})",
                            100.0 * report.progress
                        )
                    }
                }
                since += asked.elapsed();
            }
            if self.watch.interrupt.is_cancelled() {
                return Err(self.application.kill().await);
            } else if since.elapsed() >= warning {
                warning += BETWEEN_WARNINGS;
                (self.log)(&format!("howdah: {id} {}", trouble.trim_end_matches([':', ' '])));
            }
            pause = pause.mul_f32(1.05).min(LONGEST_PAUSE);
            sleep(pause).await;
        }
    }

    /// The inner error is the connection's.
    async fn listen(&mut self, report: &Report, host: &str, port: u16) -> Result<io::Result<u8>> {
        let (Application { key, dialer, .. }, attempt) =
            (self.application, report.attempt.as_ref().map(|it| it.number));
        let connected = async {
            let key = key.as_ref().ok_or_else(|| io::Error::other("its key is not in the staging directory"))?;
            let mut channel = key.connect(dialer.connect(host, port).await?).await?;
            channel.send(&Caller::Client).await.map(|()| channel)
        };
        let mut channel = match connected.await {
            Ok(channel) => channel,
            Err(error) => return Ok(Err(error)),
        };
        if self.heard.0 != attempt {
            self.heard = (attempt, Question::default());
        }
        loop {
            let question = Question { wants_a_stop: self.watch.interrupt.is_cancelled(), ..self.heard.1 };
            let answered = async {
                channel.send(&question).await?;
                timeout(SILENCE_OF_A_MASTER, channel.receive()).await?
            };
            let Bulletin { counts, log, report, exit_code } = match answered.await {
                Ok(bulletin) => bulletin,
                Err(error) => return Ok(Err(error)),
            };
            self.watch.progress.show(&counts);
            String::from_utf8_lossy(&log).lines().for_each(self.log);
            self.print(&report)?;
            self.heard.1.log += log.len() as u64;
            if let Some(code) = exit_code {
                return Ok(Ok(code));
            }
        }
    }

    fn print(&mut self, report: &[u8]) -> Result<()> {
        self.heard.1.report += report.len() as u64;
        self.out.write_all(report).and_then(|()| self.out.flush()).map_err(unwritten)
    }

    fn read_the_epitaph(&mut self, ended: &Report) -> Result<u8> {
        let id = &self.application.id;
        let Some(Epitaph { exit_code, report, log }) =
            Epitaph::read(&ended.diagnostics).filter(|_| ended.state() == State::Finished)
        else {
            let kind = if ended.state() == State::Killed { ErrorKind::Interrupted } else { ErrorKind::Other };
            return Err(Error::new(kind, format!("YARN has ended it: {}", ended.diagnostics.trim())).at(id));
        };
        log.lines().for_each(self.log);
        match report {
            Some(report) => self.print(report.as_bytes().get(self.heard.1.report as usize..).unwrap_or_default())?,
            None => (self.log)(&format!(
                "howdah: its report is long, and is the master's stdout in `yarn logs -applicationId {id}`"
            )),
        }
        Ok(exit_code)
    }
}
