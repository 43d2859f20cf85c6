//! Deletes come last, after a complete listing and a clean copy.

use testkit::FileSpec;

use crate::clusters::{FAR, NEAR};
use crate::command::{Howdah, SLOW_FILE, assert_counts, copy, listed};
use crate::plain_user::copy_as_plain_user;
use crate::spot::{Spot, pair, targets};

const KEPT: &[&str] = &["a", "b", "d/c", "d/d"];

fn mirror(source: &Spot, target: &Spot) -> Howdah {
    copy(source, target).args(["--delete"]).as_user("backup")
}

fn mirrored() -> (Spot, Spot) {
    let (source, target) = pair(KEPT);
    mirror(&source, &target).run().exits(0);
    (source, target)
}

fn in_trash(spot: &Spot) -> Spot {
    Spot { path: format!("/user/backup/.Trash/Current{}", spot.path), ..spot.clone() }
}

#[test]
fn what_only_the_target_has_goes_only_when_asked() {
    let source = Spot::on(&NEAR).with(KEPT);
    for target in [Spot::on(&NEAR), Spot::local()] {
        let target = target.with(&["extra", "d/old/file"]);
        assert_counts(&copy(&source, &target).report(0), [("copied", 4), ("deleted", 0)]);
        assert_counts(&mirror(&source, &target).report(0), [("deleted", 2)]);
        target.assert_copy_of(&source);
    }
    assert!(!NEAR.judge().exists("/user/backup/.Trash"));
}

#[test]
fn deletes_go_to_the_trash_and_overwrite_nothing_there() {
    let (source, target) = mirrored();
    for count in 1..=2 {
        let doomed = target.clone().with(&["d/extra"]).describe()["d/extra"].digest.clone();
        mirror(&source, &target).run().exits(0);
        target.assert_copy_of(&source);
        let trash = in_trash(&target).describe();
        assert_eq!(trash.files().count(), count);
        assert!(trash.files().any(|(_, file)| file.digest == doomed));
    }
}

#[test]
fn deleting_most_of_a_target_is_refused_before_anything_changes() {
    let (source, target) = pair(&["new"]);
    let target = target.with(KEPT);
    let before = target.describe();
    mirror(&source, &target).run().exits(3).says("4 of its 4 files").says("--allow-mass-delete");
    before.assert_same(&target.describe(), testkit::Aspect::HDFS);
    mirror(&source, &target).args(["--allow-mass-delete"]).run().exits(0);
    target.assert_copy_of(&source);
}

#[test]
fn an_empty_or_missing_source_deletes_nothing() {
    let (source, target) = (Spot::on(&NEAR), Spot::on(&FAR).with(KEPT));
    mirror(&source, &target).run().exits(3).says("no such file");
    mirror(&source, &target).args(["--allow-mass-delete"]).run().exits(3);
    source.judge.mkdir(&source.path);
    mirror(&source, &target).run().exits(3).says("the source is empty");
    assert_eq!(target.files(), KEPT);
    mirror(&source, &target).args(["--allow-mass-delete"]).run().exits(0);
    assert!(target.list().names().is_empty());
}

#[test]
fn an_unreadable_directory_is_not_taken_for_an_empty_one() {
    let (source, target) = mirrored();
    let (source, target) = (source.with(&["new"]), target.with(&["extra"]));
    source.give_to("alice", "staff");
    target.give_to("alice", "staff");
    source.judge.set_owner(&source.at("d"), "carol", "guests");
    source.judge.set_mode(&source.at("d"), 0o700);
    let report = mirror(&source, &target).as_user("alice").report(1);
    assert_eq!(listed(&report, "failures", "path"), ["d"]);
    assert!(report["error"].as_str().unwrap().contains("nothing was deleted"));
    assert_eq!(target.files(), ["a", "b", "d/c", "d/d", "extra", "new"]);
}

#[test]
fn an_unreadable_local_directory_is_not_taken_for_an_empty_one() {
    let (source, target) = (Spot::local().with(KEPT), Spot::on(&FAR).with(KEPT).with(&["extra"]));
    // The second can be listed, but nothing in it can be looked at.
    for mode in [0o000, 0o444] {
        source.judge.set_mode(&source.at("d"), mode);
        let ended = copy_as_plain_user(&source, &target).args(["--delete"]).run();
        source.judge.set_mode(&source.at("d"), 0o755);
        ended.exits(1).says("Permission denied").says("nothing was deleted");
        assert_eq!(target.files(), [KEPT, &["extra"]].concat());
    }
}

#[test]
fn excluded_paths_are_not_deleted_even_inside_a_directory_that_goes() {
    let (source, target) = mirrored();
    let target = target.with(&["own.keep", "old/deep/own.keep", "old/deep/stale"]);
    mirror(&source, &target).args(["--exclude", "*.keep"]).run().exits(0);
    assert_eq!(target.files(), [KEPT, &["old/deep/own.keep", "own.keep"]].concat());
}

#[test]
fn a_name_of_another_kind_is_replaced_only_with_delete() {
    let source = Spot::on(&NEAR).with(KEPT).with(&["was-file/inside", "was-directory"]);
    for target in targets() {
        let target = target.with(&["was-file", "was-directory/inside"]);
        assert_eq!(listed(&copy(&source, &target).report(1), "failures", "path"), ["was-directory", "was-file"]);
        assert_counts(&mirror(&source, &target).report(0), [("copied", 2), ("deleted", 2)]);
        target.assert_copy_of(&source);
    }
}

#[test]
fn what_was_moved_aside_outlasts_a_run_that_fails() {
    let (source, target) = mirrored();
    let (source, target) = (source.with(&["clash"]), target.with(&["clash/precious"]));
    source.judge.symlink(&source.at("link"), "a");
    mirror(&source, &target).run().exits(1).says("nothing was deleted");
    assert!(target.files().iter().any(|name| name.ends_with("/precious")));
    source.judge.delete(&source.at("link"));
    mirror(&source, &target).run().exits(0);
    target.assert_copy_of(&source);
}

#[test]
fn a_file_that_a_rename_hid_from_the_first_listing_is_not_lost() {
    let (source, target) = mirrored();
    let (judge, outside) = (&source.judge, source.parent());
    source.write("slow", FileSpec::new(SLOW_FILE));
    judge.rename(&source.at("a"), &outside.at("a"));
    judge.rename(&source.at("b"), &outside.at("b"));
    let run = mirror(&source, &target).slowly().start().pause_when(|| target.is_staging());
    judge.rename(&outside.at("a"), &source.at("a"));
    judge.rename(&outside.at("b"), &source.at("d/renamed"));
    run.resume().exits(0);
    target.assert_has_bytes_of(&source);
    assert_eq!(in_trash(&target).files(), ["b"]);
}

#[test]
fn a_file_that_is_renamed_while_it_is_read_arrives_under_its_new_name() {
    let (source, target) = pair(&[]);
    source.write("before", FileSpec::new(SLOW_FILE));
    let run = copy(&source, &target).slowly().start().pause_when(|| target.is_staging());
    source.judge.rename(&source.at("before"), &source.at("after"));
    run.resume().exits(0);
    target.assert_has_bytes_of(&source);
}
