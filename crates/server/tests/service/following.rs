//! Continuous replication between a job's other runs.

use server::Job;

use crate::rig::{Rig, pass, plan};

pub fn continuous(mut job: Job) -> Job {
    job.triggers.is_continuous = true;
    job
}

#[tokio::test(start_paused = true)]
async fn replication_starts_from_a_point_and_stands_aside_for_each_later_one_and_for_a_pause() {
    let mut rig = Rig::at("01-04 01:30");
    let work = rig.work("a");
    rig.start(plan([continuous(work.job("@hourly"))])).await;
    pass("45min").await;
    assert_eq!(rig.runs(), ["04 01:30 a", "04 02:00 a"]);
    let lag = (rig.clock)().duration_since(rig.status("a").following.unwrap().caught_up_to.unwrap());
    assert!(lag.as_secs() <= 10, "{lag:?}");
    for is_paused in [true, false] {
        rig.home.set_paused("a", is_paused).unwrap();
        pass("2s").await;
        assert_eq!(work.script().is_following, !is_paused);
    }
    rig.service().reload(plan([work.job("@hourly")])).await;
    pass("2s").await;
    assert_eq!((work.script().is_following, rig.status("a").following), (false, None));
}

#[tokio::test(start_paused = true)]
async fn replication_that_needs_a_backup_gets_one_at_once_and_only_one() {
    for (points_to_follow, is_following) in [(2, true), (3, false)] {
        let mut rig = Rig::at("01-04 01:30");
        let work = rig.work("a");
        work.add_point((rig.clock)(), true);
        work.script().points_to_follow = points_to_follow;
        rig.start(plan([continuous(work.job("@daily"))])).await;
        pass("1h").await;
        assert_eq!(rig.runs(), ["04 01:30 a"]);
        let error = rig.status("a").following.unwrap().error;
        assert_eq!((work.script().is_following, error.is_none()), (is_following, is_following));
    }
}

#[tokio::test(start_paused = true)]
async fn a_silence_shows_for_as_long_as_it_lasts() {
    let mut rig = Rig::at("01-04 01:30");
    let work = rig.work("a");
    rig.start(plan([continuous(work.job("@daily"))])).await;
    for is_stuck in [false, true, false] {
        work.script().is_stuck = is_stuck;
        pass("5min").await;
        assert_eq!(rig.status("a").following.unwrap().error.is_some(), is_stuck);
    }
}
