//! A job's `before` and `after` commands, with which an application helps to make a point.

mod duty;
mod process;
mod workspace;

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use copy::CancellationToken;
use store::{Error, ErrorKind, Place, Result};
use tokio::process::Command;
use tokio::sync::OnceCell;

pub use self::duty::Duty;
pub use self::process::run as run_command;
use self::workspace::Workspace;
use crate::Watch;

#[derive(Clone, Default)]
pub struct Commands {
    pub job: String,
    /// Where they run.
    pub directory: PathBuf,
    /// A program and its arguments.
    pub before: Option<Vec<String>>,
    pub after: Option<Vec<String>>,
    /// For each.
    pub timeout: Duration,
}

/// The two commands in one run. Whoever opens it closes it before giving up the lock, and then concludes it.
pub(crate) struct Bracket<'a> {
    commands: &'a Commands,
    duty: &'a Duty,
    /// Once it is there, `after` is due.
    workspace: OnceLock<Workspace>,
    output: OnceLock<Place>,
    after: OnceCell<Result<()>>,
}

impl<'a> Bracket<'a> {
    pub fn new(commands: &'a Commands, Watch { duty, .. }: &'a Watch) -> Bracket<'a> {
        Bracket { commands, duty, workspace: OnceLock::new(), output: OnceLock::new(), after: OnceCell::new() }
    }

    /// Runs `before`, and then takes the snapshots. An interrupt does not wait for a NameNode that is slow to answer,
    /// since the application waits too.
    pub async fn open<T>(&self, stop: &CancellationToken, snapshots: impl Future<Output = Result<T>>) -> Result<T> {
        let Commands { before, after, .. } = self.commands;
        if before.is_none() && after.is_none() {
            return snapshots.await;
        }
        let made = Workspace::create().await?;
        if stop.is_cancelled() {
            made.remove().await;
            return Err(Error::interrupted());
        }
        let workspace = self.workspace.get_or_init(|| made);
        self.duty.begin();
        if let Some(words) = before {
            let ran = self.run("`before` failed, so no point is made", words, workspace, Some(stop)).await;
            if let Some(output) = ran.and(workspace.keep_output())? {
                self.output.get_or_init(|| output);
            }
        }
        copy::unless_interrupted(stop, snapshots).await
    }

    /// Runs `after`, if it is due and has not run. No interrupt stops it.
    pub async fn close(&self) {
        let Some((words, workspace)) = self.commands.after.as_ref().zip(self.workspace.get()) else {
            return self.duty.end(Ok(()));
        };
        let failed = "`after` failed, so see to it that the application is running";
        self.duty.end(self.after.get_or_init(|| self.run(failed, words, workspace, None)).await.clone());
    }

    /// What `before` has written, if anything.
    pub fn output(&self) -> Option<Place> {
        self.output.get().cloned()
    }

    /// Clears the local disk, and tells how `after` ended: in its place in a run's outcome, or with its error.
    pub async fn conclude(self, outcome: Result<&mut Result<()>, &mut Error>) {
        if let Some(workspace) = self.workspace.into_inner() {
            workspace.remove().await;
        }
        match (outcome, self.after.into_inner()) {
            (Ok(told), Some(after)) => *told = after,
            (Err(error), Some(Err(after))) => {
                error.cause = format!("{}\n{after}", error.cause);
                // Nobody is told of an interrupt, and the application may be left standing.
                error.kind = if error.kind == ErrorKind::Interrupted { after.kind } else { error.kind };
            }
            _ => {}
        }
    }

    /// The words are in no message, since they may hold a password.
    async fn run(
        &self,
        failed: &str,
        words: &[String],
        workspace: &Workspace,
        stop: Option<&CancellationToken>,
    ) -> Result<()> {
        let Commands { job, directory, timeout, .. } = self.commands;
        let mut command = Command::new(words.first().map_or("", String::as_str));
        command.args(words.iter().skip(1)).current_dir(directory);
        command.env("HOWDAH_JOB", job).env("HOWDAH_OUTPUT", workspace.output());
        let ran = process::run(command, (*timeout, "raise command_timeout if it needs longer"), stop).await;
        ran.map_err(|error| {
            Error { cause: format!("{failed}: {}", error.cause), ..error }.at(format_args!("job {job}"))
        })
    }
}
