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
