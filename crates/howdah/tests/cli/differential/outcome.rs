//! Runs one tool, and gathers all that a script could then see.

use std::collections::BTreeMap;

use testkit::{Kind, ListedFile};

use super::nodes::{END_OF_SET_UP, below};
use super::scenario::Scenario;
use super::world::{CLUSTER, Entries, Side, World};
use crate::command::howdah;

/// All but the bandwidth.
const COUNTERS: [&str; 8] = [
    "Files Copied",
    "Files Skipped",
    "Files Failed",
    "Bytes Copied",
    "Bytes Expected",
    "Bytes Skipped",
    "Bytes Failed",
    "DIR_COPY",
];

pub struct Outcome {
    pub code: i32,
    pub stderr: String,
    pub counters: BTreeMap<&'static str, u64>,
    /// Without the directories of `-log` and `-xtrack`.
    pub entries: Entries,
    /// What those directories say.
    pub records: Vec<String>,
}

pub fn build(seed: u64, side: Side, scenario: &Scenario) -> World {
    let mut world = World::new(seed, side, scenario.user);
    scenario.steps(side).for_each(|step| world.apply(step));
    world
}

/// A time is one that was planted, or else just now.
pub fn time(millis: i64) -> String {
    if millis < END_OF_SET_UP { millis.to_string() } else { "now".into() }
}

impl Outcome {
    pub fn of(world: &World, side: Side, scenario: &Scenario) -> Outcome {
        let words = Vec::from_iter(scenario.arguments(side).map(|word| world.expand(word)));
        let (code, stderr) = match side {
            Side::Java => {
                let words = Vec::from_iter(words.iter().map(String::as_str));
                let output = world.judge.as_user(scenario.user).distcp(&words);
                (output.code.into(), output.stderr)
            }
            Side::Howdah => {
                let command = howdah(["distcp"]).args(words).env([("HADOOP_CONF_DIR", CLUSTER.conf_dir())]);
                let ended = command.as_user(scenario.user).run();
                (ended.code.expect("no signal ends howdah"), ended.stderr)
            }
        };
        let value = |name| stderr.lines().find_map(|it| it.trim().strip_prefix(name)?.strip_prefix('=')?.parse().ok());
        let counters = COUNTERS.into_iter().filter_map(|name| Some((name, value(name)?))).collect();
        let is_own = |path: &str| below(path, "log").or(below(path, "disk/track")).is_some();
        let (own, entries): (Entries, _) = world.describe().into_iter().partition(|(path, _)| is_own(path));
        // DistCp forgets to remove one of its work files.
        let files = own.iter().filter(|(path, entry)| entry.kind == Kind::File && !path.ends_with(".seq_sorted"));
        let records = files.flat_map(|(path, _)| records(world, path, scenario));
        let mut records = Vec::from_iter(records.map(|record| world.contract(&record)));
        records.sort();
        Outcome { code, stderr, counters, entries, records }
    }
}

fn records(world: &World, path: &str, scenario: &Scenario) -> Vec<String> {
    if path.ends_with(".seq") {
        let show = |(index, file): (usize, ListedFile)| {
            let ListedFile { key, uri, length, is_directory, mode, owner, group, modified } = file;
            let size = (!is_directory).then(|| (length, time(modified)));
            // DistCp lists the target before it gives directories their attributes.
            let access = (!is_directory || path.contains("source")).then(|| format!("{mode:o} {owner}:{group}"));
            format!("{path} {index:02} {key}: {uri} {size:?} {access:?}")
        };
        return world.judge.copy_listing(&world.at(path)).into_iter().enumerate().map(show).collect();
    }
    if !path.starts_with("log/part-m-") {
        return vec![path.into()];
    }
    let text = String::from_utf8(world.judge.read(&world.at(path))).unwrap();
    // The rest is a stack trace, a cause in each tool's own words, or DistCp's work directory.
    let lines = text.lines().filter(|line| ["SKIP: ", "FAIL: ", "FILE_"].iter().any(|it| line.starts_with(it)));
    let end = |line: &str| line.find(" - ").or(line.find(" --> ").filter(|_| scenario.has("-atomic")));
    lines.map(|line| line[..end(line).unwrap_or(line.len())].to_owned()).collect()
}
