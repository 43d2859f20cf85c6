//! The first backup, and what a run refuses or cannot finish.

use serde_json::json;
use testkit::{Aspect, FileSpec, Hadoop};

use super::{ASPECTS, Job, name_of, snapshot, snapshots, without_records};
use crate::clusters::{FAR, NEAR, with_small_blocks};
use crate::command::{assert_counts, howdah, listed};
use crate::spot::Spot;

const POLICIES: &str = "org.apache.hadoop.hdfs.tools.StoragePolicyAdmin";

fn storage_policy(spot: &Spot) -> String {
    let said = spot.judge.tool(POLICIES, &["-getStoragePolicy", "-path", &spot.url]).assert_success();
    said.split_once('{').map_or("unset", |(_, rest)| rest.split(':').next().unwrap()).to_owned()
}

#[test]
fn a_point_has_every_attribute_and_its_policies_follow_the_sources() {
    let job = Job { source: Spot::on(&FAR), mirror: Spot::on(&FAR) };
    let (source, judge) = (&job.source, &job.source.judge);
    let set_policy = |name, policy| {
        judge.tool(POLICIES, &["-setStoragePolicy", "-path", &source.at(name), "-policy", policy]).assert_success()
    };
    source.write("striped/older", FileSpec::new(5000).block_size(2048).replication(2));
    judge.set_erasure_policy(&source.at("striped"), "XOR-2-1-1024k");
    source.clone().with(&["striped/a", "striped/d/b", "cold/a", "cold/d/b", "cold/hot"]);
    set_policy("cold", "COLD");
    set_policy("cold/hot", "HOT");
    judge.set_owner(&source.at("cold/a"), "ann", "staff");
    judge.add_acl(&source.at("cold"), "user:bob:r-x,default:group:team:rwx");
    judge.set_xattr(&source.at("cold/a"), "user.colour", "red");
    let first = name_of(&job.back_up(&[]));
    let [original, copy] =
        [source, &job.mirror].map(|side| without_records(snapshot(side, &first).join("cold").describe()));
    original.assert_same(&copy, Aspect::HDFS);
    let policies =
        || ["cold", "cold/a", "cold/d/b", "cold/hot", "striped/a"].map(|name| storage_policy(&job.mirror.join(name)));
    assert_eq!(policies(), ["COLD", "COLD", "COLD", "HOT", "unset"]);

    set_policy("cold", "WARM");
    judge
        .tool("org.apache.hadoop.hdfs.tools.ECAdmin", &["-unsetPolicy", "-path", &source.at("striped")])
        .assert_success();
    source.write("striped/plain", FileSpec::new(10));
    assert_counts(&job.back_up(&[]), [("copied", 1)]);
    assert_eq!(policies(), ["WARM", "WARM", "WARM", "HOT", "unset"]);
    assert_eq!((snapshots(source), snapshots(source).len()), (snapshots(&job.mirror), 2));
}

#[test]
fn a_target_that_distcp_has_been_filling_is_adopted_and_saved() {
    let job = Job::new(&["a", "d/b", "gone"]);
    job.source.judge.distcp(&["-update", &job.source.url, &job.mirror.url]).assert_success();
    job.source.judge.delete(&job.source.at("gone"));
    let report = job.backup(&[]).report(0);
    assert_counts(&report, [("bytes", 0), ("updated", 12), ("deleted", 1)]);
    assert!(snapshot(&job.mirror, report["saved"].as_str().unwrap()).join("gone").exists());
    assert_eq!(job.points("state"), [json!("saved"), json!("complete")]);
    assert_counts(&job.ask("verify", &[]).report(0), [("files", 12), ("unrecorded", 0)]);
}

#[test]
fn a_plain_user_is_told_what_to_ask_for_and_can_work_below_a_snapshottable_directory() {
    let job = Job::new(&["a", "d/b"]);
    job.source.give_to("ann", "staff");
    job.mirror.parent().give_to("ann", "staff");
    let as_ann = || job.backup(&[]).as_user("ann");
    as_ann().run().exits(2).says(&format!("hdfs dfsadmin -allowSnapshot '{}'", job.source.url));
    assert!(!job.mirror.exists());
    let above = Job { source: job.source.parent(), mirror: job.mirror.parent() };
    for side in [&above.source, &above.mirror] {
        side.give_to("ann", "staff");
        side.judge.dfsadmin(&["-allowSnapshot", &side.path]).assert_success();
    }
    let ann = job.source.judge.as_user("ann");
    ann.write(&above.source.at("outside/in"), FileSpec::new(10));
    as_ann().report(0);
    ann.rename(&above.source.at("outside"), &job.source.at("came"));
    ann.rename(&job.source.at("d"), &above.source.at("left"));
    ann.rename(&job.source.at("a"), &job.source.at("renamed"));
    let report = as_ann().report(0);
    assert_counts(&report, [("copied", 1), ("deleted", 1)]);
    assert!(report["compared"].is_null());
    let [source, copy] =
        [&above.source, &above.mirror].map(|side| snapshot(side, &name_of(&report)).join("tree").describe());
    source.assert_same(&without_records(copy), &[Aspect::Content, Aspect::Mode, Aspect::FileTime]);
}

#[test]
fn one_unreadable_file_gives_an_incomplete_point_and_is_tried_again() {
    let job = Job::new(&["a", "bad"]);
    let [replica] = &NEAR.replicas(&job.source.at("bad"))[..] else { panic!("one replica") };
    replica.flip_bit(5);
    let report = job.backup(&[]).report(1);
    assert_eq!((listed(&report, "failures", "path"), &report["complete"]), (vec!["bad"], &json!(false)));
    job.source.judge.rename(&job.source.at("bad"), &job.source.at("renamed"));
    assert_eq!(listed(&job.backup(&[]).report(1), "failures", "path"), ["renamed"]);
    assert_eq!(job.points("lacks"), [json!(["bad"]), json!(["renamed"])]);
    job.ask("restore", &["--to", &Spot::local().url]).run().exits(1).says("incomplete").says("renamed");
    job.ask("restore", &["--path", "a", "--to", &Spot::local().url]).run().exits(0);
    job.source.write("renamed", FileSpec::new(10));
    assert_counts(&job.back_up(&[]), [("copied", 1)]);
    assert_eq!(job.points("state"), ["incomplete", "incomplete", "complete"]);
}

#[test]
fn a_directory_that_cannot_be_listed_is_not_empty_and_nothing_is_deleted() {
    let job = Job::new(&["closed/a", "gone"]);
    for side in [&job.source, &job.mirror] {
        side.give_to("ann", "supergroup");
        side.judge.dfsadmin(&["-allowSnapshot", &side.path]).assert_success();
    }
    job.backup(&[]).as_user("ann").report(0);
    job.source.judge.set_owner(&job.source.at("closed"), "bob", "staff");
    job.source.judge.set_mode(&job.source.at("closed"), 0o700);
    job.source.judge.delete(&job.source.at("gone"));
    job.backup(&[]).as_user("ann").run().exits(1).says("nothing was deleted");
    assert!(job.mirror.join("closed/a").exists() && job.mirror.join("gone").exists());
    job.ask("restore", &["--path", "gone", "--to", &Spot::local().url]).run().exits(1).says("had been deleted");
    job.source.judge.set_owner(&job.source.at("closed"), "ann", "supergroup");
    job.backup(&[]).as_user("ann").report(0);
    assert!(job.mirror.join("closed/a").exists() && !job.mirror.join("gone").exists());
}

#[test]
fn a_source_that_is_missing_empty_or_mostly_gone_is_refused_and_keeps_one_snapshot_more() {
    let job = Job::new(&["a"]);
    Job { source: job.source.join("typo"), ..job.clone() }.backup(&[]).run().exits(3).says("no such directory");
    job.back_up(&[]);
    job.source.judge.delete(&job.source.at("z"));
    job.backup(&[]).run().exits(3).says("10 of its 11 files");
    job.source.judge.delete(&job.source.at("a"));
    for _ in 0..2 {
        job.backup(&[]).run().exits(3).says("the source is empty");
    }
    assert_eq!((snapshots(&job.source).len(), without_records(job.mirror.list()).files().count()), (2, 11));
    assert_counts(&job.back_up(&["--allow-mass-delete"]), [("deleted", 11)]);
    assert_eq!(snapshots(&job.source), snapshots(&job.mirror));
}

#[test]
fn a_mirror_never_overlaps_its_source_and_a_dry_run_makes_nothing() {
    let job = Job::new(&["a"]);
    assert_counts(&job.backup(&["--dry-run"]).report(0), [("copied", 11)]);
    assert!(!job.mirror.exists() && !job.source.join(".snapshot").exists());
    let before = job.source.describe();
    Job { mirror: job.source.join("z"), ..job.clone() }.backup(&[]).run().exits(3).says("shares its snapshots");
    let mut alias = job.source.join("new");
    alias.url = alias.url.replace("127.0.0.1", "localhost");
    Job { mirror: alias, ..job.clone() }.backup(&[]).run().exits(3).says("shares its snapshots");
    Job { source: job.source.join("z"), mirror: job.source.clone() }
        .backup(&[])
        .run()
        .exits(3)
        .says("shares its snapshots");
    before.assert_same(&job.source.describe(), ASPECTS);
    assert!(snapshots(&job.source).is_empty());
    howdah(["backup", &Spot::local().with(&["a"]).url, &job.mirror.url]).run().exits(2).says("hdfs://");
}

#[test]
fn nobody_reads_a_point_or_its_records_who_could_not_read_the_source() {
    let job = Job::new(&["a"]);
    job.source.judge.set_mode(&job.source.parent().path, 0o700);
    let (point, eve) = (name_of(&job.backup(&[]).report(0)), job.mirror.judge.as_user("eve"));
    assert!(!eve.can_read(&job.mirror.at("a")) && !eve.can_read(&snapshot(&job.mirror, &point).at("a")));
    job.source.judge.set_mode(&job.source.parent().path, 0o755);
    job.back_up(&[]);
    assert!(eve.can_read(&job.mirror.at("a")) && !eve.can_read(&job.mirror.at(".howdah/point.json")));
}

#[test]
#[ignore = "starts a cluster of its own"]
fn a_point_and_its_records_are_synced_and_hadoop_2_works_on_either_side() {
    let old = with_small_blocks().hadoop(Hadoop::V2_7_3).start();
    for (source, mirror) in [(Spot::on(&old), Spot::on(&FAR)), (Spot::on(&NEAR), Spot::on(&old))] {
        let job = Job { source: source.with(&["a", "d/b", "c"]), mirror };
        job.back_up(&[]);
        job.source.judge.rename(&job.source.at("d"), &job.source.at("e"));
        job.source.judge.append(&job.source.at("a"), 50_000);
        assert_counts(&job.back_up(&[]), [("bytes", 50_000)]);
        job.ask("verify", &["--all"]).run().exits(0);
    }
    let by_java = 4;
    assert_eq!(old.datanode_counter("FsyncCount") + by_java, old.datanode_counter("WriteBlockOpNumOps"));
}

#[test]
fn a_file_that_stays_unreadable_holds_back_no_delete_and_is_spared_by_a_restore() {
    let job = Job::new(&["t/part1", "t/part2"]);
    job.back_up(&[]);
    job.source.clone().with(&["bad", "t/compacted"]);
    NEAR.replicas(&job.source.at("bad"))[0].flip_bit(0);
    for part in ["t/part1", "t/part2"] {
        job.source.judge.delete(&job.source.at(part));
        assert!(job.backup(&[]).report(1)["compared"].is_null());
    }
    let restored = Spot::local();
    job.ask("restore", &["--path", "t", "--to", &restored.url]).run().exits(0);
    assert_eq!(restored.files(), ["compacted"]);
    job.ask("verify", &[]).run().exits(1).says("may lack files");
    job.source.write("later", FileSpec::new(10));
    job.ask("restore", &["--to", &job.source.url, "--replace"]).run().exits(1);
    assert!(job.source.join("bad").exists() && !job.source.join("later").exists());
}

#[test]
fn a_refused_run_leaves_the_target_as_it_was() {
    let (job, mistyped) = (Job::new(&["keep/a"]), Spot::on(&FAR).with(&["theirs"]));
    Job { mirror: mistyped.clone(), ..job.clone() }.backup(&[]).run().exits(3).says("would delete");
    assert!(mistyped.list().names() == ["theirs"] && snapshots(&mistyped).is_empty());
    job.back_up(&[]);
    let before = without_records(job.mirror.describe());
    job.source.judge.delete(&job.source.at("z"));
    job.source.judge.rename(&job.source.at("keep"), &job.source.at("z"));
    job.backup(&[]).run().exits(3).says("would delete");
    assert_eq!(Vec::from_iter(without_records(job.mirror.describe()).files()), Vec::from_iter(before.files()));
    job.back_up(&["--allow-mass-delete"]);
}

#[test]
fn a_diff_with_a_mirror_leaves_out_its_records_and_no_other_trees() {
    let job = Job::new(&["a"]);
    job.back_up(&[]);
    howdah(["diff", &job.source.url, &job.mirror.url]).run().exits(0);
    let other = Spot::on(&FAR).with(&[".howdah/notes"]);
    assert!(howdah(["diff", &job.source.url, &other.url]).run().exits(1).stdout.contains(".howdah/"));
}
