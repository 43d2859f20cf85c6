//! Following without events, and through a NameNode's troubles.

use std::process::Command;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use serde_json::Value;
use testkit::{Aspect, Cluster, Daemon, FileSpec, Hadoop, Sandbox, wait_until};

use super::{Followed, JOB, Served, catch_up, data_of, stop, with_ballast};
use crate::backups::snapshots;
use crate::breakable::Breakable;
use crate::clusters::{FAR, NEAR, with_small_blocks};
use crate::spot::Spot;

fn wait_for_fallback(served: &Served, reason: &str) {
    served.wait_for(JOB, |job| job["following"]["fallback"].as_str().is_some_and(|it| it.contains(reason)));
}

/// It has all that the source has, goes by events again, and has left no snapshot on the source.
fn assert_recovers(job: &Followed, served: Served, names: &[&str]) {
    served.wait_for(JOB, |job| job["following"]["fallback"].is_null());
    job.source.write("afterwards", FileSpec::new(0));
    assert!(catch_up(&served)["fallback"].is_null());
    job.assert_has(&[names, &["afterwards"]].concat());
    assert!(snapshots(&job.source).iter().all(|name| !name.ends_with("-following")));
    served.stop().exits(0);
    job.back_up(&[]);
}

#[test]
fn a_plain_user_goes_by_diffs_and_leaves_few_snapshots_even_if_killed() {
    let (source, mirror) = (with_ballast(Spot::on(&NEAR).with(&["grows", "dir/a"])), Spot::on(&FAR));
    for side in [&source, &mirror] {
        side.give_to("ann", "staff");
        side.judge.dfsadmin(&["-allowSnapshot", &side.path]).assert_success();
    }
    let job = Followed::between(source.clone(), mirror, "", vec![("HADOOP_USER_NAME", "ann".into())]);
    let (ann, served) = (source.judge.as_user("ann"), job.start());
    let (open, blocks) =
        (ann.hold_open(&source.at("open"), FileSpec::new(10)), FAR.judge().block_ids(&job.mirror.at("dir/a")));
    ann.write_all((0..200).map(|index| (source.at(&format!("ballast/{index}")), FileSpec::new(0))));
    ann.append(&source.at("grows"), 10);
    ann.rename(&source.at("dir"), &source.at("renamed"));
    wait_for_fallback(&served, "superuser");
    wait_until("the diffs start from a new snapshot", || snapshots(&source).len() > 1);
    assert!(!job.mirror.join("open").exists());
    open.close();
    wait_until("the file that was open is there", || job.mirror.join("open").exists());
    catch_up(&served);
    let is_open = || FAR.judge().as_user("eve").can_read(&job.mirror.at("grows"));
    ann.set_mode(&source.at("grows"), 0o600);
    wait_until("a change has arrived", || !is_open());
    ann.set_mode(&source.at("grows"), 0o644);
    wait_until("it is undone", is_open);
    served.kill();
    data_of(&source).assert_same(&data_of(&job.mirror), &[Aspect::Content]);
    assert_eq!(FAR.judge().block_ids(&job.mirror.at("renamed/a")), blocks);
    assert!((2..=3).contains(&snapshots(&source).len()));
    assert_eq!(job.howdah("backup", &[]).report(0)["copied"], 0);
    assert_eq!([snapshots(&source).len(), snapshots(&job.mirror).len()], [2, 2]);
}

/// Simulated, by a record of an edit that the NameNode never made.
#[test]
fn a_log_with_another_history_is_not_trusted() {
    let job = Followed::new(&[], "");
    let record = job.follow_for_a_moment();
    let mut position: Value = serde_json::from_slice(&record.judge.read(&record.path)).unwrap();
    position["cursor"]["landmark"][1] = 1.into();
    record.judge.write_bytes(&record.path, position.to_string());
    job.source.write("meanwhile", FileSpec::new(10));
    let served = job.start();
    wait_for_fallback(&served, "gone back");
    assert_recovers(&job, served, &["meanwhile"]);
}

#[test]
fn a_failover_costs_a_pause() {
    let stage = Breakable::take();
    let configuration = vec![("HADOOP_CONF_DIR", stage.cluster.conf_dir().display().to_string())];
    let job = Followed::between(with_ballast(Spot::on(stage.cluster)), Spot::on(&NEAR), "", configuration);
    let served = job.serve();
    job.source.write("before", FileSpec::new(10));
    stage.cluster.fail_over();
    job.source.write("after", FileSpec::new(10));
    assert!(catch_up(&served)["fallback"].is_null());
    job.assert_equal();
    stop(served);
}

#[test]
#[ignore = "it starts a cluster of its own"]
fn edits_that_were_purged_or_undone_by_a_restore_are_made_up_for() {
    let cluster = with_small_blocks().start();
    let job = Followed::between(with_ballast(Spot::on(&cluster)), Spot::on(&FAR), "", Vec::new());
    let served = job.serve();
    served.running.signal(Signal::SIGSTOP);
    job.source.write("purged", FileSpec::new(10));
    cluster.judge().set_safe_mode(true);
    cluster.judge().dfsadmin(&["-saveNamespace"]).assert_success();
    cluster.judge().set_safe_mode(false);
    // The purge is simulated: the segments that the image covers are deleted here.
    let directory = names_directory(&cluster);
    for file in std::fs::read_dir(format!("{directory}/current")).unwrap().map(Result::unwrap) {
        if file.file_name().to_string_lossy().starts_with("edits_0") {
            std::fs::remove_file(file.path()).unwrap();
        }
    }
    served.running.signal(Signal::SIGCONT);
    wait_for_fallback(&served, "no longer has the edits");

    let saved = Sandbox::create();
    let copy = |from: &str, to: &str| testkit::setup::run(Command::new("cp").args(["-aT", from, to]));
    copy(&directory, &saved.path().to_string_lossy());
    assert_recovers(&job, served, &["purged"]);
    let served = job.serve();
    job.source.judge.write_tree(&job.source.at("undone"), 20, 20, FileSpec::new(0));
    catch_up(&served);
    cluster.kill(Daemon::NameNode(0));
    std::fs::remove_dir_all(&directory).unwrap();
    copy(&saved.path().to_string_lossy(), &directory);
    cluster.restart(Daemon::NameNode(0));
    wait_for_fallback(&served, "gone back");
    // The files since the image are empty, since a restored NameNode would give their blocks' ids out again.
    job.source.write("restored", FileSpec::new(0));
    catch_up(&served);
    assert_eq!(job.mirror.join("undone").files().len(), 20);
    assert_recovers(&job, served, &["restored"]);
    assert!(job.states().contains(&"followed".into()));
}

#[test]
#[ignore = "it starts a cluster of its own, and waits for a silence to be noticed"]
fn a_silent_namenode_shows_in_the_status_and_holds_up_no_stop() {
    let cluster = with_small_blocks().start();
    let job = Followed::between(with_ballast(Spot::on(&cluster)), Spot::on(&NEAR), "", Vec::new());
    let served = job.serve();
    let wait_for_error = |is_there| served.wait_for(JOB, |job| job["following"]["error"].is_string() == is_there);
    cluster.pause(Daemon::NameNode(0));
    let began = Instant::now();
    assert!(wait_for_error(true)["following"]["error"].as_str().unwrap().contains("does not answer"));
    assert!(began.elapsed() < Duration::from_secs(60));
    cluster.resume(Daemon::NameNode(0));
    wait_for_error(false);

    let commands = "schedule = 'every 1d'\nbefore = 'touch begun; sleep 200'\nafter = 'sleep 10; touch ended; false'";
    let other = crate::serve::job("b", &Spot::on(&NEAR).with(&["a"]), &Spot::on(&cluster), commands);
    served.reload(&(job.site.read("howdah.toml") + &other));
    wait_until("the backup has its lock", || job.site.path("begun").exists());
    catch_up(&served);
    cluster.pause(Daemon::NameNode(0));
    let began = Instant::now();
    served.stop().exits(0).says("failure: howdah job b: its backup failed: job b: `after` failed");
    assert!(job.site.path("ended").exists() && began.elapsed() < Duration::from_secs(30), "{:?}", began.elapsed());
    cluster.resume(Daemon::NameNode(0));
    job.site.write(&job.site.read("howdah.toml").replace(commands, "schedule = 'every 1d'"));
    job.serve().wait_for_backups("b", 1);
}

fn names_directory(cluster: &Cluster) -> String {
    let statuses = cluster.bean(Daemon::NameNode(0), "NameNodeInfo")["NameDirStatuses"].take();
    let statuses: Value = serde_json::from_str(statuses.as_str().unwrap()).unwrap();
    statuses["active"].as_object().unwrap().keys().next().unwrap().clone()
}

#[test]
#[ignore = "it starts a cluster of its own"]
fn hadoop_2_7_is_followed_and_follows() {
    let old = with_small_blocks().hadoop(Hadoop::V2_7_3).start();
    for (from, to) in [(&old, &*NEAR), (&*NEAR, &old)] {
        let job = Followed::between(with_ballast(Spot::on(from).with(&["a", "d/b"])), Spot::on(to), "", Vec::new());
        let (source, served) = (&job.source, job.serve());
        source.write("new.tmp", FileSpec::new(3000));
        catch_up(&served);
        source.judge.rename(&source.at("new.tmp"), &source.at("d/new"));
        source.judge.rename(&source.at("d"), &source.at("e"));
        source.judge.append(&source.at("a"), 10);
        assert!(catch_up(&served)["fallback"].is_null());
        data_of(source).assert_same(&data_of(&job.mirror), &[Aspect::Content, Aspect::FileTime]);
        stop(served);
        assert_eq!(job.howdah("backup", &[]).report(0)["copied"], 0);
    }
}
