//! What one run of a program has cost, with the daemons that served it.

use std::process::Command;
use std::time::Duration;

use super::contestant::Contestant;
use super::stopwatch::{Usage, measure};

/// Times are in seconds.
#[derive(Clone, Copy)]
pub struct Timing {
    pub contestant: Contestant,
    pub client: Usage,
    pub daemons_cpu: f64,
    pub link_cpu: f64,
}

impl Timing {
    /// Of a command that must exit with `code`. `daemons` tells their CPU time so far.
    pub fn of(command: &Command, code: i32, daemons: impl Fn() -> Duration) -> Timing {
        let before = daemons();
        let client = measure(command, None, code).unwrap_or_else(|output| panic!("{command:?} failed:\n{output}"));
        let daemons_cpu = (daemons() - before).as_secs_f64();
        Timing { contestant: Contestant::Howdah, client, daemons_cpu, link_cpu: 0.0 }
    }

    /// Of two programs, one after the other.
    pub fn then(mut self, next: Timing) -> Timing {
        self.client.wall += next.client.wall;
        self.client.cpu += next.client.cpu;
        self.client.peak_mib = self.client.peak_mib.max(next.client.peak_mib);
        Timing { daemons_cpu: self.daemons_cpu + next.daemons_cpu, ..self }
    }
}

/// Of several timings, the one with the median wall time.
pub fn median_of(runs: u16, mut time: impl FnMut() -> Timing) -> Timing {
    let mut timings: Vec<Timing> = (0..runs).map(|_| time()).collect();
    timings.sort_by(|a, b| a.client.wall.total_cmp(&b.client.wall));
    timings[timings.len() / 2]
}
