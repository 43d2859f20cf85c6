//! A copy is never readable by more people than its source. The NameNode says who can read what.

use testkit::FileSpec;

use crate::command::{SLOW_FILE, assert_counts, copy, diff, listed};
use crate::spot::{Spot, pair};

/// Alice and Bob are in `staff`, and Carol is in `guests`.
fn readers(spot: &Spot) -> Vec<&'static str> {
    ["alice", "bob", "carol"].into_iter().filter(|user| spot.judge.as_user(user).can_read(&spot.path)).collect()
}

fn set_access(spot: &Spot, owner: &str, group: &str, mode: u16) {
    spot.judge.set_owner(&spot.path, owner, group);
    spot.judge.set_mode(&spot.path, mode);
}

#[test]
fn nobody_else_can_read_what_is_staged() {
    let (source, target) = pair(&[]);
    source.write("public", FileSpec::new(SLOW_FILE));
    target.parent().give_to("alice", "staff");
    target.judge.add_acl(&target.parent().path, "default:user:bob:rwx,default:other::r-x");
    let run = copy(&source, &target).as_user("alice").slowly().start().pause_when(|| target.is_staging());
    assert_eq!(readers(&target.staged()[0]), ["alice"]);
    run.resume().exits(0);
    assert_eq!(readers(&target.join("public")), ["alice", "bob", "carol"]);
}

#[test]
fn a_directory_above_the_source_still_keeps_people_out() {
    for (mode, allowed) in [(0o750, &["alice", "bob"][..]), (0o700, &["alice"])] {
        let (source, target) = pair(&["d/file"]);
        source.parent().give_to("alice", "staff");
        source.judge.set_mode(&source.parent().path, mode);
        assert_eq!(readers(&source.join("d/file")), allowed);
        assert_eq!(listed(&copy(&source, &target).report(0), "not_kept", "attribute"), ["mode"]);
        assert_eq!(readers(&target.join("d/file")), allowed);
        diff(&source, &target).run().exits(0);

        let (file, alone) = (source.join("d/file"), target.parent().join("alone"));
        for change in ["copied", "updated"] {
            assert_counts(&copy(&file, &alone).report(0), [(change, 1)]);
            assert_eq!(readers(&alone), allowed);
            assert_counts(&copy(&file, &alone).args(["--dry-run"]).report(0), [("unchanged", 1)]);
            alone.judge.set_mode(&alone.path, 0o644);
        }
    }
}

#[test]
fn a_default_acl_on_the_target_lets_nobody_in() {
    let files = ["file", "flat/file", "nested/deeper/file", "old/file"];
    let (source, target) = pair(&files);
    files.iter().for_each(|name| set_access(&source.join(name), "alice", "staff", 0o640));
    target.judge.add_acl(&target.parent().path, "default:user:carol:rwx");
    target.judge.mkdir(&target.at("old"));
    copy(&source, &target).run().exits(0);
    copy(source.join("file"), target.parent().join("alone")).run().exits(0);
    for file in files.map(|name| target.join(name)).iter().chain([&target.parent().join("alone")]) {
        assert_eq!(readers(file), ["alice", "bob"], "{}", file.path);
    }
    target.assert_copy_of(&source);
}

#[test]
fn a_group_that_cannot_be_kept_passes_its_rights_to_no_other() {
    let (source, target) = pair(&["for-guests", "not-for-guests"]);
    set_access(&source.join("for-guests"), "alice", "guests", 0o640);
    set_access(&source.join("not-for-guests"), "alice", "guests", 0o604);
    target.parent().give_to("alice", "staff");
    for _ in 0..2 {
        let report = copy(&source, &target).as_user("alice").report(0);
        assert_eq!(listed(&report, "not_kept", "attribute"), ["group", "mode", "owner"]);
        assert_eq!(readers(&target.join("for-guests")), ["alice"]);
        assert_eq!(readers(&target.join("not-for-guests")), ["alice"]);
    }
}

#[test]
fn a_file_that_became_private_is_closed_before_its_tail_is_added() {
    let (source, target) = pair(&["log"]);
    copy(&source, &target).run().exits(0);
    set_access(&source.join("log"), "alice", "staff", 0o600);
    source.judge.append(&source.at("log"), SLOW_FILE);
    let run = copy(&source, &target).slowly().start().pause_when(|| target.describe()["log"].open);
    assert_eq!(readers(&target.join("log")), ["alice"]);
    run.resume().exits(0);
}

#[test]
fn someone_elses_open_directory_is_refused_as_the_copy_of_a_private_one() {
    let (source, target) = pair(&["file"]);
    set_access(&source, "alice", "staff", 0o700);
    target.judge.mkdir(&target.path);
    set_access(&target, "carol", "guests", 0o777);
    copy(&source, &target).as_user("alice").run().exits(3).says("more people may read it");
    assert!(target.list().names().is_empty());
}
