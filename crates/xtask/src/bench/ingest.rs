//! The rows of `howdah ingest`: from the first send, or the first file, until both clusters hold everything.

use std::fs::{self, File};
use std::net::TcpStream;
use std::ops::Range;
use std::path::Path;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use serde_json::Value;
use testkit::{Cluster, Daemon, Flume, OwnedChild, Sandbox, Sending, Tuning, cpu_time_of, peak_mib_of, wait_until};

use super::clusters::{QUICK_CLOSE, tuned};
use super::goal::Verdict;
use super::rows::Name;
use super::{daemon, report};

const EVENTS: f64 = 1e6;
const LINE: u64 = 201;
/// In the log an event has its header too.
const BYTES_IN_THE_LOG: f64 = 228.0;
const BACKLOG: f64 = 10e9;
const FILES: f64 = 10_000.0;
const FILES_IN_A_DIRECTORY: u64 = 100;
const ROLL_SECONDS: u32 = 2;
const MOST_MIB: f64 = 64.0;
/// The loop is cut off at this multiple of howdah's time. Whole, it would start 200 JVMs.
const FAR_BEHIND: f64 = 5.2;

struct Stage<'a> {
    clusters: [Cluster; 2],
    howdah: &'a Path,
    home: Sandbox,
}

struct Ingest {
    process: OwnedChild,
    avro: String,
}

/// Times are in seconds.
struct Cost {
    wall: f64,
    cpu: f64,
    daemons_cpu: f64,
    peak_mib: f64,
}

pub fn events(name: Name, howdah: &Path, scale: f64, _: u16) -> Vec<Verdict> {
    let (stage, flume, count) = (Stage::start(howdah), Flume::start(Tuning::Benchmark), (EVENTS * scale) as u64);
    report::heading(name, &format!("{count} events of 200 bytes, in batches of 1,000 on four connections"));
    let time = |label: &str, top: &str, address: &str, pid: u32, warm_up: u64| {
        let deliver = |numbers: Range<u64>| {
            flume.send_all(address, numbers.clone(), &sending());
            stage.wait_for(top, "length", numbers.end * LINE);
        };
        deliver(0..warm_up);
        let cost = stage.time(pid, || deliver(warm_up..warm_up + count));
        stage.assert_each_once(top, warm_up + count);
        cost.shown(label)
    };
    let [on_disk, _] =
        [("howdah", "/disk", &[][..]), ("howdah --memory", "/memory", &["--memory"])].map(|(label, top, more)| {
            let ingest = stage.ingest(top, &[more, &["--roll-interval", &format!("{ROLL_SECONDS}s")]].concat());
            // The first also warms the sender and the daemons.
            time(label, top, &ingest.avro, ingest.process.id(), if more.is_empty() { 2 * count } else { count / 10 })
        });
    let mut verdicts = Vec::from([("memory", 4.0), ("file", 10.0)].map(|(channel, times)| {
        let (top, label) = (format!("/flume-{channel}"), format!("Flume, {channel}"));
        let hadoop =
            QUICK_CLOSE.into_iter().chain([("dfs.replication", 1)]).map(|(key, value)| (key, value.to_string()));
        let agent = flume.agent(&stage.agent(channel, &top), &Vec::from_iter(hadoop));
        let address = format!("127.0.0.1:{}", agent.port);
        wait_until("the agent listens", || TcpStream::connect(&address).is_ok());
        let ratio = time(&label, &top, &address, agent.pid(), count / 10).wall / on_disk.wall;
        Verdict::new(
            ratio >= times,
            format!("{ratio:.1}x Flume with {channel} channels"),
            format!("{times}x in wall time"),
        )
    }));
    verdicts.push(Verdict::memory(on_disk.peak_mib, MOST_MIB));
    verdicts
}

pub fn backlog(name: Name, howdah: &Path, scale: f64, _: u16) -> Vec<Verdict> {
    let (stage, flume) = (Stage::start(howdah), Flume::start(Tuning::Benchmark));
    let count = (BACKLOG * scale / BYTES_IN_THE_LOG).ceil() as u64;
    report::heading(
        name,
        &format!("{count} events while both clusters are in safe mode, then kill -9, then catching up"),
    );
    stage.clusters.iter().for_each(|cluster| cluster.judge().set_safe_mode(true));
    let ingest = stage.ingest("/backlog", &[]);
    let taking =
        stage.time(ingest.process.id(), || flume.send_all(&ingest.avro, 0..count, &sending())).shown("taking them in");
    drop(ingest);
    let segments = fs::read_dir(stage.home.path().join("backlog/log")).expect("it has a log").flatten();
    let bytes: u64 = segments.map(|segment| segment.metadata().expect("a file's size").len()).sum();
    stage.clusters.iter().for_each(|cluster| cluster.judge().set_safe_mode(false));
    let began = Instant::now();
    let (ingest, start) = (stage.ingest("/backlog", &[]), began.elapsed());
    // Each file is removed once it is counted, which spares the disk.
    let take_all = |cluster: &Cluster| {
        let mut taken = 0;
        wait_until("the backlog is delivered", || {
            for (name, length) in listing(cluster, "/backlog").into_iter().filter(|(name, _)| is_final(name)) {
                cluster.judge().delete(&format!("/backlog/{name}"));
                taken += length;
            }
            taken >= count * LINE
        });
        assert_eq!(taken, count * LINE);
    };
    let giving = stage.time(ingest.process.id(), || stage.at_both(take_all)).shown("catching up");
    println!("  the log took {:.1} GB, and the start with it {start:.2?}", bytes as f64 / 1e9);
    vec![Verdict::memory(taking.peak_mib.max(giving.peak_mib), MOST_MIB)]
}

pub fn spool(name: Name, howdah: &Path, scale: f64, _: u16) -> Vec<Verdict> {
    let (stage, count) = (Stage::start(howdah), (FILES * scale).ceil() as u64);
    let directories = count.div_ceil(FILES_IN_A_DIRECTORY);
    report::heading(name, &format!("{count} files of 4 KiB in {directories} directories"));
    let write = |name: &str, count: u64| {
        for file in 0..count {
            let mut bytes = [0; 4096];
            fastrand::Rng::with_seed(file).fill(&mut bytes);
            stage.home.write(&format!("{name}/{}/{file}", file / FILES_IN_A_DIRECTORY), bytes);
        }
        stage.home.path().join(name)
    };
    let spool = stage.home.mkdir("spool");
    let deliver = |top: &str, count: u64| {
        let (files, ingest) = (write("ready", count), stage.ingest(top, &["--spool", &spool.to_string_lossy()]));
        stage.time(ingest.process.id(), || {
            fs::rename(files, spool.join(&top[1..])).expect("move the files into the spool");
            stage.wait_for(top, "fileCount", count);
        })
    };
    deliver("/warm", count / 2);
    let own = deliver("/timed", count).shown("howdah");
    let originals = write("originals", count);
    let fingerprint = stage.clusters[0].judge().fingerprint(&format!("file://{}", originals.display()));
    stage.at_both(|cluster| assert_eq!(cluster.judge().fingerprint("/timed/timed"), fingerprint));

    let (began, puts) = (Instant::now(), std::sync::atomic::AtomicU64::new(0));
    stage.at_both(|cluster| {
        cluster.judge().mkdir("/put");
        for directory in (0..directories).take_while(|_| began.elapsed().as_secs_f64() < FAR_BEHIND * own.wall) {
            let mut put = cluster.java("org.apache.hadoop.fs.FsShell");
            testkit::setup::run(
                put.args(["-put", "-t", "16"]).arg(originals.join(directory.to_string())).arg(cluster.url("/put")),
            );
            puts.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        }
    });
    let (wall, puts) = (began.elapsed().as_secs_f64(), puts.into_inner());
    println!(
        "  a loop over hdfs dfs -put for each cluster, side by side, made {puts} of its {} puts in {wall:.1} s",
        2 * directories
    );
    let (bound, ratio) = (if puts < 2 * directories { "more than " } else { "" }, wall / own.wall);
    vec![Verdict::new(ratio >= 5.0, format!("{bound}{ratio:.1}x the loop"), "5x in wall time".into())]
}

fn sending() -> Sending {
    Sending { batch: 1000, connections: 4, ..Sending::default() }
}

fn is_final(name: &str) -> bool {
    !name.starts_with('.') && !name.ends_with(".tmp")
}

/// By WebHDFS, which costs the machine less than the judge would.
fn ask(cluster: &Cluster, path: &str, operation: &str) -> Value {
    let url = format!("http://{}/webhdfs/v1{path}?op={operation}", cluster.web_address(Daemon::NameNode(0)));
    serde_json::from_slice(minreq::get(url).send().expect("ask the NameNode").as_bytes()).expect("its answer is JSON")
}

/// Each name, with its length.
fn listing(cluster: &Cluster, path: &str) -> Vec<(String, u64)> {
    let entry = |it: &Value| Some((it["pathSuffix"].as_str()?.to_owned(), it["length"].as_u64()?));
    ask(cluster, path, "LISTSTATUS")["FileStatuses"]["FileStatus"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(entry)
        .collect()
}

impl<'a> Stage<'a> {
    fn start(howdah: &'a Path) -> Stage<'a> {
        let builder = tuned().property("dfs.datanode.synconclose", true);
        let started = [builder.clone(), builder].map(|builder| thread::spawn(|| builder.start()));
        Stage { clusters: started.map(|it| it.join().expect("the cluster starts")), howdah, home: Sandbox::create() }
    }

    fn at_both(&self, work: impl Fn(&Cluster) + Sync) {
        thread::scope(|scope| self.clusters.iter().for_each(|cluster| _ = scope.spawn(|| work(cluster))));
    }

    fn ingest(&self, top: &str, more: &[&str]) -> Ingest {
        let mut command = self.home.command(self.howdah);
        command
            .args(["ingest", "--json", "--avro", "0", "--data", &top[1..]])
            .args(more)
            .env_remove("HADOOP_USER_NAME");
        self.clusters
            .iter()
            .for_each(|cluster| _ = command.args(["--to", &cluster.url(top)]).envs(cluster.client_env()));
        let log = File::create(self.home.path().join("log")).expect("make a log");
        let (process, avro) = daemon::start(command.stderr(log), "/listening/avro");
        Ingest { process, avro }
    }

    /// With a channel and a sink for each cluster. Its channels hold all events, so it never turns the sender away.
    fn agent(&self, channel: &str, top: &str) -> String {
        let each = self.clusters.iter().enumerate().map(|(n, cluster)| {
            let of_channel = format!(
                "type = {channel}\ncapacity = 2000000\ntransactionCapacity = 10000\n\
                 checkpointDir = {{dir}}/checkpoint{n}\ndataDirs = {{dir}}/data{n}"
            );
            let of_sink = format!(
                "type = hdfs\nchannel = c{n}\nhdfs.path = {}\nhdfs.fileType = DataStream\nhdfs.batchSize = 10000\n\
                 hdfs.rollInterval = {ROLL_SECONDS}\nhdfs.rollSize = 134217728\nhdfs.rollCount = 0",
                cluster.url(top)
            );
            let lines = of_channel.lines().map(|line| format!("channels.c{n}.{line}\n"));
            String::from_iter(lines.chain(of_sink.lines().map(|line| format!("sinks.k{n}.{line}\n"))))
        });
        let source =
            "sources.s.type = avro\nsources.s.bind = 127.0.0.1\nsources.s.port = {port}\nsources.s.channels = c0 c1";
        format!("sources = s\nchannels = c0 c1\nsinks = k0 k1\n{source}\n{}", String::from_iter(each))
    }

    /// Until a figure of each cluster's content summary is reached, and everything has its final name.
    fn wait_for(&self, top: &str, figure: &str, goal: u64) {
        for cluster in &self.clusters {
            let is_reached = || ask(cluster, top, "GETCONTENTSUMMARY")["ContentSummary"][figure] == goal;
            let is_published = || listing(cluster, top).iter().all(|(name, _)| is_final(name));
            wait_until("the cluster holds everything", || is_reached() && is_published());
        }
    }

    fn time(&self, pid: u32, work: impl FnOnce()) -> Cost {
        testkit::setup::run(self.home.command("sync").args(["--file-system", "."]));
        sleep(Duration::from_secs(1));
        let cpu = || [cpu_time_of(pid), self.clusters.iter().map(Cluster::cpu_time).sum()].map(|it| it.as_secs_f64());
        let (before, began) = (cpu(), Instant::now());
        work();
        let (wall, after) = (began.elapsed().as_secs_f64(), cpu());
        Cost { wall, cpu: after[0] - before[0], daemons_cpu: after[1] - before[1], peak_mib: peak_mib_of(pid) }
    }

    /// Java's client reads them back. Then they are removed.
    fn assert_each_once(&self, top: &str, count: u64) {
        for cluster in &self.clusters {
            let merged = self.home.path().join("merged");
            cluster.judge().shell(&["-getmerge", top, &format!("file://{}", merged.display())]).assert_success();
            let (bytes, mut seen) = (fs::read(&merged).expect("read the merged files"), vec![0u8; count as usize]);
            let number = |line: &[u8]| str::from_utf8(&line[..10]).ok().and_then(|it| it.parse::<usize>().ok());
            bytes.chunks(LINE as usize).for_each(|line| seen[number(line).expect("a line has a number")] += 1);
            assert!(seen.iter().all(|times| *times == 1), "{top} does not have each event once");
            fs::remove_file(merged).expect("remove the merged files");
            cluster.judge().delete(top);
        }
    }
}

impl Cost {
    fn shown(self, label: &str) -> Cost {
        let [wall, cpu, daemons] = [self.wall, self.cpu, self.daemons_cpu].map(|time| format!("{time:.2}"));
        report::line(label, [wall, cpu, daemons, format!("{:.0}", self.peak_mib)]);
        self
    }
}
