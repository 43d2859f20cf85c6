//! The rows of `howdah backup` to a mirror.

use std::process::Command;

use testkit::FileSpec;

use super::arena::Arena;
use super::contestant::{Contestant, DISTCP, LOCAL_MAPS};
use super::goal::Verdict;
use super::report;
use super::rows::Name;
use super::timing::{Timing, median_of};

const SOURCE: &str = "/source/mirrored";
const MIRROR: &str = "/target/mirror";
const SCRIPTED: &str = "/target/scripted";
const FILES_IN_A_DIRECTORY: u32 = 100;
const CHANGES: u32 = 100;
const WARM_UP_ROUNDS: u32 = 3;
const MEMORY_LIMIT_MIB: f64 = 256.0;

/// A source that changes. Its files are under `data`, so that a mirror's records are not compared with it.
struct Trial<'a> {
    arena: &'a Arena,
    files: u32,
    rounds: u32,
}

/// The same changes in a tree and in one of ten times its size, and there by the usual script too.
pub fn changes(name: Name, arena: &mut Arena, runs: u16) -> Vec<Verdict> {
    report::heading(name, "100 changes (files of 4 KiB added, appended to, renamed and deleted) among empty files");
    let tenth = (10_000.0 * arena.scale).max(2000.0) as u32;
    let [small, large] = [tenth, 10 * tenth].map(|files| {
        let mut trial = Trial::begin(arena, files);
        (0..=WARM_UP_ROUNDS).for_each(|_| _ = trial.change().back_up(&[]));
        let howdah = median_of(runs, || trial.change().back_up(&[]));
        report::timing(&format!("howdah, {files}"), &howdah);
        trial.assert_mirrored(MIRROR);
        (howdah, (files > tenth).then(|| trial.by_script(runs)))
    });
    let (small, (large, script)) = (small.0.client.wall, (large.0.client.wall, large.1.expect("the script ran")));
    report::timing("the script", &script);
    let (ahead, growth) = (script.client.wall / large, large / small);
    vec![
        Verdict::new(ahead >= 10.0, format!("{ahead:.1}x the script"), "10x in wall time".into()),
        Verdict::new(growth <= 2.0, format!("{growth:.2}x the time at ten times the files"), "at most 2x".into()),
    ]
}

pub fn million(name: Name, arena: &mut Arena, _: u16) -> Vec<Verdict> {
    let mut trial = Trial::begin(arena, (1_000_000.0 * arena.scale).max(2000.0) as u32);
    report::heading(name, &format!("{} empty files", trial.files));
    let mirror = arena.target.url(MIRROR);
    let steps = [
        ("first backup", trial.back_up(&[])),
        ("100 changes", trial.change().back_up(&[])),
        ("whole trees", trial.back_up(&["--compare-every", "always"])),
        ("verify", trial.howdah(&["verify", &mirror])),
        ("restore", trial.howdah(&["restore", &mirror, "--to", &arena.source.url(SOURCE), "--missing-only"])),
    ];
    trial.assert_mirrored(MIRROR);
    steps.iter().for_each(|(label, timing)| report::timing(label, timing));
    let peak = steps.iter().map(|(_, timing)| timing.client.peak_mib).fold(0.0, f64::max);
    vec![Verdict::memory(peak, MEMORY_LIMIT_MIB)]
}

impl<'a> Trial<'a> {
    fn begin(arena: &'a Arena, files: u32) -> Self {
        eprintln!("writing {files} empty files");
        arena.source.judge().write_tree(&format!("{SOURCE}/data"), files, FILES_IN_A_DIRECTORY, FileSpec::new(0));
        Trial { arena, files, rounds: 0 }
    }

    /// Each round changes other files, spread over the whole tree.
    fn change(&mut self) -> &Self {
        let judge = self.arena.source.judge();
        for change in 0..CHANGES {
            let file = change * (self.files / CHANGES) + self.rounds;
            let path = format!("{SOURCE}/data/d{:04}/f{file:07}", file / FILES_IN_A_DIRECTORY);
            match change % 5 {
                0 => judge.append(&path, 4096),
                1 => judge.rename(&path, &format!("{path}.renamed")),
                2 => judge.delete(&path),
                _ => judge.write(&format!("{path}.new"), FileSpec::new(4096)),
            }
        }
        self.rounds += 1;
        self
    }

    fn howdah(&self, arguments: &[&str]) -> Timing {
        self.arena.time_command(Contestant::Howdah, self.arena.native(&self.arena.howdah).args(arguments), None)
    }

    fn back_up(&self, options: &[&str]) -> Timing {
        let (source, mirror) = (self.arena.source.url(SOURCE), self.arena.target.url(MIRROR));
        self.howdah(&[&["backup", &source, &mirror, "--keep-last", "1"], options].concat())
    }

    fn by_script(&mut self, runs: u16) -> Timing {
        let arena = self.arena;
        let (from, to, first) = (arena.source.url(SOURCE), arena.target.url(SCRIPTED), format!("s{}", self.rounds));
        testkit::setup::run(arena.native(&arena.howdah).args(["copy", &from, &to]));
        arena.source.judge().snapshot(SOURCE, &first);
        arena.target.judge().snapshot(SCRIPTED, &first);
        let mut round = || {
            let (old, new) = (format!("s{}", self.rounds), format!("s{}", self.change().rounds));
            let shell = |arguments: [&str; 3]| java(arena, "org.apache.hadoop.fs.FsShell", &arguments);
            let (local, direct) = ("-Dmapreduce.framework.name=local", "-direct");
            let distcp =
                [local, LOCAL_MAPS, direct, "-m", "4", "-prbugpaxt", "-update", "-diff", &old, &new, &from, &to];
            let steps = [
                (Contestant::DfsCp, shell(["-createSnapshot", &from, &new])),
                (Contestant::DistCpLocal, java(arena, DISTCP, &distcp)),
                (Contestant::DfsCp, shell(["-createSnapshot", &to, &new])),
                (Contestant::DfsCp, shell(["-deleteSnapshot", &from, &old])),
                (Contestant::DfsCp, shell(["-deleteSnapshot", &to, &old])),
            ];
            let timings = steps.into_iter().map(|(contestant, step)| arena.time_command(contestant, &step, None));
            timings.reduce(Timing::then).expect("there are steps")
        };
        round();
        let timing = median_of(runs, round);
        self.assert_mirrored(SCRIPTED);
        timing
    }

    fn assert_mirrored(&self, copy: &str) {
        let source = self.arena.source.judge().fingerprint(&format!("{SOURCE}/data"));
        assert_eq!(self.arena.target.judge().fingerprint(&format!("{copy}/data")), source, "{copy}");
    }
}

impl Drop for Trial<'_> {
    fn drop(&mut self) {
        let Arena { source, target, .. } = self.arena;
        for (judge, top) in [(source.judge(), SOURCE), (target.judge(), MIRROR), (target.judge(), SCRIPTED)] {
            let snapshots = judge.shell(&["-ls", "-C", &format!("{top}/.snapshot")]).stdout;
            snapshots.lines().filter_map(|line| line.rsplit('/').next()).for_each(|it| judge.delete_snapshot(top, it));
            judge.shell(&["-rm", "-r", "-f", "-skipTrash", top]).assert_success();
        }
    }
}

fn java(arena: &Arena, class: &str, arguments: &[&str]) -> Command {
    let mut command = arena.source.java(class);
    command.args(arguments);
    command
}
