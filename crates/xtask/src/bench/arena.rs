//! The two clusters of a benchmark, and one timed copy between them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::thread;
use std::time::Duration;

use nix::sys::resource::UsageWho;
use testkit::{Bucket, Cluster, Daemon, Minio, Sandbox, cpu_time_of, wait_until};

use super::clusters::{Clusters, ERASURE_POLICY};
use super::contestant::{Contestant, Errand, rclone, rclone_remote};
use super::race::Situation;
use super::route::{Relay, Route};
use super::stopwatch::{cpu_time, measure};
use super::timing::Timing;
use super::workload::Workload;

/// Where every copy goes, on the target cluster.
pub const TARGET: &str = "/target/tree";

const WARM_UP_COPIES: usize = 6;

/// A tree on the source cluster.
#[derive(Clone)]
pub struct SourceTree {
    pub root: String,
    pub url: String,
    fingerprint: String,
}

pub struct Arena {
    pub clusters: Clusters,
    pub source: Cluster,
    pub target: Cluster,
    pub howdah: PathBuf,
    pub scale: f64,
    pub relay: Option<Relay>,
    minio: OnceLock<Minio>,
    trees: HashMap<Workload, SourceTree>,
    sandbox: Sandbox,
}

impl Arena {
    pub fn start(clusters: Clusters, with_yarn: bool, howdah: PathBuf, scale: f64) -> Self {
        eprintln!("starting two clusters");
        let (source, target) = clusters.start(with_yarn);
        let mut arena = Self {
            clusters,
            source,
            target,
            howdah,
            scale,
            relay: None,
            minio: OnceLock::new(),
            trees: HashMap::new(),
            sandbox: Sandbox::create(),
        };
        arena.warm_up();
        arena
    }

    /// Both howdah and Java's client take a turn, since they make different calls.
    fn warm_up(&mut self) {
        eprintln!("warming the daemons");
        // The other clusters' rows copy large files only.
        let files = (self.clusters == Clusters::Plain).then_some(Workload::WarmUpFiles);
        for workload in files.into_iter().chain([Workload::WarmUpBytes]) {
            let from = self.source.url(&format!("/source/{workload:?}"));
            workload.shape(self.scale).write(&self.source.judge(), &from);
            let errand = Errand { from, to: self.target.url(TARGET), ..Errand::default() };
            self.source.judge().shell(&["-cp", "-d", "-t", "32", &errand.from, &errand.to]).assert_success();
            self.clear_target();
            // The JVM goes on compiling for tens of thousands of files, and the first to be timed would pay for it.
            for _ in 0..WARM_UP_COPIES {
                self.copy_untimed(&errand);
                self.clear_target();
            }
        }
    }

    /// Written on first use.
    pub fn tree(&mut self, workload: Workload) -> SourceTree {
        if !self.trees.contains_key(&workload) {
            let (root, shape) = (format!("/source/{workload:?}"), workload.shape(self.scale));
            eprintln!("writing {}", shape.describe());
            shape.write(&self.source.judge(), &root);
            self.trees.insert(workload, self.adopt(&root));
        }
        self.trees[&workload].clone()
    }

    pub fn adopt(&self, root: &str) -> SourceTree {
        SourceTree { root: root.into(), url: self.source.url(root), fingerprint: self.source.judge().fingerprint(root) }
    }

    /// Started on first use.
    pub fn minio(&self) -> &Minio {
        self.minio.get_or_init(Minio::start)
    }

    /// A program that is not Java, as the clusters' superuser.
    pub fn native(&self, program: &Path) -> Command {
        let mut command = self.sandbox.command(program);
        command.envs(self.source.client_env()).env_remove("HADOOP_USER_NAME");
        if let Some(minio) = self.minio.get() {
            command.envs(minio.env()).envs(minio.rclone_env());
        }
        command
    }

    pub fn copy_untimed(&self, errand: &Errand) {
        testkit::setup::run(&mut Contestant::Howdah.command(self, errand));
    }

    /// Times one copy, and has Java's client check that it is complete.
    pub fn time(&self, contestant: Contestant, tree: &SourceTree, errand: &Errand, limit: Option<f64>) -> Timing {
        let (label, written_before) = (contestant.label(), self.target.datanode_counter("BytesWritten"));
        let timing = self.time_command(contestant, &contestant.command(self, errand), limit);
        if errand.situation == Situation::Unchanged {
            let written = self.target.datanode_counter("BytesWritten") - written_before;
            assert!(written == 0, "{label} wrote {written} bytes to a tree that was already complete");
        } else {
            if errand.route == Route::ToS3 && !timing.client.cut_off {
                let urls = [&tree.url, &errand.to].map(|url| rclone_remote(url));
                testkit::setup::run(rclone(self, "check").arg("--download").args(urls));
            } else if !timing.client.cut_off {
                self.assert_complete(label, tree);
            }
            self.clear(errand);
        }
        timing
    }

    pub fn time_command(&self, contestant: Contestant, command: &Command, limit: Option<f64>) -> Timing {
        let label = contestant.label();
        self.settle();
        let (daemons_before, own_before) = (self.daemons_cpu(), cpu_time(UsageWho::RUSAGE_SELF));
        let containers_before = self.source.cpu_time_of_containers();
        let mut client = measure(command, limit, 0).unwrap_or_else(|output| panic!("{label} failed:\n{output}"));
        let link_cpu = cpu_time(UsageWho::RUSAGE_SELF) - own_before;
        if matches!(contestant, Contestant::DistCpOnYarn | Contestant::HowdahOnYarn) {
            // A container's CPU time is known only once it has ended.
            let containers =
                |node| self.source.bean(Daemon::NodeManager(node), "NodeManagerMetrics")["AllocatedContainers"].take();
            wait_until("the job's containers have ended", || containers(0) == 0 && containers(1) == 0);
        }
        let in_containers = (self.source.cpu_time_of_containers() - containers_before).as_secs_f64();
        client.cpu += in_containers;
        Timing { contestant, client, daemons_cpu: self.daemons_cpu() - daemons_before - in_containers, link_cpu }
    }

    pub fn assert_complete(&self, copier: &str, tree: &SourceTree) {
        let (copied, source) = (self.target.judge().fingerprint(TARGET), &tree.fingerprint);
        assert!(copied == *source, "the copy by {copier} has {copied}, but its source has {source}");
        if self.clusters == Clusters::Erasure {
            let listing = self.target.judge().list(TARGET);
            let is_striped = listing.files().all(|(_, file)| file.erasure_policy.as_deref() == Some(ERASURE_POLICY));
            assert!(is_striped, "the copy by {copier} does not have its directory's policy, {ERASURE_POLICY}");
        }
    }

    pub fn clear(&self, errand: &Errand) {
        match errand.route {
            Route::ToS3 => self.minio().keys(&TARGET[1..]).iter().for_each(|key| self.minio().delete(key)),
            _ => self.clear_target(),
        }
    }

    pub fn clear_target(&self) {
        self.target.judge().shell(&["-rm", "-r", "-f", "-skipTrash", TARGET]).assert_success();
    }

    /// How many seconds `dd` takes to write and sync that many bytes, on the disk that the DataNodes use.
    pub fn time_disk(&self, bytes: u64) -> f64 {
        let mut dd = self.sandbox.command("dd");
        dd.args(["if=/dev/zero", "of=zeros", "bs=1M", "conv=fsync", &format!("count={}", bytes >> 20)]);
        self.settle();
        let usage = measure(&dd, None, 0).unwrap_or_else(|output| panic!("dd failed:\n{output}"));
        std::fs::remove_file(self.sandbox.path().join("zeros")).expect("remove what dd wrote");
        usage.wall
    }

    /// Waits out what the last step left behind: blocks to delete, dirty pages, code being compiled.
    fn settle(&self) {
        const WINDOW: Duration = Duration::from_millis(500);
        let namesystem = || self.target.bean(Daemon::NameNode(0), "FSNamesystem");
        wait_until("old blocks are deleted", || namesystem()["PendingDeletionBlocks"] == 0);
        wait_until("the daemons are idle", || {
            let before = self.daemons_cpu();
            thread::sleep(WINDOW);
            self.daemons_cpu() - before < 0.15 * WINDOW.as_secs_f64()
        });
        testkit::setup::run(self.sandbox.command("sync").args(["--file-system", "."]));
    }

    fn daemons_cpu(&self) -> f64 {
        let others = [self.minio.get().map(Minio::pid), self.relay.as_ref().map(|relay| relay.process.id())];
        let others: Duration = others.into_iter().flatten().map(cpu_time_of).sum();
        (self.source.cpu_time() + self.target.cpu_time() + others).as_secs_f64()
    }
}
