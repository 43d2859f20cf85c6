//! What a process has cost.

use std::time::Duration;

/// User and system time, with that of the children it has waited for.
pub fn cpu_time_of(pid: u32) -> Duration {
    const TICK: Duration = Duration::from_millis(10);
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    let after_name = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    TICK * after_name.skip(11).take(4).map(|ticks| ticks.parse::<u32>().expect("a number of ticks")).sum::<u32>()
}
