//! Slips and coincidences that must not end in a success with something missing.

use std::fs;

use testkit::FileSpec;

use crate::command::{SLOW_FILE, copy, listed};
use crate::spot::{DISK, LOCK, Spot, pair};

#[test]
fn a_pattern_typed_as_a_full_path_is_refused_before_anything_is_deleted() {
    let (source, target) = pair(&["a", "b", "c"]);
    let target = target.with(&["a", "b", "c", "keep/only-here"]);
    copy(&source, &target).args(["--delete", "--exclude", &target.at("keep")]).run().exits(2).says("'./keep'");
    copy(&source, &target).args(["--include", &source.at("a")]).run().exits(2).says("'./a'");
    assert!(target.join("keep/only-here").exists());
}

#[test]
fn a_mistyped_url_does_not_become_a_local_directory() {
    copy(pair(&["a"]).0, "namenode:8020/data").run().exits(2).says("hdfs://HOST:PORT/PATH");
}

#[test]
fn a_source_of_one_file_that_vanishes_is_a_failure() {
    let (source, target) = pair(&[]);
    source.write("file", FileSpec::new(SLOW_FILE));
    let is_staging = || !target.parent().files().is_empty();
    let run = copy(source.join("file"), &target).slowly().start().pause_when(is_staging);
    source.judge.rename(&source.at("file"), &source.at("renamed"));
    run.resume().exits(1).says("removed or renamed");
    assert!(target.parent().list().names().is_empty());
}

#[test]
fn data_under_the_name_of_a_lock_is_reported_and_never_swept() {
    let (source, target) = pair(&["a", ".howdah-run-20270102/report"]);
    let target = target.with(&[&format!("d/{LOCK}/2027/mine")]);
    source.judge.mkdir(&source.at("d"));
    let report = copy(&source, &target).report(1);
    assert_eq!(listed(&report, "failures", "path"), [".howdah-run-20270102", "d/.howdah-run"]);
    assert!(target.join("d/.howdah-run/2027/mine").exists());
}

#[test]
fn the_target_of_a_live_run_is_not_deleted_from_above() {
    let (source, target) = pair(&["a", "b"]);
    copy(&source, &target).run().exits(0);
    let (other, inner) = (pair(&[]).0, target.join("extra/inner"));
    other.write("slow", FileSpec::new(SLOW_FILE));
    let run = copy(&other, &inner).slowly().start().pause_when(|| inner.is_staging());
    copy(&source, &target).args(["--delete"]).run().exits(3).says("another run");
    run.resume().exits(0);
    inner.assert_copy_of(&other);
}

#[test]
fn what_was_moved_aside_is_deleted_under_a_list_of_files_too() {
    let (source, target) = pair(&["x/new"]);
    let (target, list) = (target.with(&["x"]), DISK.write("aside.list", "x\n"));
    copy(&source, &target).args(["--delete", "--allow-mass-delete", "--files-from"]).args([list]).run().exits(0);
    target.assert_copy_of(&source);
}

#[test]
fn a_directory_that_is_only_passed_through_is_closed_as_its_source_is() {
    let (source, target) = pair(&["d/a.csv"]);
    copy(&source, &target).args(["--include", "*.csv"]).run().exits(0);
    source.judge.set_mode(&source.at("d"), 0o700);
    copy(&source, &target).args(["--include", "*.csv"]).run().exits(0);
    assert!(!target.judge.as_user("eve").can_read(&target.at("d/a.csv")));
}

#[test]
fn a_list_may_spell_the_source_through_the_same_symlink() {
    let (source, target) = (Spot::local().with(&["a", "b", "c"]), Spot::local());
    let link = source.parent().join("link");
    std::os::unix::fs::symlink(source.on_disk(), link.on_disk()).unwrap();
    let list = source.parent().on_disk().join("list");
    fs::write(&list, format!("{}/a\n{}\n", link.url, source.at("b"))).unwrap();
    copy(&link, &target).args(["--files-from"]).args([list]).run().exits(0);
    assert_eq!(target.files(), ["a", "b"]);
}
