//! What the benchmark prints.

use std::{fs, thread};

use testkit::Hadoop;

use super::goal::{Outcome, Results, Verdict};
use super::rows::Name;
use super::timing::Timing;

pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

pub fn preamble(scale: f64, runs: u16) {
    let cpuinfo = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = cpuinfo.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let model = model.map_or("an unknown processor", |(_, model)| model);
    println!(
        "Two clusters of Hadoop {} and the client share {} cores of {model}.",
        Hadoop::default().version(),
        cores()
    );
    println!("The target's DataNodes sync on close. Java's client checks each copy. Runs of each program: {runs}.");
    if scale != 1.0 {
        println!("The work is scaled by {scale}; the targets are set for 1.");
    }
}

pub fn heading(name: Name, work: &str) {
    println!("\n{name}: {work}");
    line("", ["wall s", "client CPU s", "daemons' CPU s", "peak MiB"].map(String::from));
}

pub fn timing(label: &str, timing: &Timing) {
    let client = timing.client;
    let bound = client.bound();
    let [wall, cpu, daemons] =
        [client.wall, client.cpu, timing.daemons_cpu].map(|time| format!("{bound}{}", seconds(time)));
    line(label, [wall, cpu, daemons, format!("{:.0}", client.peak_mib)]);
}

pub fn limits(results: &Results, with_link: bool) {
    line("the floor", [seconds(results.floor())]);
    if let Some(disk) = results.disk {
        line("dd conv=fsync", [seconds(disk)]);
    }
    if with_link {
        println!("  the link itself used {} s of CPU in howdah's run", seconds(results.howdah.link_cpu));
    }
}

pub fn verdicts(verdicts: &[Verdict]) {
    verdicts.iter().for_each(|verdict| println!("  {}", sentence(verdict)));
}

pub fn summary(rows: &[(Name, Vec<Verdict>)]) {
    if rows.len() > 1 {
        println!("\nsummary");
        for (name, verdicts) in rows {
            verdicts.iter().for_each(|verdict| println!("  {name:<20}{}", sentence(verdict)));
        }
    }
}

fn sentence(verdict: &Verdict) -> String {
    let outcome = match verdict.outcome {
        Outcome::Met => "met",
        Outcome::Missed => "MISSED",
        Outcome::Unjudged => "unjudged",
    };
    format!("{outcome:<10}{} (target: {})", verdict.measured, verdict.target)
}

pub fn line<const N: usize>(label: &str, cells: [String; N]) {
    println!("  {label:<20}{}", cells.map(|cell| format!("{cell:>17}")).concat());
}

fn seconds(time: f64) -> String {
    format!("{time:.*}", if time < 1.0 { 3 } else { 2 })
}
