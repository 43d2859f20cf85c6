//! Plays a round, and says what howdah did wrong.

use std::collections::BTreeSet;

use testkit::{Entry, Kind};

use super::nodes::{ancestors, below, parent};
use super::outcome::{Outcome, build, time};
use super::scenario::{Promise, Scenario};
use super::world::{Entries, Side, is_local};

const FAILED: i32 = 25;

struct Round<'a> {
    scenario: &'a Scenario,
    before: Entries,
    ours: Outcome,
    faults: Vec<String>,
}

pub fn faults(seed: u64, scenario: &Scenario) -> Vec<String> {
    let world = build(seed, Side::Howdah, scenario);
    let before = world.describe();
    let goal = match &scenario.promise {
        Promise::Equals(goal) => Entries::clone(&world.judge.describe(&world.at(goal))),
        _ => Entries::new(),
    };
    let mut round = Round { scenario, before, ours: Outcome::of(&world, Side::Howdah, scenario), faults: Vec::new() };
    let java = || Outcome::of(&build(seed, Side::Java, scenario), Side::Java, scenario);
    match scenario.promise {
        Promise::AsJava => round.agrees_with(java()),
        Promise::Refusal => {
            round.require(round.ours.code != 0, || "it was not refused".into());
            round.changed_nothing();
        }
        Promise::Failure => {
            // Two sources that share a name, or a file as the target, may stop the run first.
            round.require([FAILED, 254, 255].contains(&round.ours.code), || "it did not fail".into());
            round.lost_nothing();
        }
        Promise::Within { files, bytes } => round.stayed_within(files, bytes),
        Promise::Equals(_) => round.reached(&goal, java),
    }
    if !round.faults.is_empty() {
        round.faults.push(format!(
            "howdah exited with {}: {:.900}",
            round.ours.code,
            round.ours.stderr.replace('\n', " | ")
        ));
    }
    round.faults
}

fn content(entry: &Entry) -> (Kind, u64, Option<&str>) {
    (entry.kind, entry.length, entry.digest.as_deref())
}

impl Round<'_> {
    fn require(&mut self, holds: bool, fault: impl FnOnce() -> String) {
        self.faults.extend((!holds).then(fault));
    }

    fn exits(&mut self, code: i32) {
        self.require(self.ours.code == code, || format!("the exit code is not {code}"));
    }

    fn agrees_with(&mut self, java: Outcome) {
        if self.ours.code != java.code {
            let causes = java.stderr.lines().filter(|line| line.contains("Exception") || line.contains("Invalid"));
            return self.faults.push(format!("DistCp exited with {}: {:.900}", java.code, String::from_iter(causes)));
        }
        match java.code {
            0 => self.has_results_of(java),
            FAILED if !self.scenario.landing.is_empty() => self.lost_nothing(),
            _ => self.changed_nothing(),
        }
    }

    fn has_results_of(&mut self, Outcome { counters, mut entries, records, .. }: Outcome) {
        for path in &self.scenario.spared {
            entries.entry(path.clone()).or_insert_with(|| self.before[path].clone());
        }
        for path in &self.scenario.unstamped {
            let (entry, old) = (entries.get_mut(path).expect("it was skipped"), &self.before[path]);
            (entry.modified, entry.accessed) = (old.modified, old.accessed);
        }
        for path in self.scenario.doomed.iter().filter(|_| self.scenario.has("-pp") || self.scenario.has("-pa")) {
            // The old copy of an unreadable file may be closed to those who may not read the source.
            if let Some((entry, ours)) = entries.get_mut(path).zip(self.ours.entries.get(path)) {
                entry.mode &= ours.mode;
                entry.acl.retain(|it| ours.acl.contains(it));
            }
        }
        self.has_entries(&entries);
        let ours = &self.ours;
        if ours.counters != counters {
            self.faults.push(format!("the counters are {:?}, and not {counters:?}", ours.counters));
        }
        if ours.records != records {
            let only = |a: &[String], b: &[String]| Vec::from_iter(a.iter().filter(|it| !b.contains(it)).cloned());
            let (extra, lacking) = (only(&ours.records, &records), only(&records, &ours.records));
            self.faults.push(format!("the log and listings have {extra:?}, and lack {lacking:?}"));
        }
    }

    fn changed_nothing(&mut self) {
        self.has_entries(&self.before.clone());
    }

    fn has_entries(&mut self, expected: &Entries) {
        for path in BTreeSet::from_iter(expected.keys().chain(self.ours.entries.keys())) {
            match (self.ours.entries.get(path), expected.get(path)) {
                (Some(ours), Some(theirs)) => {
                    let pairs = self.aspects(path, ours).into_iter().zip(self.aspects(path, theirs));
                    let unequal = pairs.filter(|(ours, theirs)| ours != theirs);
                    self.faults.extend(unequal.map(|(ours, theirs)| format!("{path:?} has {ours}, and not {theirs}")));
                }
                (Some(_), None) => self.faults.push(format!("{path:?} should not be there")),
                (None, _) => self.faults.push(format!("{path:?} is missing")),
            }
        }
    }

    fn aspects(&self, path: &str, entry: &Entry) -> [String; 9] {
        let scenario = self.scenario;
        let was_open = scenario.has("a source that is open") && self.before.get(path).is_some_and(|it| it.open);
        // Each tool has its own work files, and a directory's time shows when they came and went.
        let is_workplace = below(&scenario.target, path).is_some() || ["", "tmp"].contains(&path);
        let is_loose = entry.kind == Kind::Directory
            && (is_workplace || scenario.spared.contains(path) || self.has_a_clash_in(path))
            && (time(entry.modified) == "now" || self.before.get(path).is_some_and(|it| it.modified == entry.modified));
        // Any reader may change a local access time.
        let has_access_time = entry.kind == Kind::File && !is_local(path) && !scenario.has("a local source");
        [
            format!("content {:?}", content(entry)),
            format!("checksum {:?}", entry.checksum.as_ref().filter(|_| !was_open)),
            format!("mode {:o}", entry.mode),
            format!("owner {}:{}", entry.owner, entry.group),
            format!("time {}", if is_loose { "of its own".into() } else { time(entry.modified) }),
            format!("access time {:?}", has_access_time.then(|| time(entry.accessed))),
            format!("{} replicas of blocks of {}", entry.replication, entry.block_size),
            format!("ACL {:?} and xattrs {:?}", entry.acl, entry.xattrs),
            format!("an open state of {}", entry.open && !was_open),
        ]
    }

    fn source_of(&self, path: &str) -> Option<&Entry> {
        self.before.get(self.scenario.landing.get(path)?)
    }

    fn is_a_clash(&self, path: &str) -> bool {
        self.source_of(path).zip(self.before.get(path)).is_some_and(|(source, old)| source.kind != old.kind)
    }

    fn has_a_clash_in(&self, directory: &str) -> bool {
        self.before.keys().any(|path| parent(path) == directory && self.is_a_clash(path))
    }

    /// What a run that stops part-way promises: each path is as it was, or a whole copy of its source.
    fn lost_nothing(&mut self) {
        let scenario = self.scenario;
        for path in BTreeSet::from_iter(self.before.keys().chain(self.ours.entries.keys())) {
            let (old, now) = (self.before.get(path).map(content), self.ours.entries.get(path).map(content));
            let is_copy = now.is_some() && now == self.source_of(path).map(content) && !scenario.doomed.contains(path);
            let is_parent = old.is_none() && below(&scenario.target, path).is_some();
            let was_replaced = scenario.has("-delete") && ancestors(parent(path)).any(|it| self.is_a_clash(it));
            if now != old && !is_copy && !is_parent && !was_replaced {
                self.faults.push(format!("{path:?} was {old:?}, and is {now:?}"));
            }
        }
    }

    fn stayed_within(&mut self, files: u64, bytes: u64) {
        self.exits(0);
        self.lost_nothing();
        let wanted = self.scenario.landing.keys().filter_map(|path| Some((path, self.source_of(path)?)));
        let wanted = wanted.filter(|(_, source)| source.kind == Kind::File);
        let (copied, left): (Vec<_>, Vec<_>) = wanted.partition(|(path, _)| self.ours.entries.contains_key(*path));
        let (count, size) = (copied.len() as u64, copied.iter().map(|(_, source)| source.length).sum::<u64>());
        let fits_another = count < files && left.iter().any(|(_, source)| size + source.length <= bytes);
        self.require(count <= files && size <= bytes && !fits_another, || {
            format!("it copied {count} files, {size} bytes")
        });
    }

    /// howdah compares the whole trees and deletes last, which shows in directories alone.
    fn with_our_directories(&self, goal: &Entries, mut java: Outcome) -> Outcome {
        let has = |label| self.scenario.has(label);
        for (path, entry) in java.entries.iter_mut().filter(|(_, entry)| entry.kind == Kind::Directory) {
            let Some((inside, ours)) = path.strip_prefix("dst/").zip(self.ours.entries.get(path)) else { continue };
            // It mends a time that DistCp's own renames have changed.
            if has("-pt") {
                entry.modified = goal[inside].modified;
            }
            // A directory that was deleted and made again is still the old one, in all that -p does not name.
            if has("history: delete") || has("history: replace") {
                entry.xattrs.extend(
                    ours.xattrs
                        .clone()
                        .into_iter()
                        .filter(|(name, _)| !goal[inside].xattrs.contains_key(name) || !has("-px")),
                );
                entry.owner = if has("-pu") { &entry.owner } else { &ours.owner }.clone();
                entry.mode = if has("-pp") || has("-pa") { entry.mode } else { ours.mode };
                entry.acl = if has("-pa") { &entry.acl } else { &ours.acl }.clone();
                entry.modified = if has("-pt") { entry.modified } else { ours.modified };
            }
        }
        java
    }

    fn reached(&mut self, goal: &Entries, java: impl FnOnce() -> Outcome) {
        let wanted = Vec::from_iter(goal.iter().map(|(path, entry)| (path.as_str(), content(entry))));
        let is_reached = |outcome: &Outcome| {
            let inside = |path| below(path, "dst").map(|rest| rest.trim_start_matches('/'));
            let held = outcome.entries.iter().filter_map(|(path, entry)| Some((inside(path)?, content(entry))));
            outcome.code == 0 && held.eq(wanted.iter().copied())
        };
        self.require(is_reached(&self.ours), || "the target is not the snapshot".into());
        if !self.scenario.has("a snapshot with only the right name") {
            match java() {
                java if is_reached(&java) => self.has_results_of(self.with_our_directories(goal, java)),
                java => println!("DistCp missed the snapshot, and exited with {}", java.code),
            }
        }
    }
}
