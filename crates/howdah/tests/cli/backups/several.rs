//! Jobs whose source is a list of directories.

use serde_json::{Value, json};
use testkit::{Aspect, FileSpec, wait_until};

use super::job_file::{JobFile, NOTES_AFTER, WAITS};
use super::{ASPECTS, BALLAST, name_of, snapshots};
use crate::clusters::{FAR, NEAR};
use crate::command::{SLOW_FILE, assert_counts, howdah, listed};
use crate::spot::{SMALL, Spot, targets};

const LISTED: [&str; 4] = ["hive/warehouse", "data/raw", "shared/x", "shared/deep/y"];

/// The last two of [`LISTED`] are under one snapshottable directory. Each `other` is in no list.
fn lake() -> Spot {
    let lake = Spot::on(&NEAR).with(&["hive/warehouse/t/a", "data/raw/log", "shared/x/f", "shared/deep/y/g"]);
    lake.join("hive/warehouse").with(&BALLAST);
    lake.judge.snapshot(&lake.at("shared"), "theirs");
    lake.with(&["other", "data/other", "shared/other"])
}

fn urls(lake: &Spot, names: &[&str]) -> Value {
    names.iter().map(|name| lake.join(name).url).collect()
}

fn job_of(lake: &Spot, target: Spot) -> JobFile {
    let job = JobFile::new(target);
    job.set(json!({ "source": urls(lake, &LISTED) }));
    job
}

/// Restores the newest point, and has the judge compare it with the source. Returns the copy of `lake`.
#[track_caller]
fn assert_holds(job: &JobFile, lake: &Spot, names: &[&str]) -> Spot {
    let restored = Spot::on(&FAR);
    job.ask("restore", &["--to", &restored.url]).run().exits(0);
    let (copy, mut files) = (restored.join(&lake.path[1..]), 0);
    for name in names {
        let original = lake.join(name).describe();
        original.assert_same(&copy.join(name).describe(), ASPECTS);
        files += original.files().count();
    }
    assert_eq!(restored.files().len(), files);
    copy
}

#[test]
fn several_directories_make_one_point_that_every_verb_takes() {
    for target in targets() {
        let lake = lake();
        let (job, judge) = (job_of(&lake, target), &lake.judge);
        judge.set_owner(&lake.at("hive"), "hive", "hadoop");
        judge.set_mode(&lake.at("hive"), 0o750);
        judge.add_acl(&lake.at("hive"), "user:ann:r-x");
        assert_counts(&job.ask("backup", &["--dry-run"]).report(0), [("copied", 14)]);
        let first = name_of(&job.ask("backup", &[]).report(0));
        assert_eq!(snapshots(&lake.join("data/raw")), [&*first]);
        assert_eq!(snapshots(&lake.join("shared")), [&*first, "theirs"]);
        assert!(!lake.join(".snapshot").exists() && !lake.join("data/.snapshot").exists());

        judge.rename(&lake.at("hive/warehouse/t"), &lake.at("hive/warehouse/u"));
        judge.append(&lake.at("data/raw/log"), 10);
        judge.rename(&lake.at("shared/other"), &lake.at("shared/x/came"));
        judge.set_mode(&lake.at("data"), 0o711);
        lake.write("data/more", FileSpec::new(1));
        let report = job.ask("backup", &[]).report(0);
        assert_counts(&report, [("bytes", SMALL + 10)]);
        assert!(report["compared"].is_null() && report["alert"].is_null(), "{report}");
        let copy = assert_holds(&job, &lake, &LISTED).describe();
        for way in ["hive", "data", "shared/deep"] {
            let access = |it: &testkit::Entry| (it.mode, it.owner.clone(), it.group.clone(), it.acl.clone());
            assert_eq!(access(&copy[way]), access(&lake.describe()[way]), "{way}");
        }

        let points = job.ask("points", &[]).report(0);
        assert_eq!(points[1]["directories"].as_array().unwrap().len(), 4, "{points}");
        assert_counts(&job.ask("verify", &[]).report(0), [("files", 15)]);
        assert_counts(&job.ask("drill", &[]).report(0), [("files", 15)]);
        let differences = job.command(&["diff", "--of", "lake", "1", "2"]).report(1);
        assert!(listed(&differences, "differences", "path").contains(&&lake.at("data/raw/log")[1..]), "{differences}");
        for path in [lake.at("data/raw/log"), lake.join("data/raw/log").url] {
            let old = Spot::local();
            job.ask("restore", &["--point", "1", "--path", &path, "--to", &old.url]).run().exits(0);
            assert_eq!(old.on_disk().metadata().unwrap().len(), SMALL);
        }
        assert_eq!(job.ask("prune", &["--keep-last", "1"]).report(0)["pruned"]["source_snapshots"], json!([first]));
        assert_eq!(["hive/warehouse", "data/raw", "shared"].map(|it| snapshots(&lake.join(it)).len()), [1, 1, 2]);
    }
}

#[test]
fn what_a_writer_adds_in_a_listed_directory_comes_with_the_next_point() {
    for target in targets() {
        let lake = lake();
        let (job, open) = (job_of(&lake, target), lake.judge.hold_open(&lake.at("shared/x/open"), FileSpec::new(3000)));
        job.ask("backup", &[]).run().exits(0);
        open.add(3000);
        open.close();
        assert!(job.ask("backup", &[]).report(0)["compared"].is_null());
        assert_holds(&job, &lake, &LISTED);
    }
}

#[test]
fn a_restore_into_place_touches_only_the_listed_directories() {
    for target in targets() {
        let lake = lake();
        let (job, judge, top) = (job_of(&lake, target), &lake.judge, NEAR.url("/"));
        judge.set_mode(&lake.at("shared/deep"), 0o751);
        job.ask("backup", &[]).run().exits(0);
        let then = LISTED.map(|name| lake.join(name).describe());
        judge.delete(&lake.at("shared/deep"));
        judge.delete(&lake.at("data/raw/log"));
        judge.rename(&lake.at("hive/warehouse/t"), &lake.at("hive/warehouse/u"));
        judge.set_mode(&lake.at("data"), 0o775);
        lake.write("data/new", FileSpec::new(1));
        job.ask("restore", &["--to", &top]).run().exits(3).says("it has data");
        assert!(!lake.join("shared/deep").exists());

        let to_data = ["--path", &lake.at("data"), "--to", &lake.join("data").url, "--missing-only"];
        assert_counts(&job.ask("restore", &to_data).report(0), [("copied", 1)]);
        lake.write("shared/x/f", FileSpec::new(5));
        lake.write("data/raw/junk", FileSpec::new(5));
        let rehearsed = job.ask("restore", &["--to", &top, "--replace", "--dry-run"]).report(0);
        assert!(listed(&rehearsed, "changes", "path").contains(&&lake.at("data/raw/junk")[1..]), "{rehearsed}");
        let report = job.ask("restore", &["--to", &top, "--replace"]).report(0);
        assert_counts(&report, [("copied", 2), ("deleted", 1)]);
        assert_eq!(report["all_saved"].as_array().unwrap().len(), 3, "{report}");
        LISTED.iter().zip(then).for_each(|(name, then)| then.assert_same(&lake.join(name).describe(), ASPECTS));
        let now = lake.describe();
        assert!(["other", "data/other", "data/new", "shared/other"].iter().all(|name| now.contains_key(*name)));
        assert_eq!([now["data"].mode, now["shared/deep"].mode], [0o775, 0o751]);
        assert!(!lake.join(".snapshot").exists() && !lake.join("data/.snapshot").exists());
    }
}

#[test]
fn the_list_can_change_and_the_points_stay_together() {
    for target in targets() {
        let (lake, job) = (lake(), JobFile::new(target));
        let back_up = |names: &[&str]| {
            job.set(json!({ "source": urls(&lake, names) }));
            job.ask("backup", &["--keep-last", "2"]).report(0)
        };
        back_up(&["hive/warehouse/t", "shared/x", "hive/warehouse/", "data/raw", "shared/x"]);
        assert!(back_up(&["data/raw", "hive/warehouse", "shared/x"])["compared"].is_null());
        let last = ["hive/warehouse", "shared/x", "shared/deep/y"];
        assert_counts(&back_up(&last), [("copied", 1), ("deleted", 1)]);
        assert_holds(&job, &lake, &last);
        assert_eq!(snapshots(&lake.join("data/raw")).len(), 1);
        job.ask("restore", &["--point", "2", "--path", &lake.at("data/raw"), "--to", &Spot::local().url])
            .run()
            .exits(0);
        assert!(back_up(&last)["compared"].is_null());
        assert_eq!(snapshots(&lake.join("data/raw")).len(), 0);
    }
}

#[test]
fn a_partly_taken_set_of_snapshots_is_not_left_behind() {
    for target in targets() {
        let (lake, job) = (lake(), JobFile::new(target));
        let [warehouse, raw] = ["hive/warehouse", "data/raw"].map(|name| lake.join(name));
        job.set(json!({ "source": urls(&lake, &LISTED), "before": WAITS, "after": NOTES_AFTER }));
        let running = job.waiting_backup();
        lake.judge.delete(&raw.path);
        job.let_go();
        running.wait().exits(1).says("data/raw");
        assert_eq!((job.log(), snapshots(&warehouse).len()), ("before after".into(), 0));
        job.ask("backup", &[]).run().exits(3).says("data/raw: refused: no such directory");

        raw.write("slow", FileSpec::new(SLOW_FILE));
        let running = job.ask("backup", &["--bandwidth", "16KiB"]).start();
        wait_until("`after` has run, long before the copy ends", || job.log().contains("after"));
        running.kill();
        // As if the kill had come between two of the calls.
        lake.judge.delete_snapshot(&raw.path, &snapshots(&raw)[0]);
        let point = name_of(&job.ask("backup", &[]).report(0));
        assert_eq!([snapshots(&warehouse), snapshots(&raw)], [[&*point], [&*point]]);
        assert_holds(&job, &lake, &LISTED);
    }
}

#[test]
fn a_plain_user_need_only_pass_the_directories_on_the_way() {
    let (lake, job) = (Spot::on(&NEAR).with(&["a/one/f", "b/two/g"]), JobFile::new(Spot::on(&FAR)));
    for name in ["a/one", "b/two"] {
        lake.join(name).give_to("ann", "staff");
        lake.judge.snapshot(&lake.at(name), "theirs");
    }
    lake.judge.set_mode(&lake.at("a"), 0o711);
    lake.judge.set_mode(&lake.at("b"), 0o700);
    lake.judge.add_acl(&lake.at("b"), "user:ann:--x");
    job.target.give_to("ann", "staff");
    job.target.judge.snapshot(&job.target.path, "theirs");
    job.set(json!({ "source": urls(&lake, &["a/one", "b/two"]), "before": "echo secret > $HOWDAH_OUTPUT/dump" }));
    for _ in 0..2 {
        job.ask("backup", &[]).as_user("ann").run().exits(0);
    }
    let (copy, bob) = (job.target.join(&lake.path[1..]), job.target.judge.as_user("bob"));
    assert!(bob.can_read(&copy.at("a/one/f")));
    assert!(!bob.can_read(&copy.at("b/two/g")) && !bob.can_read(&job.target.at(".howdah-output/dump")));

    lake.judge.remove_acl(&lake.at("b"));
    job.set(json!({ "source": urls(&lake, &["a/one"]) }));
    let pruned = job.ask("backup", &["--keep-last", "1"]).as_user("ann").run();
    pruned.exits(0).says("has left the list are not pruned").says("pruned 1 point and 2");
}

#[test]
fn the_way_back_from_a_mirror_is_one_directory_at_a_time() {
    let lake = lake();
    let job = job_of(&lake, Spot::on(&FAR));
    job.ask("backup", &[]).run().exits(0);
    let served = job.target.join(&lake.at("hive/warehouse")[1..]);
    served.write("new", FileSpec::new(10));
    let warehouse = lake.join("hive/warehouse");
    job.ask("backup", &["--reverse"]).run().exits(2).says(&format!("howdah backup {} {}`", served.url, warehouse.url));
    howdah(["backup", &job.target.url, &NEAR.url("/")]).run().exits(3).says("only some directories");
    assert_counts(&howdah(["backup", &served.url, &warehouse.url]).report(0), [("bytes", 10)]);
    served.join("new").describe().assert_same(&warehouse.join("new").describe(), &[Aspect::Content]);
    job.ask("backup", &["--overwrite-target"]).run().exits(0);
}

#[test]
fn a_mistake_in_a_list_is_named() {
    let (lake, job) = (Spot::on(&NEAR).with(&["a/f", "tmp/b/g"]), JobFile::new(Spot::on(&FAR)));
    let a = lake.join("a").url;
    for (second, words) in [
        (json!(FAR.url("/elsewhere")), "not on the cluster of"),
        (json!("/var/lib"), "only live hdfs://"),
        (json!(NEAR.url("/")), "without the brackets"),
        (json!(lake.join("tmp/b").url), "an exclusion covers all of it"),
        (json!(7), "a list of them"),
    ] {
        job.set(json!({ "source": [a, second], "exclude": ["tmp"] }));
        job.ask("backup", &[]).run().exits(2).says(words);
    }
    job.set(json!({ "source": [a, lake.join("tmp/b/g").url] }));
    job.ask("backup", &[]).run().exits(2).says("not a directory");
    job.set(json!({ "source": [] }));
    job.ask("backup", &[]).run().exits(2).says("is empty");
    assert!(!job.target.exists() && !lake.join("a/.snapshot").exists());
    let inside = JobFile::new(lake.join("a/mirror"));
    inside.set(json!({ "source": urls(&lake, &["tmp/b", "a"]) }));
    inside.ask("backup", &[]).run().exits(3).says("shares its snapshots");
}
