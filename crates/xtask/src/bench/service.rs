//! The rows of `howdah serve`: what it costs while idle, and whether it grows.

use std::fs::{self, File};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::Value;
use testkit::{FileSpec, OwnedChild, Sandbox, cpu_time_of, wait_until};

use super::arena::Arena;
use super::daemon;
use super::goal::Verdict;
use super::rows::Name;

/// Every job's timers fire at least once in this.
const IDLE_FOR: Duration = Duration::from_secs(75);
/// The allocator hands pages back after a while.
const SETTLING: Duration = Duration::from_secs(15);
/// Two readings of a process that does not grow differ by this much.
const NOISE_MIB: f64 = 2.0;

/// A running `howdah serve`.
pub struct Served<'a> {
    arena: &'a Arena,
    process: OwnedChild,
    home: Sandbox,
    url: String,
}

pub fn idle(name: Name, arena: &mut Arena, _: u16) -> Vec<Verdict> {
    let jobs = (500.0 * arena.scale).ceil() as u64;
    println!("\n{name}: {jobs} mirrors, each of which has made a point and waits a day for the next");
    arena.source.judge().write_all((0..jobs).map(|job| (format!("/idle/{job}/file"), FileSpec::new(100))));
    let job = |job| {
        let [source, target] = [&arena.source, &arena.target].map(|it| it.url(&format!("/idle/{job}")));
        format!("[job.j{job}]\nsource = '{source}'\ntarget = '{target}'\nschedule = 'every 1d'\nrpo = '26h'\n")
    };
    let served = Served::start(arena, &String::from_iter((0..jobs).map(job)));
    served.wait_for_runs(jobs);
    sleep(SETTLING);
    let (began, before) = (Instant::now(), served.cpu_time());
    sleep(IDLE_FOR);
    let (share, memory) = (100.0 * (served.cpu_time() - before).div_duration_f64(began.elapsed()), served.memory_mib());
    vec![Verdict::memory(memory, 50.0), Verdict::new(share < 1.0, format!("{share:.2}% of a core"), "under 1%".into())]
}

pub fn growth(name: Name, arena: &mut Arena, _: u16) -> Vec<Verdict> {
    let runs = (2000.0 * arena.scale).ceil() as u64;
    println!("\n{name}: {runs} backups and drills of three changing mirrors and a repository, after a quarter as many");
    let (judge, names) = (arena.source.judge(), ["a", "b", "c", "d"]);
    let change =
        || judge.write_all(names.map(|job| (format!("/busy/{job}/{}", fastrand::u8(..20)), FileSpec::new(4096))));
    names.iter().for_each(|job| judge.write_tree(&format!("/busy/{job}/tree"), 100, 10, FileSpec::new(1024)));
    let job = |job: &str| {
        let [source, mirror] = [&arena.source, &arena.target].map(|it| it.url(&format!("/busy/{job}")));
        let target = if job == "d" { "./repository" } else { &mirror };
        format!(
            "[job.{job}]\nsource = '{source}'\ntarget = '{target}'\nschedule = 'every 100ms'\nrpo = '1h'\n\
             keep = {{ last = 3 }}\ndrill_schedule = 'every 5s'\ndrill_sample = 3\n"
        )
    };
    let served = Served::start(arena, &names.map(job).concat());
    let [before, after] = [runs / 4, runs / 4 + runs].map(|count| {
        served.steer("resume", &names);
        while served.runs() < count {
            change();
            sleep(Duration::from_millis(500));
        }
        served.steer("pause", &names);
        sleep(SETTLING);
        (served.memory_mib(), served.descriptors())
    });
    vec![
        Verdict::new(
            after.0 < before.0 + NOISE_MIB,
            format!("from {:.1} to {:.1} MiB", before.0, after.0),
            format!("no more, within {NOISE_MIB} MiB"),
        ),
        Verdict::new(after.1 <= before.1, format!("from {} to {} descriptors", before.1, after.1), "no more".into()),
    ]
}

impl<'a> Served<'a> {
    pub fn start(arena: &'a Arena, configuration: &str) -> Served<'a> {
        let (home, mut command) = (Sandbox::create(), arena.native(&arena.howdah));
        home.write("howdah.toml", configuration);
        command.args(["serve", "--listen", "127.0.0.1:0", "--json"]).current_dir(home.path());
        let log = File::create(home.path().join("log")).expect("make a log");
        let (process, url) = daemon::start(command.stderr(log), "/url");
        Served { arena, home, process, url }
    }

    pub fn jobs(&self) -> Vec<Value> {
        let reply = minreq::get(format!("{}/api/status", self.url)).send().expect("ask the service");
        let mut status: Value = serde_json::from_slice(reply.as_bytes()).expect("its answer is JSON");
        serde_json::from_value(status["jobs"].take()).expect("it has jobs")
    }

    /// Every one must have succeeded.
    pub fn runs(&self) -> u64 {
        let jobs = self.jobs();
        let totals = Vec::from_iter(jobs.iter().flat_map(|job| job["totals"].as_array().expect("totals")));
        if totals.iter().any(|total| total["verdict"] != "done") {
            let log = fs::read_to_string(self.home.path().join("log")).unwrap_or_default();
            panic!("a run has failed:\n{}", Vec::from_iter(log.lines().filter(|it| !it.contains(" done "))).join("\n"));
        }
        totals.iter().filter_map(|total| total["runs"].as_u64()).sum()
    }

    pub fn wait_for_runs(&self, count: u64) {
        wait_until("the jobs have run", || {
            sleep(Duration::from_secs(1));
            self.runs() >= count
        });
    }

    pub fn cpu_time(&self) -> Duration {
        cpu_time_of(self.process.id())
    }

    /// Resident.
    pub fn memory_mib(&self) -> f64 {
        testkit::resident_mib_of(self.process.id())
    }

    fn descriptors(&self) -> usize {
        fs::read_dir(format!("/proc/{}/fd", self.process.id())).expect("the service runs").count()
    }

    fn steer(&self, command: &str, jobs: &[&str]) {
        testkit::setup::run(
            self.arena.native(&self.arena.howdah).arg(command).args(jobs).current_dir(self.home.path()),
        );
    }
}
