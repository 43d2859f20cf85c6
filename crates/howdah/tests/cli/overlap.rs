//! A target that is its source, is in it or holds it does no harm, by whatever name.

use std::os::unix::fs::symlink;

use testkit::Aspect;

use crate::clusters::{NEAR, link_to};
use crate::command::copy;
use crate::spot::Spot;

/// `alias` is another name for `source`.
fn assert_overlap_is_refused(source: &Spot, alias: &str) {
    let before = source.describe();
    let mirror = |from: &str, to: &str| copy(from, to).args(["--delete", "--allow-mass-delete"]).run();
    mirror(&source.url, alias).exits(3).says("it is the source");
    mirror(&source.url, &format!("{alias}/d/new/copy")).exits(3).says("is inside the source");
    mirror(&source.join("d").url, alias).exits(3).says("holds the source");
    mirror(&source.join("a").url, &format!("{alias}/a")).exits(3).says("it is the source");
    before.assert_same(&source.describe(), Aspect::HDFS);
}

#[test]
fn overlap_is_refused_under_any_name_for_the_cluster() {
    let (source, link) = (Spot::on(&NEAR).with(&["a", "d/b"]), link_to(&NEAR));
    assert_overlap_is_refused(&source, &source.url);
    assert_overlap_is_refused(&source, &source.through(&link));
}

#[test]
fn overlap_is_refused_through_a_local_symlink() {
    let (source, alias) = (Spot::local().with(&["a", "d/b"]), Spot::local());
    symlink(source.on_disk(), alias.on_disk()).unwrap();
    assert_overlap_is_refused(&source, &alias.url);
}

#[test]
fn a_target_inside_its_source_works_once_it_is_excluded() {
    let source = Spot::on(&NEAR).with(&["a", "d/b"]);
    for _ in 0..2 {
        copy(&source, source.join("copy")).args(["--exclude", "/copy"]).run().exits(0);
    }
    assert_eq!(source.files(), ["a", "copy/a", "copy/d/b", "d/b"]);
}

#[test]
fn a_directory_is_restored_from_its_own_snapshot() {
    let source = Spot::on(&NEAR).with(&["changed", "d/lost", "same"]);
    source.judge.snapshot(&source.path, "good");
    source.judge.delete(&source.at("d"));
    let source = source.with(&["changed", "added"]);
    copy(source.join(".snapshot/good"), &source).args(["--delete"]).run().exits(0);
    source.assert_has_bytes_of(&source.join(".snapshot/good"));
}
