//! Runs that write to one target at once, and what new files inherit there.

use testkit::FileSpec;

use super::distcp;
use crate::clusters::{FAR, NEAR};
use crate::command::SLOW_FILE;
use crate::spot::{Spot, pair};

fn is_staging(target: &Spot) -> bool {
    target.exists() && target.files().iter().any(|name| name.starts_with(".howdah-run-"))
}

#[test]
fn two_runs_fill_one_target_and_even_one_new_directory() {
    let ((slow, target), quick) = (pair(&[]), Spot::on(&NEAR).with(&["d/quick", "d/both"]));
    slow.write("d/both", FileSpec::new(SLOW_FILE / 4));
    slow.write("d/slow", FileSpec::new(SLOW_FILE / 4));
    slow.write("e/slow", FileSpec::new(SLOW_FILE));
    let first = distcp("-update -m 3 -bandwidth 0.2", &[&slow, &target]).start().pause_when(|| is_staging(&target));
    distcp("-update", &[&quick, &target]).run().exits(0);
    assert!(is_staging(&target));
    first.resume().exits(0);
    assert_eq!(target.files(), ["d/both", "d/quick", "d/slow", "e/slow"]);
    assert_eq!(target.list()["d/both"].length, SLOW_FILE / 4);
}

#[test]
fn the_next_run_clears_what_a_killed_one_left() {
    let (source, target) = pair(&[]);
    source.write("slow", FileSpec::new(SLOW_FILE));
    for (from, to) in [(&source, &target), (&source.join("slow"), &target.join("again"))] {
        distcp("-update -m 1 -bandwidth 0.5", &[from, to]).start().pause_when(|| is_staging(&target)).kill();
        distcp("-update", &[from, to]).run().exits(0);
    }
    assert_eq!(Vec::from_iter(target.list().keys().map(String::as_str)), ["", "again", "slow"]);
}

#[test]
fn new_files_inherit_from_their_own_directory() {
    let (source, target) = (Spot::on(&NEAR).with(&["top", "team/a", "team/d/b"]), Spot::on(&FAR).with(&["team/old"]));
    target.judge.set_owner(&target.at("team"), "ann", "team");
    target.judge.add_acl(&target.at("team"), "default:user:bob:rwx");
    distcp("-update", &[&source, &target]).run().exits(0);
    let tree = target.describe();
    for (name, inherits) in [("top", false), ("team/a", true), ("team/d", true), ("team/d/b", true)] {
        let has_acl = tree[name].acl.contains(&"user:bob:rwx".to_owned());
        assert_eq!((tree[name].group == "team", has_acl), (inherits, inherits), "{name}");
    }
    assert_eq!(target.files(), ["team/a", "team/d/b", "team/old", "top"]);
}
