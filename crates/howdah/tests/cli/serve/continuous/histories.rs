//! Random histories, followed by a service that is killed at random moments. A seed decides the changes and the moments.

use std::collections::{HashMap, HashSet};
use std::panic::{self, AssertUnwindSafe};
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use testkit::{Entry, Kind};

use super::{Followed, catch_up, data_of, stop};
use crate::backups::{change, name_of, snapshot};
use crate::clusters::{FAR, NEAR};
use crate::soak::seeds;
use crate::spot::Spot;

const ROUNDS_FOR_A_SEED: u32 = 3;

#[test]
fn every_point_equals_its_sources_snapshot_and_no_version_is_lost() {
    for seed in seeds(0..1) {
        if panic::catch_unwind(AssertUnwindSafe(|| history(&mut Rng::with_seed(seed)))).is_err() {
            panic!("seed {seed} failed; repeat it with `cargo xtask soak --test following {seed}..{}`", seed + 1);
        }
    }
}

fn history(random: &mut Rng) {
    let (source, lengths) = (Spot::on(&NEAR).with(&["still"]), &mut HashSet::new());
    change(&source, 10, lengths, random);
    let job = Followed::between(source.clone(), Spot::on(&FAR), "", Vec::new());
    let (mut seen, mut point) = (Versions::default(), job.points()[0]["name"].as_str().unwrap().to_owned());
    for _ in 0..ROUNDS_FOR_A_SEED {
        for _ in 0..random.u8(1..4) {
            let served = job.start();
            for _ in 0..3 {
                change(&source, random.usize(1..6), lengths, random);
                sleep(Duration::from_millis(random.u64(..300)));
            }
            if random.bool() {
                assert!(!served.log().contains("replication stopped"));
                served.kill();
                // A call that it had sent may still land.
                sleep(Duration::from_millis(200));
            } else {
                let is_whole = catch_up(&served)["failed"] == 0;
                stop(served);
                assert!(!is_whole || lacks_only_what_is_held_back(&job, &point));
            }
            seen.add(&job.mirror);
            change(&source, random.usize(..3), lengths, random);
        }
        let report = job.back_up(&["--allow-mass-delete"]);
        assert!(report["saved"].is_null() && report["compared"].is_null(), "{report}");
        point = name_of(&report);
    }
    let mut kept = Versions::default();
    job.points().iter().for_each(|point| kept.add(&snapshot(&job.mirror, point["name"].as_str().unwrap())));
    for (name, bytes) in seen.0.values() {
        assert!(kept.0.values().any(|(_, whole)| whole.starts_with(bytes)), "a version of {name} is in no point");
    }
    job.howdah("verify", &["--all"]).report(0);
}

/// By their digests, each with a name that it has had.
#[derive(Default)]
struct Versions(HashMap<Option<String>, (String, Vec<u8>)>);

impl Versions {
    fn add(&mut self, spot: &Spot) {
        for (name, file) in data_of(spot).files() {
            self.0.entry(file.digest.clone()).or_insert_with(|| (name.into(), spot.judge.read(&spot.at(name))));
        }
    }
}

/// A file may be held back only by one that the point lacks, or by a name that another kind has.
fn lacks_only_what_is_held_back(job: &Followed, point: &str) -> bool {
    let [source, mirror, point] = [&job.source, &job.mirror, &snapshot(&job.mirror, point)].map(data_of);
    let is_blocked = |name: &str| {
        let above = name.match_indices('/').map(|(end, _)| &name[..end]);
        above.filter_map(|above| mirror.get(above)).any(|entry| entry.kind == Kind::File)
    };
    let version = |entry: &Entry| (entry.digest.clone(), entry.modified);
    for (name, file) in source.files() {
        let is_right = match mirror.get(name) {
            None => is_blocked(name),
            Some(copy) if copy.kind != Kind::File || copy.digest == file.digest => true,
            // It may have been renamed here, and then it is another file than the point's.
            Some(copy) => point.get(name).map(version) != Some(version(copy)),
        };
        if !is_right {
            eprintln!("{name} is {file:?}, and in the mirror {:?}", mirror.get(name));
            return false;
        }
    }
    true
}
