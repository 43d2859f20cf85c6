//! HDFS as the source, and as the place of a repository.

use testkit::{Aspect, FileSpec, Lane};

use super::{Repo, number};
use crate::backups::{ASPECTS, name_of, snapshot, snapshots};
use crate::clusters::{FAR, NEAR, link_to};
use crate::command::assert_counts;
use crate::spot::Spot;

const BY_THE_DIFF: [&str; 2] = ["--compare-every", "never"];

#[track_caller]
fn assert_faithful(repo: &Repo, source: &Spot, point: &str) {
    let restored = Spot::on(&FAR);
    repo.ask("restore", &["--point", point, "--to", &restored.url]).report(0);
    snapshot(source, point).describe().assert_same(&restored.describe(), ASPECTS);
}

#[test]
fn a_repository_on_hdfs_keeps_every_attribute() {
    let (source, target) = (Spot::on(&NEAR).with(&["a", "d/b"]), Spot::on(&FAR));
    let (judge, repo) = (&source.judge, Repo::at(&target.url).encrypted());
    source.write("d/blocks", FileSpec::new(300_000).block_size(64 << 10).replication(2));
    judge.set_owner(&source.at("a"), "ann", "red");
    judge.set_mode(&source.at("d"), 0o1770);
    judge.add_acl(&source.at("d"), "user:bob:r-x,default:group:blue:rwx");
    judge.set_xattr(&source.at("d/b"), "user.origin", [0, 255]);
    repo.backup(&source, &[]).run().exits(2).says("--repository");
    assert_eq!(repo.backup(&source, &["--repository"]).report(0)["instant"], true);
    assert!(repo.backup(&source, &["--keep-last", "1"]).report(0)["stored"].is_number(), "the marker says what it is");
    assert_eq!(snapshots(&source).len(), 1);

    let restored = Spot::on(&FAR);
    repo.ask("restore", &["--to", &restored.url]).report(0);
    snapshot(&source, &snapshots(&source)[0]).describe().assert_same(&restored.describe(), Aspect::HDFS);
    assert_eq!(repo.ask("drill", &[]).report(0)["files"], 3);
    let near = repo.ask("restore", &["--to", &Spot::on(&NEAR).url]).report(0);
    assert!(near["source"].as_str().unwrap().starts_with(&source.url), "{near}");
}

#[test]
fn a_run_costs_what_changed() {
    let (source, repo, link) = (Spot::on(&NEAR), Repo::local(), link_to(&NEAR));
    let judge = &source.judge;
    judge.write_tree(&source.at("many"), 1500, 1500, FileSpec::new(0));
    source.write("d/large", FileSpec::new(3 << 20).block_size(1 << 20));
    source.write("log", FileSpec::new((3 << 20) + 5).block_size(1 << 20));
    let back_up = || repo.backup(source.through(&link), &BY_THE_DIFF).report(0);
    back_up();
    judge.rename(&source.at("d"), &source.at("moved"));
    judge.append(&source.at("log"), 1000);
    source.write("many/new", FileSpec::new(10));
    let traffic = || link.bytes(Lane::FromDataNode) + link.bytes(Lane::FromNameNode);
    let (before, report) = (traffic(), back_up());
    assert_counts(&report, [("copied", 1), ("appended", 1), ("bytes", 1010), ("unchanged", 1501), ("deleted", 0)]);
    assert!(traffic() - before < 30_000 && number(&report["stored"]) < 30_000, "{} {report}", traffic() - before);
    let restored = Spot::local();
    repo.ask("restore", &["--to", &restored.url, "--path", "log"]).report(0);
    restored.assert_has_bytes_of(&source.join("log"));
    repo.command(["diff", "--checksum", &format!("{}/.snapshot/2", repo.url), &source.url]).run().exits(0);
}

#[test]
fn an_open_file_and_a_lost_base_come_out_right() {
    let (source, repo) = (Spot::on(&NEAR).with(&["a", "b", "c", "d", "e", "f"]), Repo::local());
    let back_up = || name_of(&repo.backup(&source, &BY_THE_DIFF).report(0));
    let open = source.judge.hold_open(&source.at("open"), FileSpec::new(3000));
    back_up();
    open.add(3000);
    open.close();
    let second = back_up();
    assert_faithful(&repo, &source, &second);

    let time = source.describe()["a"].modified;
    source.judge.delete_snapshot(&source.path, &second);
    source.judge.truncate(&source.at("a"), 0);
    source.judge.append(&source.at("a"), crate::spot::SMALL);
    source.judge.set_times(&source.at("a"), time, -1);
    source.judge.set_xattr(&source.at("b"), "user.new", "1");
    assert_faithful(&repo, &source, &back_up());
}

#[test]
fn a_user_who_may_not_take_snapshots_is_told_so_and_an_unreadable_file_is_tried_again() {
    let (source, repo) = (Spot::on(&NEAR).with(&["a", "d/closed"]), Repo::local());
    source.give_to("ann", "red");
    let back_up = || repo.backup(&source, &BY_THE_DIFF).as_user("ann");
    back_up().run().exits(0).says("not an image of one instant").says("-allowSnapshot");
    source.judge.snapshot(&source.path, "theirs");
    source.write("d/closed", FileSpec::new(5));
    source.judge.set_owner(&source.at("d/closed"), "bob", "blue");
    source.judge.set_mode(&source.at("d/closed"), 0o600);
    assert_eq!(back_up().report(1)["complete"], false);
    assert_faithful(&repo, &source, &name_of(&repo.backup(&source, &BY_THE_DIFF).report(0)));
}
