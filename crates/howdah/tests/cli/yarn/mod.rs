//! `--on yarn`, on a real ResourceManager with two NodeManagers.

mod client;
mod commands;
mod hbase;
mod losses;
mod secure;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::LazyLock;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use testkit::{Builder, Cluster, Daemon, FileSpec, wait_until};

use crate::clusters::with_small_blocks;
use crate::command::{Ended, Howdah, copy};
use crate::running::Running;
use crate::spot::{DISK, LOCK, Spot};

const MIB: u64 = 1 << 20;
const USER: &str = "backup";
const STAGING: &str = "/staging";

static YARN: LazyLock<Cluster> = LazyLock::new(|| quick(with_small_blocks().yarn()).start());

/// The queue `tiny` has room for one container. Losses are noticed in seconds, and memory is checked as by default.
fn quick(cluster: Builder) -> Builder {
    let scheduler = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler";
    let properties = [
        ("yarn.resourcemanager.scheduler.class", scheduler),
        ("yarn.scheduler.capacity.root.queues", "default,tiny,other"),
        ("yarn.scheduler.capacity.root.default.capacity", "49"),
        ("yarn.scheduler.capacity.root.default.user-limit-factor", "2"),
        ("yarn.scheduler.capacity.root.other.capacity", "50"),
        ("yarn.scheduler.capacity.root.tiny.capacity", "1"),
        ("yarn.scheduler.capacity.root.tiny.maximum-capacity", "4"),
        ("yarn.scheduler.capacity.maximum-am-resource-percent", "0.5"),
        ("yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", "200"),
        ("yarn.nodemanager.vmem-check-enabled", "true"),
        ("howdah.yarn.worker.timeout.ms", "8000"),
        ("howdah.yarn.staging-dir", STAGING),
    ];
    properties.into_iter().fold(cluster, |cluster, (key, value)| cluster.property(key, value))
}

fn on_yarn(cluster: &Cluster, command: Howdah, workers: usize) -> Howdah {
    command.env(cluster.client_env()).as_user(USER).args([
        "-v",
        "--json",
        "--on",
        "yarn",
        "--workers",
        &workers.to_string(),
    ])
}

/// Directories of files that take a second each at [`slowly`]'s rate.
fn slow_tree(cluster: &Cluster, files: u64) -> Spot {
    let source = Spot::on(cluster);
    source.judge.write_all((0..files).map(|number| (source.at(&format!("d{number}/f")), FileSpec::new(MIB))));
    source
}

fn slowly(cluster: &Cluster, source: &Spot, target: &Spot) -> Application {
    Application::start(on_yarn(cluster, copy(source, target), 2).args(["--worker-bandwidth", "1MiB"]))
}

fn published(target: &Spot) -> usize {
    let files = target
        .exists()
        .then(|| std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| target.files())).ok())
        .flatten();
    files.iter().flatten().filter(|name| !name.contains(LOCK)).count()
}

/// A client that is under way, and the application that it has submitted.
struct Application {
    id: String,
    client: Running,
    log: PathBuf,
}

struct Container {
    pid: Pid,
    is_master: bool,
    node: Daemon,
}

impl Application {
    fn start(mut command: Howdah) -> Application {
        let log = DISK.path().join(format!("client-{}.log", fastrand::u64(..)));
        command.0.stderr(File::create(&log).unwrap());
        let mut application = Application { id: String::new(), client: command.start(), log };
        application.id = id_in(&application.wait_until_it_says("running as"));
        application
    }

    #[track_caller]
    fn wait_until_it_says(&self, words: &str) -> String {
        let log = || fs::read_to_string(&self.log).unwrap();
        wait_until(words, || self.client.has_ended() || log().contains(words));
        assert!(log().contains(words), "expected {words:?} in:\n{}", log());
        log()
    }

    #[track_caller]
    fn wait_until(&self, what: &str, holds: impl Fn() -> bool) {
        wait_until(what, || self.client.has_ended() || holds());
        assert!(!self.client.has_ended(), "it ended before {what}:\n{}", fs::read_to_string(&self.log).unwrap());
    }

    fn wait(self) -> Ended {
        let ended = self.client.wait();
        Ended { stderr: fs::read_to_string(self.log).unwrap(), ..ended }
    }

    fn master(&self) -> Container {
        containers(&self.id).into_iter().find(|it| it.is_master).expect("a master")
    }

    fn workers(&self) -> Vec<Container> {
        containers(&self.id).into_iter().filter(|it| !it.is_master).collect()
    }
}

impl Container {
    fn signal(&self, signal: Signal) {
        let _ = kill(self.pid, signal);
    }

    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(format!("/proc/{}/{name}", self.pid)).unwrap_or_default()).into()
    }
}

/// The processes of howdah that work in that application's directories.
fn containers(application: &str) -> Vec<Container> {
    let container = |entry: fs::DirEntry| {
        let directory = fs::read_link(entry.path().join("cwd")).ok()?.display().to_string();
        let words = fs::read_to_string(entry.path().join("cmdline")).ok()?;
        let role =
            words.strip_prefix("./howdah\0container\0").filter(|_| directory.contains(&format!("/{application}/")))?;
        let (pid, node) =
            (entry.file_name().to_str()?.parse().ok()?, usize::from(directory.contains("/NodeManager1/")));
        Some(Container {
            pid: Pid::from_raw(pid),
            is_master: role.starts_with("master"),
            node: Daemon::NodeManager(node),
        })
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(container).collect()
}

#[track_caller]
pub fn id_in(log: &str) -> String {
    log.split_once("running as ").and_then(|(_, rest)| rest.split(';').next()).unwrap_or_else(|| panic!("{log}")).into()
}

/// As the ResourceManager's page has it.
fn page(cluster: &Cluster, application: &str) -> Value {
    let url = format!("http://{}/ws/v1/cluster/apps/{application}", cluster.web_address(Daemon::ResourceManager(0)));
    serde_json::from_slice::<Value>(minreq::get(url).send().unwrap().as_bytes()).unwrap()["app"].take()
}

impl Ended {
    #[track_caller]
    fn as_report(&self, code: i32) -> Value {
        serde_json::from_str(&self.exits(code).stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    /// The bytes of each worker that has moved any.
    fn moved(&self) -> Vec<u64> {
        let lines = self.stderr.lines().filter_map(|line| line.split_once(" has moved "));
        let all =
            BTreeMap::from_iter(lines.map(|(name, rest)| (name, rest.split(' ').next().unwrap().parse().unwrap())));
        all.into_values().filter(|bytes| *bytes > 0).collect()
    }

    #[track_caller]
    fn assert_nothing_is_left(&self, cluster: &Cluster) {
        let id = id_in(&self.stderr);
        assert!(
            cluster.judge().exists(&format!("{STAGING}/{USER}"))
                && !cluster.judge().exists(&format!("{STAGING}/{USER}/{id}")),
            "its staging files are left"
        );
        wait_until("its containers had ended", || containers(&id).is_empty());
    }
}
