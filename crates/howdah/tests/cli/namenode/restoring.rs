//! Losing a NameNode, undoing a mistake, and the proof that both would work.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use testkit::{Aspect, Cluster, Daemon, FileSpec, Hadoop, wait_until};

use super::{FIRST, GUARDS, Guarded, before};
use crate::repositories::fresh;

const DATANODE: Daemon = Daemon::DataNode(0);

#[test]
fn hadoop_3_is_restored_after_a_loss_and_to_just_before_a_delete() {
    story(&Guarded::new(Cluster::builder()));
}

#[test]
#[ignore = "starts a cluster of its own"]
fn hadoop_2_is_restored_after_a_loss_and_to_just_before_a_delete() {
    story(&Guarded::new(Cluster::builder().hadoop(Hadoop::V2_7_3).property("dfs.image.compress", true)));
}

#[test]
#[ignore = "starts a cluster of its own"]
fn no_striped_block_gets_the_id_of_one_that_was_written_after_the_backup() {
    let site = Guarded::new(Cluster::builder().datanodes(3));
    let judge = site.cluster.judge();
    judge.mkdir("/striped");
    judge.set_erasure_policy("/striped", "XOR-2-1-1024k");
    site.backup().report(0);
    let write = |name| (judge.write(name, FileSpec::new(3 << 20)), judge.block_ids(name)[0]).1;
    let orphan = write("/striped/unsaved");
    site.lose_and_restore(&[]);
    site.cluster.restart(FIRST);
    assert!((orphan + 16..0).contains(&write("/striped/new")));
    assert_eq!(judge.read("/striped/new").len(), 3 << 20);
}

fn story(site: &Guarded) {
    back_up_twice(site);
    refuse_a_directory_in_use(site);
    lose_the_namenode(site);
    undo_a_delete(site);

    let (drilled, judge) = (site.drill().report(0), site.cluster.judge());
    assert_eq!(drilled["loaded_files"], judge.list("/").len(), "{drilled}");
    let alone = site.repo.ask("drill", &[]).env([("PATH", "/nowhere")]).run();
    assert!(alone.exits(0).stdout.contains("checked instead: the image's MD5"), "{}", alone.stdout);
    assert_eq!(site.repo.ask("verify", &["--all"]).report(0)["damage"], serde_json::json!([]));
}

fn back_up_twice(site: &Guarded) {
    let judge = site.cluster.judge();
    judge.write_tree("/data/early", 20, 5, FileSpec::new(3000).block_size(1024));
    judge.add_acl("/data/early", "user:alice:r-x");
    judge.snapshot("/data/early", "kept");
    assert_eq!(site.backup().args(["--dry-run"]).report(0)["new_image"], true);
    assert_eq!(site.backup().report(0)["new_image"], true);
    judge.write("/data/🐘 é", FileSpec::new(10));
    site.checkpoint();
    judge.set_xattr("/data/🐘 é", "user.note", "late");
    let second = site.backup().report(0);
    assert_eq!((&second["new_image"], second["edits"].as_u64() < Some(15)), (&true.into(), true), "{second}");

    let (segments, third) = (site.own_files("edits"), site.backup().report(0));
    assert_eq!((&third["new_image"], &third["edits"], &third["bytes"]), (&false.into(), &0.into(), &0.into()));
    assert_eq!(site.own_files("edits"), segments, "a run with nothing new has closed a segment");
}

fn refuse_a_directory_in_use(site: &Guarded) {
    let directory = site.cluster.data_dir(FIRST);
    site.repo.ask("restore", &["--to", directory.to_str().unwrap()]).run().exits(3).says("not empty");
    let mount = fresh();
    fs::create_dir_all(mount.join("lost+found")).unwrap();
    let ended = site.repo.ask("restore", &["--to", mount.to_str().unwrap()]).run();
    let steps = &ended.exits(0).stdout;
    assert!(GUARDS.iter().all(|(key, value)| steps.contains(&format!("{key} to {value}"))), "{steps}");
    assert!(steps.contains("does not bring back blocks") && !steps.contains("bootstrapStandby"), "{steps}");
    assert_eq!(mount.join("current").metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

fn lose_the_namenode(site: &Guarded) {
    let (judge, cluster) = (site.cluster.judge(), &site.cluster);
    let whole = judge.describe("/");
    judge.write("/unsaved", FileSpec::new(10));
    let orphan = judge.block_ids("/unsaved")[0];
    site.lose_and_restore(&[]);
    cluster.reconfigure(&GUARDS);
    cluster.start_namenode(FIRST);
    judge.describe("/").assert_same(&whole, Aspect::HDFS);
    assert_eq!(judge.describe("/data/early/.snapshot/kept").files().count(), 20);
    judge.dfsadmin(&["-safemode", "forceExit"]);
    judge.set_safe_mode(false);

    judge.write("/data/after", FileSpec::new(10));
    assert!(judge.block_ids("/data/after")[0] > orphan);
    assert_eq!((site.backup().report(0)["alert"].as_str(), site.timelines()), (None, vec![1; 4]));
}

fn undo_a_delete(site: &Guarded) {
    let (judge, cluster) = (site.cluster.judge(), &site.cluster);
    judge.rename("/data/🐘 é", "/data/moved");
    judge.write_tree("/doomed/tree", 6, 3, FileSpec::new(2000));
    let whole = judge.describe("/");
    // The NameNode was started with a delay on deleting blocks, so the DataNode keeps them.
    judge.shell(&["-rm", "-r", "-skipTrash", "/doomed"]).assert_success();
    judge.write("/later", FileSpec::new(10));
    let later = cluster.replicas("/later").remove(0);
    site.checkpoint();
    site.backup().report(0);

    assert_eq!(site.removals("/data/🐘 é")[0]["to"], "/data/moved");
    assert!(site.removals("/doomed-not").is_empty() && site.removals("/data").is_empty());
    assert_eq!(site.repo.ask("points", &["--path", "/data", "--inside"]).report(0)["edits"][0]["to"], "/data/moved");
    let [delete] = &site.removals("/doomed/tree/")[..] else { panic!("one delete") };
    assert_eq!((&delete["action"], &delete["path"]), (&"delete".into(), &"/doomed".into()));
    let options = before(delete);
    let refused = site.restore_aside(&options[..2]).run();
    refused.exits(3).says("new files: 1").says("deletes: 1").says("trash").says("snapshots").says("--discard-later");

    let just_before =
        delete["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap() - jiff::SignedDuration::from_micros(500);
    let by_time = site.restore_aside(&["--at", &just_before.to_string(), "--discard-later"]).report(0);
    let restored = site.lose_and_restore(&options);
    assert_eq!(
        (&by_time["txid"], restored["txid"].as_u64()),
        (&restored["txid"], delete["txid"].as_u64().map(|it| it - 1))
    );
    cluster.start_namenode(FIRST);
    judge.describe("/").assert_same(&whole, Aspect::HDFS);
    let reports = || cluster.bean(DATANODE, "DataNodeActivity*")["BlockReportsNumOps"].as_u64();
    let (so_far, datanode) = (reports(), cluster.datanode_rpc_address(DATANODE).unwrap());
    judge.dfsadmin(&["-triggerBlockReport", &datanode.to_string()]).assert_success();
    wait_until("the DataNode has reported again", || reports() > so_far);
    assert!(later.file.exists(), "the settings that a restore names have not kept a later block");
    judge.dfsadmin(&["-safemode", "forceExit"]);
    judge.set_safe_mode(false);

    judge.mkdir("/another-history");
    assert!(site.backup().report(0)["alert"].as_str().unwrap().contains("another history"));
    assert_eq!((site.timelines(), site.repo.points("pinned")[4].is_string()), (vec![1, 1, 1, 1, 1, 6], true));
    site.restore_aside(&options).run().exits(2).says("several timelines");
    assert_eq!(site.restore_aside(&before(&site.removals("/doomed")[0])).report(0)["txid"], restored["txid"]);
}
