//! `cargo xtask`: the project's tasks. Each does all of its own set-up.

mod bench;
mod checks;
mod demo;
mod dist;
mod fuzz;
mod soak;
mod workspace;

use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;

use clap::Parser;

/// howdah's tasks. Each installs or fetches what it needs.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Check the formatting, and lint the Rust, the Java, the status page and the shell scripts
    Lint,
    /// Run the tests, on real clusters
    Test(checks::TestOptions),
    /// Run a seeded test, one round for each seed
    Soak(soak::Options),
    /// Build the release tarball and the .deb, and make a backup with each
    Dist(dist::Options),
    /// Write the manual's reference pages anew, from the code
    Docs,
    /// Feed mutated input to each parser, under caps on time and memory
    Fuzz(fuzz::Options),
    /// Watch howdah work between two real clusters
    Demo(demo::Options),
    /// Time howdah beside its peers; exits 1 if a target is missed
    Bench(bench::Options),
    #[command(hide = true)]
    Measure(bench::stopwatch::Options),
}

fn main() -> ExitCode {
    // The test kit reports a failure by panicking, with a message that is meant for a person.
    panic::set_hook(Box::new(|panic| eprintln!("xtask: {}", panic.payload_as_str().unwrap_or("failed"))));
    let task = Task::parse();
    panic::catch_unwind(AssertUnwindSafe(|| run(task))).unwrap_or(ExitCode::FAILURE)
}

fn run(task: Task) -> ExitCode {
    match task {
        Task::Lint => checks::lint(),
        Task::Test(options) => checks::test(&options),
        Task::Soak(options) => soak::run(&options),
        Task::Dist(options) => dist::run(&options),
        Task::Docs => dist::write_reference(),
        Task::Fuzz(options) => fuzz::run(&options),
        Task::Demo(options) => demo::run(&options),
        Task::Bench(options) => return bench::run(&options),
        Task::Measure(options) => bench::stopwatch::run(&options),
    }
    ExitCode::SUCCESS
}
