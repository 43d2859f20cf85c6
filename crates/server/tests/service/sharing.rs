//! What jobs share, and what a reload changes.

use std::num::NonZeroU64;

use jiff::civil::time;
use server::{Budget, Job, Objective, Plan, Service};

use crate::rig::{Rig, berlin, length, pass, plan};

#[tokio::test(start_paused = true)]
async fn jobs_share_a_limit_on_runs_which_a_reload_changes() {
    let mut rig = Rig::at("01-04 01:59");
    let works = ["a", "b", "c", "d", "e"].map(|name| rig.work(name));
    let limited =
        |most: u16| Plan { concurrency: most.try_into().unwrap(), ..plan(works.iter().map(|it| it.job("@hourly"))) };
    rig.start(limited(2)).await;
    for (most, minutes) in [(2, "00 00 01 01 02"), (1, "00 01 02 03 04"), (4, "00 00 00 00 01")] {
        rig.service().reload(limited(most)).await;
        pass("1h").await;
        assert_eq!(Vec::from_iter(rig.runs().iter().map(|run| &run[6..8])).join(" "), minutes);
    }
}

#[tokio::test(start_paused = true)]
async fn the_bandwidth_follows_the_time_of_day() {
    let mut rig = Rig::at("01-04 07:00");
    let rates =
        [(time(8, 0, 0, 0), NonZeroU64::new(20)), (time(9, 0, 0, 0), None), (time(10, 0, 0, 0), NonZeroU64::new(90))];
    rig.start(Plan { budget: Budget { rates: rates.into(), zone: berlin() }, ..plan([]) }).await;
    for rate in [90, 20, 0, 90] {
        assert_eq!(rig.bandwidth.rate(), NonZeroU64::new(rate));
        pass("61min").await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_reload_lets_a_run_end_and_a_job_that_comes_back_does_not_overlap_it() {
    let mut rig = Rig::at("01-04 01:00");
    let work = rig.work("a");
    work.script().takes = length("15min");
    rig.start(plan([work.job("every 10min")])).await;
    pass("1min").await;
    rig.service().reload(plan([rig.work("b").job("every 1h")])).await;
    pass("10min").await;
    assert_eq!(rig.service().overview().jobs.len(), 1);
    rig.service().reload(plan([work.job("every 10min")])).await;
    pass("10min").await;
    assert_eq!(
        (rig.runs(), work.script().points.len()),
        (["04 01:00 a", "04 01:01 b", "04 01:15 a"].map(Into::into).into(), 1)
    );
}

#[tokio::test(start_paused = true)]
async fn the_points_of_a_jobs_old_target_do_not_count_for_its_new_one() {
    let mut rig = Rig::at("01-04 01:00");
    let [old, new] = ["a", "a"].map(|name| rig.work(name));
    let rpo = Some(length("1d"));
    rig.start(plan([Job { rpo, ..old.job("every 1d") }])).await;
    pass("5min").await;
    assert_eq!(rig.status("a").objective, Objective::Met);
    new.script().is_unreachable = true;
    rig.service().reload(plan([Job { rpo, target: "/elsewhere".into(), ..new.job("") }])).await;
    pass("5min").await;
    assert_eq!((rig.status("a").objective, rig.status("a").point), (Objective::Missed, None));
}

#[tokio::test(start_paused = true)]
async fn what_the_page_learns_of_a_target_the_objective_does_too() {
    let mut rig = Rig::at("01-04 01:00");
    let work = rig.work("a");
    rig.start(plan([Job { rpo: Some(length("1d")), ..work.job("every 1d") }])).await;
    pass("5min").await;
    work.script().points.clear();
    assert_eq!((rig.service().points("a").await.unwrap(), rig.status("a").objective), (vec![], Objective::Missed));
}

#[tokio::test(start_paused = true)]
async fn two_services_cannot_share_a_directory() {
    let mut rig = Rig::at("01-04 01:00");
    rig.start(plan([])).await;
    assert!(rig.home.is_served().unwrap());
    let second = Service::start(rig.home.clone(), plan([]), Default::default(), rig.clock.clone(), Default::default());
    assert!(second.await.err().unwrap().cause.contains("another `howdah serve`"));
    rig.stop().await;
    assert!(!rig.home.is_served().unwrap());
}
