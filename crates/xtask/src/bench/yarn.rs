//! How a run on YARN scales with its workers, and how much one master can hand out.

use std::path::Path;

use serde_json::Value;
use testkit::{FileSpec, Judge};

use super::arena::{Arena, TARGET};
use super::contestant::Contestant;
use super::goal::Verdict;
use super::report;
use super::rows::Name;
use crate::workspace::{build_with, command};

const MIB: u64 = 1 << 20;
const RATE: &str = "8MiB";

pub fn workers(name: Name, arena: &mut Arena, _: u16) -> Vec<Verdict> {
    let (judge, scaled) = (arena.source.judge(), |number: u32| (f64::from(number) * arena.scale).ceil() as u32);
    judge.write_tree("/source/even", scaled(256), 16, FileSpec::new(8 * MIB));
    write_skewed(&judge, "/source/skewed", scaled);
    let verdict = |shape: &str| {
        let tree = arena.adopt(&format!("/source/{shape}"));
        report::heading(name, &format!("the {shape} tree, with each worker held to {RATE} a second"));
        let [one, eight] = ["1", "8"].map(|workers| {
            let mut copy = arena.native(&arena.howdah);
            copy.args(["copy", &tree.url, &arena.target.url(TARGET), "--on", "yarn"]);
            let timing = arena.time_command(
                Contestant::HowdahOnYarn,
                copy.args(["--workers", workers, "--worker-bandwidth", RATE]),
                None,
            );
            arena.assert_complete("howdah", &tree);
            arena.clear_target();
            report::timing(&format!("--workers {workers}"), &timing);
            timing.client.wall
        });
        Verdict::new(one / eight >= 7.0, format!("{:.2}x one worker on the {shape} tree", one / eight), "7x".into())
    };
    ["even", "skewed"].map(verdict).into()
}

/// Half of it is one file, and the rest is one crowded directory and one chain of them.
fn write_skewed(judge: &Judge, root: &str, scaled: impl Fn(u32) -> u32) {
    judge.write(&format!("{root}/z-huge"), FileSpec::new(u64::from(scaled(1024)) * MIB).block_size(16 * MIB));
    judge.write_tree(&format!("{root}/crowded"), scaled(768), u32::MAX >> 1, FileSpec::new(MIB));
    judge.write_all(
        (1..=scaled(64)).map(|depth| (format!("{root}/{}f", "d/".repeat(depth as usize)), FileSpec::new(4 * MIB))),
    );
}

pub fn master(name: Name, _: &Path, scale: f64, _: u16) -> Vec<Verdict> {
    println!("\n{name}: a real master, and 1,000 simulated workers in one other process, which make up the files");
    let program = build_with("howdah", &["--release", "--bin=simulated_crew", "--features=simulation"]);
    let files_in_a_directory = (1000.0 * scale).ceil().to_string();
    let figures: Value =
        serde_json::from_str(&testkit::setup::run(command(program).arg(files_in_a_directory))).expect("figures");
    let [files, seconds, cpu, mib] =
        ["files", "seconds", "cpu", "peak_mib"].map(|key| figures[key].as_f64().expect("a number"));
    println!("  {files} files in {seconds:.1} s, with {cpu:.1} s of the master's CPU");
    vec![
        Verdict::new(files / seconds >= 500_000.0, format!("{:.0} files a second", files / seconds), "500,000".into()),
        Verdict::new(mib < 1024.0, format!("{mib:.0} MiB"), "under 1 GiB".into()),
    ]
}
