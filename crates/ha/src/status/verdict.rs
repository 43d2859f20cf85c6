//! What follows from the survey and the configuration.

use super::{NameNode, Status};
use crate::Nameservice;
use crate::fencing::{Fencer, METHODS, Method};
use crate::nameservice::{SHARED_EDITS, SharedEdits};

fn majority(of: usize) -> usize {
    of / 2 + 1
}

impl Status {
    pub(super) fn judge_the_configuration(&mut self, nameservice: &Nameservice) {
        let quorums = [
            ("JournalNodes", self.journalnodes.len()),
            ("ZooKeeper servers", self.zookeeper.as_ref().map_or(0, |it| it.servers)),
        ];
        for (kind, count) in quorums {
            match count {
                1 => self.mistakes.push(format!("there is only one of the {kind}, so none may fail; run three")),
                2.. if count % 2 == 0 => {
                    self.mistakes
                        .push(format!("{count} {kind} bear no more failures than {}; run an odd number", count - 1));
                }
                _ => {}
            }
        }
        if nameservice.shared_edits.is_none() {
            self.obstacles
                .push(format!("{SHARED_EDITS} is not set, so the journal is unseen; use a NameNode's configuration"));
        }
        let is_a_directory = matches!(nameservice.shared_edits, Some(SharedEdits::Directory(_)));
        for member in &nameservice.members {
            let mistake = match Fencer::of(member).map(|fencer| fencer.methods) {
                Err(error) => {
                    let obstacle = "a NameNode that fails cannot be fenced".to_owned();
                    self.obstacles.extend(Some(obstacle).filter(|it| !self.obstacles.contains(it)));
                    error.to_string()
                }
                Ok(methods) if methods.iter().all(|it| matches!(it, Method::Ssh { .. })) => {
                    let advice = if is_a_directory { "a shell(...) that cuts its power" } else { "shell(/bin/true)" };
                    format!("{METHODS} has sshfence alone, which cannot succeed on a dead host; add {advice}")
                }
                Ok(methods) if is_a_directory && methods.iter().any(Method::does_nothing) => {
                    format!(
                        "{METHODS} can succeed without fencing, so two NameNodes can write to the shared directory; remove that method"
                    )
                }
                Ok(_) => continue,
            };
            self.mistakes.extend(Some(mistake).filter(|it| !self.mistakes.contains(it)));
        }
    }

    pub(super) fn judge(&mut self) {
        let actives = Vec::from_iter(self.namenodes.iter().filter(|it| it.state == "active"));
        let is_fit =
            |it: &&NameNode| it.state == "standby" && it.problem.is_none() && it.controller.is_none_or(|it| it == "up");
        let (successors, obstacles) = (self.namenodes.iter().filter(is_fit).count(), &mut self.obstacles);
        match actives.len() {
            0 => obstacles.push("no NameNode is active".into()),
            1 => {}
            _ => obstacles.push("more than one NameNode is active".into()),
        }
        if successors == 0 {
            let controlled = if self.is_automatic { ", with its controller in the election" } else { "" };
            obstacles.push(format!("no standby is fit to take over{controlled}"));
        }

        let (all, up) = (self.journalnodes.len(), self.journalnodes.iter().filter(|it| it.is_up));
        if all > 0 && up.clone().count() < majority(all) {
            obstacles.push(format!("only {} of {all} JournalNodes serve", up.clone().count()));
        }
        // One that has restarted or missed edits takes no more until the next segment.
        let in_step = up.map(|it| Some(usize::from(it.lag? == 0 && it.has_written?))).sum::<Option<usize>>();
        self.can_lose.journalnodes = in_step.filter(|_| all > 0).map(|in_step| in_step.saturating_sub(majority(all)));

        if let Some(zookeeper) = &self.zookeeper {
            self.can_lose.zookeeper_servers = Some(zookeeper.servers_up.saturating_sub(majority(zookeeper.servers)));
            match (&zookeeper.problem, &actives[..]) {
                (Some(problem), _) if zookeeper.is_unusable => obstacles.push(problem.clone()),
                (None, [active]) if zookeeper.lock_holder.as_ref() != Some(&active.id) => {
                    obstacles.push(format!("{} is active without the lock", active.id));
                }
                _ => {}
            }
        }
        self.can_lose.namenodes = if obstacles.is_empty() { successors } else { 0 };
    }
}

#[cfg(test)]
mod tests {
    use hadoop::Config;

    use super::super::{JournalNode, ZooKeeper};
    use super::*;

    fn sound() -> Status {
        let namenode =
            |(id, state): (&str, _)| NameNode { id: id.into(), state, controller: Some("up"), ..Default::default() };
        Status {
            is_automatic: true,
            namenodes: [("a", "active"), ("b", "standby"), ("c", "observer")].map(namenode).into(),
            journalnodes: [(); 5]
                .map(|()| JournalNode { is_up: true, lag: Some(0), has_written: Some(true), ..Default::default() })
                .into(),
            zookeeper: Some(ZooKeeper {
                servers: 3,
                servers_up: 3,
                lock_holder: Some("a".into()),
                ..Default::default()
            }),
            ..Default::default()
        }
    }

    #[test]
    fn each_fault_costs_its_margin_or_stands_in_the_way() {
        type Strike = fn(&mut Status);
        let cases: [(Strike, _, &str); 9] = [
            (|_| {}, (1, 2, 1), ""),
            (|it| it.journalnodes[0].lag = Some(9), (1, 1, 1), ""),
            (|it| it.journalnodes[0].has_written = Some(false), (1, 1, 1), ""),
            (|it| it.zookeeper.as_mut().unwrap().servers_up = 2, (1, 2, 0), ""),
            (|it| it.journalnodes[..3].iter_mut().for_each(|it| it.is_up = false), (0, 0, 1), "only 2 of 5"),
            (|it| it.namenodes[1].problem = Some("safe mode".into()), (0, 2, 1), "no standby"),
            (|it| it.namenodes[1].controller = Some("down"), (0, 2, 1), "no standby"),
            (|it| it.namenodes[2].state = "active", (0, 2, 1), "more than one"),
            (|it| it.zookeeper.as_mut().unwrap().lock_holder = None, (0, 2, 1), "without the lock"),
        ];
        for (strike, margins, obstacle) in cases {
            let mut status = sound();
            strike(&mut status);
            status.judge();
            let (left, said) = (&status.can_lose, status.obstacles.concat());
            assert_eq!((left.namenodes, left.journalnodes.unwrap(), left.zookeeper_servers.unwrap()), margins);
            assert!(said.contains(obstacle) && said.is_empty() == obstacle.is_empty(), "{said}");
        }
    }

    #[test]
    fn mistakes_in_the_configuration_are_named_once() {
        for (edits, methods, journalnodes, mistake) in [
            ("qjournal://a/j", "sshfence\nshell(true)", 3, ""),
            ("qjournal://a/j", "shell(true)", 4, "4 JournalNodes bear no more failures than 3"),
            ("qjournal://a/j", "", 3, "no fencing is configured"),
            ("qjournal://a/j", "sshfence(hdfs)", 3, "sshfence alone"),
            ("file:///mnt/edits", "sshfence\nshell(/bin/true)", 0, "two NameNodes can write"),
        ] {
            let (mut config, mut status) = (Config::default(), sound());
            let ours =
                [("dfs.nameservices", "ns"), ("dfs.ha.namenodes.ns", "a,b"), ("dfs.namenode.rpc-address", "127.0.0.1")];
            ours.into_iter()
                .chain([(SHARED_EDITS, edits), (METHODS, methods)])
                .for_each(|(key, value)| config.set(key, value));
            status.journalnodes.truncate(journalnodes);
            status.judge_the_configuration(&Nameservice::find(&config).unwrap());
            assert_eq!(
                (status.mistakes.len(), status.obstacles.len()),
                (mistake.len().min(1), methods.is_empty().into())
            );
            assert!(status.mistakes.concat().contains(mistake), "{:?}", status.mistakes);
        }
    }
}
