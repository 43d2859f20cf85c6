//! A highly available cluster behind a link, which one test at a time may break.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread::sleep;
use std::time::Duration;

use testkit::{Aspect, Cluster, FileSpec, Ha, Judge, Lane, Link, Sandbox};

use crate::clusters::with_small_blocks;
use crate::command::{Howdah, copy};
use crate::running::Running;
use crate::settings::{QUICK_TIMEOUTS, overridden};

pub const NAMESERVICE: &str = "prod";

static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    with_small_blocks()
        .ha(Ha { nameservice: Some(NAMESERVICE.into()), ..Ha::default() })
        .datanodes(3)
        // A standby that restarts stays in safe mode until it has caught up.
        .property("dfs.ha.tail-edits.in-progress", true)
        .property("dfs.ha.tail-edits.period", "1s")
        // DataNodes wait for each other by this, too.
        .property("dfs.client.socket-timeout", 5000)
        .start()
});
static TURN: Mutex<()> = Mutex::new(());

pub struct Breakable {
    pub cluster: &'static Cluster,
    pub link: Link,
    conf: Sandbox,
    _turn: MutexGuard<'static, ()>,
}

impl Breakable {
    /// Waits for its turn, and mends what the last test left broken.
    pub fn take() -> Breakable {
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        CLUSTER.heal();
        CLUSTER.judge().set_safe_mode(false);
        let link = Link::to(&CLUSTER);
        Breakable { cluster: &CLUSTER, conf: overridden(&link.conf_dir(), &[QUICK_TIMEOUTS]), link, _turn: turn }
    }

    /// Changes settings for the copies to come.
    pub fn configure(&mut self, settings: &[(&str, &str)]) {
        self.conf = overridden(self.conf.path(), &[settings]);
    }

    /// A copy through the link, between URLs or local paths.
    pub fn copy(&self, source: &str, target: &str) -> Howdah {
        copy(source, target).env([("HADOOP_CONF_DIR", self.conf.path())])
    }

    /// A copy from one path of the cluster to another.
    pub fn copy_within(&self, source: &str, target: &str) -> Howdah {
        self.copy(&self.link.url(source), &self.link.url(target))
    }

    /// Returns once the link has carried `bytes` more in `lane`, or howdah has ended.
    pub fn start_until(&self, howdah: Howdah, lane: Lane, bytes: u64) -> Running {
        let goal = self.link.bytes(lane) + bytes;
        let running = howdah.start();
        while self.link.bytes(lane) < goal && !running.has_ended() {
            sleep(Duration::from_millis(2));
        }
        running
    }

    /// Writes `root/source`, and returns when a quarter of it is on its way to `root/target`.
    pub fn start_copying(&self, root: &str) -> Running {
        let (source, target) = (format!("{root}/source"), format!("{root}/target"));
        write_source(&self.cluster.judge(), &source);
        let running = self.start_until(self.copy_within(&source, &target).args(SLOWLY), Lane::ToDataNode, A_QUARTER);
        assert!(!running.has_ended(), "the copy ended before the fault: {:#?}", running.wait());
        running
    }

    #[track_caller]
    pub fn assert_copied(&self, root: &str) {
        let describe = |side| self.cluster.judge().describe(&format!("{root}/{side}"));
        describe("source").assert_same(&describe("target"), Aspect::HDFS);
    }
}

/// Forty files of several blocks, which take three seconds at [`SLOWLY`].
pub fn write_source(judge: &Judge, root: &str) {
    judge.write_tree(root, 40, 20, FileSpec::new(80_000).block_size(32 << 10));
}

pub const SLOWLY: [&str; 2] = ["--bandwidth", "1MiB"];
/// Of what [`write_source`] writes.
pub const A_QUARTER: u64 = 800_000;
