//! What every scene has: two clusters, the program, and a way to tell the story.

use std::io::{IsTerminal, stdout};
use std::path::PathBuf;
use std::thread;

use testkit::{Aspect, Cluster, Hadoop, Sandbox};

use crate::workspace::spell;

pub struct Stage {
    pub production: Cluster,
    pub recovery: Cluster,
    howdah: PathBuf,
    sandbox: Sandbox,
}

impl Stage {
    pub fn set(howdah: PathBuf) -> Self {
        narrate(&format!("Starting two clusters of Apache Hadoop {}.", Hadoop::default().version()));
        let (production, recovery) = thread::scope(|scope| {
            let recovery = scope.spawn(Cluster::start);
            (Cluster::start(), recovery.join().expect("the second cluster starts"))
        });
        println!("production is {}, recovery is {}", production.url("/"), recovery.url("/"));
        Self { production, recovery, howdah, sandbox: Sandbox::create() }
    }

    pub fn say(&self, line: &str) {
        narrate(line);
    }

    /// Shows a command and runs it. Any exit code but the expected one ends the demo.
    pub fn howdah(&self, args: &[&str], expected_code: i32) {
        let mut command = self.sandbox.command(&self.howdah);
        command.args(args).env("HADOOP_CONF_DIR", self.production.conf_dir()).env_remove("HADOOP_USER_NAME");
        println!("$ {}", spell(&command));
        let status = command.status().expect("start howdah");
        assert!(status.code() == Some(expected_code), "howdah ended with {status}; expected {expected_code}");
    }

    /// Has Java's client read both trees in full, and ends the demo if they differ.
    pub fn show_that_java_agrees(&self, first: &str, second: &str) {
        self.say("Apache's Java client reads both trees.");
        let judge = self.production.judge();
        let tree = judge.describe(first);
        tree.assert_same(&judge.describe(second), Aspect::HDFS);
        let (files, bytes) = (tree.files().count(), tree.files().map(|(_, file)| file.length).sum::<u64>());
        println!(
            "It agrees: {files} files and {:.1} MiB, with the same bytes, checksums, owners, modes, times, ACLs and xattrs.",
            bytes as f64 / f64::from(1 << 20)
        );
    }
}

fn narrate(line: &str) {
    let (bold, plain) = if stdout().is_terminal() { ("\x1b[1m", "\x1b[0m") } else { ("", "") };
    println!("\n{bold}# {line}{plain}");
}
