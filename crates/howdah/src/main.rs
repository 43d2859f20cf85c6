//! The command line: arguments, progress, printing and wiring.

mod check;
mod copy_command;
mod diff;
mod distcp_command;
mod exit;
mod ha;
mod hbase;
mod ingest;
mod interrupt;
mod job_source;
mod jobs;
mod json;
mod keep;
mod log;
mod ls;
mod on_yarn;
mod patterns;
mod points;
mod progress;
mod relay;
mod runtime;
mod scope;
mod serve;
mod side;
mod summary;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{ArgAction, Parser, Subcommand};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// The system's allocator hands packet buffers back to the kernel, which must then zero them for each use.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Verified copies and backups of Hadoop clusters, with no JVM
#[derive(Parser)]
#[command(version, after_help = exit::HELP)]
struct Arguments {
    #[command(subcommand)]
    command: Command,

    /// Report as JSON on standard output
    #[arg(long, global = true)]
    json: bool,

    /// Log each change; twice, each retry too
    #[arg(short, long, global = true, action = ArgAction::Count)]
    verbose: u8,
}

#[derive(Subcommand)]
enum Command {
    /// Make DST hold what SRC holds; only what differs moves
    Copy(copy_command::Arguments),
    /// Show what differs between two trees, saved listings of them, or two HBase tables
    Diff(diff::Arguments),
    /// Take the place of `hadoop distcp`, with its flags, counters and exit codes
    #[command(override_help = distcp::USAGE)]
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
    #[command(subcommand, hide = true)]
    Container(on_yarn::Role),
    #[command(hide = true)]
    ServedRun(serve::on_yarn::Arguments),
}

fn main() -> ExitCode {
    let (Arguments { command, json, verbose }, role) = match read_arguments() {
        Ok(both) => both,
        Err(exit) => return exit.into(),
    };
    let is_a_daemon = matches!(&command, Command::Ha(command) if command.is_a_daemon());
    log::start(verbose, is_a_daemon || matches!(command, Command::Serve(_) | Command::Ingest(_)));
    // Hundreds of files are under way at once, with two sockets each.
    let _ = getrlimit(Resource::RLIMIT_NOFILE).and_then(|(_, most)| setrlimit(Resource::RLIMIT_NOFILE, most, most));
    let complain = |error| exit::complain(&error, json) as u8;
    let outcome = runtime::start().map_err(exit::system).and_then(|runtime| {
        let command = async { run(command, json).await.unwrap_or_else(complain) };
        let outcome = match role {
            Some(role) => runtime.block_on(role.play(Box::pin(command))),
            None => Ok(runtime.block_on(command)),
        };
        // A read of a hung disk must not keep the process alive.
        runtime.shutdown_background();
        outcome
    });
    outcome.unwrap_or_else(complain).into()
}

/// In a container, they are those that its client was given.
fn read_arguments() -> Result<(Arguments, Option<on_yarn::Role>), exit::Exit> {
    let parse = |words: Vec<OsString>| {
        Arguments::try_parse_from(distcp_command::shield(words.into_iter())).map_err(|error| exit::misused(&error))
    };
    match parse(std::env::args_os().collect())? {
        Arguments { command: Command::Container(role), .. } => {
            Ok((parse(role.unpack().map_err(|error| exit::complain(&error, false))?)?, Some(role)))
        }
        arguments => Ok((arguments, None)),
    }
}

async fn run(command: Command, json: bool) -> store::Result<u8> {
    let trip = match &command {
        Command::Copy(arguments) => arguments.trip()?,
        Command::Backup(arguments) => arguments.trip()?,
        Command::Restore(arguments) => arguments.trip()?,
        Command::Hbase(command) => command.trip()?,
        _ => None,
    };
    if let Some(trip) = trip {
        return trip.go().await;
    }
    let exit = match command {
        Command::Distcp { words } => return Ok(distcp_command::run(words, json).await),
        Command::Attach(arguments) => return on_yarn::attach::run(arguments).await,
        Command::Container(_) => Err(points::invalid("a container cannot start another")),
        Command::ServedRun(arguments) => serve::on_yarn::run(arguments).await,
        Command::Copy(arguments) => copy_command::run(arguments, json).await,
        Command::Diff(arguments) => diff::run(arguments, json).await,
        Command::Ls(arguments) => ls::run(arguments, json).await,
        Command::Backup(arguments) => points::backup::run(*arguments, json).await,
        Command::Points(arguments) => points::list::run(arguments, json).await,
        Command::Restore(arguments) => points::restore::run(arguments, json).await,
        Command::Verify(arguments) => points::verify::run(arguments, json).await,
        Command::Drill(arguments) => points::drill::run(arguments, json).await,
        Command::Prune(arguments) => points::prune::run(arguments, json).await,
        Command::Pin(arguments) => points::pin::run(arguments, json).await,
        Command::Hbase(command) => hbase::run(*command, json).await,
        Command::Ingest(arguments) => ingest::run(*arguments, json).await,
        Command::Check(arguments) => check::run(arguments, json).await,
        Command::Key(arguments) => points::key::run(arguments, json).await,
        Command::Serve(arguments) => serve::run(arguments, json).await,
        Command::Status(arguments) => serve::status::run(arguments, json).await,
        Command::Pause(arguments) => serve::pause::run(arguments, true, json),
        Command::Resume(arguments) => serve::pause::run(arguments, false, json),
        Command::Ha(command) => ha::run(*command, json).await,
        Command::Relay(arguments) => relay::run(arguments, json).await,
    };
    exit.map(|exit| exit as u8)
}
