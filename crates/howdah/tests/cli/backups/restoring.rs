//! Finding a point, and bringing it back.

use serde_json::json;
use testkit::{Aspect, FileSpec};

use super::{ASPECTS, Job, name_of, snapshot, without_records};
use crate::clusters::{FAR, NEAR};
use crate::command::assert_counts;
use crate::spot::{SMALL, Spot};

#[test]
fn a_deleted_path_is_found_and_restored_by_number_name_or_time() {
    let job = Job::new(&["d/lost"]);
    let (first, original) = (name_of(&job.back_up(&[])), job.source.join("d/lost").describe());
    std::thread::sleep(std::time::Duration::from_secs(1));
    job.source.judge.delete(&job.source.at("d"));
    job.back_up(&[]);
    for path in ["d/lost", &job.source.at("d/lost"), &job.source.join("d/lost").url] {
        assert_eq!(job.ask("points", &["--path", path]).report(0)["vanished"]["last_in"], json!(first));
    }
    assert!(job.ask("points", &["--path", "d"]).run().exits(0).stdout.contains("restore it with --point 1"));
    let restore = |which: &[&str], to: &Spot| {
        job.ask("restore", &["--path", "d/lost", "--to", &to.url]).args(which).env([("TZ", "XST-3")]).run()
    };
    restore(&[], &Spot::local()).exits(2).says(&format!("add --point {first}"));
    restore(&["--at", "yesterday"], &Spot::local()).exits(2).says("no point is as old");
    let time = job.points("time")[0].as_str().unwrap().to_owned();
    for (which, to) in
        [(["--point", "1"], Spot::local()), (["--point", &first], Spot::on(&FAR)), (["--at", &time], Spot::on(&NEAR))]
    {
        restore(&which, &to).exits(0).says(&first).says("XST");
        original.assert_same(&to.describe(), Aspect::PORTABLE);
    }
}

#[test]
fn a_whole_point_comes_from_the_nearer_snapshot_and_has_nothing_of_howdahs() {
    let job = Job::new(&["a", "work/x"]);
    let point = name_of(&job.backup(&["--exclude", "work"]).report(0));
    let mut expected = job.source.describe();
    expected.retain(|name, _| !name.starts_with("work"));
    let restore = |to: Spot, from: &Spot| {
        assert_eq!(job.ask("restore", &["--to", &to.url]).report(0)["source"], json!(snapshot(from, &point).url));
        expected.assert_same(&to.describe(), ASPECTS);
    };
    restore(Spot::on(&NEAR), &job.source);
    restore(Spot::on(&FAR), &job.mirror);
    NEAR.replicas(&job.source.at("a"))[0].flip_bit(0);
    restore(Spot::on(&NEAR), &job.mirror);
    job.source.judge.delete_snapshot(&job.source.path, &point);
    job.source.judge.snapshot(&job.source.path, &point);
    restore(Spot::on(&NEAR), &job.mirror);
}

#[test]
fn data_at_the_destination_is_refused_or_left_alone() {
    let job = Job::new(&["a", "d/b", "d/c", "private/p"]);
    job.source.judge.set_mode(&job.source.at("private"), 0o700);
    job.back_up(&[]);
    let source = job.source.clone().with(&["a", "newer"]);
    ["d/b", "private/p"].iter().for_each(|name| source.judge.delete(&source.at(name)));
    [("d", 0o750), ("d/c", 0o666), ("private", 0o755)]
        .iter()
        .for_each(|(name, mode)| source.judge.set_mode(&source.at(name), *mode));
    let before = source.describe();
    job.ask("restore", &["--to", &source.url]).run().exits(3).says("--missing-only");
    job.ask("restore", &["--to", &source.url, "--missing-only"]).run().exits(1).says("more people may enter");
    assert_eq!(before.differences(&source.describe(), ASPECTS), ["\"d/b\": only in the second tree"]);
}

#[test]
fn replacing_takes_a_snapshot_moves_the_difference_and_leaves_what_is_excluded() {
    let job = Job::new(&["a", "d/b", "t/work/x", "t/same"]);
    job.backup(&["--exclude", "/t/work"]).report(0);
    let (source, expected, time) = (&job.source, job.source.describe(), job.source.list()["a"].modified);
    source.clone().with(&["a", "ransom note"]);
    source.judge.set_times(&source.at("a"), time, -1);
    source.judge.rename(&source.at("d"), &source.at("e"));
    let harmed = source.describe();
    assert!(job.ask("restore", &["--to", &source.url, "--replace", "--dry-run"]).report(0)["saved"].is_null());
    let report = job.ask("restore", &["--to", &source.url, "--replace"]).report(0);
    assert_counts(&report, [("bytes", SMALL), ("deleted", 1)]);
    expected.assert_same(&source.describe(), ASPECTS);
    harmed.assert_same(&source.judge.describe(report["saved"].as_str().unwrap()), ASPECTS);

    source.write("t/extra", FileSpec::new(10));
    source.write("a", FileSpec::new(10));
    for path in ["t", "a"] {
        job.ask("restore", &["--path", path, "--to", &source.join(path).url, "--replace"]).run().exits(0);
    }
    expected.assert_same(&source.describe(), ASPECTS);
    let local = Spot::local().with(&["theirs"]);
    job.ask("restore", &["--to", &local.url, "--replace"]).run().exits(3).says("snapshot");
    assert_eq!(local.files(), ["theirs"]);
}

#[test]
fn a_destination_that_is_the_paths_parent_is_refused() {
    let job = Job::new(&["t/orders/a"]);
    job.back_up(&[]);
    for parent in [job.source.clone(), job.source.join("t")] {
        let restore = job.ask("restore", &["--path", "t/orders", "--to", &parent.url, "--replace"]);
        restore.run().exits(3).says(&format!("--to {}", job.source.join("t/orders").url));
    }
}

#[test]
fn a_mirror_that_a_killed_run_left_half_way_is_put_back() {
    let job = Job::new(&["a", "d/b"]);
    let point = name_of(&job.back_up(&[]));
    assert!(job.ask("points", &[]).run().exits(0).stderr.is_empty());
    job.source.judge.rename(&job.source.at("d"), &job.source.at("e"));
    job.paused_backup().kill();
    job.ask("points", &[]).run().exits(0).says("half way");
    assert_eq!(job.ask("restore", &["--to", &job.mirror.url, "--replace"]).report(0)["bytes"], 0);
    without_records(job.mirror.describe()).assert_same(&snapshot(&job.source, &point).describe(), ASPECTS);
    job.back_up(&[]);
}
