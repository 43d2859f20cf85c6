//! When a job runs.

use jiff::ToSpan;
use server::{Job, Readiness, Task, Verdict};

use crate::rig::{Ending, Rig, berlin, length, pass, plan, schedule};

const NONE: [&str; 0] = [];

pub fn when_ready(mut job: Job, pattern: &str, days_back: i64) -> Job {
    let both = Readiness::new(pattern, (days_back.days(), length("3h")), job.triggers.schedule, berlin());
    (job.triggers.readiness, job.triggers.schedule) = Some(both.unwrap()).unzip();
    job
}

#[tokio::test(start_paused = true)]
async fn a_nightly_job_runs_once_on_each_night_that_the_clocks_change() {
    for (eve, runs) in [("03-28 01:00", ["28 03:00 a"]), ("10-31 01:00", ["31 02:30 a"])] {
        let mut rig = Rig::at(eve);
        rig.start(plan([rig.work("a").job("30 2 * * *")])).await;
        pass("4h").await;
        assert_eq!(rig.runs(), runs);
    }
}

#[tokio::test(start_paused = true)]
async fn after_downtime_it_catches_up_once_even_if_the_history_is_lost() {
    let mut rig = Rig::at("01-04 01:30");
    let work = rig.work("a");
    rig.start(plan([work.job("0 * * * *")])).await;
    pass("1h").await;
    assert_eq!(rig.runs(), ["04 02:00 a"]);
    for (loses_history, hours, runs) in [
        (false, 0, &["04 03:00 a"][..]),
        (false, 48, &["06 03:30 a", "06 04:00 a"]),
        (true, 0, &["06 05:00 a"]),
        (true, 48, &["08 05:30 a", "08 06:00 a"]),
    ] {
        rig.stop().await;
        loses_history.then(|| std::fs::remove_dir_all(&rig.home.0).unwrap());
        rig.jump(hours);
        rig.start(plan([work.job("0 * * * *")])).await;
        pass("1h").await;
        assert_eq!(rig.runs(), runs);
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_that_was_stopped_is_made_again_and_is_no_failure() {
    let mut rig = Rig::at("01-04 01:59:30");
    let work = rig.work("a");
    for _ in 0..2 {
        rig.start(plan([work.job("0 2 * * *")])).await;
        pass("70s").await;
        if work.script().points.is_empty() {
            assert!(rig.status("a").last.is_empty());
            rig.stop().await;
        }
    }
    assert_eq!(rig.runs(), ["04 02:00 a", "04 02:00 a"]);
    let verdicts = Vec::from_iter(rig.service().runs("a").await.unwrap().iter().map(|run| run.verdict));
    assert_eq!(verdicts, [Verdict::Done, Verdict::Interrupted]);
}

#[tokio::test(start_paused = true)]
async fn a_clock_that_jumps_ahead_and_back_does_not_stop_the_schedule() {
    let mut rig = Rig::at("01-04 01:00");
    rig.start(plan([rig.work("a").job("every 1h")])).await;
    for hours in [0, 24 * 365, -24 * 365] {
        rig.jump(hours);
        pass("90min").await;
        let runs = rig.runs();
        assert!((1..=3).contains(&runs.len()), "{hours}: {runs:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_never_overlaps_itself_and_one_that_keeps_outlasting_its_interval_is_flagged() {
    let mut rig = Rig::at("01-04 01:00");
    let work = rig.work("a");
    work.script().takes = length("25min");
    rig.start(plan([work.job("every 10min")])).await;
    pass("70min").await;
    assert_eq!(rig.runs(), ["04 01:00 a", "04 01:25 a", "04 01:50 a"]);
    assert!(!rig.status("a").is_overrunning);
    pass("10min").await;
    assert!(rig.status("a").is_overrunning);
    work.script().takes = length("1min");
    pass("35min").await;
    assert_eq!(rig.runs(), ["04 02:15 a", "04 02:40 a", "04 02:50 a"]);
    assert!(!rig.status("a").is_overrunning);
}

#[tokio::test(start_paused = true)]
async fn a_failure_is_tried_again_after_longer_and_longer_but_incomplete_points_do_not_pile_up() {
    let mut rig = Rig::at("01-04 01:59");
    let [fails, lacks] = ["a", "b"].map(|name| rig.work(name));
    fails.script().endings.extend([Ending::Fails, Ending::Panics, Ending::Fails, Ending::Fails]);
    lacks.script().endings.extend((0..9).map(|_| Ending::Incomplete));
    rig.start(plan([fails.job("0 2 * * *"), lacks.job("0 2 * * *")])).await;
    pass("2h").await;
    let runs = rig.runs();
    let of = |job| Vec::from_iter(runs.iter().filter(|run| run.ends_with(job)).map(|run| &run[3..8]));
    assert_eq!(of("a"), ["02:00", "02:02", "02:05", "02:10", "02:19"]);
    assert_eq!(of("b"), of("a")[..4]);
    assert_eq!((rig.status("a").point.is_some(), rig.status("b").point), (true, None));
}

#[tokio::test(start_paused = true)]
async fn a_slot_waits_for_its_data_however_late_that_comes() {
    let mut rig = Rig::at("01-04 00:30");
    let work = rig.work("a");
    rig.start(plan([when_ready(work.job("0 * * * *"), "/%d/%H", 1)])).await;
    pass("2h").await;
    assert_eq!((rig.runs().len(), rig.status("a").waiting.unwrap().path), (0, "/03/01".into()));
    for (path, runs, waits_for) in [("/03/00", 0, Some("/03/01")), ("/03/01", 1, Some("/03/02")), ("/03/02", 1, None)] {
        work.script().present.push(path.into());
        pass("5min").await;
        assert_eq!((rig.runs().len(), rig.status("a").waiting.map(|it| it.path).as_deref()), (runs, waits_for));
    }
}

#[tokio::test(start_paused = true)]
async fn without_a_schedule_each_periods_data_makes_one_run() {
    let mut rig = Rig::at("01-04 09:30");
    let work = rig.work("a");
    work.script().present.extend(["/04/07".into(), "/04/08".into()]);
    rig.start(plan([when_ready(work.job(""), "/%d/%H", 0)])).await;
    pass("1h").await;
    assert_eq!(rig.runs(), ["04 09:30 a"]);
    work.script().present.push("/04/09".into());
    pass("1h").await;
    assert_eq!(rig.runs().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_job_runs_after_each_success_of_another() {
    let mut rig = Rig::at("01-04 01:59");
    let (first, mut second) = (rig.work("a"), rig.work("b").job(""));
    first.script().endings.push_back(Ending::Incomplete);
    second.triggers.after_job = Some("a".into());
    rig.start(plan([first.job("0 * * * *"), second])).await;
    pass("70min").await;
    assert_eq!(rig.runs(), ["04 02:00 a", "04 02:02 a", "04 02:03 b", "04 03:00 a", "04 03:01 b"]);
}

#[tokio::test(start_paused = true)]
async fn it_runs_after_a_point_that_was_made_by_hand_too() {
    let mut rig = Rig::at("01-04 01:00");
    let (first, mut second) = (rig.work("a"), rig.work("b").job(""));
    second.triggers.after_job = Some("a".into());
    first.add_point((rig.clock)(), true);
    rig.start(plan([first.job(""), second])).await;
    pass("70min").await;
    first.add_point((rig.clock)(), true);
    pass("2h").await;
    assert_eq!(rig.runs(), ["04 03:00 b"]);
}

#[tokio::test(start_paused = true)]
async fn a_paused_job_starts_nothing_across_a_restart_and_catches_up_when_resumed() {
    let mut rig = Rig::at("01-04 01:59:59");
    let work = rig.work("é a");
    for _ in 0..2 {
        rig.start(plan([work.job("0 * * * *")])).await;
        rig.home.set_paused("é a", true).unwrap();
        pass("75min").await;
        assert!(rig.status("é a").is_paused && rig.status("é a").next.is_empty());
        rig.stop().await;
    }
    assert_eq!(rig.runs(), NONE);
    rig.start(plan([work.job("0 * * * *")])).await;
    rig.home.set_paused("é a", false).unwrap();
    pass("20min").await;
    assert_eq!(rig.runs().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn drills_and_prunes_have_schedules_and_no_point_is_pruned_under_a_drill() {
    let mut rig = Rig::at("01-04 01:00");
    let [a, b] = ["a", "b"].map(|name| rig.work(name));
    a.script().drill_takes = length("75min");
    let drilled = Job { drills: schedule("10 1 * * *"), ..a.job("every 1h") };
    rig.start(plan([drilled, Job { prunes: schedule("40 * * * *"), ..b.job("50 1 * * *") }])).await;
    pass("2h 30min").await;
    let runs = [
        "01:00 a",
        "01:10 a drill",
        "01:50 b",
        "01:51 b prune",
        "02:00 a",
        "02:25 a prune",
        "02:40 b prune",
        "03:00 a",
    ];
    assert_eq!(rig.runs(), runs.map(|run| format!("04 {run}")));
    assert_eq!([&a, &b].map(|it| it.script().pruned_after.clone()), [vec![true, false, true], vec![false]]);
    assert_eq!(rig.status("a").last[&Task::Drill].verdict, Verdict::Done);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_is_stuck_holds_a_stop_up_for_seconds_and_is_made_again() {
    let mut rig = Rig::at("01-04 01:30");
    let work = rig.work("a");
    work.script().is_stuck = true;
    rig.start(plan([work.job("every 1d")])).await;
    pass("5min").await;
    tokio::time::timeout(crate::rig::length("10s"), rig.stop()).await.unwrap();
    work.script().is_stuck = false;
    rig.start(plan([work.job("every 1d")])).await;
    pass("5min").await;
    assert_eq!(rig.runs(), ["04 01:30 a", "04 01:35 a"]);
}
