//! Builds the fuzzer, and runs it on each target. What it has learnt stays in `target/fuzz`, for the next run.

use std::fs::{self, File};
use std::path::Path;
use std::process::Stdio;
use std::sync::Mutex;
use std::thread;

use testkit::setup;

use crate::workspace::{cargo, command, program_built_by, root};

/// The fuzzer has its own limit on one input's time, by the CPU's clock.
const FLAGS: [&str; 4] = ["-rss_limit_mb=1024", "-max_len=4096", "-timeout=0", "-print_final_stats=1"];

#[derive(clap::Args)]
pub struct Options {
    /// The targets; without any, all of them
    names: Vec<String>,
    /// Of CPU time, for each target
    #[arg(long, default_value_t = 600)]
    seconds: u32,
    /// How many targets run at once [default: one for each core]
    #[arg(long)]
    jobs: Option<usize>,
}

pub fn run(options: &Options) {
    // For an example of the whole workspace, dependencies have the features that the tests were built with.
    let mut build = cargo(&["build", "--workspace", "--example=fuzzer", "--features=fuzz/engine"]);
    let built = program_built_by(build.env("RUSTC_WORKSPACE_WRAPPER", root().join("crates/fuzz/instrument.sh")));
    // A build of the tests would replace it with one that has no libFuzzer.
    let program = root().join("target/fuzz/fuzzer");
    let kept = fs::create_dir_all(root().join("target/fuzz")).and_then(|()| fs::copy(built, &program));
    kept.unwrap_or_else(|error| panic!("cannot make {}: {error}", program.display()));
    let listed = setup::run(command(&program).env_remove("HOWDAH_FUZZ"));
    let mut names = Vec::from_iter(listed.lines());
    if let Some(unknown) = options.names.iter().find(|name| !names.contains(&name.as_str())) {
        panic!("there is no target {unknown}; choose from {}", names.join(", "));
    }
    names.retain(|name| options.names.is_empty() || options.names.iter().any(|it| it == name));
    let (waiting, failed) = (Mutex::new(names.into_iter()), Mutex::new(Vec::new()));
    let next = || waiting.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..options.jobs.unwrap_or_else(|| thread::available_parallelism().map_or(1, usize::from)) {
            scope.spawn(|| {
                while let Some(name) = next() {
                    if !survives(&program, name, options.seconds) {
                        failed.lock().unwrap().push(name);
                    }
                }
            });
        }
    });
    let failed = failed.into_inner().unwrap();
    assert!(failed.is_empty(), "fuzzing failed for {}", failed.join(", "));
}

fn survives(program: &Path, name: &str, seconds: u32) -> bool {
    let home = format!("target/fuzz/{name}");
    let (inputs, log) = (format!("{home}/inputs"), root().join(&home).join("log"));
    let output = fs::create_dir_all(root().join(&inputs)).and_then(|()| File::create(&log));
    let mut fuzzer = command(program);
    fuzzer.env("HOWDAH_FUZZ", name).env("HOWDAH_FUZZ_SECONDS", seconds.to_string());
    fuzzer.args(FLAGS).arg(format!("-artifact_prefix={home}/")).arg(inputs).stdout(Stdio::null());
    let status = output.and_then(|output| fuzzer.stderr(output).status());
    let has_survived = status.unwrap_or_else(|error| panic!("cannot fuzz in {home}: {error}")).success();
    let log = String::from_utf8_lossy(&fs::read(log).unwrap_or_default()).into_owned();
    let after = |words| log.lines().find_map(|line| line.split_once(words)).map_or("?", |(_, rest)| rest.trim());
    if has_survived {
        println!("{name}: no failure in {} inputs and {seconds} s", after("number_of_executed_units:"));
    } else {
        let again = format!("HOWDAH_FUZZ={name} {} {}", program.display(), after("Test unit written to"));
        println!("{name}: FAILED; see {home}/log, and repeat it with `{again}`");
    }
    has_survived
}
