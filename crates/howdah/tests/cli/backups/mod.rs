//! Mirrors and their restore points.

mod changes;
mod commands;
mod failback;
mod histories;
mod job_file;
mod jobs;
mod making;
mod proof;
mod restoring;
mod retention;
mod several;
mod strangers;

use serde_json::Value;
use testkit::{Aspect, FileSpec, Tree};

pub use self::histories::change;
use crate::command::{Howdah, SLOW_FILE, howdah};
use crate::running::Running;
use crate::spot::{Spot, pair};

/// A diff does not show a directory whose time alone has changed.
pub const ASPECTS: &[Aspect] = &[
    Aspect::Content,
    Aspect::Mode,
    Aspect::Owner,
    Aspect::FileTime,
    Aspect::BlockSize,
    Aspect::Replication,
    Aspect::Acl,
    Aspect::Xattrs,
    Aspect::ErasurePolicy,
];
/// With these beside them, a few files can change without being most of a tree.
const BALLAST: [&str; 10] = ["z/0", "z/1", "z/2", "z/3", "z/4", "z/5", "z/6", "z/7", "z/8", "z/9"];

#[derive(Clone)]
struct Job {
    source: Spot,
    mirror: Spot,
}

fn without_records(mut tree: Tree) -> Tree {
    tree.retain(|name, _| name.split('/').next() != Some(".howdah"));
    tree
}

pub fn snapshot(directory: &Spot, name: &str) -> Spot {
    directory.join(".snapshot").join(name)
}

pub fn snapshots(directory: &Spot) -> Vec<String> {
    let listing = directory.judge.shell(&["-ls", "-C", &directory.at(".snapshot")]).assert_success();
    listing.lines().map(|line| line.rsplit('/').next().unwrap().to_owned()).collect()
}

pub fn name_of(report: &Value) -> String {
    report["point"].as_str().unwrap_or_else(|| panic!("no point in {report}")).to_owned()
}

impl Job {
    fn new(files: &[&str]) -> Job {
        let (source, mirror) = pair(&[files, &BALLAST].concat());
        Job { source, mirror }
    }

    fn swapped(&self) -> Job {
        Job { source: self.mirror.clone(), mirror: self.source.clone() }
    }

    /// By the diff alone, which trees as small as these otherwise never are.
    fn backup(&self, options: &[&str]) -> Howdah {
        howdah(["backup", &self.source.url, &self.mirror.url, "--compare-every", "never"]).args(options)
    }

    /// Makes a point, and has the judge compare it with its source's snapshot.
    #[track_caller]
    fn back_up(&self, options: &[&str]) -> Value {
        let report = self.backup(options).report(0);
        self.assert_faithful(&name_of(&report));
        report
    }

    #[track_caller]
    fn assert_faithful(&self, point: &str) {
        let [source, copy] = [&self.source, &self.mirror].map(|side| without_records(snapshot(side, point).describe()));
        source.assert_same(&copy, ASPECTS);
    }

    /// One of the commands that take the mirror.
    fn ask(&self, command: &str, options: &[&str]) -> Howdah {
        howdah([command, &self.mirror.url]).args(options)
    }

    /// One field of each point.
    fn points(&self, field: &str) -> Vec<Value> {
        self.ask("points", &[]).report(0).as_array().unwrap().iter().map(|point| point[field].clone()).collect()
    }

    /// Stopped in the middle of a new file, with all else that was due done.
    fn paused_backup(&self) -> Running {
        self.source.write("slow", FileSpec::new(SLOW_FILE));
        let records = self.mirror.join(".howdah");
        let left_over = Vec::from_iter(records.staged().into_iter().map(|it| it.path));
        let source = self.source.list();
        let has_the_rest = || {
            let mirror = self.mirror.list();
            let version = |it: &testkit::Entry| (it.length, it.modified);
            source.files().all(|(name, file)| name == "slow" || mirror.get(name).map(version) == Some(version(file)))
        };
        let is_under_way = |it: &Spot| !left_over.contains(&it.path) && it.judge.read(&it.path).len() > 100_000;
        // A call that was sent before the pause can still rename any other file, so no other is read.
        let is_time =
            || self.mirror.exists() && has_the_rest() && matches!(&records.staged()[..], [it] if is_under_way(it));
        self.backup(&[]).slowly().start().pause_when(is_time)
    }
}
