//! Any name survives, or is reported.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use nix::sys::stat::Mode;

use crate::clusters::{FAR, NEAR};
use crate::command::{assert_counts, copy, listed};
use crate::spot::{Spot, pair};

pub const ODD: &[&str] = &[
    " space ",
    "-dash",
    ".hidden",
    "...",
    "%41 100%",
    "a+b=c&d#e?f",
    "*[a]{b,c}",
    "back\\slash",
    "'\"$HOME`",
    "new\nline",
    "tab\t\x1b[0m",
    "é",
    "e\u{301}",
    "日本語/ファイル",
    "😀",
    "\u{ff5e}",
    "file._COPYING_",
    ".file.crc",
    "Case",
    "case",
    "d.txt",
    "d/inside",
];

#[test]
fn any_name_that_hdfs_allows_survives_a_trip_through_the_local_disk() {
    let longest = "n".repeat(255);
    let (source, target) = pair(&[ODD, &[&longest]].concat());
    let (local, back) = (Spot::local(), Spot::on(&FAR));
    for (from, to) in [(&source, &target), (&target, &local), (&local, &back)] {
        copy(from, to).run().exits(0);
        assert_counts(&copy(from, to).args(["--delete"]).report(0), [("unchanged", ODD.len() as u64 + 1)]);
    }
    target.assert_copy_of(&source);
    back.assert_has_bytes_of(&source);
}

#[test]
fn the_names_in_a_url_are_taken_literally() {
    let (source, target) = pair(&["a %41#?*/file"]);
    copy(source.join("a %41#?*"), target.join("a %41#?*")).run().exits(0);
    target.assert_has_bytes_of(&source);
}

#[test]
fn a_name_that_hdfs_cannot_hold_is_reported() {
    let (source, target) = (Spot::local().with(&["d/fine", "fine"]), Spot::on(&FAR));
    for name in [&b"12:00"[..], b"d/12:00", b"latin-\xe9", b".snapshot", b"d/.snapshot"] {
        fs::write(source.on_disk().join(OsStr::from_bytes(name)), "x").unwrap();
    }
    let report = copy(&source, &target).report(1);
    assert_eq!(listed(&report, "failures", "path"), [".snapshot", "12:00", "d/.snapshot", "d/12:00", "latin-\\xe9"]);
    assert_eq!(target.list().names(), ["d", "d/fine", "fine"]);
}

#[test]
fn a_name_that_the_local_disk_cannot_hold_is_reported() {
    let (source, target) = (Spot::on(&NEAR).with(&["fine", "nul\0inside"]), Spot::local());
    assert_eq!(listed(&copy(&source, &target).report(1), "failures", "path"), ["nul\0inside"]);
    assert_eq!(target.list().names(), ["fine"]);
}

#[test]
fn symlinks_and_pipes_are_reported_and_never_followed() {
    let (on_hdfs, local) = (Spot::on(&NEAR).with(&["file"]), Spot::local().with(&["file"]));
    on_hdfs.judge.symlink(&on_hdfs.at("link"), &on_hdfs.at("file"));
    on_hdfs.judge.symlink(&on_hdfs.at("other"), "/nowhere");
    symlink(".", local.join("link").on_disk()).unwrap();
    nix::unistd::mkfifo(local.join("other").on_disk(), Mode::S_IRWXU).unwrap();
    for source in [on_hdfs, local] {
        let target = Spot::on(&FAR);
        assert_eq!(listed(&copy(&source, &target).report(1), "failures", "path"), ["link", "other"]);
        assert_eq!(target.list().names(), ["file"]);
        copy(&source, &target).args(["--exclude", "{link,other}"]).run().exits(0);
    }
}

#[test]
fn a_symlink_in_the_target_leads_nothing_out_of_it() {
    let source = Spot::on(&NEAR).with(&["d/file", "file"]);
    for (target, outside) in [(Spot::local(), Spot::local()), (Spot::on(&FAR), Spot::on(&FAR))] {
        let outside = outside.with(&["file"]);
        target.judge.mkdir(&target.path);
        for (name, to) in [("d", &outside), ("file", &outside.join("file")), ("extra", &outside)] {
            match target.path.starts_with("file:") {
                true => symlink(to.on_disk(), target.join(name).on_disk()).unwrap(),
                false => target.judge.symlink(&target.at(name), &to.path),
            }
        }
        let before = outside.describe();
        assert_eq!(listed(&copy(&source, &target).report(1), "failures", "path"), ["d", "file"]);
        copy(&source, &target).args(["--delete", "--allow-mass-delete"]).run().exits(0);
        target.assert_copy_of(&source);
        before.assert_same(&outside.describe(), testkit::Aspect::HDFS);
    }
}
