//! What reaches the mirror, and how.

use nix::sys::signal::Signal;
use serde_json::json;
use testkit::{Aspect, FileSpec, wait_until};

use super::{Followed, JOB, catch_up, data_of, stop, with_ballast};
use crate::backups::snapshots;
use crate::clusters::{FAR, NEAR};
use crate::command::assert_counts;
use crate::spot::Spot;

#[test]
fn changes_arrive_and_the_next_point_moves_nothing() {
    let job = Followed::new(&["grows", "dir/a", "dir/sub/b", "rewritten", "touched", "private"], "");
    let (source, judge, served) = (&job.source, &job.source.judge, job.serve());
    let outside = source.parent().join("outside").with(&["x", "deep/y"]);
    source.write("file._COPYING_", FileSpec::new(5000));
    source.write("_temporary/0/task/part-0", FileSpec::new(5000));
    source.write("empty", FileSpec::new(0));
    catch_up(&served);
    let blocks = |names: [&str; 4]| names.map(|name| job.mirror.judge.block_ids(&job.mirror.at(name)));
    let before = blocks(["file._COPYING_", "_temporary/0/task/part-0", "dir/sub/b", "grows"]);

    judge.rename(&source.at("file._COPYING_"), &source.at("file"));
    judge.rename(&source.at("_temporary/0/task"), &source.at("_temporary/done"));
    judge.mkdir(&source.at("table/day=1"));
    judge.rename(&source.at("_temporary/done/part-0"), &source.at("table/day=1/part-0"));
    judge.rename(&source.at("dir"), &source.at("table/dir"));
    judge.rename(&outside.path, &source.at("came"));
    ["grows", "empty"].iter().for_each(|name| judge.append(&source.at(name), 700));
    source.write("rewritten", FileSpec::new(1234));
    judge.set_times(&source.at("touched"), 1_000_000, 2_000_000);
    judge.set_owner(&source.at("private"), "ann", "staff");
    judge.set_mode(&source.at("private"), 0o600);
    judge.add_acl(&source.at("table"), "user:bob:r-x");
    judge.set_xattr(&source.at("file"), "user.x", "1");
    let following = catch_up(&served);
    job.assert_equal();
    assert_eq!(blocks(["file", "table/day=1/part-0", "table/dir/sub/b", "grows"]), before);
    assert_eq!((&following["fallback"], &following["failed"]), (&json!(null), &json!(0)));

    stop(served);
    judge.set_xattr(&source.at("came/x"), "user.late", "1");
    let report = job.back_up(&[]);
    assert_counts(&report, [("copied", 0), ("appended", 0), ("deleted", 0)]);
    assert!(report["compared"].is_null() && report["unchanged"].as_u64() < Some(12), "{report}");
    assert_eq!(job.states(), ["complete"; 2]);
    assert_eq!(snapshots(&job.mirror), snapshots(source));
    assert_eq!(job.howdah("verify", &["--all"]).report(0)["unrecorded"], 0);
}

#[test]
fn renames_into_a_directory_that_has_got_an_acl_are_made_unless_that_closes_it() {
    let job = Followed::new(&["task/a", "task/b", "task/c", "task/d", "opened/x", "closed/x"], "");
    let (source, judge, served) = (&job.source, &job.source.judge, job.serve());
    let before = job.mirror.judge.block_ids(&job.mirror.at("task/b"));
    // All of it is then read at once.
    served.running.signal(Signal::SIGSTOP);
    judge.rename(&source.at("task"), &source.at("done"));
    judge.mkdir(&source.at("new"));
    judge.rename(&source.at("opened/x"), &source.at("new/x"));
    for (name, to) in [("b", "new"), ("c", "opened"), ("d", "closed")] {
        judge.rename(&source.join("done").at(name), &source.join(to).at(name));
        judge.add_acl(&source.at(to), if to == "closed" { "user:bob:---" } else { "user:bob:r-x" });
    }
    served.running.signal(Signal::SIGCONT);
    catch_up(&served);
    job.assert_has(&["new", "opened", "closed"]);
    assert_eq!(job.mirror.join("done").files(), ["a", "d"]);
    assert_eq!(job.mirror.judge.block_ids(&job.mirror.at("new/b")), before);
}

#[test]
fn what_the_source_has_undone_meanwhile_is_undone_by_the_next_start_or_point() {
    let job = Followed::new(&["a", "b"], "");
    let (set_mode, served) = (|name, mode| job.source.judge.set_mode(&job.source.at(name), mode), job.serve());
    ["a", "b"].into_iter().for_each(|name| set_mode(name, 0o600));
    catch_up(&served);
    // That leaves no position, so diffs must tell.
    served.kill();
    set_mode("a", 0o644);
    stop(job.serve());
    job.assert_equal();
    set_mode("b", 0o644);
    assert!(job.back_up(&[])["compared"].is_null());
}

#[test]
fn a_dropped_exclusion_gets_the_point_that_following_needs() {
    let job = Followed::new(&["a.tmp"], "exclude = ['*.tmp']");
    job.site.write(&job.site.read("howdah.toml").replace("exclude = ['*.tmp']", ""));
    job.serve().wait_for_backups(JOB, 1);
    job.assert_equal();
}

#[test]
fn it_goes_on_from_where_it_was_stopped_or_killed() {
    let job = Followed::new(&["a/1", "b/2"], "");
    let (source, judge) = (&job.source, &job.source.judge);
    job.follow_for_a_moment();
    // A diff would not show this.
    judge.set_times(&source.at("a/1"), 1_000_000, 2_000_000);
    let served = job.serve();
    job.assert_equal();
    [("a", "t"), ("b", "a"), ("t", "b")].iter().for_each(|(from, to)| judge.rename(&source.at(from), &source.at(to)));
    source.write("new/1", FileSpec::new(10));
    catch_up(&served);
    served.kill();
    source.write("new/2", FileSpec::new(10));
    stop(job.serve());
    job.assert_equal();
    assert_counts(&job.back_up(&[]), [("copied", 0)]);
}

#[test]
fn excluded_and_open_files_stay_out() {
    let job = Followed::new(&["d/kept"], "exclude = ['*.tmp', 'public/secret']");
    let (source, served) = (&job.source, job.serve());
    ["a.tmp", "a.howdah-aside-1", "staged/secret", "staged/plain"]
        .iter()
        .for_each(|name| source.write(name, FileSpec::new(10)));
    source.parent().write("neighbour", FileSpec::new(10));
    let open = source.judge.hold_open(&source.at("d/open"), FileSpec::new(10));
    source.judge.rename(&source.at("d"), &source.at("e"));
    catch_up(&served);
    let names = || {
        Vec::from_iter(
            data_of(&job.mirror).files().map(|it| it.0.to_owned()).filter(|it| it.as_str() > "c" || it.as_str() < "b"),
        )
    };
    assert_eq!(names(), ["e/kept", "staged/plain", "staged/secret"]);
    open.close();
    source.judge.rename(&source.at("a.tmp"), &source.at("a"));
    source.judge.rename(&source.at("staged"), &source.at("public"));
    catch_up(&served);
    assert_eq!(names(), ["a", "e/kept", "e/open", "public/plain", "staged/plain", "staged/secret"]);
    stop(served);
}

#[test]
fn a_file_that_cannot_be_read_is_owed_and_holds_up_no_other() {
    let job = Followed::new(&[], "");
    let source = job.source.clone().with(&["d/bad", "d/good"]);
    let [replica] = &NEAR.replicas(&source.at("d/bad"))[..] else { panic!("one replica") };
    replica.flip_bit(5);
    let served = job.serve();
    source.write("later", FileSpec::new(10));
    assert_eq!(catch_up(&served)["failed"], 1);
    job.assert_has(&["d/good", "later"]);
    stop(served);
    let served = job.serve();
    served.wait_for(JOB, |job| job["following"]["failed"] == 1);
    source.write("d/bad", FileSpec::new(10));
    served.wait_for(JOB, |job| job["following"]["failed"] == 0);
    catch_up(&served);
    job.assert_equal();
}

#[test]
fn a_slow_file_holds_up_no_other_and_holds_the_time_back() {
    let job = Followed::new(&[], "bandwidth = '256KiB'");
    let served = job.serve();
    job.source.write("slow", FileSpec::new(32 << 20));
    let closed = jiff::Timestamp::now();
    wait_until("it is being copied", || job.mirror.join(".howdah").is_staging());
    job.source.write("quick", FileSpec::new(10));
    wait_until("the quick file is there", || job.mirror.join("quick").exists());
    let told: jiff::Timestamp = served.job(JOB)["following"]["caught_up_to"].as_str().unwrap().parse().unwrap();
    assert!(told < closed, "{told}");
    assert!(!job.mirror.join("slow").exists());
    stop(served);
    assert!(!job.mirror.join(".howdah/.howdah-run").exists());
}

#[test]
fn a_source_that_is_moved_away_stops_it_and_costs_the_mirror_nothing() {
    let (source, mirror) = (with_ballast(Spot::on(&NEAR)), Spot::on(&FAR));
    source.judge.dfsadmin(&["-allowSnapshot", &source.parent().path]).assert_success();
    let job = Followed::between(source.clone(), mirror, "", Vec::new());
    let (served, before) = (job.serve(), data_of(&job.mirror));
    source.judge.rename(&source.path, &source.parent().at("old"));
    served.wait_for(JOB, |job| job["following"]["error"].as_str().is_some_and(|it| it.contains("no such")));
    before.assert_same(&data_of(&job.mirror), &[Aspect::Content]);
    source.judge.rename(&source.parent().join("new").with(&["successor"]).path, &source.path);
    wait_until("its successor is followed", || job.mirror.join("successor").exists());
    assert_eq!(data_of(&job.mirror).files().count(), before.files().count() + 1);
}

#[test]
#[ignore = "it copies slowly until there is a checkpoint"]
fn a_burst_is_checkpointed_while_a_large_file_is_under_way() {
    let job = Followed::new(&[], "bandwidth = '1MiB'");
    job.source.write("large", FileSpec::new(70 << 20).block_size(16 << 20));
    job.source.judge.write_tree(&job.source.at("burst"), 1200, 100, FileSpec::new(0));
    let served = job.start();
    wait_until("there is a checkpoint", || snapshots(&job.mirror).iter().any(|name| name.ends_with("-following")));
    assert!(!job.mirror.join("large").exists());
    catch_up(&served);
    stop(served);
    assert_counts(&job.back_up(&[]), [("copied", 0)]);
}
