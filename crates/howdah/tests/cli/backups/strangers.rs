//! Mirrors that someone else has written to, and runs that lose their lock.

use testkit::FileSpec;

use super::{Job, name_of, snapshot, snapshots};
use crate::command::{assert_counts, listed};
use crate::lock::REMOTE_OWNER;
use crate::spot::{LOCK, SMALL};

#[test]
fn a_mirror_that_was_changed_stops_the_job_until_the_changes_are_saved() {
    let job = Job::new(&["deleted", "grown", "opened", "d/renamed", "replaced"]);
    job.back_up(&[]);
    let (mirror, judge) = (&job.mirror, &job.mirror.judge);
    judge.delete(&mirror.at("deleted"));
    judge.append(&mirror.at("grown"), 10);
    judge.set_xattr(&mirror.at("opened"), "user.by", "someone");
    judge.rename(&mirror.at("d"), &mirror.at("e"));
    mirror.clone().with(&["new", "replaced"]);
    let changed = super::without_records(mirror.describe());
    for options in [&[][..], &["--dry-run"]] {
        let ended = job.backup(options).run();
        let shown = &ended.exits(3).says("--overwrite-target").stdout;
        assert_eq!(
            shown,
            "R\t./d -> ./e\n-\t./deleted\nM\t./grown\n+\t./new\nM\t./opened\n+\t./replaced\n-\t./replaced\n"
        );
    }
    assert_eq!(snapshots(&job.source).len(), 1);

    let report = job.back_up(&["--overwrite-target", "--keep-last", "1"]);
    assert_counts(&report, [("bytes", 3 * SMALL)]);
    let saved = snapshot(mirror, report["saved"].as_str().unwrap());
    job.back_up(&["--keep-last", "1"]);
    changed.assert_same(&super::without_records(saved.describe()), super::ASPECTS);
}

#[test]
fn others_may_read_the_mirror_and_write_where_it_is_excluded() {
    let job = Job::new(&["d/a"]);
    job.backup(&["--exclude", "work"]).report(0);
    job.mirror.describe();
    job.mirror.write("d/work/theirs", FileSpec::new(10));
    job.backup(&["--exclude", "work"]).report(0);
    assert!(job.mirror.join("d/work/theirs").exists());
    job.mirror.judge.set_mode(&job.mirror.path, 0o700);
    assert_eq!(listed(&job.backup(&["--exclude", "work"]).report(3), "changes", "path"), [""]);
}

#[test]
fn an_old_production_cluster_that_comes_back_does_not_write_over_the_new() {
    for has_points in [true, false] {
        let job = Job::new(&["a", "b"]);
        let point = name_of(&job.back_up(&[]));
        job.source.write("d/copied", FileSpec::new(10));
        job.paused_backup().kill();
        let mirror = job.mirror.clone().with(&["d/written since", "a"]);
        mirror.judge.append(&mirror.at("b"), 10);
        if !has_points {
            mirror.judge.delete_snapshot(&mirror.path, &point);
        }
        let before = super::without_records(mirror.describe());
        assert_eq!(listed(&job.backup(&[]).report(3), "changes", "path"), ["a", "b", "d/written since"]);
        before.assert_same(&super::without_records(mirror.describe()), super::ASPECTS);
    }
}

#[test]
fn what_someone_writes_during_a_run_gets_into_no_point() {
    let job = Job::new(&["a"]);
    job.back_up(&[]);
    let run = job.paused_backup();
    job.backup(&[]).run().exits(3).says("another run");
    job.ask("prune", &["--keep-last", "1"]).run().exits(3).says("another run");
    job.mirror.write("theirs", FileSpec::new(10));
    assert_eq!(run.resume().exits(3).stdout, "+\t./theirs\n");
    assert_eq!(snapshots(&job.mirror).len(), 1);
}

#[test]
fn a_snapshot_that_someone_took_under_a_points_name_is_no_point() {
    let job = Job::new(&["a"]);
    job.back_up(&[]);
    let point = name_of(&job.back_up(&[]));
    job.mirror.judge.delete_snapshot(&job.mirror.path, &point);
    job.mirror.write("a", FileSpec::new(10));
    job.mirror.judge.snapshot(&job.mirror.path, &point);
    assert_eq!(job.points("number"), [1]);
    job.backup(&[]).run().exits(3);
}

#[test]
fn an_owner_that_wakes_after_losing_its_lock_changes_nothing() {
    let job = Job::new(&["a"]);
    job.back_up(&[]);
    let paused = job.paused_backup();
    job.mirror.judge.mkdir(&job.mirror.join(".howdah").join(LOCK).at(REMOTE_OWNER));
    job.source.judge.delete(&job.source.at("slow"));
    job.back_up(&[]);
    let (before, points) = (job.mirror.describe(), snapshots(&job.mirror));
    paused.resume().exits(3).says("another run took the target over");
    before.assert_same(&job.mirror.describe(), super::ASPECTS);
    assert_eq!(snapshots(&job.mirror), points);
    job.back_up(&[]);
}

#[test]
fn an_excluded_directory_that_the_user_cannot_read_stops_nothing_and_hides_nothing() {
    let job = Job::new(&["a", "d/b"]);
    for side in [&job.source, &job.mirror] {
        side.give_to("ann", "supergroup");
        side.judge.dfsadmin(&["-allowSnapshot", &side.path]).assert_success();
    }
    let backup = || job.backup(&["--exclude", "work"]).as_user("ann");
    backup().report(0);
    job.mirror.write("work/theirs", FileSpec::new(10));
    job.mirror.judge.set_owner(&job.mirror.at("work"), "bob", "staff");
    job.mirror.judge.set_mode(&job.mirror.at("work"), 0o700);
    job.source.judge.rename(&job.source.at("d"), &job.source.at("e"));
    job.source.judge.append(&job.source.at("a"), 10);
    assert_eq!(backup().report(0)["bytes"], 10);
    job.mirror.write("e/b", FileSpec::new(10));
    backup().run().exits(3).says("someone else");
}
