//! Sources that are moved while they are copied.

use testkit::FileSpec;

use super::distcp;
use crate::clusters::{FAR, NEAR};
use crate::command::{Ended, SLOW_FILE};
use crate::spot::Spot;

/// Makes the change while `slow` is being read. The target's parent has no other run's staging.
fn during(flags: &str, paths: &[&Spot], change: impl Fn()) -> Ended {
    let parent = paths[paths.len() - 1].parent();
    let is_staging = || parent.exists() && parent.files().iter().any(|name| name.contains(".howdah-run"));
    let run = distcp(&format!("-m 1 -bandwidth 0.5 {flags}"), paths).start().pause_when(is_staging);
    change();
    run.resume()
}

fn sources() -> Spot {
    let top = Spot::on(&NEAR).with(&["b/z/keep", "b/other"]);
    top.write("a/slow", FileSpec::new(SLOW_FILE));
    top
}

#[test]
fn nothing_is_deleted_once_the_arguments_stand_for_other_sources() {
    for renames in [&[("b/z", "b/y")][..], &[("b/z/keep", "b/kept")], &[("b", "c")], &[("b", "c"), ("spare", "b")]] {
        let (top, target) = (sources().with(&["spare/other"]), Spot::on(&FAR).with(&["z/keep", "extra"]));
        let change = || renames.iter().for_each(|(from, to)| top.judge.rename(&top.at(from), &top.at(to)));
        during("-update -delete", &[&top.join("a"), &top.join("b"), &target], change).exits(25).says("sources changed");
        assert!(target.join("z/keep").exists() && target.join("extra").exists(), "{renames:?}");
    }
}

#[test]
fn a_source_that_is_rotated_away_does_not_empty_the_target() {
    let (top, target) = (sources(), Spot::on(&FAR).with(&["old"]));
    let rotate = || {
        top.judge.rename(&top.at("a"), &top.at("a.1"));
        top.judge.mkdir(&top.at("a"));
    };
    during("-update -delete", &[&top.join("a"), &target], rotate).exits(25).says("nothing was deleted");
    assert!(target.join("old").exists());
}

#[test]
fn a_named_source_that_is_renamed_fails_the_run_and_a_match_that_is_deleted_does_not() {
    let (top, target) = (sources(), Spot::on(&FAR).with(&["old"]));
    during("", &[&top.join("a"), &target], || top.judge.rename(&top.at("a"), &top.at("c"))).exits(25);

    let [(top, target), (other, whole)] = [(); 2].map(|()| (sources().with(&["a/later"]).join("a"), Spot::on(&FAR)));
    let rename = || top.judge.rename(&top.at("slow"), &top.at("new"));
    during("-atomic", &[&top.join("*"), &target], rename).exits(25).says("is new");
    assert!(!target.exists());
    let other = other.with(&["more"]);
    during("", &[&other.join("*"), &whole], || other.judge.delete(&other.at("slow"))).exits(0).says("gone before");
    assert_eq!(whole.files(), ["later", "more"]);
}
