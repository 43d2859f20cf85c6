//! What a process has cost.

use std::time::Duration;

/// User and system time, with that of the children it has waited for.
pub fn cpu_time_of(pid: u32) -> Duration {
    sum_of_fields(pid, 11..15)
}

pub(crate) fn cpu_time_of_children(pid: u32) -> Duration {
    sum_of_fields(pid, 13..15)
}

fn sum_of_fields(pid: u32, fields: std::ops::Range<usize>) -> Duration {
    const TICK: Duration = Duration::from_millis(10);
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    let after_name = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    TICK * after_name
        .skip(fields.start)
        .take(fields.len())
        .map(|ticks| ticks.parse::<u32>().expect("a number of ticks"))
        .sum::<u32>()
}

pub fn resident_mib_of(pid: u32) -> f64 {
    mib_in_status(pid, "VmRSS:")
}

/// The most that has been resident.
pub fn peak_mib_of(pid: u32) -> f64 {
    mib_in_status(pid, "VmHWM:")
}

fn mib_in_status(pid: u32, field: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).expect("the process runs");
    let kib = status.lines().find_map(|line| line.strip_prefix(field)?.trim().strip_suffix(" kB")?.parse().ok());
    kib.map(|kib: f64| kib / 1024.0).expect("the kernel tells its memory")
}
