//! Runs one command in a process group of its own, for a limited time, and keeps the end of its standard error.

use std::io;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use copy::CancellationToken;
use futures_util::future::OptionFuture;
use parking_lot::Mutex;
use store::{Error, ErrorKind, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, Command};
use tokio::time::{sleep, timeout};

/// Between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(5);
/// For the last of standard error, which something that was left running may hold open.
const LAST_WORDS: Duration = Duration::from_millis(500);
const BYTES_KEPT: usize = 2048;

/// It leads the group and takes its orders from a pipe. If howdah dies the pipe closes, and `$1` is the order.
const LEADER: &str = r#"trap '' HUP INT TERM TSTP TTIN TTOU
read -r order || order=$1
[ "$order" = leave ] && exit
kill -s TERM 0
read -r order
kill -s KILL 0"#;

/// A command that `stop` can end also ends when howdah does. What it leaves running by itself goes on, since it may
/// hold a lock for `after` to release. `advice` is for one that outlasts its limit.
pub async fn run(
    mut command: Command,
    (limit, advice): (Duration, &str),
    stop: Option<&CancellationToken>,
) -> Result<()> {
    let unstarted =
        |error| Error::new(ErrorKind::Other, format!("it could not be started: {error}; check its program"));
    let mut leader = Leader::start(if stop.is_some() { "end" } else { "leave" }).map_err(unstarted)?;
    command.process_group(leader.group).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
    let (mut child, tail) = (command.spawn().map_err(unstarted)?, Arc::new(Mutex::new(Vec::new())));
    let drained = tokio::spawn(drain(child.stderr.take(), tail.clone()));
    let ended = tokio::select! {
        biased;
        status = child.wait() => status.map_err(|error| (ErrorKind::Other, error.to_string())),
        Some(()) = OptionFuture::from(stop.map(CancellationToken::cancelled)) => {
            Err((ErrorKind::Interrupted, "it was interrupted".into()))
        }
        () = sleep(limit) => {
            Err((ErrorKind::Other, format!("it was stopped after {limit:?}; {advice}")))
        }
    };
    let (kind, how) = match ended {
        Ok(status) => {
            leader.order("leave\n").await;
            leader.dismiss().await;
            if status.success() {
                return Ok(());
            }
            let _ = timeout(LAST_WORDS, drained).await;
            (ErrorKind::Other, format!("it ended with {status}"))
        }
        Err(why) => {
            leader.order("end\n").await;
            let _ = timeout(GRACE, async { tokio::join!(child.wait(), drained) }).await;
            leader.dismiss().await;
            // It may have left the group.
            let _ = timeout(GRACE, child.kill()).await;
            why
        }
    };
    let said = quote(&tail.lock());
    Err(Error::new(kind, how + &said))
}

struct Leader {
    process: Child,
    group: i32,
}

impl Leader {
    fn start(if_orphaned: &str) -> io::Result<Leader> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", LEADER, "howdah-leader", if_orphaned]).process_group(0);
        let process = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        Ok(Leader { group: process.id().ok_or(io::ErrorKind::NotFound)? as i32, process })
    }

    /// It is gone only if the whole group was killed.
    async fn order(&mut self, line: &str) {
        if let Some(pipe) = &mut self.process.stdin {
            let _ = pipe.write_all(line.as_bytes()).await;
        }
    }

    /// Waiting closes the pipe.
    async fn dismiss(mut self) {
        let _ = timeout(GRACE, self.process.wait()).await;
    }
}

/// It reads for as long as anything writes, or that would die of a broken pipe.
async fn drain(pipe: Option<ChildStderr>, tail: Arc<Mutex<Vec<u8>>>) {
    let Some(mut pipe) = pipe else { return };
    let mut buffer = vec![0; 64 << 10];
    while let Ok(count @ 1..) = pipe.read(&mut buffer).await {
        let mut tail = tail.lock();
        tail.extend_from_slice(&buffer[..count]);
        let excess = tail.len().saturating_sub(BYTES_KEPT);
        tail.drain(..excess);
    }
}

/// Safe for a terminal or a log. A line that has lost its beginning is left out, if there is another.
fn quote(tail: &[u8]) -> String {
    let text = String::from_utf8_lossy(tail);
    let lines = Vec::from_iter(text.lines().map(str::trim_end).filter(|line| !line.is_empty()));
    let whole = &lines[usize::from(tail.len() == BYTES_KEPT && lines.len() > 1)..];
    let printable = |line: &&str| format!("\n  {}", line.replace(char::is_control, " "));
    match whole {
        [] => String::new(),
        lines => format!("; the end of its standard error:{}", String::from_iter(lines.iter().map(printable))),
    }
}
