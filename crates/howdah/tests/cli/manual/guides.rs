//! The other pages' commands. They share two clusters, whose `/data` each page finds anew.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};

use testkit::{Aspect, Bucket, Cluster, Daemon, FileSpec, Ha, Kerberos, Minio, Mutation, wait_until};

use super::page::Reader;
use super::stage::Stage;

type Page = fn(&Stage, Reader);

pub const PAGES: [(&str, Page); 18] = [
    ("guides/replace-distcp", replace_distcp),
    ("guides/replicate", replicate),
    ("guides/cloud", cloud),
    ("guides/hbase", hbase),
    ("guides/namenode", namenode),
    ("guides/ingest", ingest),
    ("guides/scale-out", scale_out),
    ("guides/troubleshooting", troubleshooting),
    ("guides/high-availability", high_availability),
    ("backup", backups),
    ("copy", copying),
    ("clouds", clouds),
    ("diff", comparing),
    ("repository", repositories),
    ("networks", relaying),
    ("security", raw_copies),
    ("hbase", adoption),
    ("hbase-migration", with_downtime),
];

#[test]
#[ignore = "starts two clusters with HBase"]
fn each_pages_commands_do_what_it_says() {
    let stage = Stage::start(Cluster::builder().yarn());
    let bucket = Minio::start_with_object_lock();
    let mut failed = Vec::new();
    for (number, (name, page)) in PAGES.into_iter().enumerate() {
        for judge in [&stage.prod, &stage.dr].map(Cluster::judge).iter().filter(|judge| judge.exists("/data")) {
            let snapshots = judge.shell(&["-ls", "-C", "/data/.snapshot"]).stdout;
            snapshots
                .lines()
                .filter_map(|path| path.rsplit('/').next())
                .for_each(|it| judge.delete_snapshot("/data", it));
            judge.delete("/data");
        }
        stage.prod.judge().write_tree("/data/tables/orders", 6, 3, FileSpec::new(3000));
        stage.prod.judge().write_tree("/data/clicks", 30, 10, FileSpec::new(3000));
        let mut reader = stage.reader(name);
        bucket.env().into_iter().for_each(|(variable, value)| reader.set(variable, value));
        ["s3://vault", "s3://backups"].iter().for_each(|it| reader.read_as(it, format!("{}/{number}", bucket.url())));
        println!("==== {name}");
        failed.extend(catch_unwind(AssertUnwindSafe(|| page(&stage, reader))).is_err().then_some(name));
    }
    assert_eq!(failed, [""; 0]);
}

impl Stage {
    #[track_caller]
    fn assert_copied(&self, path: &str) {
        let copy = self.dr.judge().describe(path).without(|name| name.starts_with(".howdah"));
        self.prod.judge().describe(path).assert_same(&copy, &[Aspect::Content]);
    }

    /// Deletes it on `prod`, where `restore` must bring it back.
    #[track_caller]
    fn assert_restored(&self, path: &str, restore: impl FnOnce() -> String) {
        let (judge, before) = (self.prod.judge(), self.prod.judge().describe(path));
        judge.delete(path);
        restore();
        before.assert_same(&judge.describe(path), Aspect::PORTABLE);
    }
}

fn replace_distcp(stage: &Stage, mut reader: Reader) {
    for heading in ["In a script", "In a new script", "With history"] {
        stage.prod.judge().write(&format!("/data/{heading}"), FileSpec::new(10));
        reader.follow(heading);
        stage.assert_copied("/data");
    }
}

fn replicate(stage: &Stage, mut reader: Reader) {
    let table = "/user/hive/warehouse/shop.db/orders";
    stage.prod.judge().write_tree(table, 6, 2, FileSpec::new(3000));
    reader.install("mysqldump", "echo a dump");
    reader.follow("Set it up");
    stage.assert_copied("/user/hive/warehouse");
    stage.assert_restored(table, || reader.follow("Bring a table back"));
    reader.follow("Move to the second cluster");
    assert_eq!(fs::read(reader.home.path().join("metastore.sql")).unwrap(), b"a dump\n");
}

fn cloud(stage: &Stage, mut reader: Reader) {
    reader.follow("Set it up");
    fs::remove_file(reader.home.path().join("howdah.toml")).unwrap();
    reader.follow("Restore");
    stage.assert_copied("/data");
}

fn hbase(stage: &Stage, mut reader: Reader) {
    let [orders, events, restored, january] =
        ["orders", "events", "orders_0900", "january"].map(|it| stage.prod.hbase().table(it));
    [&orders, &events].iter().for_each(|table| table.create(&[("f", &[])], &[], &[]));
    assert!(orders.try_put("first", true));
    reader.follow("Back up");
    assert!(orders.try_put("second", true));
    let good = orders.rows();
    reader.read_as("today 09:00", jiff::Timestamp::now());
    std::thread::sleep(std::time::Duration::from_millis(5));
    assert!(orders.try_put("bad", true));
    assert!(reader.follow("Restore beside the table").contains("\nthose rows have changed"));
    assert_eq!(restored.rows(), good);

    // A month of five hours.
    let (now, hour) = (jiff::Timestamp::now(), jiff::SignedDuration::from_hours(1));
    events.write([8, 4].map(|ago| Mutation::put(&ago.to_string(), "f:q", (now - hour * ago).as_millisecond(), "v")));
    reader.read_as("2021-01-01", now - hour * 7);
    reader.read_as("2021-02-01", now - hour * 2);
    reader.follow("Archive what a TTL will drop");
    assert_eq!(Vec::from_iter(january.rows().into_keys()), ["4"]);

    reader.follow("Migrate");
    assert_eq!(stage.dr.hbase().table("orders").rows(), orders.rows());
}

fn namenode(stage: &Stage, mut reader: Reader) {
    reader.follow("Back up");
    stage.prod.judge().delete("/data/clicks");
    stage.prod.judge().mkdir("/data/later");
    assert!(reader.follow("Find a delete").contains("delete /data/clicks  (the moment before: --txid"));
    reader.follow("Restore");
    assert!(reader.home.path().join("var/tmp/name/current/VERSION").exists());
}

fn ingest(stage: &Stage, mut reader: Reader) {
    reader.listen_on_loopback();
    reader.follow("Start it");
    reader.wait_until_all_is_well();
    reader.follow("Send");
    let landed = || stage.dr.judge().list("/logs").files().filter(|(name, _)| !name.starts_with('.')).count();
    wait_until("both had landed", || stage.dr.judge().exists("/logs") && landed() == 2);
    reader.wait_until_all_has_landed();
    reader.follow("Watch");
    stage.assert_copied("/logs");
}

fn scale_out(stage: &Stage, mut reader: Reader) {
    reader.read_as("--workers 100 --queue backups", "--workers 2 --queue default");
    let first = reader.follow("The first copy");
    stage.assert_copied("/data");
    reader.read_as("application_1767225600000_0042", crate::yarn::id_in(&first));
    assert!(reader.follow("Come back to it").contains("36 files copied"));
    assert!(reader.follow("Later runs").contains("0 files copied"));
}

fn troubleshooting(stage: &Stage, mut reader: Reader) {
    reader.home.write("howdah.toml", "[job.data]\nsource = 'hdfs://prod/data'\ntarget = 'hdfs://dr/data'");
    reader.follow("First");
    stage.assert_copied("/data");
}

fn high_availability(stage: &Stage, mut reader: Reader) {
    // The test kit has taken those steps to start `prod`.
    reader.skip("A new cluster");
    let before = stage.prod.active_namenode();
    reader.follow("Every day");
    assert!(stage.prod.active_namenode().is_some_and(|now| Some(now) != before));
}

fn backups(stage: &Stage, mut reader: Reader) {
    reader.follow("Backups and restores");
    reader.read_as("yesterday", "today");
    stage.assert_restored("/data/tables/orders", || reader.follow("Getting something back"));
}

fn copying(stage: &Stage, mut reader: Reader) {
    reader.follow("Copying");
    stage.assert_copied("/data");
}

fn clouds(stage: &Stage, mut reader: Reader) {
    reader.follow("Clouds");
    stage.assert_copied("/data");
}

fn comparing(stage: &Stage, mut reader: Reader) {
    let judge = stage.prod.judge();
    for day in ["monday", "tuesday"] {
        judge.snapshot("/data", day);
        reader.howdah("backup hdfs://prod/data hdfs://dr/data").run().exits(0);
    }
    reader.read_as("41 42", "1 2");
    reader.follow("Snapshots");
    let listing = || judge.shell(&["-ls", "-R", "/data"]).assert_success();
    reader.home.write("by-java.txt", listing());
    reader.install("hadoop", "cat by-java.txt");
    reader.follow("Saved listings");

    judge.delete("/data/tables/orders");
    judge.write("/data/new", FileSpec::new(10));
    fs::rename(reader.home.path().join("prod.txt"), reader.home.path().join("dr.txt")).unwrap();
    reader.home.write("prod.txt", listing());
    // It exits 1, since they differ.
    reader.read_as("--delete-list delete.txt", "--delete-list delete.txt || [ $? = 1 ]");
    reader.follow("Lists to act on");
    stage.assert_copied("/data");
}

fn repositories(stage: &Stage, mut reader: Reader) {
    reader.home.write("dir/file", "text");
    reader.follow("Repositories");
    reader.follow("Sources");
    reader.read_as("41 42", "1 latest");
    assert!(reader.follow("Reading a point").contains("tables/orders"));
    reader.read_as("2027-01-03 14:00", jiff::Timestamp::now());
    reader.read_as("--to hdfs://prod/data", "--to hdfs://dr/data");
    reader.follow("Immutability");
    stage.assert_copied("/data");
}

fn relaying(stage: &Stage, mut reader: Reader) {
    let relay = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let wait = format!("for _ in $(seq 300); do : </dev/tcp/127.0.0.1/{} && break; sleep 0.1; done", relay.port());
    reader.read_as("10.2.0.1:1080", relay);
    reader.read_as("10.1.0.0/16", "127.0.0.1/32");
    reader.read_as("# In the other network:", wait);
    reader.read_as("--credential relay.credential", "--credential relay.credential & trap 'kill $!' EXIT");
    reader.read_as("nn.prod:8020", "prod");
    reader.follow("Two networks");
    stage.assert_copied("/data");
}

fn raw_copies(stage: &Stage, mut reader: Reader) {
    reader.follow("Raw copies");
    stage.assert_copied("/data");
}

fn adoption(stage: &Stage, mut reader: Reader) {
    let (table, earlier) =
        (stage.prod.hbase().table("adopted"), jiff::Timestamp::now().as_millisecond() - 3 * 3_600_000);
    table.create(&[("f", &[])], &[], &[]);
    table.write([Mutation::put("row", "f:q", earlier, "v")]);
    reader.read_as("zk1/events", format!("{}/adopted", stage.prod.address(Daemon::ZooKeeper)));
    reader.read_as("s3://archive", ".");
    reader.follow("Another job's chunks");
    assert!(reader.howdah("points ./hbase/adopted").run().exits(0).stdout.contains("-00-00TO"));
}

/// The tests of migrations start HBase on such a copy.
fn with_downtime(stage: &Stage, mut reader: Reader) {
    reader.install("stop-hbase.sh", "howdah copy ./bin hdfs://prod/data/last");
    reader.read_as("old/hbase", "prod/data");
    reader.read_as("new/hbase", "dr/data");
    reader.follow("A whole cluster, with downtime");
    stage.assert_copied("/data");
}

#[test]
#[ignore = "starts clusters of its own"]
fn two_realms_are_joined_as_the_guide_to_kerberos_says() {
    let secure = |name: &str| {
        Cluster::builder().kerberos(Kerberos::default()).ha(Ha { nameservice: Some(name.into()), ..Ha::default() })
    };
    let (prod, dr, mut reader) = (secure("prod").start(), secure("dr").start(), Reader::of("docs/guides/kerberos.md"));
    prod.judge().write_tree("/data", 4, 2, FileSpec::new(3000));
    prod.client_env().into_iter().for_each(|(variable, value)| reader.set(variable, value));
    for (cluster, name, conf, krb5) in [(&prod, "prod", "hadoop", "/etc"), (&dr, "dr", "dr", "/etc/dr")] {
        fs::copy(cluster.realm().keytab("backup"), reader.home.path().join(format!("{name}.keytab"))).unwrap();
        reader.read_as(&format!("/etc/{conf}/conf"), cluster.conf_dir().display());
        reader.read_as(&format!("{krb5}/krb5.conf"), cluster.realm().krb5_conf().display());
    }
    assert!(reader.follow("By hand").contains("Found 2 items"));
    reader.set("KRB5CCNAME", "FILE:/dev/null");
    reader.follow("Two realms");
    prod.judge().describe("/data").assert_same(&dr.judge().describe("/data"), Aspect::PORTABLE);
    reader.follow("For jobs");
}
