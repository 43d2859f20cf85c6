//! Measures one program's wall time, CPU time and peak memory.
//!
//! The kernel keeps one peak for all of a process's children, and counts the parent's own memory into it. So each
//! program is the only child of a fresh, small `xtask measure`.

use std::ffi::OsString;
use std::process::Command;
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};
use std::{env, io, thread};

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::{Signal, kill};
use nix::sys::time::TimeValLike;
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use crate::workspace::spell;

/// Times are in seconds.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Usage {
    pub wall: f64,
    pub cpu: f64,
    pub peak_mib: f64,
    /// It was killed at its time limit, so the figures are lower bounds.
    pub cut_off: bool,
}

impl Usage {
    /// What to print before a figure.
    pub fn bound(&self) -> &'static str {
        if self.cut_off { "more than " } else { "" }
    }
}

/// Runs a command, for at most `limit` seconds. Unless it exits with `code`, the error is the end of what it printed.
pub fn measure(command: &Command, limit: Option<f64>, code: i32) -> Result<Usage, String> {
    let mut wrapper = Command::new(env::current_exe().expect("find xtask itself"));
    wrapper.args(["measure", &format!("--code={code}")]).args(limit.map(|seconds| format!("--limit={seconds}")));
    wrapper.arg("--").arg(command.get_program()).args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => wrapper.env(name, value),
            None => wrapper.env_remove(name),
        };
    }
    let output = wrapper.current_dir(command.get_current_dir().unwrap_or(".".as_ref())).output().expect("run xtask");
    serde_json::from_slice(&output.stdout).map_err(|_| {
        let printed = String::from_utf8_lossy(&output.stderr);
        let lines: Vec<&str> = printed.lines().filter(|line| !line.starts_with("\tat ")).collect();
        lines[lines.len().saturating_sub(20)..].join("\n")
    })
}

/// The CPU time of this process or its children, in seconds.
pub fn cpu_time(who: UsageWho) -> f64 {
    let usage = getrusage(who).expect("getrusage");
    (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6
}

#[derive(clap::Args)]
pub struct Options {
    #[arg(long)]
    limit: Option<f64>,
    #[arg(long)]
    code: i32,
    program: OsString,
    args: Vec<OsString>,
}

pub fn run(options: &Options) {
    let mut command = Command::new(&options.program);
    command.args(&options.args).stdout(io::stderr());
    let start = Instant::now();
    let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot run {}: {error}", spell(&command)));
    let pid = Pid::from_raw(child.id().cast_signed());
    let (ended, has_ended) = channel();
    let limit = options.limit.map_or(Duration::MAX, Duration::from_secs_f64);
    let timer = thread::spawn(move || has_ended.recv_timeout(limit).is_err() && kill(pid, Signal::SIGKILL).is_ok());
    let status = child.wait().expect("wait for a child");
    let wall = start.elapsed().as_secs_f64();
    let _ = ended.send(());
    let cut_off = timer.join().expect("the timer ends");
    assert!(status.code() == Some(options.code) || cut_off, "{} ended with {status}", options.program.display());
    let peak_mib = getrusage(UsageWho::RUSAGE_CHILDREN).expect("getrusage").max_rss() as f64 / 1024.0;
    let usage = Usage { wall, cpu: cpu_time(UsageWho::RUSAGE_CHILDREN), peak_mib, cut_off };
    println!("{}", serde_json::to_string(&usage).expect("numbers serialize"));
}
