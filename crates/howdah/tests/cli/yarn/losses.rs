//! Lost containers, NodeManagers, masters and ResourceManagers cost only time.

use testkit::Bucket;

use super::*;
use crate::clouds::MINIO;
use crate::clusters::NEAR;
use crate::command::{assert_counts, howdah};

const FILES: u64 = 24;

/// Strikes once some files are in place, and others are under way.
fn struck(cluster: &Cluster, target: &Spot, strike: impl FnOnce(&Application)) -> Ended {
    let source = slow_tree(cluster, FILES);
    let application = slowly(cluster, &source, target);
    application.wait_until("it was under way", || application.workers().len() == 2 && published(target) > 0);
    strike(&application);
    let ended = application.wait();
    ended.exits(0).assert_nothing_is_left(cluster);
    target.assert_copy_of(&source);
    ended
}

pub fn a_killed_worker_is_replaced(cluster: &Cluster, target: &Spot) {
    let ended = struck(cluster, target, |application| application.workers()[0].signal(Signal::SIGKILL));
    assert_counts(&ended.says("is lost").as_report(0), [("copied", FILES), ("bytes", FILES * MIB), ("failed", 0)]);
}

pub fn a_new_master_copies_only_the_rest(cluster: &Cluster, target: &Spot) {
    let mut finished = 0;
    let ended = struck(cluster, target, |application| {
        finished = published(target) as u64;
        application.master().signal(Signal::SIGKILL);
    });
    let report = ended.says("goes on from what is finished").as_report(0);
    let count = |name: &str| report[name].as_u64().unwrap();
    assert!(count("unchanged") >= finished && count("unchanged") + count("copied") == FILES, "{report}");
    assert!(ended.moved().iter().sum::<u64>() <= (FILES - finished) * MIB);
}

/// The master's node goes. Its containers run on, as they do when only the daemon dies.
pub fn a_lost_node_is_done_without(cluster: &Cluster, target: &Spot) {
    let source = slow_tree(cluster, 2 * FILES);
    let application = slowly(cluster, &source, target);
    application.wait_until("it was under way", || published(target) > 0);
    let node = application.master().node;
    cluster.kill(node);
    application.wait().exits(0).says("the master was lost").assert_nothing_is_left(cluster);
    target.assert_copy_of(&source);
    cluster.restart(node);
}

pub fn with_short_expiry(cluster: Builder) -> Builder {
    quick(cluster).property("yarn.nm.liveness-monitor.expiry-interval-ms", 6000)
}

#[test]
fn a_killed_workers_files_are_copied_by_others() {
    a_killed_worker_is_replaced(&YARN, &Spot::on(&NEAR));
}

#[test]
fn a_restarted_master_does_not_copy_again_what_is_finished() {
    a_new_master_copies_only_the_rest(&YARN, &Spot::on(&NEAR));
}

#[test]
fn a_worker_that_was_given_up_cannot_publish_over_its_successor() {
    let (source, target) = (Spot::on(&YARN), Spot::on(&NEAR));
    source.write("f", FileSpec::new(4 * MIB));
    source.write("keeps-it-running/f", FileSpec::new(30 * MIB));
    let application =
        Application::start(on_yarn(&YARN, copy(&source, &target), 2).args(["--worker-bandwidth", "2MiB"]));
    application
        .wait_until("both files were under way", || application.workers().len() == 2 && target.staged().len() == 2);
    let (frozen, staged) = (application.workers(), target.staged());
    frozen.iter().for_each(|worker| worker.signal(Signal::SIGSTOP));
    source.write("f", FileSpec::new(4 * MIB).seed(2));
    application.wait_until_it_says("it has been silent");
    application.wait_until("its successor had published", || target.join("f").exists());
    application.wait_until("what they had staged was taken away", || !staged.iter().any(Spot::exists));
    frozen.iter().for_each(|worker| worker.signal(Signal::SIGCONT));
    application.wait().exits(0).assert_nothing_is_left(&YARN);
    target.assert_has_bytes_of(&source);
}

#[test]
fn a_backup_and_a_restore_outlive_a_worker_and_a_master() {
    let (source, repository, back) = (slow_tree(&YARN, 12), Spot::on(&NEAR), Spot::on(&NEAR));
    let start =
        |words: &[&str]| Application::start(on_yarn(&YARN, howdah(words), 2).args(["--worker-bandwidth", "1MiB"]));
    let backup = start(&["backup", &source.url, &repository.url, "--repository"]);
    backup.wait_until("it had its workers", || backup.workers().len() == 2);
    std::thread::sleep(std::time::Duration::from_secs(2));
    backup.workers().iter().for_each(|worker| worker.signal(Signal::SIGKILL));
    assert_eq!(backup.wait().says("is lost").as_report(0)["complete"], true);
    howdah(["verify", &repository.url]).run().exits(0);

    let restore = start(&["restore", &repository.url, "--to", &back.url]);
    restore.wait_until("it was under way", || published(&back) > 0);
    restore.master().signal(Signal::SIGKILL);
    assert!(restore.wait().says("the master was lost").as_report(0)["unchanged"].as_u64() > Some(0));
    back.assert_copy_of(&source);
}

#[test]
#[ignore = "starts a cluster of its own"]
fn a_lost_node_manager_and_a_failover_of_the_resource_manager_cost_only_time() {
    let cluster = with_short_expiry(with_small_blocks().yarn_with_a_standby()).start();
    a_lost_node_is_done_without(&cluster, &Spot::on(&NEAR));
    struck(&cluster, &Spot::on(&NEAR), |application| {
        cluster.kill(Daemon::ResourceManager(0));
        application.workers()[0].signal(Signal::SIGKILL);
        cluster.activate_resource_manager(1);
    })
    .says("is lost");
    a_killed_worker_is_replaced(&cluster, &Spot::on(&NEAR));
}

#[test]
fn a_repeated_batch_of_a_restore_does_not_replace_what_someone_has_written_meanwhile() {
    let (source, mirror, back) = (Spot::on(&YARN).with(&["there"]), Spot::on(&NEAR), Spot::on(&NEAR).with(&["there"]));
    source.write("f", FileSpec::new(6 * MIB));
    howdah(["backup", &source.url, &mirror.url]).run().exits(0);
    let restore = howdah(["restore", &mirror.url, "--to", &back.url, "--missing-only", "--worker-bandwidth", "1MiB"]);
    let restore = Application::start(on_yarn(&YARN, restore, 1));
    restore.wait_until("the file was under way", || back.is_staging());
    let worker = restore.workers().remove(0);
    worker.signal(Signal::SIGSTOP);
    back.judge.write_bytes(&back.at("f"), "newer");
    worker.signal(Signal::SIGKILL);
    restore.wait().exits(1);
    assert_eq!(back.judge.read(&back.at("f")), b"newer");
}

fn distcp_with_its_master_killed(words: &str, [source, target]: [&Spot; 2], is_under_way: impl Fn() -> bool) -> Ended {
    let command =
        howdah(["distcp", "--on", "yarn", "-m", "2", "-bandwidth", "1"]).args(words.split(' ')).args([source, target]);
    let application = Application::start(command.env(YARN.client_env()).as_user(USER));
    application.wait_until("it was under way", is_under_way);
    application.master().signal(Signal::SIGKILL);
    application.wait()
}

#[test]
#[ignore = "takes a minute"]
fn distcp_lands_where_its_first_master_meant_and_undoes_a_change_that_only_the_diff_shows() {
    let (source, target, atomic) = (slow_tree(&YARN, 16), Spot::on(&YARN), Spot::on(&NEAR));
    distcp_with_its_master_killed("-prb", [&source, &target], || published(&target) > 0)
        .exits(0)
        .says("master was lost");
    target.assert_has_bytes_of(&source);
    distcp_with_its_master_killed("-atomic", [&source, &atomic], || published(&atomic.parent()) > 0).exits(0);
    atomic.assert_has_bytes_of(&source);
    assert_eq!(published(&atomic.parent()), 16);

    let snapshot = |name| target.judge.shell(&["-createSnapshot", &target.path, name]).assert_success();
    target.judge.dfsadmin(&["-allowSnapshot", &target.path]).assert_success();
    snapshot("before");
    (0..16).for_each(|number| target.write(&format!("d{number}/f"), FileSpec::new(MIB).seed(99)));
    snapshot("after");
    let is_under_way = || !target.list().files().all(|(name, _)| !name.contains(LOCK));
    distcp_with_its_master_killed("-update -skipcrccheck -rdiff after before", [&target, &target], is_under_way)
        .exits(0);
    target.assert_has_bytes_of(&source);
}

#[test]
#[ignore = "takes a minute"]
fn a_backup_outlives_its_master_and_a_replacing_restore_names_what_was_there_at_first() {
    let (source, mirror, back) = (slow_tree(&YARN, 16), Spot::on(&NEAR), Spot::on(&NEAR).with(&["old"]));
    let with_its_master_killed = |words: &[&str], target: &Spot| {
        let application = Application::start(on_yarn(&YARN, howdah(words), 2).args(["--worker-bandwidth", "1MiB"]));
        application.wait_until("it was under way", || published(target) > 1);
        application.master().signal(Signal::SIGKILL);
        application.wait().says("the master was lost").as_report(0)
    };
    assert_eq!(with_its_master_killed(&["backup", &source.url, &mirror.url], &mirror)["complete"], true);
    howdah(["verify", &mirror.url]).run().exits(0);
    let report = with_its_master_killed(&["restore", &mirror.url, "--to", &back.url, "--replace"], &back);
    back.assert_has_bytes_of(&source);
    assert_eq!(back.judge.list(report["saved"].as_str().unwrap()).names(), ["old"]);
}

#[test]
#[ignore = "takes a minute"]
fn a_large_file_and_a_copy_to_a_bucket_outlive_their_workers() {
    let (source, bucket) = (slow_tree(&YARN, 20), format!("{}/lost-workers", MINIO.url()));
    source.write("large", FileSpec::new(96 * MIB + 5).block_size(8 * MIB));
    source.judge.dfsadmin(&["-allowSnapshot", &source.path]).assert_success();
    source.judge.shell(&["-createSnapshot", &source.path, "s"]).assert_success();
    let (frozen, back) = (source.join(".snapshot/s"), Spot::on(&NEAR));
    for target in [&back.url, &bucket] {
        let command = on_yarn(&YARN, copy(&frozen, target), 2).env(MINIO.env()).args(["--worker-bandwidth", "6MiB"]);
        let application = Application::start(command);
        application.wait_until("a third was done", || page(&YARN, &application.id)["progress"].as_f64() > Some(30.0));
        application.workers().iter().for_each(|worker| worker.signal(Signal::SIGKILL));
        assert_counts(&application.wait().says("is lost").as_report(0), [("copied", 21), ("failed", 0)]);
        crate::command::diff(&frozen, target).env(MINIO.env()).args(["--checksum"]).run().exits(0);
    }
    back.assert_has_bytes_of(&source);
    assert_eq!(MINIO.uploads("lost-workers"), [""; 0]);
}
