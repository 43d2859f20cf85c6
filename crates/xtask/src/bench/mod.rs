//! `cargo xtask bench`: howdah beside its peers, on the same warm clusters in one run.

mod arena;
mod clusters;
mod contestant;
mod continuous;
mod daemon;
mod goal;
mod ha;
mod hbase;
mod ingest;
mod listings;
mod mirror;
mod namenode;
mod race;
mod report;
mod repository;
mod route;
mod rows;
mod scaling;
mod service;
pub mod stopwatch;
mod timing;
mod workload;
mod yarn;

use std::env;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use arena::Arena;
use clap::ValueEnum;
use contestant::Contestant;
use goal::{Outcome, Verdict};
use rows::{Name, Plan};

use crate::workspace::{HowdahChoice, build};

#[derive(clap::Args)]
pub struct Options {
    /// The rows to run [default: all but those of a million files, flat-unchanged, the tenfold ones, ha-frozen, ingest-backlog and yarn-workers]
    names: Vec<Name>,
    /// Which peers to time
    #[arg(long, default_value = "fastest")]
    peers: Peers,
    /// Multiplies the number of small files and the length of large ones; the targets are set for 1
    #[arg(long, default_value = "1", value_parser = positive)]
    scale: f64,
    /// How often to time each program; the run with the median wall time is shown
    #[arg(long, default_value = "1", value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
    #[command(flatten)]
    howdah: HowdahChoice,
}

#[derive(Clone, Copy, ValueEnum)]
enum Peers {
    None,
    /// Those that could win the row, and those that its target names
    Fastest,
    All,
}

fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number: &f64| number.is_finite() && *number > 0.0).ok_or("expected a number above 0")
}

pub fn run(options: &Options) -> ExitCode {
    let chosen =
        |name: &&Name| if options.names.is_empty() { name.runs_by_default() } else { options.names.contains(name) };
    let rows: Vec<(Name, Plan)> =
        Name::value_variants().iter().filter(chosen).map(|name| (*name, name.plan(options.peers))).collect();
    if cfg!(debug_assertions) && rows.iter().any(|(_, plan)| plan.crosses_link()) {
        // The link runs inside this process, and unoptimized it would take the contestants' CPU.
        panic!("cannot run xtask: {}", Command::new(build("xtask", "release")).args(env::args_os().skip(1)).exec());
    }
    let howdah = options.howdah.resolve("release");
    if rows.iter().any(|(_, plan)| plan.has_peer(Contestant::Rclone)) {
        testkit::setup::RCLONE.program("rclone");
    }
    report::preamble(options.scale, options.runs);

    let mut summary: Vec<(Name, Vec<Verdict>)> = Vec::new();
    for rows in rows.chunk_by(|(_, a), (_, b)| a.clusters() == b.clusters()) {
        let Some(clusters) = rows[0].1.clusters() else {
            for (name, plan) in rows {
                let Plan::Alone(run) = plan else { unreachable!("the others need clusters") };
                summary.push((*name, run(*name, &howdah, options.scale, options.runs)));
                report::verdicts(&summary[summary.len() - 1].1);
            }
            continue;
        };
        let with_yarn = rows.iter().any(|(name, plan)| name.is_on_yarn() || plan.has_peer(Contestant::DistCpOnYarn));
        let mut arena = Arena::start(clusters, with_yarn, howdah.clone(), options.scale);
        for (name, plan) in rows {
            let verdicts = match plan {
                Plan::Race(race) => race.run(*name, &mut arena, options.runs),
                Plan::Own(run) => run(*name, &mut arena, options.runs),
                Plan::Alone(_) => unreachable!("it needs no clusters"),
            };
            report::verdicts(&verdicts);
            summary.push((*name, verdicts));
        }
    }
    report::summary(&summary);
    let missed = summary.iter().flat_map(|(_, verdicts)| verdicts).any(|verdict| verdict.outcome == Outcome::Missed);
    ExitCode::from(u8::from(missed))
}
