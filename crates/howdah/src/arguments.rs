//! The commands, and reading which one was typed.

use std::ffi::OsString;

use clap::{ArgAction, CommandFactory, FromArgMatches, Parser, Subcommand};
use clap_complete::Shell;

use crate::{check, copy, diff, distcp, exit, ha, hbase, ingest, ls, manual, on_yarn, points, relay, serve};

/// Verified copies and backups of Hadoop clusters, with no JVM
#[derive(Parser)]
#[command(name = "howdah", version, after_help = exit::HELP)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,

    /// Report as JSON on standard output
    #[arg(long, global = true)]
    pub json: bool,

    /// Log each change; twice, each retry too
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,
}

#[derive(Subcommand)]
pub enum Command {
    /// Make DST hold what SRC holds; only what differs moves
    Copy(copy::Arguments),
    /// Show what differs between two trees, saved listings of them, or two HBase tables
    Diff(diff::Arguments),
    /// Take the place of `hadoop distcp`, with its flags, counters and exit codes
    Distcp { words: Vec<String> },
    /// List files in the format of `hadoop fs -ls`
    Ls(ls::Arguments),
    /// Make a restore point: in a mirror on HDFS, or in a repository that stores each file once
    Backup(Box<points::backup::Arguments>),
    /// List restore points, or those that hold a path
    Points(points::list::Arguments),
    /// Bring back a point, or one path of it
    Restore(points::restore::Arguments),
    /// Read a point's bytes against the checksums that were recorded with it
    Verify(points::verify::Arguments),
    /// Restore to a scratch directory, compare, and clean up
    Drill(points::drill::Arguments),
    /// Delete the points and snapshots that no rule keeps
    Prune(points::prune::Arguments),
    /// Keep a point whatever the rules say
    Pin(points::pin::Arguments),
    /// Archive an HBase table in chunks of time, bring any range back, or migrate a table
    #[command(subcommand)]
    Hbase(Box<hbase::Command>),
    /// Take events and files, and write each to several clusters exactly once
    Ingest(Box<ingest::Arguments>),
    /// Validate howdah.toml, and try what each job needs
    Check(check::Arguments),
    /// Make a key, or add, list and remove a repository's keys
    Key(points::key::Arguments),
    /// Run the jobs of howdah.toml when they are due, with a status page and metrics
    Serve(serve::Arguments),
    /// Show each job's newest point against its rpo; exit 1 if one misses it
    Status(serve::status::Arguments),
    /// Keep `howdah serve` from starting a job's runs
    Pause(serve::pause::Arguments),
    /// Let a paused job run again
    Resume(serve::pause::Arguments),
    /// Forward connections into a network that other hosts cannot reach; see --via
    Relay(relay::Arguments),
    /// NameNode high availability: a JournalNode, a failover controller, and their state
    #[command(subcommand)]
    Ha(Box<ha::Command>),
    /// Follow a run on YARN again, to its report and its exit code
    Attach(on_yarn::attach::Arguments),
    /// Print the script with which a shell completes howdah's commands and options
    Completions {
        /// The shell
        shell: Shell,
    },
    #[command(hide = true)]
    Manual(manual::Arguments),
    #[command(subcommand, hide = true)]
    Container(on_yarn::Role),
    #[command(hide = true)]
    ServedRun(serve::on_yarn::Arguments),
}

impl Arguments {
    pub fn grammar() -> clap::Command {
        manual::with_examples(Arguments::command(), "howdah")
    }

    pub fn read(words: impl IntoIterator<Item = OsString>) -> Result<Arguments, clap::Error> {
        Arguments::from_arg_matches(&Arguments::grammar().try_get_matches_from(distcp::shield(words.into_iter()))?)
    }
}
