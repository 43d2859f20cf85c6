//! The programs that are timed, each at its best settings.

use std::process::Command;

use testkit::Tuning;
use testkit::setup::RCLONE;

use super::arena::Arena;
use super::clusters::{Clusters, QUICK_CLOSE};
use super::race::Situation;
use super::route::Route;

pub const DISTCP: &str = "org.apache.hadoop.tools.DistCp";
/// Without YARN, maps otherwise run one after another.
pub const LOCAL_MAPS: &str = "-Dmapreduce.local.map.tasks.maximum=4";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contestant {
    Howdah,
    HowdahDistCp,
    HowdahRelayed,
    HowdahOnYarn,
    DfsCp,
    Rclone,
    DistCpLocal,
    DistCpOnYarn,
}

/// One copy to be made, by its two URLs.
#[derive(Default)]
pub struct Errand {
    pub from: String,
    pub to: String,
    pub situation: Situation,
    pub route: Route,
}

impl Contestant {
    pub fn label(self) -> &'static str {
        match self {
            Self::Howdah => "howdah",
            Self::HowdahDistCp => "howdah distcp",
            Self::HowdahRelayed => "howdah --via",
            Self::HowdahOnYarn => "howdah on YARN",
            Self::DfsCp => "hdfs dfs -cp",
            Self::Rclone => "rclone",
            Self::DistCpLocal => "DistCp, local",
            Self::DistCpOnYarn => "DistCp on YARN",
        }
    }

    pub fn can_enter(self, clusters: Clusters, situation: Situation, route: Route) -> bool {
        match self {
            Self::DfsCp => situation != Situation::Unchanged && !route.has_s3(),
            Self::Rclone => clusters == Clusters::Plain && !matches!(route, Route::FromWeb | Route::ToWeb),
            // Its containers would have to be sent the AWS SDK.
            Self::DistCpOnYarn => !route.has_s3(),
            Self::Howdah | Self::HowdahDistCp | Self::HowdahRelayed | Self::HowdahOnYarn | Self::DistCpLocal => true,
        }
    }

    pub fn command(self, arena: &Arena, errand: &Errand) -> Command {
        // Over a link, more files in flight hide the delay.
        let width = |near: u32| if errand.situation == Situation::Distant { near * 4 } else { near }.to_string();
        let urls = [&errand.from, &errand.to];
        let mut command;
        match self {
            Self::Howdah | Self::HowdahRelayed => {
                command = arena.native(&arena.howdah);
                let relay = arena.relay.iter().filter(|_| self == Self::HowdahRelayed);
                command.arg("copy").args(urls).args(relay.flat_map(|relay| ["--source-via", &relay.address]));
            }
            Self::HowdahOnYarn => {
                command = arena.native(&arena.howdah);
                command.arg("copy").args(urls).args(["--on", "yarn", "--workers", "4"]);
            }
            Self::HowdahDistCp => {
                command = arena.native(&arena.howdah);
                // A first copy keeps what `copy` keeps. Over an unchanged tree, its flags are DistCp's.
                command
                    .args(["distcp", "-update"])
                    .args((errand.situation == Situation::Fresh).then_some("-p"))
                    .args(urls);
            }
            Self::Rclone => {
                command = rclone(arena, "copy");
                // Without these it asks about the bucket, and about each object after writing it.
                command.args(["--s3-no-check-bucket", "--s3-no-head", "--s3-chunk-size", "16M", "--fast-list"]);
                command.args(["--transfers", &width(64), "--checkers", &width(16)]);
                command.args(urls.map(|url| rclone_remote(url)));
            }
            Self::DfsCp => {
                command = arena.source.java("org.apache.hadoop.fs.FsShell");
                command.args(["-cp", "-d", "-t", &width(32)]).args(urls);
            }
            Self::DistCpLocal | Self::DistCpOnYarn => {
                let framework = if self == Self::DistCpLocal { "local" } else { "yarn" };
                command = match errand.route.has_s3() {
                    true => arena.minio().s3a_tool(DISTCP, Tuning::Benchmark),
                    false => arena.source.java(DISTCP),
                };
                if errand.route.has_s3() {
                    command.args(QUICK_CLOSE.map(|(key, value)| format!("-D{key}={value}")));
                    command.args([
                        "-Dfs.s3a.fast.upload.buffer=bytebuffer",
                        "-Dfs.s3a.create.performance=true",
                        "-Ddfs.replication=1",
                    ]);
                }
                command.arg(format!("-Dmapreduce.framework.name={framework}"));
                if arena.clusters == Clusters::Erasure {
                    // The usual checksum differs between layouts, and DistCp would fail its own check.
                    command.arg("-Ddfs.checksum.combine.mode=COMPOSITE_CRC");
                }
                command.args([
                    LOCAL_MAPS,
                    "-update",
                    "-direct",
                    "-m",
                    "4",
                    "-bandwidth",
                    "100000",
                    "-numListstatusThreads",
                    "8",
                ]);
                command.args(urls);
            }
        }
        command
    }
}

pub fn rclone(arena: &Arena, verb: &str) -> Command {
    let mut command = arena.native(&RCLONE.program("rclone"));
    command.args([verb, "--config", ""]);
    command
}

pub fn rclone_remote(url: &str) -> String {
    if let Some(path) = url.strip_prefix("s3a://") {
        return format!("minio:{path}");
    }
    let (namenode, path) = url.trim_start_matches("hdfs://").split_once('/').expect("a URL with a path");
    format!(":hdfs,username=backup,namenode='{namenode}':/{path}")
}
