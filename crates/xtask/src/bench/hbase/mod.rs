//! The rows of HBase archives in MinIO: beside the recipe of Export, tar and upload, and at ten times the size.

pub mod shapes;
pub mod tables;

use std::iter::once;
use std::ops::Range;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::sleep;
use std::time::Duration;

use testkit::setup::{RCLONE, run};
use testkit::{Bucket, Cluster, HBase, HBaseTable, Minio, Sandbox, cpu_time_of, wait_until};

use super::clusters::tuned;
use super::contestant::LOCAL_MAPS;
use super::goal::Verdict;
use super::report;
use super::rows::Name;
use super::timing::{Timing, median_of};

const ROWS: f64 = 240_000.0;
const HOUR: i64 = 3_600_000;
/// 2021-01-02, in UTC.
const DAY: Range<i64> = 1_609_545_600_000..1_609_545_600_000 + 24 * HOUR;
const BY_COPROCESSOR: &str = "coprocessor.Export";
const BY_MAPREDUCE: &str = "mapreduce.Export";
const MEMORY_LIMIT_MIB: f64 = 256.0;
/// The first row of each.
const REGIONS: [&str; 4] = ["0", "4", "8", "c"];
const WARM_UP_RUNS: usize = 2;

struct Site<'a> {
    cluster: Cluster,
    minio: Minio,
    sandbox: Sandbox,
    table: HBaseTable,
    howdah: &'a Path,
    names_made: AtomicU32,
}

pub fn beside_the_recipe(name: Name, howdah: &Path, scale: f64, runs: u16) -> Vec<Verdict> {
    let site = Site::start(name, howdah, scale);
    let ours = site.time_howdah(runs, WARM_UP_RUNS);
    let hours = DAY.step_by(HOUR as usize).map(|start| site.recipe(BY_COPROCESSOR, start..start + HOUR));
    let day = hours.map(|(steps, _)| sum(steps)).reduce(Timing::then).expect("a day has hours");
    report::timing("recipe, 24 chunks", &day);
    once(ahead("24 chunks", ours[0], day.client.wall, 30.0)).chain(one_chunk(&site, ours, 3.0)).collect()
}

/// `ours` is as from [`Site::time_howdah`], and `target` is for the export.
fn one_chunk(site: &Site, ours: [Timing; 3], target: f64) -> Vec<Verdict> {
    let [(by_coprocessor, packed), (by_mapreduce, _)] = [BY_COPROCESSOR, BY_MAPREDUCE].map(|by| site.recipe(by, DAY));
    // The copy to the local disk and the cleaning up are not counted here.
    let chunk =
        [("coprocessor", by_coprocessor), ("MapReduce", by_mapreduce)].map(|(label, [export, _, tar, upload, _])| {
            let all = sum([export, tar, upload]);
            report::timing(&format!("{label} Export"), &export);
            report::timing("  with tar, upload", &all);
            all
        });
    let import = site.import_by_hbase(&packed);
    report::timing("fetch, tar, Import", &import);
    println!("  tar made {} bytes of the day", site.minio.get(&packed).len());

    vec![
        ahead("one chunk", ours[1], chunk[0].client.wall.min(chunk[1].client.wall), target),
        ahead("import", ours[2], import.client.wall, 2.0),
        memory(&ours),
    ]
}

fn ahead(what: &str, ours: Timing, theirs: f64, target: f64) -> Verdict {
    let times = theirs / ours.client.wall;
    Verdict::new(times >= target, format!("{what} {times:.1}x"), format!("{target}x in wall time"))
}

pub fn alone(name: Name, howdah: &Path, scale: f64, runs: u16) -> Vec<Verdict> {
    vec![memory(&Site::start(name, howdah, scale).time_howdah(runs, WARM_UP_RUNS))]
}

pub fn tenfold(name: Name, howdah: &Path, scale: f64, runs: u16) -> Vec<Verdict> {
    vec![memory(&Site::start(name, howdah, 10.0 * scale).time_howdah(runs, 0))]
}

fn memory(timings: &[Timing]) -> Verdict {
    let peak = timings.iter().map(|timing| timing.client.peak_mib).fold(0.0, f64::max);
    Verdict::memory(peak, MEMORY_LIMIT_MIB)
}

fn sum<const N: usize>(steps: [Timing; N]) -> Timing {
    steps.into_iter().reduce(Timing::then).expect("there are steps")
}

impl<'a> Site<'a> {
    fn with_an_empty_table(howdah: &'a Path) -> Site<'a> {
        let cluster = tuned().hbase(HBase::default(), 1).start();
        let table = cluster.hbase().table("day");
        create(&table);
        Site { cluster, minio: Minio::start(), sandbox: Sandbox::create(), table, howdah, names_made: 0.into() }
    }

    fn start(name: Name, howdah: &'a Path, scale: f64) -> Site<'a> {
        let (site, rows) = (Site::with_an_empty_table(howdah), (ROWS * scale) as u64);
        site.table.load(rows, DAY);
        site.table.flush();
        report::heading(name, &format!("a day of {rows} rows of 1 KB in HBase {}", HBase::default().version()));
        site
    }

    fn fresh_name(&self) -> String {
        format!("n{}", self.names_made.fetch_add(1, Relaxed))
    }

    /// Of the day in 24 chunks, in one, and of the import of that one.
    fn time_howdah(&self, runs: u16, warm_ups: usize) -> [Timing; 3] {
        let ([from, to], url) =
            ([DAY.start, DAY.end].map(|time| time.to_string()), self.cluster.hbase_url(&self.table.name));
        let (mut archive, mut copies) = (String::new(), Vec::new());
        let mut export = |chunk: &str| {
            let destination = format!("{}/{}", self.minio.url(), self.fresh_name());
            archive = format!("{destination}/{}", self.table.name);
            self.time(&self.native(
                self.howdah,
                &["hbase", "export", &url, &destination, "--from", &from, "--to", &to, "--chunk", chunk],
            ))
        };
        (0..warm_ups).for_each(|_| _ = export("1h"));
        let [day, chunk] = ["1h", "1d"].map(|chunk| median_of(runs, || export(chunk)));
        let mut import = || {
            copies.iter().for_each(HBaseTable::drop);
            copies = vec![self.cluster.hbase().table(&self.fresh_name())];
            create(&copies[0]);
            self.time(
                &self.native(self.howdah, &["hbase", "import", &archive, &self.cluster.hbase_url(&copies[0].name)]),
            )
        };
        (0..warm_ups.min(1)).for_each(|_| _ = import());
        let timings = [day, chunk, median_of(runs, import)];
        self.judge(&copies[0]);
        ["howdah, 24 chunks", "howdah, one chunk", "howdah import"]
            .iter()
            .zip(&timings)
            .for_each(|(label, it)| report::timing(label, it));
        print!("  howdah verify: {}", run(&mut self.native(self.howdah, &["verify", &archive])));
        timings
    }

    /// The five steps, and the key of what they have uploaded.
    fn recipe(&self, export: &str, times: Range<i64>) -> ([Timing; 5], String) {
        let name = self.fresh_name();
        let (on_hdfs, local, packed) =
            (self.cluster.url(&format!("/{name}")), self.sandbox.path().join(&name), format!("{name}.tar.gz"));
        let numbers = [i32::MAX.into(), times.start, times.end].map(|number: i64| number.to_string());
        let mut export = self.hbase_tool(export);
        export
            .args([
                "-Dhbase.mapreduce.include.deleted.rows=true",
                "-Dhbase.export.scanner.caching=2000",
                &self.table.name,
                &on_hdfs,
            ])
            .args(numbers);
        let [mut fetch, mut clean] = [(); 2].map(|()| self.cluster.java("org.apache.hadoop.fs.FsShell"));
        fetch.args(["-copyToLocal", &on_hdfs]).arg(&local);
        clean.args(["-rm", "-r", "-skipTrash", &on_hdfs]);
        let tar = self.native("tar".as_ref(), &["--remove-files", "-czf", &packed, &name]);
        let upload = self.rclone(&["moveto", &packed, &format!("minio:bucket/{packed}")]);
        ([export, fetch, tar, upload, clean].map(|step| self.time(&step)), packed)
    }

    fn import_by_hbase(&self, packed: &str) -> Timing {
        let (copy, mut import) = (self.cluster.hbase().table(&self.fresh_name()), self.hbase_tool("mapreduce.Import"));
        create(&copy);
        import.args([
            &copy.name,
            &format!("file://{}/{}", self.sandbox.path().display(), packed.trim_end_matches(".tar.gz")),
        ]);
        let fetch = self.rclone(&["copyto", &format!("minio:bucket/{packed}"), packed]);
        let timing = sum([fetch, self.native("tar".as_ref(), &["-xzf", packed]), import].map(|step| self.time(&step)));
        self.judge(&copy);
        timing
    }

    fn judge(&self, copy: &HBaseTable) {
        assert!(copy.visible() == self.table.visible(), "{} has other cells than its source", copy.name);
        copy.drop();
    }

    /// MapReduce runs in the tool's own JVM, which spares it the start of a job on YARN.
    fn hbase_tool(&self, class: &str) -> Command {
        let mut command = self.cluster.hbase_java(&format!("org.apache.hadoop.hbase.{class}"));
        command.args([
            LOCAL_MAPS,
            "-Dmapreduce.client.completion.pollinterval=50",
            "-Dmapreduce.client.progressmonitor.pollinterval=50",
        ]);
        command
    }

    fn rclone(&self, arguments: &[&str]) -> Command {
        let options = ["--config", "", "--s3-no-check-bucket", "--s3-no-head", "--s3-chunk-size", "16M"];
        self.native(&RCLONE.program("rclone"), &[arguments, &options].concat())
    }

    fn native(&self, program: &Path, arguments: &[&str]) -> Command {
        let mut command = self.sandbox.command(program);
        command.envs(self.cluster.client_env()).env("HBASE_CONF_DIR", self.cluster.conf_dir());
        command.envs(self.minio.env()).envs(self.minio.rclone_env()).args(arguments);
        command
    }

    /// It begins when the daemons are idle.
    fn time(&self, command: &Command) -> Timing {
        let daemons = || self.cluster.cpu_time() + cpu_time_of(self.minio.pid());
        wait_until("the daemons are idle", || {
            let before = daemons();
            sleep(Duration::from_millis(100));
            daemons() - before <= Duration::from_millis(20)
        });
        Timing::of(command, 0, daemons)
    }
}

fn create(table: &HBaseTable) {
    table.create(&[("f", &[])], &REGIONS[1..], &[]);
}
