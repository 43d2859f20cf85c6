//! What a copy keeps besides bytes, and what it says when it cannot.

use testkit::{Aspect, FileSpec};

use crate::clusters::{FAR, NEAR};
use crate::command::{assert_counts, copy, listed};
use crate::plain_user::copy_as_plain_user;
use crate::spot::{SMALL, Spot, pair};

#[test]
fn a_superuser_keeps_every_attribute() {
    let source = Spot::on(&FAR).with(&["flat/file", "nested/deeper/file", "file"]);
    let (judge, target) = (&source.judge, Spot::on(&FAR));
    source.write("flat/twice", FileSpec::new(SMALL).replication(2).block_size(4096));
    for name in ["file", "flat/file", "flat", "nested", "."] {
        judge.set_owner(&source.at(name), "alice", "staff");
        judge.set_mode(&source.at(name), 0o1750);
        judge.add_acl(&source.at(name), "user:carol:r-x,group:guests:r--");
        judge.set_xattr(&source.at(name), "user.origin", name);
        judge.set_xattr(&source.at(name), "trusted.binary", [0, 255, 10]);
        judge.set_xattr(&source.at(name), "user.empty", []);
        judge.set_times(&source.at(name), 1_234_567_890_123, -1);
    }
    for name in ["flat", "nested", "."] {
        judge.add_acl(&source.at(name), "default:user:bob:rwx");
    }
    assert!(listed(&copy(&source, &target).report(0), "not_kept", "attribute").is_empty());
    target.assert_copy_of(&source);
    assert_counts(&copy(&source, &target).report(0), [("unchanged", 4), ("updated", 0)]);
}

#[test]
fn a_change_of_attributes_alone_moves_no_bytes() {
    let files = ["d/mode", "d/owner", "d/time", "d/acl", "d/no-acl", "d/replication", "d/xattr", "d/no-xattr"];
    let (source, target) = pair(&files);
    let judge = &source.judge;
    judge.add_acl(&source.at("d/no-acl"), "user:bob:r--");
    judge.add_acl(&source.at("d"), "default:user:bob:r--");
    judge.set_xattr(&source.at("d/no-xattr"), "user.old", "1");
    copy(&source, &target).run().exits(0);

    judge.set_mode(&source.at("d/mode"), 0o400);
    judge.set_owner(&source.at("d/owner"), "bob", "staff");
    judge.set_times(&source.at("d/time"), 1000, -1);
    judge.add_acl(&source.at("d/acl"), "group:guests:rw-");
    judge.remove_acl(&source.at("d/no-acl"));
    judge.set_replication(&source.at("d/replication"), 2);
    judge.remove_acl(&source.at("d"));
    assert_counts(&copy(&source, &target).report(0), [("updated", 7), ("bytes", 0)]);
    target.assert_copy_of(&source);

    // No listing shows a file's xattrs.
    judge.set_xattr(&source.at("d/xattr"), "user.new", "2");
    judge.remove_xattr(&source.at("d/no-xattr"), "user.old");
    assert_counts(&copy(&source, &target).args(["--checksum"]).report(0), [("updated", 2), ("bytes", 0)]);
    target.assert_copy_of(&source);
}

#[test]
fn what_a_plain_user_cannot_keep_is_reported() {
    let (source, target) = pair(&["bobs", "carols"]);
    source.give_to("bob", "staff");
    source.judge.set_owner(&source.at("carols"), "carol", "guests");
    target.parent().give_to("alice", "staff");
    let report = copy(&source, &target).as_user("alice").report(0);
    assert_eq!(listed(&report, "not_kept", "attribute"), ["group", "owner"]);
    source.describe().assert_same(&target.describe(), Aspect::PORTABLE);
    copy(&source, &target).as_user("alice").run().exits(0).says("owner not kept for 3 paths");
}

#[test]
fn xattrs_and_acls_survive_a_trip_through_the_local_disk() {
    let (source, back) = pair(&["d/file"]);
    let local = Spot::local();
    source.judge.set_xattr(&source.at("d/file"), "user.origin", [0, 1, 255]);
    source.judge.add_acl(&source.at("d/file"), "user:root:r--");
    source.judge.add_acl(&source.at("d"), "default:user:root:r-x");
    copy(&source, &local).run().exits(0);
    copy(&local, &back).run().exits(0);
    source.describe().assert_same(&back.describe(), &[Aspect::Content, Aspect::Xattrs, Aspect::Acl, Aspect::FileTime]);
}

#[test]
fn a_plain_user_keeps_a_read_only_tree_up_to_date() {
    let source = Spot::on(&NEAR).with(&["d/grows", "d/changes", "d/same", "d/gone/too/file", "flat/file", "file"]);
    let (judge, on_hdfs, local) = (&source.judge, Spot::on(&FAR), Spot::local());
    on_hdfs.parent().give_to("alice", "staff");
    let mirror = || {
        source.give_to("alice", "staff");
        judge.shell(&["-chmod", "-R", "a-w", &source.path]).assert_success();
        let reports = [copy(&source, &on_hdfs).as_user("alice"), copy_as_plain_user(&source, &local)]
            .map(|howdah| howdah.args(["--delete"]).report(0));
        on_hdfs.assert_copy_of(&source);
        local.assert_copy_of(&source);
        reports
    };
    FAR.judge().mkdir("/user/alice");
    FAR.judge().set_owner("/user/alice", "alice", "staff");
    mirror();
    judge.append(&source.at("d/grows"), 10);
    judge.delete(&source.at("d/gone"));
    source.clone().with(&["d/changes", "d/new/file", "new"]);
    for report in mirror() {
        assert_counts(&report, [("copied", 3), ("appended", 1), ("deleted", 1)]);
    }
}
