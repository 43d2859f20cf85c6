//! Later backups, which apply a snapshot diff.

use serde_json::Value;
use testkit::FileSpec;

use super::{ASPECTS, BALLAST, Job, name_of, snapshot, snapshots, without_records};
use crate::clusters::{FAR, with_small_blocks};
use crate::command::{assert_counts, howdah};
use crate::spot::{SMALL, Spot};

/// `a>b` renames, `-a` deletes, `+a` writes, `a/` makes a directory, and `a+` appends.
fn change(source: &Spot, steps: &str) {
    for step in steps.split(' ') {
        match (step.split_once('>'), step.strip_prefix('-'), step.strip_prefix('+'), step.strip_suffix('+')) {
            (Some((from, to)), ..) => source.judge.rename(&source.at(from), &source.at(to)),
            (_, Some(name), ..) => source.judge.delete(&source.at(name)),
            (_, _, Some(name), _) => source.write(name, FileSpec::new(SMALL)),
            (.., Some(name)) => source.judge.append(&source.at(name), 10),
            _ => source.judge.mkdir(&source.at(step)),
        }
    }
}

#[test]
fn renames_of_every_shape_move_no_bytes() {
    let job = Job::new(&["a", "b", "c", "d/x", "d/e/y", "f/z"]);
    job.back_up(&[]);
    for (steps, bytes) in [
        ("a>t b>a t>b", 0),
        ("a>t b>a c>b t>c", 0),
        ("d>t f>d t>f", 0),
        ("f/e>e f>e/f", 0),
        ("new/deep/ a>new/deep/a e>new/e", 0),
        ("new>old old/e/y+ +old/e/n old/e/f/x>x", SMALL + 10),
        ("b>b2 +b b2+", SMALL + 10),
        ("c>d/c -d", 0),
        ("x>t x/ t>x/x", 0),
        ("-b x>b", 0),
    ] {
        change(&job.source, steps);
        let report = job.back_up(&[]);
        assert_eq!((&report["bytes"], &report["compared"]), (&bytes.into(), &Value::Null), "{steps}");
    }
    change(&job.source, "old/deep/a>saved -old");
    job.back_up(&[]);
    assert_eq!(job.points("files").last().unwrap(), &Value::from(job.source.files().len()));
    job.ask("verify", &["--all"]).run().exits(0);
}

#[test]
fn a_rename_across_the_exclusions_copies_or_deletes() {
    let job = Job::new(&["incoming/a", "b", "t/keep", "t/tmp/x", "u/tmp/y", "v/c.part"]);
    let options = ["--exclude", "incoming", "--exclude", "/t/tmp", "--exclude", "*.part"];
    let files = || {
        let tree = without_records(snapshot(&job.mirror, &name_of(&job.backup(&options).report(0))).list());
        Vec::from_iter(tree.files().map(|(name, _)| name).filter(|name| !BALLAST.contains(name))).join(" ")
    };
    assert_eq!(files(), "b t/keep u/tmp/y");
    for (steps, expected) in [
        ("incoming/a>a b>incoming/b v/c.part>v/c", "a t/keep u/tmp/y v/c"),
        ("t>w u>t", "a v/c w/keep w/tmp/x"),
        ("incoming>done v>incoming", "a done/b w/keep w/tmp/x"),
    ] {
        change(&job.source, steps);
        assert_eq!(files(), expected, "{steps}");
    }
    assert_counts(&job.backup(&[]).report(0), [("copied", 2)]);
}

#[test]
fn what_a_writer_adds_after_the_snapshot_comes_with_the_next() {
    for user in [None, Some("ann")] {
        let job = Job::new(&["a"]);
        let first = job.source.judge.hold_open(&job.source.at("d/log"), FileSpec::new(5000).block_size(2048));
        for side in [&job.source, &job.mirror] {
            side.give_to("ann", "supergroup");
            side.judge.dfsadmin(&["-allowSnapshot", &side.path]).assert_success();
        }
        let backup = || user.into_iter().fold(job.backup(&[]), |howdah, user| howdah.as_user(user)).report(0);
        backup();
        backup();
        first.add(3000);
        first.close();
        job.source.judge.rename(&job.source.at("d"), &job.source.at("e"));
        let report = backup();
        job.assert_faithful(&name_of(&report));
        assert_eq!((job.mirror.list()["e/log"].length, report["compared"].is_null()), (8000, user.is_none()));
        assert!(backup()["compared"].is_null());
        job.ask("verify", &["--all"]).run().exits(0);
    }
}

#[test]
fn what_no_diff_shows_is_found_when_the_trees_are_compared() {
    let job = Job::new(&["touched", "rewritten"]);
    job.back_up(&[]);
    job.source.judge.set_times(&job.source.at("touched"), 1000, -1);
    job.source.judge.truncate(&job.source.at("rewritten"), 0);
    job.source.judge.append(&job.source.at("rewritten"), SMALL);
    let report = howdah(["backup", &job.source.url, &job.mirror.url]).report(0);
    assert_counts(&report, [("copied", 1), ("updated", 1)]);
    job.assert_faithful(&name_of(&report));
}

#[test]
fn a_base_that_is_gone_or_only_has_its_name_is_not_trusted() {
    let job = Job::new(&["a", "b", "c"]);
    let mut base = name_of(&job.back_up(&[]));
    for (changed, side, is_retaken) in [("a", &job.source, false), ("b", &job.source, true), ("c", &job.mirror, false)]
    {
        job.source.judge.append(&job.source.at(changed), 10);
        job.source.judge.set_xattr(&job.source.at("z/0"), "user.round", changed);
        side.judge.delete_snapshot(&side.path, &base);
        if is_retaken {
            side.judge.snapshot(&side.path, &base);
        }
        let report = job.back_up(&[]);
        assert_counts(&report, [("bytes", 10)]);
        assert!(report["compared"].is_string() && report["saved"].is_null(), "{report}");
        base = name_of(&report);
    }
}

#[test]
fn a_killed_run_is_healed_without_copying_again_what_it_had_done() {
    let job = Job::new(&["a", "d/b"]);
    job.paused_backup().kill();
    assert!(job.back_up(&[])["saved"].is_null());
    for steps in ["d>e +e/new a+", "e>f +f/newer -f/new"] {
        change(&job.source, steps);
        job.paused_backup().kill();
    }
    assert_counts(&job.back_up(&[]), [("copied", 1), ("appended", 0)]);
    assert_eq!((snapshots(&job.source), snapshots(&job.source).len()), (snapshots(&job.mirror), 2));
    job.ask("verify", &[]).run().exits(0);
}

#[test]
fn a_killed_run_that_renamed_and_replaced_a_file_is_no_stranger() {
    let job = Job::new(&["slow"]);
    job.back_up(&[]);
    change(&job.source, "slow>cut");
    job.source.judge.truncate(&job.source.at("cut"), 0);
    job.paused_backup().kill();
    assert!(job.mirror.judge.read(&job.mirror.at("cut")).is_empty() && !job.mirror.join("slow").exists());
    job.back_up(&[]);
}

#[test]
fn a_diff_of_two_points_or_snapshots_has_the_lines_that_hadoop_prints() {
    let job = Job::new(&["a", "d/b", "d/c", "gone"]);
    let first = name_of(&job.back_up(&[]));
    change(&job.source, "d>e e/b+ +e/new -gone a>e/a");
    let second = name_of(&job.back_up(&[]));
    let sorted = |text: &str| {
        let mut lines = Vec::from_iter(text.lines().filter(|line| line.contains('\t')).map(str::to_owned));
        lines.sort();
        lines
    };
    let hadoop =
        |a, b| job.source.judge.tool("org.apache.hadoop.hdfs.tools.snapshot.SnapshotDiff", &[&job.source.url, a, b]);
    for (a, b) in [(&first, &second), (&second, &first)] {
        let urls = [a, b].map(|name| snapshot(&job.source, name).url);
        assert_eq!(sorted(&howdah(["diff"]).args(&urls).run().exits(1).stdout), sorted(&hadoop(a, b).assert_success()));
        assert!(howdah(["diff", "--trees"]).args(&urls).run().exits(1).stdout.contains("only-in-a"));
    }
    let points = |a, b| howdah(["diff", "--of", &job.mirror.url, a, b]).run();
    assert_eq!(sorted(&points("1", "latest").exits(1).stdout), sorted(&hadoop(&first, &second).assert_success()));
    job.back_up(&[]);
    assert_eq!(points("2", "3").exits(0).stdout, "");
}

#[test]
#[ignore = "counts a cluster's calls"]
fn a_run_costs_what_changed_and_not_what_exists() {
    let cluster = crate::clusters::with_small_blocks().start();
    let calls = [20, 2000].map(|files| {
        let job = Job { source: Spot::on(&cluster), mirror: Spot::on(&FAR) };
        job.source.judge.write_tree(&job.source.path, files, 10, FileSpec::new(0));
        let backup =
            || howdah(["backup", &job.source.url, &job.mirror.url]).args(["--compare-every", "never"]).report(0);
        backup();
        change(&job.source, "+d0001/new");
        let before: u64 = cluster
            .rpc_calls()
            .iter()
            .filter(|(call, _)| !call.to_lowercase().contains("heartbeat"))
            .map(|it| it.1)
            .sum();
        backup();
        cluster
            .rpc_calls()
            .iter()
            .filter(|(call, _)| !call.to_lowercase().contains("heartbeat"))
            .map(|it| it.1)
            .sum::<u64>()
            - before
    });
    assert!(calls[1] <= calls[0] + 5, "{calls:?}");
}

#[test]
#[ignore = "starts a cluster of its own"]
fn a_diff_of_many_pages_and_open_files_that_a_snapshot_freezes_come_out_right() {
    let cluster = with_small_blocks().property("dfs.namenode.snapshotdiff.listing.limit", 3);
    let cluster = cluster.property("dfs.namenode.snapshot.capture.openfiles", true).start();
    let job = Job { source: Spot::on(&cluster).with(&BALLAST), mirror: Spot::on(&cluster) };
    let log = job.source.judge.hold_open(&job.source.at("log"), FileSpec::new(SMALL));
    job.back_up(&[]);
    log.add(10);
    BALLAST.iter().for_each(|name| change(&job.source, &format!("{name}>{name}.old +{name}")));
    assert!(job.back_up(&["--bandwidth", "1MiB"])["compared"].is_null());
    log.close();
    job.back_up(&[]);
    without_records(job.mirror.describe()).assert_same(&job.source.describe(), ASPECTS);
}
