//! The rows of `howdah ha`. Both makes of daemon serve the same two NameNodes in turn, with every time-out at its default.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{ChildStdout, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use testkit::{Cluster, Daemon, Failover, Ha, Make, OwnedChild, Tuning, cpu_time_of, resident_mib_of, wait_until};

use super::goal::Verdict;
use super::rows::Name;

const MAKES: [Make; 2] = [Make::Howdah, Make::Java];
const JOURNALNODES: [Daemon; 3] = [Daemon::JournalNode(0), Daemon::JournalNode(1), Daemon::JournalNode(2)];
const CONTROLLERS: [Daemon; 2] = [Daemon::Controller(0), Daemon::Controller(1)];
const HEALTH_TIME_OUT: f64 = 45.0;
const SESSION_TIME_OUT: Duration = Duration::from_secs(10);

/// Java's client, making directories.
struct Load(OwnedChild, Lines<BufReader<ChildStdout>>);

#[derive(Clone, Copy)]
struct Round {
    cpu_micros: f64,
    /// Of a mkdir, in milliseconds.
    percentiles: [f64; 2],
}

fn start(howdah: &Path, is_automatic: bool) -> Cluster {
    let (ha, failover) = (Ha { journalnodes: 3, ..Ha::default() }, Failover { is_automatic, ..Failover::by(howdah) });
    Cluster::builder().datanodes(0).tuning(Tuning::Benchmark).failover(ha, failover).start()
}

/// A JournalNode joins in again with the next segment.
fn swap_all(cluster: &Cluster) {
    for daemon in cluster.daemons().filter(|it| matches!(it, Daemon::JournalNode(_) | Daemon::Controller(_))) {
        cluster.swap(daemon);
        cluster.judge().dfsadmin(&["-rollEdits"]).assert_success();
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn memory(cluster: &Cluster, daemons: &[Daemon]) -> f64 {
    daemons.iter().map(|daemon| resident_mib_of(cluster.pid(*daemon))).fold(0.0, f64::max)
}

fn a_tenth([ours, javas]: [f64; 2]) -> Verdict {
    Verdict::new(10.0 * ours <= javas, format!("{ours:.1} MiB resident, to Java's {javas:.0}"), "a tenth".into())
}

pub fn journal(name: Name, howdah: &Path, _: f64, runs: u16) -> Vec<Verdict> {
    println!(
        "\n{name}: mkdirs from one thread, each a call to three JournalNodes; howdah's go first, on a colder NameNode"
    );
    let cluster = start(howdah, false);
    let mut load = Load::start(&cluster);
    let [ours, javas] = MAKES.map(|make| {
        if make == Make::Java {
            swap_all(&cluster);
        }
        for (threads, seconds) in [(8, 15), (1, 15)] {
            load.run(&cluster, threads, seconds);
        }
        let rounds = Vec::from_iter((0..runs.max(3)).map(|_| load.run(&cluster, 1, 4)));
        let of = |value: fn(&Round) -> f64| median(rounds.iter().map(value).collect());
        let (cpu, p50, p99) = (of(|it| it.cpu_micros), of(|it| it.percentiles[0]), of(|it| it.percentiles[1]));
        let [busy_p50, busy_p99] = load.run(&cluster, 32, 5).percentiles;
        println!("  {make:?}: {cpu:.0} µs of CPU a call; p50 {p50:.2} ms, p99 {p99:.2}; with 32 threads {busy_p50:.2} and {busy_p99:.2}");
        [cpu, p50, p99, memory(&cluster, &JOURNALNODES)]
    });
    let no_worse = |label, at: usize| {
        Verdict::new(
            ours[at] <= javas[at],
            format!("{label} {:.2} ms, to Java's {:.2}", ours[at], javas[at]),
            "no worse".into(),
        )
    };
    let cpu = Verdict::new(2.0 * ours[0] <= javas[0], format!("1/{:.1} of the CPU", javas[0] / ours[0]), "half".into());
    vec![cpu, no_worse("p50", 1), no_worse("p99", 2), a_tenth([ours[3], javas[3]])]
}

pub fn killed(name: Name, howdah: &Path, _: f64, runs: u16) -> Vec<Verdict> {
    println!("\n{name}: from kill -9 of the active NameNode until the standby says that it is active");
    let [ours, javas] = take_turns(howdah, runs.max(3), Cluster::kill);
    let sooner = format!("{:.2} s, to Java's {:.2}", ours[0], javas[0]);
    vec![Verdict::new(2.0 * ours[0] <= javas[0], sooner, "half".into()), a_tenth([ours[1], javas[1]])]
}

pub fn frozen(name: Name, howdah: &Path, _: f64, runs: u16) -> Vec<Verdict> {
    println!("\n{name}: from SIGSTOP of the active NameNode until the standby says that it is active");
    let [ours, javas] = take_turns(howdah, runs, Cluster::pause).map(|[seconds, _]| seconds - HEALTH_TIME_OUT);
    vec![Verdict::new(
        ours <= 3.0,
        format!("{ours:.1} s after the health time-out, to Java's {javas:.1}"),
        "within 3 s".into(),
    )]
}

/// For each make, the median seconds to a failover, and a controller's memory after them.
fn take_turns(howdah: &Path, runs: u16, strike: fn(&Cluster, Daemon)) -> [[f64; 2]; 2] {
    let cluster = start(howdah, true);
    MAKES.map(|make| {
        if make == Make::Java {
            swap_all(&cluster);
            // The end of a replaced controller's session may cause a failover of its own.
            sleep(SESSION_TIME_OUT + Duration::from_secs(5));
        }
        let times = Vec::from_iter((0..runs).map(|_| time_a_failover(&cluster, strike)));
        println!("  {make:?}: {times:.2?} s");
        [median(times), memory(&cluster, &CONTROLLERS)]
    })
}

fn time_a_failover(cluster: &Cluster, strike: fn(&Cluster, Daemon)) -> f64 {
    wait_until("a NameNode is active", || cluster.active_namenode().is_some());
    let path = format!("/{}", fastrand::u64(..));
    cluster.judge().mkdir(&path);
    // The standby's JVM settles, its controller joins, and the fault comes at any moment between two health checks.
    sleep(Duration::from_millis(fastrand::u64(3000..4000)));
    let active = cluster.active_namenode().expect("it was so a moment ago");
    let (standby, began) = (Daemon::NameNode(usize::from(active == Daemon::NameNode(0))), Instant::now());
    strike(cluster, active);
    while cluster.state_of(standby).as_deref() != Some("active") {
        assert!(began.elapsed() < Duration::from_mins(3), "the standby does not take over");
        sleep(Duration::from_millis(25));
    }
    let seconds = began.elapsed().as_secs_f64();
    cluster.restart(active);
    assert!(cluster.judge().exists(&path), "an acknowledged directory is lost");
    seconds
}

impl Load {
    fn start(cluster: &Cluster) -> Load {
        let mut process = OwnedChild::spawn(cluster.java("load.Mkdirs").stdin(Stdio::piped()).stdout(Stdio::piped()));
        let lines = BufReader::new(process.stdout.take().expect("it is piped")).lines();
        Load(process, lines)
    }

    fn run(&mut self, cluster: &Cluster, threads: u32, seconds: u32) -> Round {
        let cpu = || JOURNALNODES.iter().map(|daemon| cpu_time_of(cluster.pid(*daemon))).sum::<Duration>();
        let before = cpu();
        writeln!(self.0.stdin.as_ref().expect("it is piped"), "{threads} {seconds}").expect("the load runs");
        let line = self.1.next().and_then(Result::ok).expect("the load reports");
        let [calls, p50, p99] = Vec::from_iter(line.split(' ').flat_map(str::parse::<f64>))[..] else {
            panic!("the load says {line}")
        };
        Round { cpu_micros: (cpu() - before).as_secs_f64() * 1e6 / (3.0 * calls), percentiles: [p50, p99] }
    }
}
