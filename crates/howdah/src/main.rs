//! The command line: arguments, progress, printing and wiring.

mod arguments;
mod check;
mod copy;
mod diff;
mod distcp;
mod exit;
mod ha;
mod hbase;
mod ingest;
mod interrupt;
mod jobs;
mod json;
mod log;
mod ls;
mod manual;
mod on_yarn;
mod patterns;
mod points;
mod progress;
mod rate;
mod relay;
mod report;
mod runtime;
mod scope;
mod serve;
mod side;
mod stdout;
mod watch;
mod words;

use std::ffi::OsString;
use std::process::ExitCode;

use nix::sys::resource::{Resource, getrlimit, setrlimit};

use crate::arguments::{Arguments, Command};

/// The system's allocator hands packet buffers back to the kernel, which must then zero them for each use.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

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
    let parse = |words: Vec<OsString>| Arguments::read(words).map_err(|error| exit::misused(&error));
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
        Command::Distcp { words } => return Ok(distcp::run(words, json).await),
        Command::Attach(arguments) => return on_yarn::attach::run(arguments).await,
        Command::Container(_) => Err(exit::invalid("a container cannot start another")),
        Command::ServedRun(arguments) => serve::on_yarn::run(arguments).await,
        Command::Copy(arguments) => copy::run(arguments, json).await,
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
        Command::Completions { shell } => manual::complete(shell),
        Command::Manual(arguments) => manual::write(arguments),
        Command::Relay(arguments) => relay::run(arguments, json).await,
    };
    exit.map(|exit| exit as u8)
}
