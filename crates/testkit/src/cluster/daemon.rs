//! One daemon's process.

use std::fmt;
use std::fs::{self, File};
use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::Cluster;

/// Names a daemon of a cluster. Numbers start at 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Daemon {
    NameNode(usize),
    DataNode(usize),
    JournalNode(usize),
    /// The failover controller of that NameNode.
    Controller(usize),
    Kms,
    Gateway,
    ResourceManager(usize),
    NodeManager(usize),
    ZooKeeper,
    /// HBase's.
    Master,
    RegionServer(usize),
}

impl Daemon {
    pub fn is_namenode(&self) -> bool {
        matches!(self, Self::NameNode(_))
    }

    pub fn is_datanode(&self) -> bool {
        matches!(self, Self::DataNode(_))
    }
}

impl fmt::Display for Daemon {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").replace(['(', ')'], ""))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Endpoints {
    pub service: SocketAddr,
    pub web: SocketAddr,
    /// Where a DataNode says how long an open file's replica is.
    pub datanode_rpc: Option<SocketAddr>,
}

pub(super) struct Process {
    pub endpoints: Endpoints,
    name: Daemon,
    log: PathBuf,
    state: Mutex<State>,
}

struct State {
    command: Command,
    /// Another program that can take its place.
    twin: Option<Command>,
    child: Option<Child>,
    paused: bool,
}

impl Cluster {
    pub(super) fn take_endpoints(&mut self) -> Endpoints {
        Endpoints { service: self.ports.take(), web: self.ports.take(), datanode_rpc: None }
    }

    /// Adds a Java daemon, not yet started, with properties that it alone sees.
    pub(super) fn add_java_daemon(&mut self, name: Daemon, at: Endpoints, class: &str, own: &[(&str, String)]) {
        let mut command = self.jvm.command(&self.sandbox, "INFO", class);
        command.args(own.iter().map(|(key, value)| format!("-D{key}={value}")));
        self.add_daemon(name, at, command);
    }

    pub(super) fn add_daemon(&mut self, name: Daemon, endpoints: Endpoints, mut command: Command) {
        let log = self.sandbox.mkdir("logs").join(format!("{name}.log"));
        detach(&mut command, &log);
        let state = Mutex::new(State { command, twin: None, child: None, paused: false });
        self.daemons.insert(name, Process { endpoints, name, log, state });
    }
}

fn detach(command: &mut Command, log: &Path) {
    let open_log = || File::options().create(true).append(true).open(log).expect("create a log");
    command.stdin(Stdio::null()).stdout(open_log()).stderr(open_log()).process_group(0);
}

impl Process {
    pub fn add_property(&self, key: &str, value: &str) {
        self.state().command.arg(format!("-D{key}={value}"));
    }

    /// The twin gets the properties that this daemon alone sees.
    pub fn add_twin(&self, mut twin: Command) {
        let mut state = self.state();
        detach(twin.args(state.command.get_args().skip_while(|it| *it != "-cp").skip(3)), &self.log);
        state.twin = Some(twin);
    }

    /// For its next start.
    pub fn swap_with_twin(&self) {
        let State { command, twin, .. } = &mut *self.state();
        std::mem::swap(command, twin.as_mut().unwrap_or_else(|| panic!("{} has no twin", self.name)));
    }

    pub fn start(&self) {
        let mut state = self.state();
        state.child = Some(state.command.spawn().unwrap_or_else(|error| panic!("cannot start {}: {error}", self.name)));
        state.paused = false;
    }

    pub fn kill(&self) {
        if let Some(mut child) = self.state().child.take() {
            let _ = (child.kill(), child.wait());
        }
    }

    pub fn set_paused(&self, paused: bool) {
        let pid = self.pid().unwrap_or_else(|| panic!("{} has been killed", self.name));
        kill(pid, if paused { Signal::SIGSTOP } else { Signal::SIGCONT }).expect("signal our own child");
        self.state().paused = paused;
    }

    pub fn is_paused(&self) -> bool {
        let state = self.state();
        state.paused && state.child.is_some()
    }

    /// Neither ended nor paused.
    pub fn is_running(&self) -> bool {
        let mut state = self.state();
        !state.paused && state.child.as_mut().is_some_and(|child| matches!(child.try_wait(), Ok(None)))
    }

    pub fn assert_not_crashed(&self) {
        if let Some(report) = self.crash_report() {
            self.kill();
            panic!("{report}");
        }
    }

    /// If the daemon has ended by itself, the end of its log.
    fn crash_report(&self) -> Option<String> {
        let status = self.state().child.as_mut()?.try_wait().ok()??;
        let log = self.log();
        let lines: Vec<&str> = log.lines().filter(|line| !line.starts_with("STARTUP_MSG")).collect();
        Some(format!("{} ended ({status}):\n{}", self.name, lines[lines.len().saturating_sub(60)..].join("\n")))
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).expect("read a log")).into_owned()
    }

    pub fn cpu_time(&self) -> Duration {
        self.pid().map(|pid| crate::cpu_time_of(pid.as_raw().cast_unsigned())).unwrap_or_default()
    }

    pub fn pid(&self) -> Option<Pid> {
        self.state().child.as_ref().map(|child| Pid::from_raw(child.id().cast_signed()))
    }

    /// One test's panic must not spoil a cluster that others share.
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // The log is about to go, and may say why the test failed.
        if let Some(report) = self.crash_report().filter(|_| std::thread::panicking()) {
            eprintln!("{report}");
        }
        self.kill();
    }
}
