//! `howdah ingest`.

mod exactly_once;
mod files;
mod formats;
mod limits;
mod operating;
mod senders;
mod soak;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use testkit::{Flume, Tuning, wait_until};

use crate::command::{Ended, Howdah, howdah};
use crate::running::Running;
use crate::spot::{DISK, Spot};

pub static FLUME: LazyLock<Flume> = LazyLock::new(|| Flume::start(Tuning::Test));

const LISTENERS: [&str; 6] = ["--avro", "0", "--http", "0", "--syslog", "0"];
const QUICKLY: [&str; 2] = ["--roll-interval", "200ms"];

/// A local directory, for an ingest's data, its spool and destinations that are local.
pub struct Yard(PathBuf);

pub struct Ingesting {
    listening: Value,
    /// As the test reaches it.
    data: PathBuf,
    log: PathBuf,
    running: Option<Running>,
}

impl Yard {
    pub fn new() -> Yard {
        let yard = Yard(DISK.mkdir(&format!("yard-{:016x}", fastrand::u64(..))));
        fs::create_dir(yard.path("spool")).unwrap();
        yard
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn url(&self, name: &str) -> String {
        self.path(name).display().to_string()
    }

    pub fn command<S: AsRef<OsStr>>(&self, to: impl IntoIterator<Item = S>, more: &[&str]) -> Howdah {
        let command = howdah(["ingest", "--data", &self.url("data")]).args(more);
        to.into_iter().fold(command, |command, url| command.args(["--to".as_ref(), url.as_ref()]))
    }

    /// With every listener, each on a free port.
    pub fn start<S: AsRef<OsStr>>(&self, to: impl IntoIterator<Item = S>, more: &[&str]) -> Ingesting {
        self.start_by(self.command(to, more).args(LISTENERS), self.path("data"))
    }

    pub fn start_by(&self, mut command: Howdah, data: PathBuf) -> Ingesting {
        let (out, log) = (self.path("out"), self.path("log"));
        command.0.arg("--json").stdout(File::create(&out).unwrap()).stderr(File::create(&log).unwrap());
        let running = Some(command.start());
        while !fs::read_to_string(&out).unwrap().ends_with('\n') && !running.as_ref().is_some_and(Running::has_ended) {
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        let mut started: Value = serde_json::from_slice(&fs::read(out).unwrap()).unwrap_or_default();
        let ingesting = Ingesting { listening: started["listening"].take(), data, log, running };
        assert!(ingesting.listening.is_object(), "it did not start");
        ingesting
    }

    /// A local destination that takes nothing until it is opened, because a file has its name.
    pub fn shut(&self, name: &str) -> String {
        fs::write(self.path(name), "").unwrap();
        self.url(name)
    }

    pub fn open(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }

    pub fn spool(&self, name: &str, text: &str) {
        put(&self.path("spool").join(name), text);
    }

    /// The text of each file under a directory, by its path there.
    pub fn texts(&self, name: &str) -> BTreeMap<String, String> {
        let top = self.path(name);
        let read = |file: PathBuf| {
            (file.strip_prefix(&top).unwrap().display().to_string(), fs::read_to_string(&file).unwrap())
        };
        files_under(&top).into_iter().map(read).collect()
    }

    /// Of all files under a directory, in the order of their names.
    pub fn lines(&self, name: &str) -> Vec<String> {
        self.texts(name).values().flat_map(|text| text.lines()).map(String::from).collect()
    }
}

impl Ingesting {
    pub fn address(&self, listener: &str) -> &str {
        self.listening[listener].as_str().unwrap()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn status(&self) -> Value {
        status_of(&self.data)
    }

    #[track_caller]
    pub fn wait_for(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let mut status = Value::Null;
        wait_until(what, || {
            assert!(!self.running.as_ref().unwrap().has_ended(), "it has ended");
            status = self.status();
            holds(&status)
        });
        status
    }

    /// Until it has accepted at least so many events, and no destination has a backlog.
    #[track_caller]
    pub fn drain(&self, accepted: u64) -> Value {
        let is_done = |it: &Value| it["events"] == 0 && it["files"] == 0;
        self.wait_for("all is delivered", |status| {
            status["accepted"].as_u64() >= Some(accepted)
                && status["destinations"].as_array().unwrap().iter().all(is_done)
        })
    }

    /// Returns the status code.
    pub fn post(&self, events: &Value) -> u16 {
        let request = minreq::post(format!("http://{}/", self.address("http"))).with_timeout(120);
        request.with_body(events.to_string()).send().map_or(0, |reply| reply.status_code)
    }

    pub fn stop(mut self) -> Ended {
        let running = self.running.take().unwrap();
        running.signal(Signal::SIGTERM);
        let ended = running.wait();
        Ended { stderr: self.log(), ..ended }
    }

    pub fn signal(&self, signal: Signal) {
        self.running.as_ref().unwrap().signal(signal);
    }

    /// It may have had the signal already.
    #[track_caller]
    pub fn kill(mut self) {
        self.running.take().unwrap().kill();
    }
}

impl Drop for Ingesting {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the ingest's log:\n{}\nits status: {}", self.log(), self.status());
        }
    }
}

fn status_of(data: &Path) -> Value {
    let ended = howdah(["status".as_ref(), "--json".as_ref(), "--data".as_ref(), data.as_os_str()]).run();
    serde_json::from_str::<Value>(&ended.stdout).unwrap_or_default()["ingests"][0].take()
}

fn put(file: &Path, text: &str) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, text).unwrap();
}

/// In order. A directory that is missing, or goes meanwhile, is empty.
fn files_under(top: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(top).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files =
        Vec::from_iter(entries.flat_map(|path| if path.is_file() { vec![path] } else { files_under(&path) }));
    files.sort();
    files
}

/// For the HTTP source, with bodies like those of Flume's client in these tests.
fn numbered(numbers: Range<u64>) -> Value {
    numbers.map(|number| json!({ "body": format!("{number:010} {}", "x".repeat(89)) })).collect()
}

/// Those that the lines begin with, in order.
fn numbers_in<S: AsRef<str>>(lines: impl IntoIterator<Item = S>) -> Vec<u64> {
    let number =
        |line: S| line.as_ref().split(' ').find_map(|word| word.parse().ok().filter(|_| word.len() == 10)).unwrap();
    let mut numbers = Vec::from_iter(lines.into_iter().map(number));
    numbers.sort();
    numbers
}

/// As Java's client reads them.
fn lines_at(spot: &Spot) -> Vec<String> {
    let texts = spot.files().into_iter().map(|name| String::from_utf8(spot.judge.read(&spot.at(&name))).unwrap());
    texts.flat_map(|text| Vec::from_iter(text.lines().map(String::from))).collect()
}
