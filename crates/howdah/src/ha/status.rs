//! `howdah ha status`, for people.

use std::fmt::Display;

use ha::status::{CanLose, JournalNode, NameNode, Status};

use crate::words;

pub fn text(status: &Status) -> String {
    let mode = if status.is_automatic { "automatic" } else { "manual" };
    let mut lines = vec![format!("{}, with {mode} failover", status.nameservice), String::new()];
    let heading = ["NAMENODE", "ADDRESS", "STATE", "TXID", "LAG", "CHECKPOINT", "CONTROLLER", ""];
    lines.extend(table(heading, status.namenodes.iter().map(namenode)));
    if !status.journalnodes.is_empty() {
        lines.extend(table(
            ["JOURNALNODE", "STATE", "EPOCH", "TXID", "LAG", ""],
            status.journalnodes.iter().map(journalnode),
        ));
    }
    if let Some(zookeeper) = &status.zookeeper {
        let holder = || format!("{} holds the lock", zookeeper.lock_holder.as_deref().unwrap_or("nobody"));
        let lock = zookeeper.problem.clone().unwrap_or_else(holder);
        lines.push(format!("ZooKeeper: {} of {} servers are up; {lock}", zookeeper.servers_up, zookeeper.servers));
    }
    let CanLose { namenodes, journalnodes, zookeeper_servers } = status.can_lose;
    let margins =
        [("NameNodes", Some(namenodes)), ("JournalNodes", journalnodes), ("ZooKeeper servers", zookeeper_servers)];
    let margins = Vec::from_iter(margins.into_iter().filter_map(|(kind, count)| Some(format!("{kind} {}", count?))));
    let unknown = if journalnodes.is_none() && !status.journalnodes.is_empty() { "; JournalNodes unknown" } else { "" };
    lines.push(format!("More failures that it can take: {}{unknown}", margins.join(", ")));
    lines.extend(status.mistakes.iter().map(|mistake| format!("Mistake: {mistake}")));
    lines.push(match status.obstacles.is_empty() {
        true => "A failover would work now.".into(),
        false => format!("A failover would not work now: {}.", status.obstacles.join("; ")),
    });
    lines.join("\n")
}

fn known(value: Option<impl Display>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

fn namenode(it: &NameNode) -> [String; 8] {
    let age = |seconds: u64| format!(", {:#} ago", jiff::SignedDuration::from_secs(seconds.cast_signed()));
    let checkpoint = known(it.checkpoint_txid) + &it.checkpoint_age_seconds.map(age).unwrap_or_default();
    let (state, problem) = (it.state.into(), it.problem.clone().unwrap_or_default());
    [it.id.clone(), it.address.clone(), state, known(it.txid), known(it.lag), checkpoint, known(it.controller), problem]
}

fn journalnode(it: &JournalNode) -> [String; 6] {
    let (state, problem) = (if it.is_up { "up" } else { "down" }.into(), it.problem.clone().unwrap_or_default());
    [it.address.clone(), state, known(it.epoch), known(it.txid), known(it.lag), problem]
}

/// With an empty line after it.
fn table<const N: usize>(heading: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Vec<String> {
    let mut lines = words::table([heading.map(String::from)].into_iter().chain(rows));
    lines.push(String::new());
    lines
}
