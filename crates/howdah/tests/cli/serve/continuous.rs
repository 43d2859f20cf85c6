//! Continuous replication.

mod changes;
mod fallback;
mod histories;
mod keeping;
mod secure;
mod strangers;
mod takeover;

use jiff::Timestamp;
use serde_json::Value;
use testkit::{Aspect, Tree};

use super::{NEVER, Served, Site, job};
use crate::backups::{ASPECTS, name_of, snapshot};
use crate::command::Howdah;
use crate::spot::{Spot, pair};

const JOB: &str = "followed";
/// With these beside them, a few files can change without being much of a tree.
const BALLAST: u32 = 20;

/// A job that has its first point.
struct Followed {
    source: Spot,
    mirror: Spot,
    site: Site,
    variables: Vec<(&'static str, String)>,
}

fn data_of(spot: &Spot) -> Tree {
    let mut tree = spot.describe();
    tree.retain(|name, _| name.split('/').next() != Some(".howdah"));
    tree
}

fn with_ballast(source: Spot) -> Spot {
    source.judge.write_tree(&source.at("ballast"), BALLAST, BALLAST, testkit::FileSpec::new(2000));
    source
}

impl Followed {
    fn new(files: &[&str], settings: &str) -> Followed {
        let (source, mirror) = pair(files);
        Followed::between(with_ballast(source), mirror, settings, Vec::new())
    }

    fn between(source: Spot, mirror: Spot, settings: &str, variables: Vec<(&'static str, String)>) -> Followed {
        let settings = format!("continuous = true\nschedule = '{NEVER}'\ncompare_every = 'never'\n{settings}");
        let followed = Followed { site: Site::new(&job(JOB, &source, &mirror, &settings)), source, mirror, variables };
        followed.howdah("backup", &[]).report(0);
        followed
    }

    fn howdah(&self, command: &str, options: &[&str]) -> Howdah {
        self.site.howdah(&[command, JOB]).args(options).env(self.variables.clone())
    }

    /// Returns once it has caught up.
    fn serve(&self) -> Served {
        let served = self.start();
        catch_up(&served);
        served
    }

    fn start(&self) -> Served {
        self.site.serve_by(self.site.howdah(&["serve", "--listen", "127.0.0.1:0"]).env(self.variables.clone()))
    }

    /// Returns the record of how far it came. A stop does not wait for that on a machine that is very busy.
    fn follow_for_a_moment(&self) -> Spot {
        let record = self.mirror.join(".howdah/following/position.json");
        testkit::wait_until("a stop has left a position", || {
            let served = self.serve();
            self.source.judge.set_xattr(&self.source.path, "user.moment", "1");
            catch_up(&served);
            stop(served);
            record.exists()
        });
        record
    }

    /// Makes a point by hand, and has the judge compare it with its source's snapshot.
    #[track_caller]
    fn back_up(&self, options: &[&str]) -> Value {
        let report = self.howdah("backup", options).report(0);
        let [source, copy] = [&self.source, &self.mirror].map(|side| data_of(&snapshot(side, &name_of(&report))));
        source.assert_same(&copy, ASPECTS);
        let (listed, bytes) = (self.points().pop().unwrap(), copy.files().map(|(_, file)| file.length).sum::<u64>());
        assert_eq!([&listed["files"], &listed["bytes"]], [&Value::from(copy.files().count()), &bytes.into()]);
        report
    }

    fn points(&self) -> Vec<Value> {
        serde_json::from_value(self.howdah("points", &[]).report(0)).unwrap()
    }

    fn states(&self) -> Vec<Value> {
        self.points().iter().map(|point| point["state"].clone()).collect()
    }

    #[track_caller]
    fn assert_equal(&self) {
        data_of(&self.source).assert_same(&data_of(&self.mirror), ASPECTS);
    }

    #[track_caller]
    fn assert_has(&self, names: &[&str]) {
        for name in names {
            self.source.join(name).describe().assert_same(&self.mirror.join(name).describe(), &[Aspect::Content]);
        }
    }
}

/// Returns what the service says of following, once it says that the mirror has all that the source has now.
#[track_caller]
fn catch_up(served: &Served) -> Value {
    let now = Timestamp::now();
    let mut job = served.wait_for(JOB, |job| {
        job["following"]["caught_up_to"].as_str().is_some_and(|time| time.parse::<Timestamp>().unwrap() > now)
    });
    job["following"].take()
}

/// It must not have stumbled on the way.
#[track_caller]
fn stop(served: Served) {
    let ended = served.stop();
    assert!(!ended.exits(0).stderr.contains("replication stopped"), "{}", ended.stderr);
}
