//! The process that holds a lock, written as a name.

use std::collections::BTreeSet;
use std::{fmt, fs};

use parking_lot::{Mutex, MutexGuard};
use store::Name;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owner {
    host: String,
    /// Equal only where a process id means the same: in one boot of one machine, and one namespace.
    process_table: Option<u32>,
    pid: u32,
    /// In clock ticks since boot. It tells the process from a later one with its id.
    started: u64,
    nonce: String,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Liveness {
    Alive,
    Dead,
    Unknown,
}

/// A run of this process that has not ended. A service outlives runs that could not release their locks.
pub struct Presence(String);

/// By their nonces.
fn present() -> MutexGuard<'static, BTreeSet<String>> {
    static PRESENT: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    PRESENT.lock()
}

impl Drop for Presence {
    fn drop(&mut self) {
        present().remove(&self.0);
    }
}

impl Owner {
    pub fn this_process() -> Owner {
        let host = nix::unistd::gethostname().unwrap_or_default();
        let host =
            host.to_string_lossy().chars().filter(|it| it.is_ascii_alphanumeric() || ".-".contains(*it)).collect();
        let pid = std::process::id();
        let started = start_time(pid);
        let nonce = uuid::Uuid::new_v4().simple().to_string()[..12].into();
        Owner { host, process_table: started.and(process_table()), pid, started: started.unwrap_or(0), nonce }
    }

    pub fn parse(name: &Name) -> Option<Owner> {
        let text = name.to_string();
        let ["v1", host, table, pid, started, nonce] = text.split('_').collect::<Vec<_>>()[..] else { return None };
        let (process_table, pid, started) = (table.parse().ok(), pid.parse().ok()?, started.parse().ok()?);
        Some(Owner { host: host.into(), process_table, pid, started, nonce: nonce.into() })
    }

    pub fn host(&self) -> &str {
        &self.host
    }

    pub fn name(&self) -> Name {
        let Owner { host, pid, started, nonce, .. } = self;
        let table = self.process_table.map(|table| table.to_string()).unwrap_or_default();
        Name::own(format_args!("v1_{host}_{table}_{pid}_{started}_{nonce}"))
    }

    pub fn appear(&self) -> Presence {
        present().insert(self.nonce.clone());
        Presence(self.nonce.clone())
    }

    /// A run of the observer's own process lives only as long as its [`Presence`].
    pub fn liveness_of_run(&self, observer: &Owner) -> Liveness {
        match self.liveness(observer) {
            Liveness::Alive if self.pid == observer.pid && !present().contains(&self.nonce) => Liveness::Dead,
            liveness => liveness,
        }
    }

    fn liveness(&self, observer: &Owner) -> Liveness {
        if self.process_table.is_none() || (self.process_table, &self.host) != (observer.process_table, &observer.host)
        {
            Liveness::Unknown
        } else if start_time(self.pid) == Some(self.started) {
            Liveness::Alive
        } else {
            Liveness::Dead
        }
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "process {} on {}", self.pid, self.host)
    }
}

fn process_table() -> Option<u32> {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let namespace = fs::read_link("/proc/self/ns/pid").ok()?;
    // `hidepid` can hide other users' processes, so the user is part of it.
    let table = format!("{boot}{}{}", namespace.display(), nix::unistd::getuid());
    Some(crc_fast::crc32_iscsi(table.as_bytes()))
}

/// Nothing for a process that has ended, even if its parent has not yet noticed.
fn start_time(pid: u32) -> Option<u64> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    fields.next().filter(|state| !matches!(*state, "Z" | "X"))?;
    fields.nth(18)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_that_has_ended_is_dead_though_its_process_lives() {
        let (run, next) = (Owner::this_process(), Owner::this_process());
        let presence = run.appear();
        assert_eq!(run.liveness_of_run(&next), Liveness::Alive);
        drop(presence);
        assert_eq!(run.liveness_of_run(&next), Liveness::Dead);
    }

    #[test]
    fn only_a_process_of_this_machine_is_known_to_be_alive_or_dead() {
        let me = Owner::this_process();
        assert_eq!(Owner::parse(&me.name()), Some(me.clone()));
        assert_eq!(me.liveness(&me), Liveness::Alive);
        assert_eq!(Owner { started: me.started + 1, ..me.clone() }.liveness(&me), Liveness::Dead);
        assert_eq!(Owner { process_table: Some(1), ..me.clone() }.liveness(&me), Liveness::Unknown);
    }
}
