//! A nameservice on howdah's daemons, and a client that writes to it all the while.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::thread::{JoinHandle, sleep, spawn};
use std::time::Duration;

use serde_json::Value;
use testkit::{Builder, Cluster, Daemon, Failover, Ha, Judge, wait_until};

use crate::command::{Howdah, howdah};

pub const JOURNALNODES: [Daemon; 3] = [Daemon::JournalNode(0), Daemon::JournalNode(1), Daemon::JournalNode(2)];

/// If a test fails, it shows the ends of the daemons' logs.
pub struct Rig(Cluster);

pub struct Writer {
    judge: Judge,
    root: String,
    acknowledged: Arc<Mutex<Vec<String>>>,
    is_done: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

pub fn by_howdah() -> Failover {
    Failover::by(std::env::var_os("HOWDAH_PROGRAM").unwrap_or(env!("CARGO_BIN_EXE_howdah").into()))
}

/// Segments are short and holes are soon filled. Clients never give up.
pub fn plan(standbys: usize, failover: Failover) -> Builder {
    let ha = Ha { nameservice: Some("ns".into()), standbys, journalnodes: 3, ..Ha::default() };
    let properties = [
        ("dfs.ha.log-roll.period", 3),
        ("dfs.ha.tail-edits.period", 1),
        ("dfs.journalnode.sync.interval", 2000),
        ("dfs.client.failover.max.attempts", 2000),
        ("dfs.client.retry.max.attempts", 2000),
        ("dfs.client.failover.sleep.base.millis", 50),
        ("dfs.client.failover.sleep.max.millis", 200),
    ];
    let builder = Cluster::builder().datanodes(0).failover(ha, failover);
    properties.into_iter().fold(builder, |builder, (key, value)| builder.property(key, value))
}

/// A freeze or a partition costs seconds, and not a minute.
pub fn impatient(plan: Builder) -> Builder {
    let limits = [
        ("ha.health-monitor.rpc-timeout.ms", 3000),
        ("ha.zookeeper.session-timeout.ms", 3000),
        ("ha.failover-controller.graceful-fence.rpc-timeout.ms", 2000),
        ("ipc.client.rpc-timeout.ms", 3000),
    ];
    limits.into_iter().fold(plan, |builder, (key, value)| builder.property(key, value))
}

impl Deref for Rig {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.0
    }
}

impl Rig {
    pub fn start(plan: Builder) -> Rig {
        let rig = Rig(plan.start());
        rig.wait_until_sound();
        rig
    }

    pub fn ha(&self, words: &str) -> Howdah {
        howdah(["ha"]).args(words.split(' ')).env(self.client_env())
    }

    /// On a secure cluster, only a NameNode's principal is told everything.
    pub fn as_a_namenode(&self, words: &str) -> Howdah {
        match self.client_env().len() {
            1 => self.ha(words),
            _ => {
                self.ha(words).args(["--principal", "hdfs/localhost", "--keytab"]).args([self.realm().service_keytab()])
            }
        }
    }

    /// Whatever its exit code.
    pub fn status(&self) -> Value {
        let ended = self.as_a_namenode("status --json").run();
        let status: Value = serde_json::from_str(&ended.stdout).unwrap_or_else(|_| panic!("{ended:#?}"));
        assert!(status["obstacles"].is_array(), "{ended:#?}");
        ended.exits((status["obstacles"][0] != Value::Null).into());
        status
    }

    /// Until every daemon runs, a failover would work, and every JournalNode keeps up.
    #[track_caller]
    pub fn wait_until_sound(&self) -> Value {
        let mut status = Value::Null;
        wait_until("the nameservice was sound", || {
            self.revive();
            status = self.status();
            let is_sound = status["obstacles"][0].is_null()
                && (status["can_lose"]["journalnodes"] == 1 || status["journalnodes"][0].is_null());
            let is_sound = is_sound
                && status["namenodes"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .all(|it| it["state"] != "down" && it["controller"] != "down");
            sleep(Duration::from_millis(if is_sound { 0 } else { 500 }));
            is_sound
        });
        status
    }

    #[track_caller]
    pub fn active(&self) -> usize {
        let mut active = None;
        wait_until("a NameNode was active", || {
            active = self.active_namenode();
            active.is_some()
        });
        let Some(Daemon::NameNode(n)) = active else { unreachable!() };
        n
    }

    /// Keeps that NameNode running. One that was once killed as it began a segment of its own ends at its next promotion.
    #[track_caller]
    pub fn wait_for_writes(&self, writer: &Writer, namenode: usize) {
        let before = writer.count();
        wait_until("more writes were acknowledged", || {
            self.revive_one(Daemon::NameNode(namenode));
            writer.count() >= before + 5
        });
    }

    /// `hdfs haadmin`.
    #[track_caller]
    pub fn haadmin(&self, words: &str) -> testkit::ToolOutput {
        self.judge().tool("org.apache.hadoop.hdfs.tools.DFSHAAdmin", &Vec::from_iter(words.split(' ')))
    }

    /// The sum of a metric's series.
    #[track_caller]
    pub fn metric(&self, daemon: Daemon, name: &str) -> f64 {
        let address = if let Daemon::Controller(_) = daemon { self.address(daemon) } else { self.web_address(daemon) };
        let page = minreq::get(format!("http://{address}/metrics")).send().unwrap();
        let series = page.as_str().unwrap().lines().filter(|line| line.starts_with(&format!("{name}{{")));
        let values = series.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap());
        values.reduce(|a, b| a + b).unwrap_or_else(|| panic!("no {name} in {}", page.as_str().unwrap()))
    }

    /// The names in a JournalNode's `current`.
    pub fn journal_files(&self, daemon: Daemon) -> BTreeSet<String> {
        let entries = std::fs::read_dir(self.data_dir(daemon).join("ns/current")).unwrap();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }

    pub fn writer(&self, root: &str) -> Writer {
        let (judge, root, (acknowledged, is_done)) = (self.judge(), root.to_owned(), Default::default());
        let mut writer = Writer { judge: judge.clone(), root: root.clone(), acknowledged, is_done, thread: None };
        let (acknowledged, is_done) = (writer.acknowledged.clone(), writer.is_done.clone());
        writer.thread = Some(spawn(move || {
            for name in (0..).map(|n| format!("d{n}")).take_while(|_| !is_done.load(Relaxed)) {
                if catch_unwind(AssertUnwindSafe(|| judge.mkdir(&format!("{root}/{name}")))).is_ok() {
                    acknowledged.lock().unwrap().push(name);
                }
                sleep(Duration::from_millis(20));
            }
        }));
        writer.wait_for_more();
        writer
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        for daemon in self.daemons().filter(|_| std::thread::panicking()) {
            let log = self.log(daemon);
            let lines =
                Vec::from_iter(log.lines().filter(|line| !line.starts_with("\tat ") && !line.starts_with("STARTUP")));
            eprintln!("==== {daemon}\n{}", lines[lines.len().saturating_sub(30)..].join("\n"));
        }
    }
}

impl Writer {
    pub fn count(&self) -> usize {
        self.acknowledged.lock().unwrap().len()
    }

    #[track_caller]
    pub fn wait_for_more(&self) {
        let before = self.count();
        wait_until("more writes were acknowledged", || self.count() >= before + 5);
    }

    pub fn stop(&mut self) {
        self.is_done.store(true, Relaxed);
        self.thread.take().into_iter().for_each(|thread| thread.join().unwrap());
    }

    #[track_caller]
    pub fn assert_nothing_is_lost(&self) {
        let (acknowledged, tree) = (self.acknowledged.lock().unwrap().clone(), self.judge.list(&self.root));
        let found = BTreeSet::from_iter(tree.names());
        let lost = Vec::from_iter(acknowledged.iter().filter(|name| !found.contains(name.as_str())));
        assert!(
            lost.is_empty(),
            "of {} acknowledged writes in {}, these are lost: {lost:?}",
            acknowledged.len(),
            self.root
        );
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.is_done.store(true, Relaxed);
    }
}
