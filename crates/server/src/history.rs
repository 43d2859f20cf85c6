//! Runs and each job's memory, in SQLite. It is opened for each use, so it can be deleted or damaged at any time.

use std::collections::HashMap;
use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;

use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, Params, params};
use serde::de::DeserializeOwned;
use serde_json::json;
use store::{Error, ErrorKind, Result};
use tokio::sync::Mutex;

use crate::home::Home;
use crate::memory::Memory;
use crate::run::{FailedPath, Run};

const VERSION: u32 = 1;
/// For each task of each job.
const MOST_RUNS: u32 = 500;
/// A job that has left the configuration is forgotten after this long.
const GONE_FOR: &str = "-90 days";
const SCHEMA: &str = "
    BEGIN;
    CREATE TABLE jobs (name TEXT PRIMARY KEY, memory TEXT NOT NULL, gone TEXT);
    CREATE TABLE runs (
        id INTEGER PRIMARY KEY AUTOINCREMENT, job TEXT NOT NULL, task TEXT NOT NULL, run TEXT NOT NULL, failures TEXT NOT NULL
    );
    CREATE INDEX runs_of_a_job ON runs (job, task, id);
    PRAGMA user_version = 1;
    COMMIT;";

pub(crate) struct History {
    /// Its users queue here, and not on a thread each.
    home: Mutex<Home>,
    is_read_only: bool,
}

enum Fault {
    Sqlite(rusqlite::Error),
    Later,
}

impl History {
    pub fn new(home: &Home) -> History {
        History { home: Mutex::new(home.clone()), is_read_only: false }
    }

    pub fn read_only(home: &Home) -> History {
        History { is_read_only: true, ..History::new(home) }
    }

    pub async fn memories(&self) -> Result<HashMap<String, Memory>> {
        let sql = "SELECT json_array(name, json(memory)) FROM jobs WHERE json_valid(memory)";
        Ok(self.with(move |db| all::<(String, Memory)>(db, sql, [])).await?.into_iter().collect())
    }

    pub async fn remember(&self, job: &str, memory: &str) -> Result<()> {
        let row = [job.to_owned(), memory.to_owned()];
        self.with(move |db| db.execute("REPLACE INTO jobs (name, memory) VALUES (?, ?)", row.clone()).map(drop)).await
    }

    /// Those that a service which was killed has left as running.
    pub async fn end_stale_runs(&self) -> Result<()> {
        let sql = "UPDATE runs SET run = json_set(run, '$.verdict', 'interrupted')
                   WHERE json_valid(run) AND run ->> 'verdict' = 'running'";
        self.with(move |db| db.execute(sql, []).map(drop)).await
    }

    pub async fn forget_all_but(&self, jobs: &[&str]) -> Result<()> {
        let jobs = json!(jobs).to_string();
        self.with(move |db| {
            let is_here = "name IN (SELECT value FROM json_each(?))";
            db.execute(&format!("UPDATE jobs SET gone = iif({is_here}, NULL, coalesce(gone, datetime()))"), [&jobs])?;
            let old = format!("FROM jobs WHERE gone < datetime('now', '{GONE_FOR}')");
            db.execute_batch(&format!("DELETE FROM runs WHERE job IN (SELECT name {old}); DELETE {old}"))
        })
        .await
    }

    /// Adds a run, or replaces its record. Returns its id.
    pub async fn record(&self, job: &str, run: &Run, failures: &[FailedPath]) -> Result<i64> {
        let (job, task, id) = (job.to_owned(), run.task.word(), run.id);
        let (run, failures) = (json!(run).to_string(), json!(failures).to_string());
        self.with(move |db| {
            let together = db.unchecked_transaction()?;
            // The id may be of a history that has since been lost, and now be another's.
            db.execute("DELETE FROM runs WHERE id = ? AND job = ? AND task = ?", params![id, job, task])?;
            let sql = "INSERT INTO runs VALUES (iif(?1 IN (SELECT id FROM runs), NULL, ?1), ?2, ?3, ?4, ?5)";
            db.execute(sql, params![id, job, task, run, failures])?;
            let id = db.last_insert_rowid();
            let sql = "DELETE FROM runs WHERE id IN
                       (SELECT id FROM runs WHERE job = ? AND task = ? ORDER BY id DESC LIMIT -1 OFFSET ?)";
            db.execute(sql, params![job, task, MOST_RUNS])?;
            together.commit().map(|()| id)
        })
        .await
    }

    /// Newest first.
    pub async fn runs(&self, job: &str) -> Result<Vec<Run>> {
        let sql = "SELECT json_set(run, '$.id', id) FROM runs WHERE job = ? AND json_valid(run) ORDER BY id DESC";
        let job = job.to_owned();
        self.with(move |db| all(db, sql, [&job])).await
    }

    pub async fn failed_paths(&self, run: i64) -> Result<Option<Vec<FailedPath>>> {
        let sql = "SELECT failures FROM runs WHERE id = ?";
        let text = self.with(move |db| db.query_row(sql, [run], |row| row.get::<_, String>(0)).optional()).await?;
        Ok(text.and_then(|text| serde_json::from_str(&text).ok()))
    }

    async fn with<T: Send + 'static>(
        &self,
        work: impl Fn(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let (turn, is_read_only) = (self.home.lock().await, self.is_read_only);
        let home = turn.clone();
        let outcome = tokio::task::spawn_blocking(move || {
            let attempt = || Ok(work(&open(&home, is_read_only)?)?);
            match attempt() {
                Err(Fault::Sqlite(error)) if is_damage(&error) && !is_read_only => {
                    let aside = home.history().with_extension("damaged");
                    tracing::warn!("the history is damaged ({error}); it is moved to {}", aside.display());
                    let _ = std::fs::rename(home.history(), aside);
                    attempt()
                }
                outcome => outcome,
            }
        });
        let error = match outcome.await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(Fault::Sqlite(error))) => Error::new(ErrorKind::Other, error),
            Ok(Err(Fault::Later)) => {
                Error::new(ErrorKind::Invalid, "a later howdah wrote it; use that one, or move the file away")
            }
            Err(panic) => Error::new(ErrorKind::Other, panic),
        };
        Err(error.at(turn.history().display()))
    }
}

fn open(home: &Home, is_read_only: bool) -> Result<Connection, Fault> {
    // Closing the file would lift this process's locks on it, so that is done only when it is new.
    if !is_read_only && !home.history().exists() {
        let private = OpenOptions::new().write(true).create_new(true).mode(0o600).clone();
        // SQLite reports what goes wrong.
        let _ = home.make().and_then(|()| private.open(home.history()));
    }
    let flags = if is_read_only { OpenFlags::SQLITE_OPEN_READ_ONLY } else { OpenFlags::SQLITE_OPEN_READ_WRITE };
    let db = Connection::open_with_flags(home.history(), flags)?;
    match db.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? {
        0 => db.execute_batch(SCHEMA)?,
        VERSION => {}
        _ => return Err(Fault::Later),
    }
    db.pragma_update(None, "synchronous", "NORMAL")?;
    Ok(db)
}

/// The rows of one column of JSON. One that cannot be read is as good as lost.
fn all<T: DeserializeOwned>(db: &Connection, sql: &str, values: impl Params) -> rusqlite::Result<Vec<T>> {
    let mut statement = db.prepare(sql)?;
    let rows = statement.query_map(values, |row| Ok(serde_json::from_str(&row.get::<_, String>(0)?).ok()))?;
    rows.filter_map(Result::transpose).collect()
}

fn is_damage(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Fault {
        Fault::Sqlite(error)
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::{Task, Verdict};

    fn run(task: Task) -> Run {
        Run::begin(task, Timestamp::UNIX_EPOCH)
    }

    #[tokio::test]
    async fn only_the_newest_runs_of_each_task_are_kept() {
        let directory = tempfile::tempdir().unwrap();
        let history = History::new(&Home(directory.path().into()));
        let drill = history.record("a", &run(Task::Drill), &[]).await.unwrap();
        history.record("b'; --", &run(Task::Backup), &[]).await.unwrap();
        for _ in 0..MOST_RUNS + 2 {
            history.record("a", &run(Task::Backup), &[]).await.unwrap();
        }
        let ids = Vec::from_iter(history.runs("a").await.unwrap().iter().map(|run| run.id.unwrap()));
        assert_eq!(ids, Vec::from_iter((5..=i64::from(MOST_RUNS) + 4).rev().chain([drill])));
        history.end_stale_runs().await.unwrap();
        assert_eq!(history.runs("b'; --").await.unwrap()[0].verdict, Verdict::Interrupted);
    }

    #[tokio::test]
    async fn a_damaged_history_is_begun_anew_and_a_later_one_is_left_alone() {
        let directory = tempfile::tempdir().unwrap();
        let home = Home(directory.path().into());
        let history = History::new(&home);
        let id = history.record("a", &run(Task::Backup), &[]).await.ok();
        std::fs::write(home.history(), [b'x'; 4096]).unwrap();
        assert_eq!(history.record("b", &run(Task::Backup), &[]).await.ok(), id);
        history.record("a", &Run { id, ..run(Task::Backup) }, &[]).await.unwrap();
        assert_eq!([history.runs("a").await.unwrap().len(), history.runs("b").await.unwrap().len()], [1, 1]);

        history.with(|db| db.pragma_update(None, "user_version", VERSION + 1)).await.unwrap();
        assert!(history.runs("a").await.unwrap_err().cause.contains("a later howdah"));
    }

    #[tokio::test]
    async fn a_job_is_forgotten_long_after_it_has_left() {
        let directory = tempfile::tempdir().unwrap();
        let history = History::new(&Home(directory.path().into()));
        for job in ["stays", "left", "just left"] {
            history.remember(job, "{}").await.unwrap();
            history.record(job, &run(Task::Backup), &[]).await.unwrap();
        }
        history
            .with(|db| db.execute("UPDATE jobs SET gone = '2020-01-01' WHERE name != 'just left'", []))
            .await
            .unwrap();
        history.forget_all_but(&["stays"]).await.unwrap();
        let memories = history.memories().await.unwrap();
        assert_eq!(["stays", "left", "just left"].map(|job| memories.contains_key(job)), [true, false, true]);
        assert_eq!(history.runs("left").await.unwrap(), []);
    }
}
