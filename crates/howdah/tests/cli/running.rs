//! A howdah process that a test can signal, and that cannot hang the test.

use std::process::Child;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::command::Ended;

const LONGEST_RUN: Duration = Duration::from_secs(300);

pub struct Running {
    pid: Pid,
    ended: Option<JoinHandle<Ended>>,
}

impl Running {
    pub fn new(child: Child) -> Running {
        let pid = Pid::from_raw(child.id() as i32);
        Running { pid, ended: Some(thread::spawn(|| child.wait_with_output().expect("wait for howdah").into())) }
    }

    pub fn has_ended(&self) -> bool {
        self.ended.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// Does nothing if it has ended.
    pub fn signal(&self, signal: Signal) {
        if !self.has_ended() {
            let _ = kill(self.pid, signal);
        }
    }

    /// Lets it run in short steps and leaves it stopped, so that even a slow test cannot miss the moment.
    #[track_caller]
    pub fn pause_when(self, mut is_time: impl FnMut() -> bool) -> Running {
        let began = Instant::now();
        loop {
            thread::sleep(Duration::from_millis(30));
            self.signal(Signal::SIGSTOP);
            if self.has_ended() {
                panic!("it ended before the moment came: {:#?}", self.wait());
            }
            if is_time() {
                return self;
            }
            assert!(began.elapsed() < LONGEST_RUN, "the moment has not come after {LONGEST_RUN:?}");
            self.signal(Signal::SIGCONT);
        }
    }

    pub fn resume(self) -> Ended {
        self.signal(Signal::SIGCONT);
        self.wait()
    }

    #[track_caller]
    pub fn kill(self) {
        self.signal(Signal::SIGKILL);
        let ended = self.wait();
        assert_eq!(ended.code, None, "it ended before it was killed: {ended:#?}");
    }

    pub fn wait(mut self) -> Ended {
        let began = Instant::now();
        while !self.has_ended() {
            assert!(began.elapsed() < LONGEST_RUN, "howdah is still running after {LONGEST_RUN:?}");
            thread::sleep(Duration::from_millis(5));
        }
        self.ended.take().expect("it is waited for once").join().expect("collect howdah's output")
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.signal(Signal::SIGKILL);
    }
}
