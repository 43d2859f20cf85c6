//! The spool.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use testkit::{Aspect, Bucket, wait_until};

use super::{Ingesting, Yard, files_under};
use crate::clouds::MINIO;
use crate::clusters::{FAR, NEAR};
use crate::command::{diff, howdah};
use crate::spot::Spot;

fn start<S: AsRef<std::ffi::OsStr>>(yard: &Yard, to: impl IntoIterator<Item = S>, settle: &str) -> Ingesting {
    yard.start_by(yard.command(to, &["--spool", &yard.url("spool"), "--settle", settle]), yard.path("data"))
}

#[test]
fn files_reach_two_clusters_with_their_paths_and_the_disk_is_freed() {
    let (yard, spots) = (Yard::new(), [Spot::on(&NEAR), Spot::on(&FAR).with(&["d/there"])]);
    let large = "0123456789".repeat(300_000);
    [("a.csv", "a"), ("d/e/é b", &large), ("d/_SUCCESS", ""), ("at 12:00", "noon")]
        .iter()
        .for_each(|(name, text)| yard.spool(name, text));
    chmod(&yard, "spool/a.csv", 0o600);
    let ingest = start(&yard, &spots, "0");
    wait_until("the spool is empty", || files_under(&yard.path("spool")).is_empty());
    ingest.stop().exits(0);

    spots[1].judge.delete(&spots[1].at("d/there"));
    assert_eq!(spots[0].files(), ["a.csv", "at 12%3A00", "d/_SUCCESS", "d/e/é b"]);
    assert_eq!(spots[1].judge.read(&spots[1].at("d/e/é b")), large.as_bytes());
    spots[0].describe().assert_same(&spots[1].describe(), &[Aspect::Content]);
    diff(&spots[0], &spots[1]).args(["--content-only"]).run().exits(0);
    assert_eq!(["a.csv", "d"].map(|name| spots[0].list()[name].mode), [0o600, 0o755]);
    assert!(files_under(&yard.path("data")).iter().all(|file| !file.to_string_lossy().contains("/queue/")));
    assert!(files_under(&yard.path("data/claimed")).is_empty() && yard.path("spool/d/e").exists());
}

fn chmod(yard: &Yard, name: &str, mode: u32) {
    fs::set_permissions(yard.path(name), fs::Permissions::from_mode(mode)).unwrap();
}

fn mode_of(yard: &Yard, name: &str) -> u32 {
    yard.path(name).metadata().unwrap().mode() & 0o777
}

#[test]
fn what_not_everyone_may_read_in_the_spool_is_private_at_each_destination() {
    let (yard, spot, acls) = (Yard::new(), Spot::on(&NEAR).with(&["there/old"]), Spot::on(&NEAR));
    let private = ["closed/deep/file", "there/file", "box/file", "grouped", "barred/file", "denied", "linked"];
    private[..4].iter().chain(&["open/file"]).for_each(|name| yard.spool(name, "text"));
    for (name, mode) in [("closed", 0o750), ("there", 0o700), ("box", 0o733), ("grouped", 0o640)] {
        chmod(&yard, &format!("spool/{name}"), mode);
    }
    // A copy is the way to a local ACL that needs no setfacl.
    for name in acls.clone().with(&["barred/file", "denied", "linked"]).files() {
        spot.judge.add_acl(&acls.at(name.split('/').next().unwrap()), "user:nobody:---");
    }
    howdah(["copy", &acls.url, &yard.url("acls")]).run().exits(0);
    for name in ["barred", "denied", "linked"] {
        fs::rename(yard.path("acls").join(name), yard.path("spool").join(name)).unwrap();
    }
    fs::hard_link(yard.path("spool/linked"), yard.path("acls/linked")).unwrap();
    assert_eq!(["spool/barred", "spool/denied"].map(|name| mode_of(&yard, name)), [0o755, 0o644]);

    let bucket = format!("{}/private", MINIO.url());
    let command =
        yard.command([&spot.url, &yard.url("to"), &bucket], &["--spool", &yard.url("spool"), "--settle", "0"]);
    let ingest = yard.start_by(command.env(MINIO.env()), yard.path("data"));
    wait_until("the spool is empty", || files_under(&yard.path("spool")).is_empty());
    ingest.stop().exits(0);
    howdah(["copy", &bucket, &yard.url("fetched")]).env(MINIO.env()).run().exits(0);

    let tree = spot.list();
    for (name, mode) in private.map(|name| (name, 0o600)).into_iter().chain([("open/file", 0o644)]) {
        let local = ["to", "fetched"].map(|top| mode_of(&yard, &format!("{top}/{name}")));
        assert_eq!((u32::from(tree[name].mode), local), (mode, [mode; 2]), "{name}");
    }
    let directories = ["closed", "closed/deep", "box", "barred", "there", "open"];
    assert_eq!(directories.map(|name| tree[name].mode), [0o700, 0o700, 0o700, 0o700, 0o755, 0o755]);
}

#[test]
fn a_closed_spool_makes_its_files_private_also_in_a_backlog_unless_they_are_to_be_shared() {
    let yard = Yard::new();
    let (late, added) = (yard.shut("late") + "/%%", yard.url("added/%%"));
    let ingest = start(&yard, [&late], "200ms");
    let rounds =
        [("before", "spool", 0o755), ("closed", "spool", 0o750), ("after", "spool", 0o755), ("hidden", "", 0o700)];
    for (count, (name, directory, mode)) in (1..).zip(rounds) {
        chmod(&yard, directory, mode);
        yard.spool(name, "");
        ingest.wait_for("it is queued", |status| status["destinations"][0]["files"] == count);
    }
    ingest.kill();
    yard.open("late");
    start(&yard, [&late, &added], "0").drain(0);
    for top in ["late", "added"] {
        let modes = ["", "before", "closed", "after", "hidden"].map(|name| mode_of(&yard, &format!("{top}/%/{name}")));
        assert_eq!(modes, [0o755, 0o644, 0o600, 0o644, 0o600], "{top}");
    }

    yard.spool("d/shared", "");
    chmod(&yard, "spool/d/shared", 0o600);
    let command = yard.command([&late, &added], &["--spool", &yard.url("spool"), "--settle", "0", "--share-files"]);
    let _ingest = yard.start_by(command, yard.path("data"));
    wait_until("it has arrived", || yard.path("late/%/d/shared").exists());
    assert_eq!(["late/%/d", "late/%/d/shared"].map(|name| mode_of(&yard, name)), [0o755, 0o644]);
}

#[test]
fn a_file_is_left_alone_while_it_is_temporary_open_or_fresh() {
    let yard = Yard::new();
    let ingest = start(&yard, [yard.url("to")], "0");
    let temporary = [".hidden", "a.TMP", "b.part", "c._COPYING_", "d.tmp/inside"];
    temporary.iter().for_each(|name| yard.spool(name, "not yet"));
    let mut open = File::create(yard.path("spool/.open")).unwrap();
    fs::rename(yard.path("spool/.open"), yard.path("spool/open")).unwrap();
    std::os::unix::fs::symlink("../log", yard.path("spool/link")).unwrap();
    for name in ["first", "second"] {
        yard.spool(&format!("{name}.tmp"), name);
        fs::rename(yard.path(&format!("spool/{name}.tmp")), yard.path(&format!("spool/{name}"))).unwrap();
        wait_until("a later file has arrived", || yard.path("to").join(name).exists());
    }
    ingest.wait_for("the symlink is told of", |status| {
        status["spool_error"].as_str().is_some_and(|it| it.contains("symlink"))
    });
    fs::remove_file(yard.path("spool/link")).unwrap();
    open.write_all(b"whole").unwrap();
    drop(open);
    wait_until("the closed file has arrived", || yard.path("to/open").exists());
    ingest.stop().exits(0);
    assert_eq!(Vec::from_iter(yard.texts("to").into_values()), ["first", "whole", "second"]);
    assert_eq!(Vec::from_iter(yard.texts("spool").into_keys()), temporary);

    let (_ingest, began) = (start(&yard, [yard.url("to")], "2s"), std::time::Instant::now());
    yard.spool("fresh", "");
    wait_until("it has settled", || yard.path("to/fresh").exists());
    assert!(began.elapsed().as_millis() > 1950);
}

#[test]
fn a_second_file_of_one_name_replaces_none_that_is_queued_or_delivered() {
    let yard = Yard::new();
    let ingest = start(&yard, [yard.url("up"), yard.shut("down")], "100ms");
    for (count, text) in (1..).zip(["one", "two", "six"]) {
        yard.spool("d/a.csv.gz", text);
        yard.spool(&format!("d/{text}"), "");
        ingest.wait_for("it is queued", |it| {
            it["destinations"][1]["files"] == 2 * count && it["destinations"][0]["files"] == 0
        });
    }
    let queued = Vec::from_iter(files_under(&yard.path("data")).into_iter().filter(|file| file.ends_with("a.csv.gz")));
    assert_eq!(Vec::from_iter(queued.iter().map(|file| file.metadata().unwrap().nlink())), [1, 1, 1]);
    ingest.kill();

    yard.open("down");
    start(&yard, [yard.url("up"), yard.url("down")], "0").drain(0);
    let texts = yard.texts("up");
    assert_eq!(texts, yard.texts("down"));
    let tagged =
        Vec::from_iter(texts.iter().filter(|(name, _)| name.starts_with("d/a-2") && name.ends_with("Z.csv.gz")));
    assert_eq!((&*texts["d/a.csv.gz"], &**tagged[0].1, &**tagged[1].1, texts.len()), ("one", "two", "six", 6));
}

#[test]
fn a_queued_file_does_not_change_through_another_link() {
    let yard = Yard::new();
    fs::write(yard.path("original"), "first").unwrap();
    fs::hard_link(yard.path("original"), yard.path("spool/file")).unwrap();
    let ingest = start(&yard, [yard.shut("to")], "0");
    ingest.wait_for("it is queued", |status| status["destinations"][0]["files"] == 1);
    fs::write(yard.path("original"), "later").unwrap();
    yard.open("to");
    ingest.drain(0);
    assert_eq!(yard.texts("to")["file"], "first");
}

/// The test lays out what a kill leaves at two of the steps.
#[test]
fn a_claim_that_was_cut_off_is_finished_once() {
    let (yard, names) = (Yard::new(), ["a", "b"]);
    start(&yard, names.map(|name| yard.url(name)), "0").stop().exits(0);
    let homes = fs::read_dir(yard.path("data/destinations")).unwrap().map(|it| it.unwrap().path());
    let (behind, ahead): (Vec<_>, Vec<_>) =
        homes.partition(|it| fs::read_to_string(it.join("url")).unwrap().ends_with('a'));
    let link = |claim: &str, home: &std::path::Path, batch: &str, name: &str| {
        fs::create_dir(home.join("queue").join(batch)).unwrap();
        fs::hard_link(yard.path("data/claimed").join(claim).join(name), home.join("queue").join(batch).join(name))
            .unwrap();
    };
    super::put(&yard.path("data/claimed/1-0/half"), "linked into one queue");
    link("1-0", &ahead[0], ".1-0", "half");
    super::put(&yard.path("data/claimed/2-0.linked/late"), "delivered to one already");
    link("2-0.linked", &behind[0], ".2-0", "late");
    let ingest = start(&yard, names.map(|name| yard.url(name)), "0");
    wait_until("the claims are gone", || files_under(&yard.path("data/claimed")).is_empty());
    ingest.stop().exits(0);
    assert_eq!(names.map(|name| Vec::from_iter(yard.texts(name).into_keys())), [&["half", "late"][..], &["half"]]);
}

#[test]
#[ignore = "needs root, to make files of another user"]
fn another_users_file_is_taken_only_on_trust_and_then_copied() {
    let yard = Yard::new();
    yard.spool("roots", "text");
    ["", "spool"]
        .iter()
        .for_each(|name| fs::set_permissions(yard.path(name), fs::Permissions::from_mode(0o777)).unwrap());
    let start = |more: &[&str]| {
        let options = [
            "ingest",
            "--data",
            &yard.url("data"),
            "--to",
            &yard.url("to"),
            "--spool",
            &yard.url("spool"),
            "--settle",
            "0",
        ];
        yard.start_by(crate::plain_user::as_nobody(&options).args(more), yard.path("data"))
    };
    start(&[])
        .wait_for("it says why", |status| status["spool_error"].as_str().is_some_and(|it| it.contains("CAP_LEASE")));
    let _ingest = start(&["--trust-writers"]);
    wait_until("the file has arrived", || yard.path("to/roots").exists());
    assert_eq!(fs::read_to_string(yard.path("to/roots")).unwrap(), "text");
}
