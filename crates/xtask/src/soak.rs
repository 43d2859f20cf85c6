//! Runs a seeded test over a range of seeds.

use testkit::{Hadoop, setup};

use crate::workspace::{HowdahChoice, cargo, run_visibly};

#[derive(clap::Args)]
pub struct Options {
    /// As in Rust, LAST is left out: 0..200 is 200 rounds, and 17..18 repeats seed 17
    #[arg(value_name = "FIRST..LAST")]
    seeds: String,

    #[arg(long, value_enum, default_value_t = Test::Faults)]
    test: Test,

    #[command(flatten)]
    howdah: HowdahChoice,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Test {
    /// Copy while a fault strikes
    Faults,
    /// Compare `howdah distcp` with Java's DistCp
    Distcp,
    /// Back up a random history while runs are killed, five rounds for each seed
    Backups,
    /// The same, to a repository on a local disk or in S3
    Repositories,
    /// Follow a random history while the service is killed, three points for each seed
    Following,
    /// Back up a random history of an HBase table on both releases, and restore each point and moments between
    Tables,
    /// Write to an HA cluster on howdah's daemons through kills, freezes and partitions
    Ha,
    /// Feed two clusters while ingest is killed, a cluster goes down and the disk fills up
    Ingest,
}

pub fn run(options: &Options) {
    setup::prepare(&[Hadoop::V3_4_2]);
    let module = match options.test {
        Test::Faults => "soak::no_fault",
        Test::Distcp => "differential::",
        Test::Backups => "backups::histories::every_point",
        Test::Repositories => "backups::histories::so_does",
        Test::Ha => "ha::soak::",
        Test::Following => "continuous::histories",
        Test::Tables => "hbase::tables::histories::every_moment",
        Test::Ingest => "ingest::soak",
    };
    let mut test = cargo(&["test", "-p", "howdah", "--test", "cli", "--", "--nocapture", module]);
    test.args(matches!(options.test, Test::Tables | Test::Ha).then_some("--ignored"));
    run_visibly(test.env("HOWDAH_SEEDS", &options.seeds).env("HOWDAH_PROGRAM", options.howdah.resolve("dev")));
}
