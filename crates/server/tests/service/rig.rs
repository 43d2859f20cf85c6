//! A service, its clock, and the work of its jobs.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use backup::Watch;
use copy::{Bandwidth, CancellationToken};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use server::{Budget, Channels, Clock, Following, Home, Job, JobStatus, Outcome, Plan, Point, Schedule, Service, Work};
use store::{Error, ErrorKind, Result};
use tempfile::TempDir;
use tokio::time::{Instant, sleep};

pub struct Rig {
    pub home: Home,
    pub bandwidth: Bandwidth,
    pub clock: Clock,
    pub inbox: Arc<Mutex<Option<Vec<String>>>>,
    jumps: Arc<Mutex<SignedDuration>>,
    /// Each run as it began: its day and time in Berlin, its job, and its task unless that is a backup.
    log: Arc<Mutex<Vec<String>>>,
    running: Option<(Service, CancellationToken)>,
    _directory: TempDir,
}

pub struct Fake {
    name: String,
    clock: Clock,
    log: Arc<Mutex<Vec<String>>>,
    script: Mutex<Script>,
}

#[derive(Default)]
pub struct Script {
    pub takes: Duration,
    pub drill_takes: Duration,
    /// How the next backups end. After these they succeed.
    pub endings: VecDeque<Ending>,
    pub points: Vec<Point>,
    pub is_unreachable: bool,
    pub present: Vec<String>,
    pub pruned_after: Vec<bool>,
    pub is_following: bool,
    pub follow_failures: u32,
    /// Following is refused until there are this many points.
    pub points_to_follow: usize,
    /// The NameNode answers nothing, so the work does not come to heed an interrupt.
    pub is_stuck: bool,
}

pub enum Ending {
    Fails,
    Incomplete,
    Panics,
    Alarms,
}

/// In 2027 its clocks go from 02:00 to 03:00 on 28 March, and from 03:00 to 02:00 on 31 October.
pub fn berlin() -> TimeZone {
    TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap()
}

pub fn schedule(text: &str) -> Option<Schedule> {
    Some(Schedule::parse(text, berlin()).unwrap())
}

pub fn length(text: &str) -> Duration {
    backup::when::length(text).unwrap()
}

pub async fn pass(text: &str) {
    sleep(length(text)).await;
}

pub fn plan(jobs: impl IntoIterator<Item = Job>) -> Plan {
    let (jobs, budget) = (jobs.into_iter().map(Arc::new).collect(), Budget { rates: BTreeMap::new(), zone: berlin() });
    Plan { jobs, concurrency: 4.try_into().unwrap(), budget, channels: Channels::default() }
}

impl Rig {
    /// At this month, day and time of 2027 in Berlin.
    pub fn at(time: &str) -> Rig {
        let start = berlin().to_timestamp(format!("2027-{time}").parse().unwrap()).unwrap();
        let (directory, began, jumps) =
            (tempfile::tempdir().unwrap(), Instant::now(), Arc::<Mutex<SignedDuration>>::default());
        let jumped = jumps.clone();
        Rig {
            home: Home(directory.path().join("state")),
            bandwidth: Bandwidth::new(None),
            clock: Arc::new(move || start + began.elapsed() + *jumped.lock().unwrap()),
            jumps,
            log: Arc::default(),
            running: None,
            inbox: Arc::new(Mutex::new(Some(Vec::new()))),
            _directory: directory,
        }
    }

    pub fn work(&self, name: &str) -> Arc<Fake> {
        let script = Mutex::new(Script { takes: length("1min"), ..Script::default() });
        Arc::new(Fake { name: name.into(), clock: self.clock.clone(), log: self.log.clone(), script })
    }

    pub async fn start(&mut self, plan: Plan) {
        let (home, stop) = (self.home.clone(), CancellationToken::new());
        let service = Service::start(home, plan, self.bandwidth.clone(), self.clock.clone(), stop.clone()).await;
        self.running = Some((service.unwrap(), stop));
    }

    pub async fn stop(&mut self) {
        let (service, stop) = self.running.take().unwrap();
        stop.cancel();
        service.ended().await;
    }

    pub fn service(&self) -> &Service {
        &self.running.as_ref().unwrap().0
    }

    pub fn status(&self, job: &str) -> JobStatus {
        self.service().overview().jobs.into_iter().find(|it| it.name == job).unwrap()
    }

    /// Moves the wall clock, and no timer.
    pub fn jump(&self, hours: i64) {
        *self.jumps.lock().unwrap() += SignedDuration::from_hours(hours);
    }

    /// Those since the last call.
    pub fn runs(&self) -> Vec<String> {
        std::mem::take(&mut self.log.lock().unwrap())
    }
}

impl Fake {
    pub fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock().unwrap()
    }

    pub fn job(self: &Arc<Self>, when: &str) -> Job {
        let triggers = server::Triggers {
            schedule: Some(when).filter(|it| !it.is_empty()).and_then(schedule),
            ..Default::default()
        };
        let [name, source, target] = ["", "/from/", "/to/"].map(|prefix| format!("{prefix}{}", self.name));
        let (retry_after, work) = (length("1min"), self.clone());
        Job { name, source, target, triggers, drills: None, prunes: None, rpo: None, retry_after, work }
    }

    pub fn add_point(&self, time: Timestamp, is_complete: bool) -> Option<String> {
        let (name, [state, restore], (files, bytes, pinned, alarm, peril)) =
            (time.to_string(), Default::default(), Default::default());
        self.script().points.push(Point {
            name,
            time,
            state,
            is_complete,
            files,
            bytes,
            pinned,
            alarm,
            peril,
            restore,
        });
        Some(time.to_string())
    }

    async fn spend(&self, task: &str, length: Duration, watch: &Watch) -> Result<()> {
        let time = (self.clock)().to_zoned_datetime(berlin()).strftime("%d %H:%M").to_string();
        self.log.lock().unwrap().push(format!("{time} {} {task}", self.name).trim_end().into());
        if self.script().is_stuck {
            std::future::pending::<()>().await;
        }
        watch.interrupt.run_until_cancelled(sleep(length)).await.ok_or_else(Error::interrupted)
    }
}

#[async_trait]
impl Work for Fake {
    async fn back_up(&self, prunes: bool, watch: &Watch) -> Result<Outcome> {
        let (time, takes) = ((self.clock)(), self.script().takes);
        assert!(!self.script().is_following, "two write to one target");
        self.spend("", takes, watch).await?;
        self.script().pruned_after.push(prunes);
        let (ending, error) = (self.script().endings.pop_front(), Error::new(ErrorKind::Other, "it broke"));
        match ending {
            Some(Ending::Fails) => Err(error),
            Some(Ending::Panics) => panic!("a bug"),
            Some(Ending::Incomplete) => {
                Ok(Outcome { point: self.add_point(time, false), is_incomplete: true, ..error.into() })
            }
            ending => {
                let alarm = ending.map(|_| format!("much was deleted before {time}"));
                let point = self.add_point(time, true);
                self.script().points.last_mut().unwrap().alarm = alarm;
                Ok(Outcome { point, ..Outcome::default() })
            }
        }
    }

    async fn drill(&self, watch: &Watch) -> Result<Outcome> {
        let takes = self.script().drill_takes;
        self.spend("drill", takes, watch).await.map(|()| Outcome::default())
    }

    async fn prune(&self, watch: &Watch) -> Result<Outcome> {
        self.spend("prune", length("1min"), watch).await.map(|()| Outcome::default())
    }

    async fn follow(&self, watch: &Watch, tell: &(dyn Fn(Following) + Sync)) -> Result<()> {
        if self.script().follow_failures > 0 {
            self.script().follow_failures -= 1;
            return Err(Error::new(ErrorKind::Refused, "someone changed it"));
        }
        let points = self.script().points.len();
        if points < self.script().points_to_follow {
            return Err(Error::new(ErrorKind::Invalid, "run a backup first"));
        }
        self.script().is_following = true;
        while watch.interrupt.run_until_cancelled(sleep(length("10s"))).await.is_some() {
            let error = self.script().is_stuck.then(|| "it does not answer".into());
            tell(Following { caught_up_to: Some((self.clock)()), error, ..Following::default() });
        }
        self.script().is_following = false;
        Ok(())
    }

    async fn points(&self) -> Result<Vec<Point>> {
        let script = self.script();
        if script.is_unreachable {
            Err(Error::new(ErrorKind::Unreachable, "it is down"))
        } else {
            Ok(script.points.clone())
        }
    }

    async fn first_present(&self, paths: &[String]) -> Result<Option<usize>> {
        Ok(paths.iter().position(|path| self.script().present.contains(path)))
    }
}
