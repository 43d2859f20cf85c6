//! Trees that are in use while they are copied.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::Value;
use testkit::FileSpec;

use crate::clusters::{FAR, NEAR};
use crate::command::{Ended, SLOW_FILE, assert_counts, copy, diff, howdah};
use crate::spot::{Spot, pair};

fn report(ended: Ended, code: i32) -> Value {
    serde_json::from_str(&ended.exits(code).stdout).unwrap()
}

#[test]
fn what_vanishes_or_is_renamed_is_counted_and_fails_nothing() {
    for source in [Spot::on(&NEAR), Spot::local()] {
        let (source, target) = (source.with(&["kept"]), Spot::on(&FAR));
        for name in ["removed", "renamed", "gone/a", "moved/a"] {
            source.write(name, FileSpec::new(SLOW_FILE / 2));
        }
        let run = copy(&source, &target).slowly().args(["--json"]).start().pause_when(|| target.is_staging());
        source.judge.delete(&source.at("removed"));
        source.judge.delete(&source.at("gone"));
        source.judge.rename(&source.at("renamed"), &source.at("new name"));
        source.judge.rename(&source.at("moved"), &source.at("new place"));
        assert_counts(&report(run.resume(), 0), [("failed", 0), ("vanished", 4), ("copied", 3)]);
        assert_eq!(target.files(), ["kept", "new name", "new place/a"]);
    }
}

#[test]
fn a_file_that_cannot_be_read_still_fails_a_run_in_which_others_vanish() {
    let (source, target) = pair(&["secret"]);
    source.write("removed", FileSpec::new(SLOW_FILE));
    source.judge.set_mode(&source.at("secret"), 0o600);
    target.give_to("ann", "staff");
    let run = copy(&source, &target).as_user("ann").slowly().args(["--json", "--until-stable"]).start();
    let run = run.pause_when(|| target.is_staging());
    source.judge.delete(&source.at("removed"));
    assert_counts(&report(run.resume(), 1), [("failed", 1), ("vanished", 1), ("passes", 1)]);
}

#[test]
fn passes_repeat_until_one_finds_nothing_to_do() {
    let (source, target) = pair(&["grows", "opened", "goes", "stays", "stays too"]);
    source.write("slow", FileSpec::new(SLOW_FILE));
    let run = copy(&source, &target).slowly().args(["--json", "--until-stable", "--delete"]).start();
    let run = run.pause_when(|| target.join("goes").exists() && target.join("grows").exists());
    source.write("new/file", FileSpec::new(10));
    source.judge.append(&source.at("grows"), 10);
    source.judge.set_mode(&source.at("opened"), 0o666);
    source.judge.set_mode(&source.path, 0o750);
    source.judge.delete(&source.at("goes"));
    assert_counts(&report(run.resume(), 0), [("passes", 3), ("copied", 7), ("appended", 1), ("deleted", 1)]);
    target.assert_copy_of(&source);
    assert_counts(&copy(&source, &target).args(["--until-stable"]).report(0), [("passes", 1), ("copied", 0)]);
}

#[test]
fn a_tree_that_never_rests_fails_at_the_limit_and_nothing_is_deleted() {
    let (source, target) = (Spot::on(&NEAR).with(&["a", "b"]), Spot::on(&FAR).with(&["a", "b", "extra"]));
    source.write("slow-1", FileSpec::new(SLOW_FILE));
    let mut run = copy(&source, &target).slowly().args(["--until-stable=2", "--delete"]).start();
    for pass in 1..=2 {
        let is_in_this_pass = || pass == 1 || target.join("slow-1").exists();
        run = run.pause_when(|| is_in_this_pass() && target.is_staging());
        source.write(&format!("slow-{}", pass + 1), FileSpec::new(SLOW_FILE));
        run.signal(Signal::SIGCONT);
    }
    run.wait().exits(1).says("still changing after 2 passes, so nothing was deleted");
    assert_eq!(target.files(), ["a", "b", "extra", "slow-1", "slow-2"]);
    howdah(["copy", "a", "b", "--until-stable=1"]).run().exits(2);
}

/// Every version of every file is one byte repeated, so a torn copy shows two.
fn churn(top: &Path, random: &mut fastrand::Rng) {
    let mut directory = || top.join(format!("d{}", random.u8(..6)));
    let (here, there) = (directory(), directory());
    let (file, length) = (here.join(format!("f{}", random.u8(..8))), random.usize(1..700_000));
    let _ = match random.u8(..10) {
        0 => fs::remove_dir_all(&here),
        1 => fs::rename(&here, &there),
        2 => fs::remove_file(&file),
        3 => fs::rename(&file, there.join("f0")),
        4 => fs::read(&file)
            .and_then(|old| fs::File::options().append(true).open(&file)?.write_all(&old[..old.len().min(9000)])),
        _ => {
            fs::write(top.with_file_name("draft"), vec![random.u8(..); length]).unwrap();
            fs::create_dir_all(&here).and_then(|()| fs::rename(top.with_file_name("draft"), &file))
        }
    };
}

#[test]
fn under_random_changes_nothing_is_torn_and_nothing_that_vanishes_fails() {
    for seed in 0..3 {
        let (source, target, is_done) = (Spot::local().with(&["still"]), Spot::local(), AtomicBool::new(false));
        let random = &mut fastrand::Rng::with_seed(seed);
        (0..60).for_each(|_| churn(source.on_disk(), random));
        let reports = std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_done.load(Relaxed) {
                    churn(source.on_disk(), random);
                    std::thread::sleep(Duration::from_millis(2));
                }
            });
            let run = |round| {
                let ended = if round % 3 == 2 { diff(&source, &target) } else { copy(&source, &target) };
                let ended = ended.args(["--json"]).run();
                let names = (0..6).flat_map(|directory| (0..8).map(move |file| format!("d{directory}/f{file}")));
                let files = names.filter_map(|name| fs::read(target.on_disk().join(name)).ok());
                (ended, files.filter(|bytes| bytes.is_empty() || bytes.iter().any(|byte| *byte != bytes[0])).count())
            };
            let reports = Vec::from_iter((0..6).map(run));
            is_done.store(true, Relaxed);
            reports
        });
        for (ended, torn) in reports {
            let report: Value = serde_json::from_str(&ended.stdout).unwrap();
            let failures = report["failures"].as_array().unwrap().iter().map(|it| it["error"].as_str().unwrap());
            let others: Vec<_> = failures.filter(|error| !error.contains("chang")).collect();
            assert!(torn == 0 && others.is_empty() && report["error"].is_null(), "seed {seed}: {torn} torn; {report}");
        }
        copy(&source, &target).args(["--until-stable", "--delete", "--allow-mass-delete"]).run().exits(0);
        target.assert_copy_of(&source);
    }
}
