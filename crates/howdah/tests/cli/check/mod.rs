//! `howdah check`. Wherever it can be, its verdict is held against a real backup of the same job.

mod buckets;
mod clusters;
mod mirrors;
mod repositories;
mod secure;

use std::ffi::OsString;

use serde_json::Value;

use crate::command::{Howdah, howdah};
use crate::spot::Spot;

const CONTINUOUS: &str = "continuous = true\nschedule = \"0 * * * *\"";
const KEEP: &str = "keep = { last = 5 }";

/// A configuration file, and the environment in which it is used.
struct Jobs {
    file: String,
    env: Vec<(&'static str, OsString)>,
}

struct Checked(Value);

fn job(name: &str, source: &str, target: &str, more: &str) -> String {
    format!("[job.{name}]\nsource = {source:?}\ntarget = {target:?}\n{more}\n")
}

impl Jobs {
    fn of(text: &str) -> Jobs {
        let file = Spot::local();
        std::fs::write(file.on_disk(), text).unwrap();
        Jobs { file: file.url, env: Vec::new() }
    }

    /// With one job, called `a`.
    fn one(source: &str, target: &str, more: &str) -> Jobs {
        Jobs::of(&job("a", source, target, more))
    }

    fn env(mut self, variables: impl IntoIterator<Item = (&'static str, impl Into<OsString>)>) -> Jobs {
        self.env.extend(variables.into_iter().map(|(name, value)| (name, value.into())));
        self
    }

    fn run_by(self, user: &str) -> Jobs {
        self.env([("HADOOP_USER_NAME", user)])
    }

    fn command(&self, words: &[&str]) -> Howdah {
        howdah(words).args(["--config", &self.file]).env(self.env.clone())
    }

    #[track_caller]
    fn check(&self, code: i32) -> Checked {
        Checked::new(self.command(&["check"]).report(code))
    }

    /// The check passes, and then so does the backup.
    #[track_caller]
    fn passes(&self) -> Checked {
        let checked = self.check(0);
        self.command(&["backup", "a"]).run().exits(0);
        checked
    }

    /// The check fails for this need, and then so does the backup.
    #[track_caller]
    fn fails(&self, need: &str, words: &str) -> Checked {
        let checked = self.check(1);
        checked.finds("failed", need, words);
        let backup = self.command(&["backup", "a"]).run();
        assert_ne!(backup.code, Some(0), "the backup worked after all: {:#}", checked.0);
        checked
    }
}

impl Checked {
    #[track_caller]
    fn new(report: Value) -> Checked {
        let checked = Checked(report);
        let has_no_fix = |it: &&Value| it["result"] != "ok" && it["fix"].as_str().is_none_or(str::is_empty);
        assert_eq!(checked.findings().find(has_no_fix), None);
        checked
    }

    fn findings(&self) -> impl Iterator<Item = &Value> {
        let sections = ["clusters", "jobs"].into_iter().flat_map(|list| self.0[list].as_array().unwrap());
        sections.flat_map(|section| section["findings"].as_array().unwrap())
    }

    /// Returns the fix of a finding that has these words, or whose fix has.
    #[track_caller]
    fn finds(&self, result: &str, need: &str, words: &str) -> &str {
        let has_them = |it: &Value| ["text", "fix"].iter().any(|key| it[key].as_str().unwrap_or("").contains(words));
        let found = self.findings().find(|it| it["result"] == result && it["need"] == need && has_them(it));
        found.unwrap_or_else(|| panic!("no {result} {need} {words:?} in {:#}", self.0))["fix"].as_str().unwrap_or("")
    }

    #[track_caller]
    fn assert_all_ok(&self) {
        // Other tests damage replicas on the shared clusters, and the check is right to note that.
        let is_others =
            |it: &Value| it["text"].as_str().is_some_and(|text| text.starts_with("blocks that have no replica"));
        assert!(self.findings().all(|it| it["result"] == "ok" || is_others(it)), "{:#}", self.0);
    }

    /// The things of one kind that no job saves.
    fn uncovered(&self, kind: &str) -> Vec<&str> {
        let gaps = self.0["uncovered"].as_array().unwrap().iter().filter(|gap| gap["kind"] == kind);
        gaps.flat_map(|gap| gap["things"].as_array().unwrap()).map(|thing| thing.as_str().unwrap()).collect()
    }
}

#[test]
fn a_mistake_in_the_configuration_is_named_before_anything_is_tried() {
    let one = |more| Jobs::one("./from", "./to", more);
    one("exlude = []").command(&["check"]).run().exits(2).says("line 4").says("exclude");
    one("schedule = \"soon\"").command(&["check"]).run().exits(2).says("soon");
    one("").command(&["check", "b"]).run().exits(2).says("only [a]");
    Jobs::of("").command(&["check"]).run().exits(2).says("no jobs");
    let with_a_secret = Jobs::one("./from", "s3://id:hush@bucket/x", "").command(&["check"]).run();
    assert!(!format!("{:?}", with_a_secret.exits(2)).contains("hush"));
}
