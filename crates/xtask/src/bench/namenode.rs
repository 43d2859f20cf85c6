//! The row of a NameNode's metadata: a search of its edits, a first backup, and one with nothing new.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;

use testkit::{Cluster, Daemon, Sandbox, Tuning};

use super::goal::Verdict;
use super::report;
use super::rows::Name;
use super::timing::{Timing, median_of};

const NAMENODE: Daemon = Daemon::NameNode(0);
const FILES_IN_A_DIRECTORY: u64 = 100;
const THROTTLE: &str = "dfs.image.transfer.bandwidthPerSec";

struct Stage<'a> {
    cluster: Cluster,
    scratch: Sandbox,
    howdah: &'a Path,
    runs: u16,
}

pub fn run(name: Name, howdah: &Path, scale: f64, runs: u16) -> Vec<Verdict> {
    let builder = Cluster::builder().tuning(Tuning::Benchmark).datanodes(0);
    // It has no blocks, and is to write an image only when it is told.
    let builder =
        builder.property("dfs.namenode.safemode.threshold-pct", 0).property("dfs.namenode.checkpoint.txns", i32::MAX);
    let (stage, files) =
        (Stage { cluster: builder.start(), scratch: Sandbox::create(), howdah, runs }, (1e6 * scale) as u64);
    let mut verdicts = vec![stage.search(name, files / 2)];
    stage.load(files / 2..files);
    stage.cluster.judge().set_safe_mode(true);
    stage.cluster.judge().dfsadmin(&["-saveNamespace"]).assert_success();
    stage.cluster.judge().set_safe_mode(false);
    verdicts.extend(stage.back_up(name, &format!("{files} files, at the NameNode's default limit of 50 MiB/s")));
    stage.cluster.reconfigure(&[(THROTTLE, "0")]);
    stage.cluster.restart(NAMENODE);
    verdicts.extend(stage.back_up(name, "the same with no limit"));
    verdicts
}

impl Stage<'_> {
    fn time(&self, label: &str, command: &Command, prepare: impl Fn()) -> Timing {
        let timing = median_of(self.runs, || {
            prepare();
            Timing::of(command, 0, || self.cluster.cpu_time())
        });
        report::timing(label, &timing);
        timing
    }

    fn command(&self, program: impl AsRef<std::ffi::OsStr>, arguments: &[&str]) -> Command {
        let mut command = self.scratch.command(program);
        command
            .envs(self.cluster.client_env())
            .env_remove("HADOOP_USER_NAME")
            .current_dir(self.scratch.path())
            .args(arguments);
        command
    }

    fn backup(&self) -> Command {
        self.command(
            self.howdah,
            &["backup", &format!("namenode://{}", self.cluster.web_address(NAMENODE)), "./repository"],
        )
    }

    fn search(&self, name: Name, files: u64) -> Verdict {
        let segment = self.load(0..files);
        self.cluster.judge().delete("/warehouse/day=000007");
        testkit::setup::run(&mut self.backup());
        report::heading(name, &format!("finding a delete among {} edits", 2 * files));
        let mut search = self.command(self.howdah, &["points", "./repository", "--path", "/warehouse/day=000007/a"]);
        assert!(testkit::setup::run(&mut search).contains("delete /warehouse/day=000007"));
        let mut viewer = self.cluster.java("org.apache.hadoop.hdfs.tools.offlineEditsViewer.OfflineEditsViewer");
        viewer.arg("-i").arg(segment).args(["-o", "/dev/null"]);
        let [own, peer] =
            [("howdah points", &search), ("hdfs oev", &viewer)].map(|(label, it)| self.time(label, it, || ()));
        let ratio = peer.client.wall / own.client.wall;
        Verdict::new(ratio >= 10.0, format!("a search at {ratio:.1}x hdfs oev"), "10x".into())
    }

    fn back_up(&self, name: Name, work: &str) -> [Verdict; 3] {
        let (backup, at) = (self.backup(), |name| self.scratch.path().join(name));
        let url = format!("http://{}/imagetransfer?getimage=1&txid=latest", self.cluster.web_address(NAMENODE));
        let mut script = self.command("sh", &["-c", r#"curl -sSf --noproxy '*' -o image "$0" && md5sum image"#, &url]);
        // These warm the NameNode, and the page cache.
        testkit::setup::run(&mut script);
        testkit::setup::run(&mut self.backup());
        report::heading(
            name,
            &format!("{work}: an image of {} MiB", at("image").metadata().expect("curl wrote it").len() >> 20),
        );
        let first = self.time("howdah, first", &backup, || _ = fs::remove_dir_all(at("repository")));
        let curl = self.time("curl and md5sum", &script, || _ = fs::remove_file(at("image")));
        let again = self.time("howdah, again", &backup, || ());
        let mut admin = self.cluster.java("org.apache.hadoop.hdfs.tools.DFSAdmin");
        let fetch = self
            .time("-fetchImage", admin.arg("-fetchImage").arg(at("fetched")), || _ = fs::remove_file(at("fetched")));
        testkit::setup::run(&mut self.command(self.howdah, &["verify", "./repository"]));
        let (share, ratio, peak) =
            (first.client.wall / curl.client.wall, fetch.client.wall / again.client.wall, first.client.peak_mib);
        [
            Verdict::new(
                share <= 1.2,
                format!("a first backup in {share:.2} of the time of curl and md5sum"),
                "1.2".into(),
            ),
            Verdict::memory(peak, 64.0),
            Verdict::new(ratio >= 10.0, format!("one with nothing new at {ratio:.1}x -fetchImage"), "10x".into()),
        ]
    }

    /// Gives the NameNode a segment that makes these files, since a client would take many minutes to. Returns its path.
    fn load(&self, files: std::ops::Range<u64>) -> std::path::PathBuf {
        let rolled = self.cluster.judge().dfsadmin(&["-rollEdits"]).assert_success();
        // The segment that has just begun has one record.
        let first =
            rolled.split_whitespace().next_back().and_then(|it| it.parse::<u64>().ok()).expect("a transaction id") + 1;
        let current = self.cluster.data_dir(NAMENODE).join("current");
        self.cluster.kill(NAMENODE);
        let mut log =
            Log { out: BufWriter::new(File::create(current.join("new")).expect("create a segment")), next: first };
        log.out.write_all(&[(-67i32).to_be_bytes(), [0; 4]].concat()).expect("write a segment");
        log.add(24, &[]);
        files.for_each(|file| log.file(file));
        log.add(23, &[]);
        log.out.flush().expect("write a segment");
        let segment = current.join(format!("edits_{first:019}-{:019}", log.next - 1));
        fs::rename(current.join("new"), &segment).expect("name the segment");
        self.cluster.restart(NAMENODE);
        segment
    }
}

struct Log {
    out: BufWriter<File>,
    next: u64,
}

impl Log {
    fn add(&mut self, opcode: u8, fields: &[&[u8]]) {
        let body = fields.concat();
        let record = [&[opcode][..], &(12 + body.len() as u32).to_be_bytes(), &self.next.to_be_bytes(), &body].concat();
        let crc = crc_fast::checksum(crc_fast::CrcAlgorithm::Crc32IsoHdlc, &record) as u32;
        self.out.write_all(&[&record[..], &crc.to_be_bytes()].concat()).expect("write a segment");
        self.next += 1;
    }

    /// It has one block, and a name such as Spark gives.
    fn file(&mut self, number: u64) {
        let string = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
        let (random, owner) = (&mut fastrand::Rng::with_seed(number), b"\x04hive\x06hadoop\x01\xed");
        let times = [(1_700_000_000_000 + number * 997).to_be_bytes(); 2].concat();
        let (directory, inode) = (format!("/warehouse/day={:06}", number / FILES_IN_A_DIRECTORY), |kind: u64| {
            (20_000 + 3 * number + kind).to_be_bytes()
        });
        let directories =
            [(number == 0).then_some("/warehouse"), number.is_multiple_of(FILES_IN_A_DIRECTORY).then_some(&directory)];
        for (path, kind) in directories.into_iter().zip(0..).filter_map(|(path, kind)| Some((path?, kind))) {
            self.add(3, &[&inode(kind), &string(path), &times, owner, &[0; 5]]);
        }
        let path = string(&format!(
            "{directory}/part-{:05}-{:032x}.snappy.parquet",
            number % FILES_IN_A_DIRECTORY,
            random.u128(..)
        ));
        let head = [&inode(2)[..], &path, &[0, 3], &times, &(128u64 << 20).to_be_bytes()].concat();
        let call = [&[0, 16][..], &[7; 16], &(number as u32).to_be_bytes()].concat();
        self.add(
            0,
            &[
                &head,
                &[0; 4],
                owner,
                &[0; 5],
                &string("DFSClient_NONMAPREDUCE_1"),
                &string("10.0.0.7"),
                &[1, 0, 0],
                &call,
            ],
        );
        let block = [(1 << 30) + 1 + number, random.u64(1..128 << 20), 1001 + number].map(u64::to_be_bytes).concat();
        self.add(9, &[&head, &[0, 0, 0, 1], &block, owner]);
    }
}
