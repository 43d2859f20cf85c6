//! Runs the seeded fault test over a range of seeds.

use testkit::{Hadoop, setup};

use crate::workspace::{HowdahChoice, cargo, run_visibly};

#[derive(clap::Args)]
pub struct Options {
    /// As in Rust, LAST is left out: 0..200 is 200 rounds, and 17..18 repeats seed 17
    #[arg(value_name = "FIRST..LAST")]
    seeds: String,

    #[command(flatten)]
    howdah: HowdahChoice,
}

pub fn run(options: &Options) {
    setup::prepare(&[Hadoop::V3_4_2]);
    let mut test = cargo(&["test", "-p", "howdah", "--test", "cli", "--", "--nocapture", "soak::"]);
    run_visibly(test.env("HOWDAH_SEEDS", &options.seeds).env("HOWDAH_PROGRAM", options.howdah.resolve("dev")));
}
