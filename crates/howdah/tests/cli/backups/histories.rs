//! Random histories, with backups that are killed at random moments. A seed decides the changes and the moments.

use std::collections::HashSet;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::time::{Duration, Instant};

use fastrand::Rng;
use nix::sys::signal::Signal;
use serde_json::Value;
use testkit::{FileSpec, Kind, wait_until};

use super::{ASPECTS, Job, name_of, snapshot, snapshots};
use crate::clouds::MINIO;
use crate::clusters::{FAR, NEAR};
use crate::command::Howdah;
use crate::repositories::Repo;
use crate::soak::seeds;
use crate::spot::Spot;

/// Each changes the source, may kill a backup or several, and makes a point.
const ROUNDS_FOR_A_SEED: u32 = 5;
const NAMES: [&str; 4] = ["a", "b", "c", "d"];
const BLOCK: u64 = 2048;

#[test]
fn every_point_equals_its_sources_snapshot() {
    for_each_seed(0..3, "backups", |seed, source, random| {
        let job = Job { source, mirror: Spot::on(if seed.is_multiple_of(4) { &FAR } else { &NEAR }) };
        let (points, kills) = history(&job.source, || job.backup(&[]), random);
        let all = made(&job.points("name"), &points);
        assert_eq!((&all, &all), (&snapshots(&job.source), &snapshots(&job.mirror)));
        all.iter().for_each(|point| job.assert_faithful(point));
        assert_eq!(job.ask("verify", &["--all"]).report(0)["unrecorded"], 0);
        kills
    });
}

/// Even seeds back up to a local disk, and odd ones to S3.
#[test]
fn so_does_every_point_in_a_repository() {
    for_each_seed(0..2, "repositories", |seed, source, random| {
        let repo = if seed.is_multiple_of(2) { Repo::local() } else { Repo::in_bucket(&*MINIO) }.encrypted();
        let (points, kills) = history(&source, || repo.backup(&source, &["--compare-every", "never"]), random);
        let all = made(&repo.points("name"), &points);
        assert_eq!(all, snapshots(&source));
        repo.ask("prune", &[]).report(0);
        for point in &all {
            // On another cluster, where the source's own snapshots cannot stand in.
            let restored = Spot::on(&FAR);
            repo.ask("restore", &["--point", point, "--to", &restored.url]).report(0);
            snapshot(&source, point).describe().assert_same(&restored.describe(), ASPECTS);
        }
        repo.ask("verify", &["--all"]).report(0);
        kills
    });
}

/// `check` returns how many backups were killed before they had ended.
fn for_each_seed(usual: Range<u64>, test: &str, check: impl Fn(u64, Spot, &mut Rng) -> u32) {
    for seed in seeds(usual) {
        let (began, source) = (Instant::now(), Spot::on(&NEAR).with(&["still"]));
        match panic::catch_unwind(AssertUnwindSafe(|| check(seed, source, &mut Rng::with_seed(seed)))) {
            Ok(kills) => {
                println!("seed {seed} passed {ROUNDS_FOR_A_SEED} rounds in {:.1?}, with {kills} kills", began.elapsed())
            }
            Err(_) => {
                panic!("seed {seed} failed; repeat it with `cargo xtask soak --test {test} {seed}..{}`", seed + 1)
            }
        }
    }
}

/// Returns the points that were reported, and the number of kills.
fn history(source: &Spot, backup: impl Fn() -> Howdah, random: &mut Rng) -> (Vec<String>, u32) {
    let (mut usual, mut kills, mut points) = (Duration::from_millis(300), 0, Vec::new());
    let backup = || backup().args(["--allow-mass-delete"]);
    let lengths = &mut HashSet::new();
    change(source, 10, lengths, random);
    for _ in 0..ROUNDS_FOR_A_SEED {
        change(source, random.usize(1..9), lengths, random);
        while random.bool() {
            let run = backup().start();
            std::thread::sleep(usual.mul_f64(random.f64()));
            run.signal(Signal::SIGKILL);
            match run.wait() {
                ended if ended.code.is_none() => kills += 1,
                ended => _ = ended.exits(0),
            }
            change(source, random.usize(..4), lengths, random);
        }
        let report = backup().report(0);
        usual = Duration::from_secs_f64(report["seconds"].as_f64().unwrap());
        assert!(report["saved"].is_null(), "{report}");
        points.push(name_of(&report));
    }
    (points, kills)
}

/// A run that was killed may have made a point too.
fn made(listed: &[Value], reported: &[String]) -> Vec<String> {
    let all = Vec::from_iter(listed.iter().map(|name| name.as_str().unwrap().to_owned()));
    assert!(reported.iter().all(|point| all.contains(point)), "{reported:?} against {all:?}");
    all
}

/// No file goes back to one of the `lengths` that files have had, since HDFS's diff would not show that.
pub fn change(source: &Spot, count: usize, lengths: &mut HashSet<u64>, random: &mut Rng) {
    let judge = &source.judge;
    for _ in 0..count {
        let tree = source.list();
        lengths.extend(tree.files().map(|(_, file)| file.length));
        let of_kind = |kind| {
            Vec::from_iter(tree.iter().filter(|(name, it)| it.kind == kind && *name != "still").map(|(name, _)| name))
        };
        let (files, directories) = (of_kind(Kind::File), of_kind(Kind::Directory));
        let all = Vec::from_iter(files.iter().chain(&directories[1..]).copied());
        let new = [random.choice(&directories).unwrap(), random.choice(NAMES).unwrap()]
            .join("/")
            .trim_start_matches('/')
            .to_owned();
        let (file, any, other) = (random.choice(&files), random.choice(&all), random.choice(&all));
        let is_under = |inner: &str, outer: &str| format!("{inner}/").starts_with(&format!("{outer}/"));
        let spec = FileSpec::new(random.u64(..3 * BLOCK)).block_size(BLOCK);
        match (random.u8(..16), file, any) {
            (0..2, Some(file), _) => {
                let more = (random.u64(1..BLOCK)..).find(|more| !lengths.contains(&(tree[*file].length + more)));
                judge.append(&source.at(file), more.unwrap());
            }
            (2, Some(file), _) => source.write(file, spec),
            // A block's edge needs no recovery.
            (3, Some(file), _) if !lengths.contains(&(tree[*file].length / BLOCK * BLOCK)) => {
                judge.truncate(&source.at(file), tree[*file].length / BLOCK * BLOCK);
                wait_until("it is closed", || !source.join(file).describe()[""].open);
            }
            (4, _, Some(any)) => judge.delete(&source.at(any)),
            (5..8, _, Some(any)) if !tree.contains_key(&new) && !is_under(&new, any) => {
                judge.rename(&source.at(any), &source.at(&new))
            }
            (8, _, Some(a)) if let Some(b) = other.filter(|b| !is_under(a, b) && !is_under(b, a)) => {
                [(*a, "t"), (b, a), (&"t".into(), b)]
                    .iter()
                    .for_each(|(from, to)| judge.rename(&source.at(from), &source.at(to)));
            }
            (9, _, Some(any)) => judge.set_mode(&source.at(any), random.u16(..0o1000)),
            (10, _, Some(any)) if random.bool() => {
                judge.add_acl(&source.at(any), &format!("user:u{}:r-x", random.u8(..3)))
            }
            (10, _, Some(any)) => judge.remove_acl(&source.at(any)),
            (11, _, Some(any)) => judge.set_xattr(&source.at(any), "user.x", [random.u8(..)]),
            _ if tree.contains_key(&new) => {}
            (12..14, ..) => judge.mkdir(&source.at(&new)),
            _ => source.write(&new, spec),
        }
    }
}
