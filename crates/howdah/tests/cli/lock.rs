//! One run owns a target. An owner on another host is simulated by a record with that host's name.

use std::time::{Duration, Instant};

use testkit::{FileSpec, wait_until};

use crate::clusters::{FAR, NEAR};
use crate::command::{SLOW_FILE, copy};
use crate::running::Running;
use crate::spot::{LOCK, Spot, pair, targets};

/// It is listed before any real owner.
pub const REMOTE_OWNER: &str = "1/v1_0.elsewhere_1_4242_1_0";

fn paused_run(target: &Spot) -> (Spot, Running) {
    let source = Spot::on(&NEAR);
    source.write("slow", FileSpec::new(SLOW_FILE));
    let run = copy(&source, target).slowly().start().pause_when(|| target.is_staging());
    (source, run)
}

#[test]
fn a_second_run_is_refused_and_the_first_is_not_disturbed() {
    for target in targets() {
        let (source, first) = paused_run(&target);
        copy(&source, &target).run().exits(3).says("another run (process");
        first.resume().exits(0);
        target.assert_copy_of(&source);
    }
}

#[test]
fn a_run_on_the_tree_above_a_busy_target_is_refused() {
    let outer = Spot::on(&FAR);
    let (source, inner) = paused_run(&outer.join("tree"));
    copy(source.parent(), &outer).run().exits(3).says("another run (process");
    inner.resume().exits(0);
    outer.join("tree").assert_has_bytes_of(&source);
}

#[test]
fn a_dead_local_owner_is_replaced_without_waiting() {
    for target in targets() {
        let (source, first) = paused_run(&target);
        first.kill();
        assert!(!copy(&source, &target).run().exits(0).stderr.contains("waiting"));
        target.assert_copy_of(&source);
    }
}

#[test]
fn a_lock_is_never_copied() {
    let (busy, onward) = (Spot::on(&FAR), Spot::on(&NEAR));
    let _run = paused_run(&busy);
    copy(&busy, &onward).run().exits(0).says("is left out");
    assert!(onward.list().names().is_empty());
}

#[test]
fn a_remote_owner_that_renews_keeps_the_target() {
    let (source, target) = pair(&["file"]);
    let record = target.join(LOCK).join(REMOTE_OWNER);
    record.judge.mkdir(&record.path);
    let (run, mut its_clock) = (copy(&source, &target).start(), 1..);
    wait_until("the run has seen a renewal", || {
        record.judge.set_times(&record.path, its_clock.next().unwrap(), -1);
        run.has_ended()
    });
    run.wait().exits(3).says("process 4242 on 0.elsewhere");
    assert!(record.exists() && target.files().is_empty());
}

#[test]
fn a_remote_owner_that_stops_renewing_is_replaced_and_fenced() {
    let target = Spot::on(&FAR);
    let (_, paused) = paused_run(&target);
    target.judge.mkdir(&target.join(LOCK).at(REMOTE_OWNER));
    let (newer, began) = (Spot::on(&NEAR).with(&["newer"]), Instant::now());
    copy(&newer, &target).run().exits(0).says("waiting up to");
    assert!(began.elapsed() >= Duration::from_secs(60));
    paused.resume().exits(3).says("another run took the target over");
    target.assert_copy_of(&newer);
}
