//! How many rounds drew each flag, situation and hazard.

use std::collections::BTreeMap;
use std::fmt;

use super::scenario::Scenario;

const WORDS: &str = "-update -overwrite -append -delete -skipcrccheck -updateRoot -i -f -filters -atomic -tmp -log -v \
    -xtrack -diff -rdiff -p -pr -pb -pu -pg -pp -pc -pa -px -pt -pe -m -bandwidth -copybuffersize -strategy \
    -numListstatusThreads -useiterator -direct -blocksperchunk -async -filelimit -sizelimit -conf -fs dfs.blocksize \
    dfs.replication fs.permissions.umask-mode distcp.update.modification.time";
const SITUATIONS: &[&str] = &[
    "several sources",
    "a glob",
    "a source named twice",
    "nothing to copy, and no target",
    "a snapshot as the source",
    "a relative path",
    "a trailing slash",
    "a local source",
    "a local target",
    "a missing target",
    "missing parents",
    "a file as the target",
    "a directory as the target",
    "a clash of kinds",
    "an unreadable file",
    "an unreadable file, with -i",
    "an owner that cannot be kept",
    "a mistake",
    "a target that has changed",
    "a wrong snapshot",
    "history: create",
    "history: append",
    "history: delete",
    "history: replace",
    "history: chmod",
    "history: swap",
    "history: rename",
    "history: a name reused",
    "history: a directory moved under its child or its name",
    // Hazards, and where howdah may differ.
    "another block size",
    "a clash of kinds, with -delete",
    "a group or default ACL to inherit",
    "other data, and no checksums",
    "a source that is open",
    "a directory that cannot be listed",
    "-delete, and an empty source",
    "-delete, and one file",
    "-delete, and a filter for the source alone",
    "-delete, and a filtered file in a directory that goes",
    "-atomic, and a failure",
    "-pt, and a skipped file with other data",
    "a snapshot with only the right name",
    "-diff, and a replaced file that cannot be read",
    "missing filters",
    "a missing -conf",
    "a flag after the paths",
];

pub struct Tally(BTreeMap<&'static str, u32>);

impl Tally {
    pub fn new() -> Tally {
        Tally(WORDS.split(' ').chain(SITUATIONS.iter().copied()).map(|label| (label, 0)).collect())
    }

    pub fn add(&mut self, scenario: &Scenario) {
        for label in &scenario.labels {
            *self.0.get_mut(label.as_str()).unwrap_or_else(|| panic!("the tally lacks {label:?}")) += 1;
        }
    }

    pub fn never_drawn(&self) -> Vec<&str> {
        self.0.iter().filter(|(_, rounds)| **rounds == 0).map(|(label, _)| *label).collect()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(label, rounds)| writeln!(f, "{rounds:5} {label}"))
    }
}
