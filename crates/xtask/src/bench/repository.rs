//! The rows of repositories: beside restic on a local tree, beside DistCp from HDFS to S3, and at a million files.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use testkit::setup::{RESTIC, run};
use testkit::{Bucket, Sandbox};

use super::arena::{Arena, TARGET};
use super::contestant::{Contestant, Errand};
use super::goal::Verdict;
use super::report;
use super::route::Route;
use super::rows::Name;
use super::timing::{Timing, median_of};
use super::workload::{Shape, Workload};

const FILES_IN_A_DIRECTORY: u32 = 100;
const MEMORY_LIMIT_MIB: f64 = 256.0;
/// Both programs then pay for stretching it, in every command.
const PASSPHRASE: &str = "a passphrase for the benchmark\n";

/// A directory with `tree`, `key`, and what the programs make of them.
struct Site<'a> {
    sandbox: Sandbox,
    howdah: &'a Path,
}

pub fn small(name: Name, howdah: &Path, scale: f64, runs: u16) -> Vec<Verdict> {
    beside_restic(name, howdah, Shape::even((100_000.0 * scale).ceil() as u32, 4096), runs)
}

pub fn large(name: Name, howdah: &Path, scale: f64, runs: u16) -> Vec<Verdict> {
    beside_restic(name, howdah, Workload::Large.shape(scale), runs)
}

fn beside_restic(name: Name, howdah: &Path, shape: Shape, runs: u16) -> Vec<Verdict> {
    let site = Site::with_tree(howdah, shape);
    report::heading(name, &format!("{}, of which half are text and half random, on the local disk", shape.describe()));
    let restic = |arguments: &[&str]| {
        let mut command = site.sandbox.command(RESTIC.program("restic"));
        command.args(["--repo", "theirs", "--password-file", "key", "--cache-dir", "cache", "--quiet"]).args(arguments);
        command
    };
    let ours = median_of(runs, || site.without("ours").howdah(&["backup", "tree", "./ours"]));
    let theirs = median_of(runs, || {
        site.without("theirs");
        run(&mut restic(&["init"]));
        site.time(&restic(&["backup", "tree"]))
    });
    let ours_back = median_of(runs, || site.without("restored").howdah(&["restore", "./ours", "--to", "restored"]));
    site.assert_restored();
    // howdah's files are on disk when it ends, and restic's are not.
    let mut unsynced = Vec::new();
    let theirs_back = median_of(runs, || {
        let restored = site.without("restored").time(&restic(&["restore", "latest:tree", "--target", "restored"]));
        unsynced.push(restored);
        restored.then(Timing::of(&site.sync(), 0, Duration::default))
    });
    site.assert_restored();
    let unsynced = median_of(runs, || unsynced.pop().expect("each run has one"));
    let labels = ["howdah backup", "restic backup", "howdah restore", "restic restore", "  and then sync"];
    labels
        .iter()
        .zip([ours, theirs, ours_back, unsynced, theirs_back])
        .for_each(|(label, it)| report::timing(label, &it));
    let ahead = |what: &str, ours: Timing, theirs: Timing| {
        let times = theirs.client.wall / ours.client.wall;
        Verdict::new(times >= 2.0, format!("{what} {times:.1}x restic"), "2x in wall time".into())
    };
    let [size, their_size] = ["ours", "theirs"].map(|it| bytes_in(&site.path(it)));
    vec![
        ahead("backup", ours, theirs),
        ahead("restore", ours_back, theirs_back),
        Verdict::new(size <= their_size, format!("{size} bytes stored"), format!("at most restic's {their_size}")),
    ]
}

pub fn million(name: Name, howdah: &Path, scale: f64, _: u16) -> Vec<Verdict> {
    let shape = Shape::even((1_000_000.0 * scale).ceil() as u32, 100);
    let site = Site::with_tree(howdah, shape);
    report::heading(name, &format!("{} files of {} bytes, on the local disk", shape.files, shape.length));
    let back_up = || site.howdah(&["backup", "tree", "./ours"]);
    let (first, before) = (back_up(), bytes_in(&site.path("ours")));
    fs::write(site.path("tree/d0/f0"), "changed").expect("change a file");
    let (second, written) = (back_up(), bytes_in(&site.path("ours")) - before);
    let steps = [
        ("first backup", first),
        ("one change", second),
        ("verify --all", site.howdah(&["verify", "./ours", "--all"])),
        ("restore", site.howdah(&["restore", "./ours", "--to", "restored"])),
        ("prune", site.assert_restored().thinned().howdah(&["prune", "./ours", "--keep-last", "1"])),
        ("verify", site.howdah(&["verify", "./ours"])),
    ];
    assert!(bytes_in(&site.path("ours")) < before / 2, "prune has not repacked");
    steps.iter().for_each(|(label, timing)| report::timing(label, timing));
    let peak = steps.iter().map(|(_, timing)| timing.client.peak_mib).fold(0.0, f64::max);
    vec![
        Verdict::new(written < 1 << 20, format!("{} KiB for one change", written >> 10), "under 1 MiB".into()),
        Verdict::memory(peak, MEMORY_LIMIT_MIB),
    ]
}

pub fn to_s3(name: Name, arena: &mut Arena, runs: u16) -> Vec<Verdict> {
    let (tree, home) = (arena.tree(Workload::Fewer), Sandbox::create());
    report::heading(name, &format!("{}, from HDFS to MinIO", Workload::Fewer.shape(arena.scale).describe()));
    let ((from, to), key) = (Route::ToS3.urls(arena, &tree), home.write("key", PASSPHRASE));
    let errand = Errand { from, to, route: Route::ToS3, ..Errand::default() };
    let repository = format!("{}{TARGET}", arena.minio().url());
    let howdah = |arguments: &[&str]| {
        let mut command = arena.native(&arena.howdah);
        command.args(arguments).arg("--key-file").arg(&key);
        command
    };
    let ours = median_of(runs, || {
        let timing = arena.time_command(Contestant::Howdah, &howdah(&["backup", &tree.url, &repository]), None);
        // The other rows would find a snapshot in their way, and the restore could read from it.
        let snapshots =
            arena.source.judge().shell(&["-ls", "-C", &format!("{}/.snapshot", tree.root)]).assert_success();
        snapshots
            .lines()
            .filter_map(|it| it.rsplit('/').next())
            .for_each(|it| arena.source.judge().delete_snapshot(&tree.root, it));
        run(&mut howdah(&["restore", &repository, "--to", &arena.target.url(TARGET)]));
        arena.assert_complete("howdah", &tree);
        arena.clear_target();
        arena.clear(&errand);
        timing
    });
    report::timing("howdah backup", &ours);
    let theirs = median_of(runs, || arena.time(Contestant::DistCpLocal, &tree, &errand, None));
    report::timing(Contestant::DistCpLocal.label(), &theirs);
    let times = theirs.client.wall / ours.client.wall;
    vec![Verdict::new(times >= 3.0, format!("{times:.1}x DistCp with S3A"), "3x in wall time".into())]
}

fn bytes_in(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(children) => children.map(|child| bytes_in(&child.expect("list a repository").path())).sum(),
        Err(_) => path.metadata().expect("look at an object").len(),
    }
}

/// A row such as a table has. Text of them compresses to about a third.
fn row(random: &mut fastrand::Rng) -> String {
    const STATES: [&str; 8] = ["ordered", "paid", "packed", "shipped", "delivered", "returned", "lost", "refunded"];
    let (day, second, customer, cents) =
        (random.u8(10..29), random.u32(..86_400), random.u32(..1_000_000), random.u32(..50_000));
    format!("2027-01-{day},{second},customer-{customer},{},{cents},EUR\n", STATES[random.usize(..STATES.len())])
}

impl<'a> Site<'a> {
    fn with_tree(howdah: &'a Path, shape: Shape) -> Site<'a> {
        eprintln!("writing {} files", shape.files);
        let (sandbox, random) = (Sandbox::create(), &mut fastrand::Rng::with_seed(1));
        sandbox.write("key", PASSPHRASE);
        let rows = Vec::from_iter((0..1 << 20).map(|_| row(random)));
        for file in 0..shape.files {
            let mut bytes = Vec::new();
            while file % 2 == 0 && bytes.len() < shape.length as usize {
                bytes.extend_from_slice(rows[random.usize(..rows.len())].as_bytes());
            }
            bytes.resize(shape.length as usize, 0);
            if file % 2 == 1 {
                random.fill(&mut bytes);
            }
            sandbox.write(&format!("tree/d{}/f{file}", file / FILES_IN_A_DIRECTORY), bytes);
        }
        // A file that has only just been written is read again by the next backup.
        std::thread::sleep(Duration::from_secs(2));
        Site { sandbox, howdah }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.sandbox.path().join(name)
    }

    fn without(&self, name: &str) -> &Self {
        run(self.sandbox.command("rm").args(["-rf", name, "cache"]));
        self
    }

    fn sync(&self) -> Command {
        let mut sync = self.sandbox.command("sync");
        sync.args(["--file-system", "."]);
        sync
    }

    fn time(&self, command: &Command) -> Timing {
        run(&mut self.sync());
        Timing::of(command, 0, Duration::default)
    }

    fn howdah(&self, arguments: &[&str]) -> Timing {
        self.time(self.sandbox.command(self.howdah).args(arguments).args(["--key-file", "key"]))
    }

    fn assert_restored(&self) -> &Self {
        run(self.sandbox.command("diff").args(["-rq", "tree", "restored"]));
        self
    }

    /// Makes a point without most of the directories, so that prune has every pack to repack.
    fn thinned(&self) -> &Self {
        self.howdah(&["backup", "tree", "./ours", "--exclude", "d*[0-6]"]);
        self.howdah(&["pin", "./ours", "2", "--remove"]);
        self
    }
}
