//! Ctrl-C and `kill -9`: a final name holds the old version or the new, and the next run finishes the job.

use std::thread::sleep;
use std::time::Duration;

use nix::sys::signal::Signal;
use testkit::{FileSpec, Tree};

use crate::clusters::{FAR, NEAR};
use crate::command::{SLOW_FILE, assert_counts, copy};
use crate::spot::{LOCK, Spot, pair, targets};

#[test]
fn ctrl_c_keeps_what_was_finished_and_leaves_nothing_else() {
    let source = Spot::on(&NEAR).with(&["quick"]);
    source.write("slow", FileSpec::new(2 * SLOW_FILE));
    for (target, signal) in targets().into_iter().zip([Signal::SIGINT, Signal::SIGTERM]) {
        let run = copy(&source, &target).slowly().start();
        let run = run.pause_when(|| target.join("quick").exists() && target.is_staging());
        run.signal(signal);
        run.resume().exits(130).says("the same command resumes");
        assert_eq!(target.list().names(), ["quick"]);
        assert_counts(&copy(&source, &target).report(0), [("copied", 1), ("unchanged", 1)]);
        target.assert_copy_of(&source);
    }
}

#[test]
fn ctrl_c_in_an_append_leaves_the_file_closed() {
    let (source, target) = pair(&["log"]);
    copy(&source, &target).run().exits(0);
    source.judge.append(&source.at("log"), 2 * SLOW_FILE);
    let run = copy(&source, &target).slowly().start().pause_when(|| target.judge.read(&target.at("log")).len() > 1000);
    run.signal(Signal::SIGINT);
    run.resume().exits(130);
    assert!(!target.describe()["log"].open);
    assert_counts(&copy(&source, &target).report(0), [("appended", 1)]);
    target.assert_copy_of(&source);
}

#[track_caller]
fn assert_old_or_new(now: &Tree, old: &Tree, new: &Tree, seed: usize) {
    let version = |tree: &Tree, name: &str| tree.get(name).map(|it| (it.length, it.digest.clone(), it.modified));
    for (name, _) in now.files().chain(old.files()) {
        let found = version(now, name);
        assert!(found == version(old, name) || found == version(new, name), "seed {seed}: {name} is {found:?}");
    }
}

#[test]
fn a_kill_at_any_moment_leaves_old_or_new_files_and_the_next_run_resumes() {
    let (old, new) = (Spot::on(&NEAR), Spot::on(&NEAR));
    old.judge.write_tree(&old.at("data"), 8, 4, FileSpec::new(10_000));
    for directory in 0..6 {
        let file = FileSpec::new(10_000 << directory).block_size(128 << 10);
        new.judge.write_all((0..4).map(|n| (new.at(&format!("data/d{directory:04}/f{:07}", directory * 4 + n)), file)));
    }
    let (before, after) = (old.join("data").describe(), new.join("data").describe());
    let finished = |now: &Tree| now.files().filter(|(name, file)| file.modified == after[*name].modified).count();
    let mut kills_in_the_middle = 0;
    for seed in 0..8 {
        let target = if seed % 2 == 0 { Spot::on(&FAR) } else { Spot::local() };
        copy(&old, &target).run().exits(0);
        // Counting files spreads the kills over the run, however busy the machine is.
        let run = copy(&new, &target).args(["--bandwidth", "2MiB"]).start();
        let run = run.pause_when(|| finished(&target.join("data").list()) >= seed * 2);
        run.signal(Signal::SIGCONT);
        sleep(Duration::from_millis(fastrand::Rng::with_seed(seed as u64).u64(..100)));
        run.signal(Signal::SIGKILL);
        drop(run.wait());

        let left = target.join("data").describe();
        assert_old_or_new(&left, &before, &after, seed);
        kills_in_the_middle += usize::from((1..24).contains(&finished(&left)));
        assert_eq!(copy(&new, &target).report(0)["unchanged"], finished(&left), "seed {seed}");
        target.assert_copy_of(&new);
    }
    assert!(kills_in_the_middle >= 4);
}

#[test]
fn a_kill_in_an_append_leaves_a_prefix_without_the_sources_time() {
    let source = Spot::on(&NEAR);
    let log = |length| FileSpec::new(length).seed(7).block_size(256 << 10);
    for (seed, target) in [Spot::on(&FAR), Spot::local(), Spot::on(&FAR)].into_iter().enumerate() {
        source.write("log", log(1001));
        copy(&source, &target).run().exits(0);
        source.write("log", log(2 * SLOW_FILE));
        let run = copy(&source, &target).slowly().start().pause_when(|| target.list()["log"].length > 1001);
        run.signal(Signal::SIGCONT);
        sleep(Duration::from_millis(fastrand::Rng::with_seed(seed as u64).u64(..500)));
        run.kill();

        let left = target.judge.read(&target.at("log"));
        assert!(source.judge.read(&source.at("log")).starts_with(&left), "seed {seed}");
        assert_ne!(target.list()["log"].modified, source.list()["log"].modified);
        let report = copy(&source, &target).report(0);
        assert!(report["bytes"].as_u64().unwrap() <= 2 * SLOW_FILE - left.len() as u64, "seed {seed}: {report}");
        target.assert_copy_of(&source);
    }
}

#[test]
fn the_parts_of_a_single_large_file_are_cleared_after_a_kill() {
    let (source, target) = pair(&[]);
    source.judge.write(&source.path, FileSpec::new(33 << 20).block_size(8 << 20));
    let around = target.parent();
    let run = copy(&source, &target).args(["--bandwidth", "8MiB"]).start();
    run.pause_when(|| around.files().len() == 2).kill();
    assert!(!target.exists());
    source.judge.write(&source.path, FileSpec::new(1000));
    copy(&source, &target).run().exits(0);
    assert_eq!(around.list().names(), ["tree"]);
}

#[test]
fn what_a_killed_run_left_is_cleared_by_a_run_on_the_tree_above() {
    let (source, target) = pair(&[]);
    source.write("d/slow", FileSpec::new(SLOW_FILE));
    let inner = target.join("d");
    copy(source.join("d"), &inner).slowly().start().pause_when(|| inner.is_staging()).kill();
    assert!(inner.join(LOCK).exists());
    copy(&source, &target).run().exits(0);
    target.assert_copy_of(&source);
}
