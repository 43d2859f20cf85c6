//! All that a seed decides: what is there, the command, and what howdah must do where DistCp is no guide.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::world::{SUPERUSER, Side, Step};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Promise {
    #[default]
    AsJava,
    /// An exit code that is not 0, and nothing changed.
    Refusal,
    /// Exit 25, with nothing deleted and no file in part.
    Failure,
    /// Exit 0, with as many whole files as fit.
    Within { files: u64, bytes: u64 },
    /// The target has the names and bytes of this directory. DistCp is a guide to the rest if it gets that far.
    Equals(String),
}

/// What is for one side alone has that side with it.
#[derive(Default)]
pub struct Scenario {
    pub user: &'static str,
    pub umask: Option<u16>,
    pub steps: Vec<(Option<Side>, Step)>,
    properties: Vec<(Option<Side>, String)>,
    words: Vec<(Option<Side>, String)>,
    pub target: String,
    /// The source of each path in the target.
    pub landing: BTreeMap<String, String>,
    pub promise: Promise,
    /// Paths that DistCp may delete, and howdah must not.
    pub spared: BTreeSet<String>,
    /// Files that DistCp gives their sources' times, and howdah must not.
    pub unstamped: BTreeSet<String>,
    /// Paths that cannot be copied, and so must stay as they are.
    pub doomed: BTreeSet<String>,
    pub labels: BTreeSet<String>,
}

fn for_side<T>(items: &[(Option<Side>, T)], side: Side) -> impl Iterator<Item = &T> {
    items.iter().filter(move |(only, _)| only.is_none_or(|only| only == side)).map(|(_, item)| item)
}

impl Scenario {
    pub fn new(target: &str) -> Scenario {
        Scenario { user: SUPERUSER, target: target.into(), ..Scenario::default() }
    }

    pub fn label(&mut self, label: &str) {
        self.labels.insert(label.into());
    }

    pub fn has(&self, label: &str) -> bool {
        self.labels.contains(label)
    }

    pub fn has_a_local_side(&self) -> bool {
        self.has("a local source") || self.has("a local target")
    }

    pub fn hazard(&mut self, label: &str, promise: Promise) {
        self.label(label);
        if self.promise != Promise::Refusal {
            self.promise = promise;
        }
    }

    pub fn step(&mut self, step: Step) {
        self.steps.push((None, step));
    }

    /// Generic options, which come first whenever they are added.
    pub fn generic(&mut self, only: Option<Side>, words: &str) {
        self.properties.extend(words.split(' ').map(|word| (only, word.to_owned())));
    }

    pub fn set(&mut self, key: &str, value: impl fmt::Display) {
        self.label(key);
        self.generic(None, &format!("-D{key}={value}"));
    }

    /// A flag and its values, with spaces between.
    pub fn flag(&mut self, words: &str) {
        self.flag_for(None, words);
    }

    pub fn flag_for(&mut self, only: Option<Side>, words: &str) {
        if only != Some(Side::Java) {
            self.label(words.split(' ').next().unwrap());
        }
        self.words.splice(..0, words.split(' ').map(|word| (only, word.to_owned())));
    }

    /// It comes after all flags, and after the paths so far.
    pub fn path(&mut self, word: impl Into<String>) {
        self.path_for(None, word.into());
    }

    pub fn path_for(&mut self, only: Option<Side>, word: String) {
        self.words.push((only, word));
    }

    pub fn steps(&self, side: Side) -> impl Iterator<Item = &Step> {
        for_side(&self.steps, side)
    }

    pub fn arguments(&self, side: Side) -> impl Iterator<Item = &String> {
        for_side(&self.properties, side).chain(for_side(&self.words, side))
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [ours, theirs] = [Side::Howdah, Side::Java].map(|side| Vec::from_iter(self.arguments(side)));
        write!(f, "{ours:?} as {}, expecting {:?}", self.user, self.promise)?;
        if ours != theirs {
            write!(f, "\n  Java's arguments: {theirs:?}")?;
        }
        let changes = self.steps(Side::Howdah).filter(|step| !matches!(step, Step::Plant(_)));
        write!(f, "\n  after {:?}", Vec::from_iter(changes))
    }
}
