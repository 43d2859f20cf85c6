//! The programs that are timed, each at its best settings.

use std::process::Command;

use testkit::setup::RCLONE;

use super::arena::Arena;
use super::clusters::Clusters;
use super::race::Situation;

/// Without this, Java's client sleeps 400 ms on about half of all small files.
const RETRY_SOON: &str = "-Ddfs.client.block.write.locateFollowingBlock.initial.delay.ms=10";
/// The shorter sleeps must still add up to enough on a busy machine.
const RETRY_OFTEN: &str = "-Ddfs.client.block.write.locateFollowingBlock.retries=12";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contestant {
    Howdah,
    DfsCp,
    Rclone,
    DistCpLocal,
    DistCpOnYarn,
}

/// One copy to be made, by its two URLs.
pub struct Errand {
    pub from: String,
    pub to: String,
    pub situation: Situation,
}

impl Contestant {
    pub fn label(self) -> &'static str {
        match self {
            Self::Howdah => "howdah",
            Self::DfsCp => "hdfs dfs -cp",
            Self::Rclone => "rclone",
            Self::DistCpLocal => "DistCp, local",
            Self::DistCpOnYarn => "DistCp on YARN",
        }
    }

    pub fn can_enter(self, clusters: Clusters, situation: Situation) -> bool {
        match self {
            Self::DfsCp => situation != Situation::Unchanged,
            Self::Rclone => clusters == Clusters::Plain,
            Self::Howdah | Self::DistCpLocal | Self::DistCpOnYarn => true,
        }
    }

    pub fn command(self, arena: &Arena, errand: &Errand) -> Command {
        // Over a link, more files in flight hide the delay.
        let width = |near: u32| if errand.situation == Situation::Distant { near * 4 } else { near }.to_string();
        let urls = [&errand.from, &errand.to];
        let mut command;
        match self {
            Self::Howdah => {
                command = arena.native(&arena.howdah);
                command.arg("copy").args(urls);
            }
            Self::Rclone => {
                command = arena.native(&RCLONE.program("rclone"));
                command.args(["copy", "--config", "", "--transfers", &width(64), "--checkers", &width(16)]);
                command.args(urls.map(|url| rclone_remote(url)));
            }
            Self::DfsCp => {
                command = arena.source.java("org.apache.hadoop.fs.FsShell");
                command.args([RETRY_SOON, RETRY_OFTEN, "-cp", "-d", "-t", &width(32)]).args(urls);
            }
            Self::DistCpLocal | Self::DistCpOnYarn => {
                let framework = if self == Self::DistCpLocal { "local" } else { "yarn" };
                command = arena.source.java("org.apache.hadoop.tools.DistCp");
                command.args([RETRY_SOON, RETRY_OFTEN, &format!("-Dmapreduce.framework.name={framework}")]);
                if arena.clusters == Clusters::Erasure {
                    // The usual checksum differs between layouts, and DistCp would fail its own check.
                    command.arg("-Ddfs.checksum.combine.mode=COMPOSITE_CRC");
                }
                command.args(["-update", "-direct", "-m", "4", "-bandwidth", "100000", "-numListstatusThreads", "8"]);
                command.args(urls);
            }
        }
        command
    }
}

fn rclone_remote(url: &str) -> String {
    let (namenode, path) = url.trim_start_matches("hdfs://").split_once('/').expect("a URL with a path");
    format!(":hdfs,username=backup,namenode='{namenode}':/{path}")
}
