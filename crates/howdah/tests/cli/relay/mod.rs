//! `howdah relay` and `--via`. Every address here is one that the test itself listens on.

mod buckets;
mod copies;
mod namespaces;
mod refusals;

use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::PathBuf;

use nix::sys::signal::Signal;
use testkit::{Sandbox, wait_until};

use crate::command::{Howdah, howdah};
use crate::running::Running;

/// It has what a URL or Hadoop's variables would take for something else.
pub const CREDENTIAL: (&str, &str) = ("HOWDAH_RELAY_CREDENTIAL", "ann:s3cret:@/%41${x}");

pub struct Relay {
    pub address: SocketAddr,
    running: Running,
    log: PathBuf,
    _sandbox: Sandbox,
}

pub fn relay(allowed: &str) -> Howdah {
    howdah(["relay", "--listen", "127.0.0.1:0", "--allow", allowed])
}

impl Relay {
    pub fn start(mut command: Howdah) -> Relay {
        let sandbox = Sandbox::create();
        let log = sandbox.write("log", "");
        let open = || File::options().append(true).open(&log).unwrap();
        command.0.stdout(open()).stderr(open());
        let running = command.args(["-vv"]).start();
        let said = || fs::read_to_string(&log).unwrap();
        wait_until("the relay listened", || said().contains('\n'));
        let address = said().lines().next().and_then(|line| line.strip_prefix("listening on ")?.parse().ok());
        Relay { address: address.unwrap_or_else(|| panic!("{}", said())), running, log, _sandbox: sandbox }
    }

    pub fn via(&self, option: &str) -> [String; 2] {
        [option.to_owned(), self.address.to_string()]
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// The bytes, both ways, of the connections to `server` that have ended.
    pub fn bytes(&self, server: impl ToString) -> u64 {
        let (log, route) = (self.log(), format!(" to {}: ", server.to_string()));
        let counts = log.lines().filter_map(|line| line.split_once(&route)?.1.strip_suffix(" received"));
        counts.flat_map(|counts| counts.split(" bytes sent, ")).map(|count| count.parse::<u64>().unwrap()).sum()
    }

    #[track_caller]
    pub fn assert_carried(&self, server: impl ToString, bytes: u64) {
        let server = server.to_string();
        wait_until(&format!("the relay had carried {bytes} bytes for {server}"), || self.bytes(&server) >= bytes);
    }

    pub fn stop(self) {
        self.running.signal(Signal::SIGTERM);
        self.running.wait().exits(0);
    }
}
