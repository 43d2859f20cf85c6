//! The row in which howdah compares two saved listings, and then two that are ten times as long.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::Duration;

use testkit::Sandbox;

use super::goal::Verdict;
use super::report;
use super::rows::Name;
use super::timing::{Timing, median_of};

const FILES_IN_A_DIRECTORY: u32 = 100;
/// One file in this many is missing from the second listing, and one has another size.
const CHANGE_EVERY: u32 = 200;
const MOST_SECONDS: f64 = 1.0;
/// What two timings of the same work differ by.
const NOISE: f64 = 1.15;

pub fn run(name: Name, howdah: &Path, scale: f64, runs: u16) -> Vec<Verdict> {
    report::heading(name, "two listings in the format of hadoop fs -ls -R, of which 1% differs");
    let files = (400_000.0 * scale).ceil() as u32;
    let [short, long] = [files, 10 * files].map(|files| {
        let sandbox = Sandbox::create();
        write(&sandbox.path().join("a"), files, false);
        write(&sandbox.path().join("b"), files, true);
        let mut command = sandbox.command(howdah);
        command.args(["diff", "listing:a", "listing:b", "--copy-list", "list"]);
        let timing = median_of(runs, || Timing::of(&command, 1, Duration::default));
        let listed = std::fs::read_to_string(sandbox.path().join("list")).expect("read the list").lines().count();
        assert_eq!(listed, (0..files).filter(|file| file % CHANGE_EVERY < 2).count(), "the paths to copy");
        report::timing(&format!("{files} files"), &timing);
        timing.client.cpu
    });
    vec![
        Verdict::new(short < MOST_SECONDS, format!("{short:.2} s of CPU"), format!("under {MOST_SECONDS} s")),
        Verdict::new(long <= 10.0 * NOISE * short, format!("{:.1}x the CPU", long / short), "10x, within 15%".into()),
    ]
}

fn write(path: &Path, files: u32, is_changed: bool) {
    let mut out = BufWriter::new(File::create(path).expect("create a listing"));
    for file in 0..files {
        let directory = format!("/warehouse/events/batch={:06}", file / FILES_IN_A_DIRECTORY);
        let mut line = |mode, replicas, size, path: &str| {
            writeln!(out, "{mode} {replicas:>3} hive hadoop {size:>10} 2026-03-01 12:{:02} {path}", file % 60)
                .expect("write a listing");
        };
        if file % FILES_IN_A_DIRECTORY == 0 {
            line("drwxr-x---", "-", 0, &directory);
        }
        if !is_changed || file % CHANGE_EVERY != 0 {
            let size = 1000 + file + u32::from(is_changed && file % CHANGE_EVERY == 1);
            line("-rw-r-----", "3", size, &format!("{directory}/part-{file:08}.snappy.parquet"));
        }
    }
    out.flush().expect("write a listing");
}
