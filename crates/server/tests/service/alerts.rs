//! What people are told, and when.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use server::{Alert, Channels, Job, Messenger, Objective, Plan};
use store::{Error, ErrorKind, Result};

use crate::following::continuous;
use crate::rig::{Ending, Rig, length, pass, plan};
use crate::triggers::when_ready;

const NONE: [&str; 0] = [];

/// Holds the alerts that nobody has asked for yet, or is down.
struct Inbox(Arc<Mutex<Option<Vec<String>>>>);

#[async_trait]
impl Messenger for Inbox {
    async fn deliver(&self, alert: &Alert) -> Result<()> {
        let brief = Vec::from_iter([alert.event.clone()].into_iter().chain(alert.ends.clone())).join(" from ");
        self.0.lock().unwrap().as_mut().map(|all| all.push(brief)).ok_or(Error::new(ErrorKind::Other, "it is down"))
    }
}

fn alerting(rig: &Rig, job: Job) -> Plan {
    Plan { channels: Channels { webhook: None, command: Some(Box::new(Inbox(rig.inbox.clone()))) }, ..plan([job]) }
}

async fn alerts_in(rig: &Rig, time: &str) -> Vec<String> {
    pass(time).await;
    rig.inbox.lock().unwrap().as_mut().map(std::mem::take).unwrap_or_default()
}

#[tokio::test(start_paused = true)]
async fn a_failure_and_a_missed_objective_are_told_once_and_so_are_their_ends() {
    let mut rig = Rig::at("01-04 01:00");
    let work = rig.work("a");
    let job = || Job { rpo: Some(length("90min")), ..work.job("every 1h") };
    rig.start(alerting(&rig, job())).await;
    assert_eq!(alerts_in(&rig, "30min").await, NONE);
    work.script().endings.extend((0..99).map(|_| Ending::Fails));
    assert_eq!(alerts_in(&rig, "55min").await, ["failure"]);
    assert_eq!(alerts_in(&rig, "10min").await, ["missed_objective"]);
    rig.stop().await;
    rig.start(alerting(&rig, job())).await;
    assert_eq!(alerts_in(&rig, "10min").await, NONE);
    work.script().endings.clear();
    let mut ends = alerts_in(&rig, "30min").await;
    ends.sort();
    assert_eq!(ends, ["recovery from failure", "recovery from missed_objective"]);
}

#[tokio::test(start_paused = true)]
async fn the_objective_goes_by_what_the_target_has() {
    let mut rig = Rig::at("01-04 01:00");
    let work = rig.work("a");
    work.add_point((rig.clock)(), true);
    rig.start(alerting(&rig, Job { rpo: Some(length("150min")), ..work.job("") })).await;
    pass("145min").await;
    work.add_point((rig.clock)(), true);
    assert_eq!((alerts_in(&rig, "10min").await, rig.status("a").objective), (vec![], Objective::Met));
    work.script().is_unreachable = true;
    pass("1h").await;
    assert_eq!(rig.status("a").objective, Objective::Unconfirmed);
    work.script().points.clear();
    work.script().is_unreachable = false;
    assert_eq!(alerts_in(&rig, "20min").await, ["missed_objective"]);
}

#[tokio::test(start_paused = true)]
async fn late_data_is_told_at_its_time_out() {
    let mut rig = Rig::at("01-04 01:59");
    let work = rig.work("a");
    rig.start(alerting(&rig, when_ready(work.job("0 2 * * *"), "/%F", 1))).await;
    assert_eq!(alerts_in(&rig, "3h").await, NONE);
    assert_eq!(alerts_in(&rig, "2min").await, ["late_data"]);
    work.script().present.push("/2027-01-03".into());
    assert_eq!((alerts_in(&rig, "5min").await, rig.runs().len()), (vec!["recovery from late_data".into()], 1));
}

#[tokio::test(start_paused = true)]
async fn an_alert_that_cannot_be_delivered_is_not_lost_and_each_mass_change_is_told() {
    let mut rig = Rig::at("01-04 01:00");
    let work = rig.work("a");
    work.script().endings.extend([Ending::Alarms, Ending::Fails, Ending::Alarms]);
    *rig.inbox.lock().unwrap() = None;
    rig.start(alerting(&rig, work.job("every 1h"))).await;
    assert_eq!(alerts_in(&rig, "70min").await, NONE);
    rig.stop().await;
    *rig.inbox.lock().unwrap() = Some(Vec::new());
    rig.start(alerting(&rig, work.job("every 1h"))).await;
    assert_eq!(alerts_in(&rig, "10min").await, ["mass_change", "failure", "recovery from failure", "mass_change"]);
    assert!(rig.status("a").alarm.is_some());
    work.script().points.iter_mut().for_each(|point| point.alarm = None);
    assert_eq!((alerts_in(&rig, "20min").await, rig.status("a").alarm), (vec![], None));
}

#[tokio::test(start_paused = true)]
async fn a_change_to_a_failing_job_is_no_recovery_and_without_its_schedule_it_is_not_tried_again() {
    let mut rig = Rig::at("01-04 01:00");
    let work = rig.work("a");
    work.script().endings.extend((0..99).map(|_| Ending::Fails));
    rig.start(alerting(&rig, work.job("every 1d"))).await;
    assert_eq!(alerts_in(&rig, "5min").await, ["failure"]);
    for schedule in ["every 1d", ""] {
        rig.service().reload(alerting(&rig, Job { target: "/new".into(), ..work.job(schedule) })).await;
        rig.runs();
        assert_eq!((alerts_in(&rig, "1h").await, rig.runs().is_empty()), (vec![], schedule.is_empty()));
    }
}

#[tokio::test(start_paused = true)]
async fn data_that_will_expire_is_told_of_in_time_even_if_the_job_is_paused_and_its_target_silent() {
    let mut rig = Rig::at("01-04 01:00");
    let work = rig.work("a");
    rig.start(alerting(&rig, work.job("every 1d"))).await;
    pass("5min").await;
    let from = (rig.clock)() + crate::rig::length("3h");
    work.script().points[0].peril = Some(server::Peril { from, text: "they expire".into() });
    rig.home.set_paused("a", true).unwrap();
    assert_eq!(alerts_in(&rig, "2h").await, NONE);
    work.script().is_unreachable = true;
    assert_eq!((alerts_in(&rig, "59min").await, rig.status("a").peril), (vec![], None));
    assert_eq!(alerts_in(&rig, "2min").await, ["expiring"]);
    work.script().is_unreachable = false;
    rig.home.set_paused("a", false).unwrap();
    assert_eq!(alerts_in(&rig, "1d").await, ["recovery from expiring"]);
}

#[tokio::test(start_paused = true)]
async fn the_data_of_a_paused_job_is_not_late() {
    let mut rig = Rig::at("01-04 01:00");
    rig.start(alerting(&rig, when_ready(rig.work("a").job(""), "/%G/%V", 0))).await;
    pass("1min").await;
    assert_eq!(rig.status("a").waiting.unwrap().path, "/2026/53");
    rig.home.set_paused("a", true).unwrap();
    assert_eq!(alerts_in(&rig, "4h").await, NONE);
}

#[tokio::test(start_paused = true)]
async fn replication_that_keeps_stopping_is_told_and_tried_again() {
    for (failures, alerts) in [(1, &[][..]), (8, &["failure", "recovery from failure"])] {
        let mut rig = Rig::at("01-04 01:00");
        let work = rig.work("a");
        work.script().follow_failures = failures;
        rig.start(alerting(&rig, continuous(work.job("@daily")))).await;
        assert_eq!(alerts_in(&rig, "10min").await, alerts);
        assert!(work.script().is_following);
    }
}
