//! Points, and what is done with them.

use std::path::{Path, PathBuf};

use testkit::{HBase, Kerberos, Mutation};

use super::super::{Case, SHARED, cluster, each, fresh_name, now, scratch};
use super::{impatient, left_behind, moment};
use crate::command::copy;
use crate::repositories::Repo;

const MOB: &[(&str, &str)] = &[("IS_MOB", "true"), ("MOB_THRESHOLD", "100")];
const PACKED: &[(&str, &str)] = &[("COMPRESSION", "GZ"), ("DATA_BLOCK_ENCODING", "FAST_DIFF"), ("VERSIONS", "3")];

#[test]
fn a_table_comes_back_and_each_file_is_read_once() {
    round_trip(Case::named(&SHARED, &fresh_name()));
}

#[test]
#[ignore = "starts clusters of its own"]
fn so_it_does_on_both_releases_when_the_master_deletes_all_that_it_may() {
    let mut earlier = None;
    for release in [HBase::V2_1_4, HBase::V2_6_1] {
        let cluster = impatient(release, 1).start();
        let case = Case::named(&cluster, "t");
        round_trip(case.clone());
        if let Some((destination, cells)) = earlier.replace((case.destination.clone(), case.restored(&[]).0.visible()))
        {
            assert_eq!(Case { destination, ..case }.restored(&[]).0.visible(), cells, "from 2.1 to 2.6");
        }
        with_references(Case::named(&cluster, "split"));
        compacted_meanwhile(Case::on(&cluster, &[]));
    }
}

fn compacted_meanwhile(case: Case) {
    case.table.load(2000, 1000..2000);
    case.table.flush();
    let (files, cells) = (case.store_files(), case.table.visible());
    let paused = case.back_up().args(["--bandwidth", "1MiB"]).start();
    let paused = paused.pause_when(|| !left_behind(case.cluster, &case.table).is_empty());
    case.table.compact();
    testkit::wait_until("the file is in the archive", || !case.store_files().contains(&files[0]));
    paused.resume().exits(0);
    assert_eq!(case.restored(&["--point", "1"]).0.visible(), cells);
}

fn round_trip(case: Case) {
    let table = &case.table;
    table.create(&[("f", PACKED), ("m", MOB)], &["8"], &[]);
    table.load(1000, 1000..2000);
    table.write([Mutation::put("big", "m:q", 5, "v").with_noise(5000)]);
    let (first, report) = (table.visible(), case.back_up().report(0));
    assert_eq!((&report["files"], &report["copied"]), (&4.into(), &4.into()), "{report}");
    assert!(table.try_put("unlogged", false));
    assert_eq!(case.back_up().report(0)["copied"], 1);
    let second = table.visible();
    case.of_the_points("verify", &["--all"]).report(0);
    assert_eq!(case.of_the_points("drill", &[]).report(0)["tables"][0]["cells"], second.count);

    case.restore(table, &["--point", "1"]).run().exits(3).says("--replace");
    let report = case.restore(table, &["--point", "1", "--replace"]).report(0);
    assert_eq!((table.visible(), table.regions().len()), (first, 2));
    let before = case.new_table();
    before.create_from(report["tables"][0]["saved"].as_str().unwrap());
    assert_eq!(before.visible(), second);
    assert_eq!(left_behind(case.cluster, table), [""; 0]);

    // Its files are links now.
    let (linked, of_the_links) = (table.visible(), Case::named(case.cluster, &table.name));
    of_the_links.back_up().report(0);
    table.drop();
    assert_eq!(of_the_links.restored(&[]).0.visible(), linked);
    case.of_the_points("prune", &["--keep-last", "1"]).report(0);
    assert_eq!(case.restored(&[]).0.visible(), second);
}

#[test]
fn regions_that_still_refer_to_their_parents_come_back() {
    with_references(Case::named(&SHARED, &fresh_name()));
}

fn with_references(case: Case) {
    case.table.create(&[("f", &[])], &["8", "c"], &[("COMPACTION_ENABLED", "false")]);
    case.table.load(300, 1000..2000);
    case.table.flush();
    case.table.split("4");
    case.back_up().report(0);
    let (cells, (restored, report)) = (case.table.visible(), case.restored(&[]));
    assert!(report["notes"][0].as_str().unwrap().contains("after a major compaction"), "{report}");
    case.restore(&case.table, &["--replace"]).run().exits(3).says("major-compact");
    assert_eq!(case.table.visible(), cells);
    case.table.drop();
    assert_eq!((restored.visible(), restored.regions().len()), (cells, 4));
}

#[test]
fn a_namespace_is_one_point_and_a_ttl_hides_nothing_that_was_seen() {
    let (space, other) = (fresh_name(), fresh_name());
    let [brief, long] = ["brief", "long"].map(|name| Case::named(&SHARED, &format!("{space}:{name}")));
    for (case, ttl) in [(&brief, "3600"), (&long, "360000")] {
        case.table.create(&[("f", &[("TTL", ttl)])], &[], &[]);
        case.table.write([Mutation::put("r", "f:q", now() - 3_550_000, "v")]);
    }
    SHARED.hbase().table(&format!("{space}:scratch")).create(&[("f", &[])], &[], &[("howdah.restoring", "1")]);
    let all = |space: &str| SHARED.hbase_url(&format!("{space}:*"));
    brief.howdah(&["backup", &all(&space), &brief.destination]).report(0);
    brief.restore(&brief.new_table(), &[]).run().exits(2).says("--path");
    let planned = brief.restore(&brief.new_table(), &["--path", "long", "--dry-run"]).report(0);
    assert_eq!(each(&planned["tables"], "source"), [&long.table.name]);
    let report = brief.of_the_points("restore", &["--to", &all(&other)]).report(0);
    assert_eq!(each(&report["tables"], "source"), [&brief.table.name, &long.table.name]);
    let restored = ["brief", "long"].map(|name| SHARED.hbase().table(&format!("{other}:{name}")));
    assert_eq!(restored.each_ref().map(|it| it.families()["f"]["TTL"].clone()), [&i32::MAX.to_string(), "360000"]);
    assert_eq!(restored.map(|it| it.visible().count), [1, 1]);
}

#[test]
fn a_killed_runs_snapshot_is_deleted_and_a_damaged_file_is_found() {
    let case = Case::on(&SHARED, &[]);
    case.table.load(2000, 1000..2000);
    let slow = case.back_up().args(["--bandwidth", "64KiB"]).start();
    testkit::wait_until("there is a snapshot", || !left_behind(&SHARED, &case.table).is_empty());
    slow.kill();

    let (file, local) = (SHARED.url(&case.store_files()[0]), scratch().join("file"));
    copy(&file, &local).report(0);
    let mut bytes = std::fs::read(&local).unwrap();
    bytes[100_000] ^= 1;
    std::fs::write(&local, bytes).unwrap();
    copy(&local, &file).report(0);
    let report = case.back_up().report(1);
    assert!(report["complete"] == false && report["damaged"][0].as_str().unwrap().contains("checksum"), "{report}");
    assert_eq!(left_behind(&SHARED, &case.table), [""; 0]);
}

#[test]
#[ignore = "starts a cluster of its own"]
fn with_kerberos_a_table_comes_back_with_its_grants_and_files_that_hbase_owns() {
    let cluster = cluster(HBase::V2_6_1, 1).kerberos(Kerberos::default()).start();
    let (realm, text) = (cluster.realm(), |path: PathBuf| path.display().to_string());
    let env = vec![
        ("HADOOP_CONF_DIR", text(cluster.conf_dir())),
        ("KRB5_CONFIG", text(realm.krb5_conf())),
        ("KRB5CCNAME", realm.ticket_cache("backup")),
    ];
    let case = Case { env, ..Case::on(&cluster, &[]) };
    case.back_up().args(["--keytab".into(), realm.keytab("alice")]).run().exits(1).says("admin of HBase");
    case.table.grant("alice", "READ", Some("f"));
    case.table.grant("alice", "CREATE", None);
    case.table.write([Mutation::put("a", "f:q", 1, "saved")]);
    case.back_up().report(0);
    case.table.write([Mutation::put("b", "f:q", 1, "logged")]);
    let at = moment();
    case.back_up().report(0);
    let (restored, report) = case.restored(&["--at", &at]);
    assert_eq!((restored.rows(), &report["replayed"]), (case.table.rows(), &1.into()));
    let listed = case.howdah(&["ls", "-R", &cluster.url("/hbase/archive")]).run();
    assert!(listed.exits(0).stdout.contains("howdah-") && !listed.stdout.contains(" backup "), "{}", listed.stdout);
    let as_alice = || {
        case.howdah(&["diff", &case.url(&case.table), &case.url(&restored)])
            .args(["--keytab".into(), realm.keytab("alice")])
    };
    testkit::wait_until("she may read both", || as_alice().run().code == Some(0));
}

/// It is kept for ever, and never written again.
#[test]
fn format_1_is_restored() {
    let kept = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/kept/hbase-tables-1");
    let repo = Repo::at(kept.to_str().unwrap()).duplicate();
    let case = Case { destination: repo.url.clone(), ..Case::named(&SHARED, "none") };
    case.of_the_points("verify", &["--all"]).report(0);
    let points = case.of_the_points("points", &[]).report(0);
    let before_the_second =
        points[1]["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_millisecond() - 1;
    let at = jiff::Timestamp::from_millisecond(before_the_second).unwrap().to_string();
    let (table, report) = case.restored(&["--at", &at]);
    assert_eq!(table.visible().first, ["a f:q 1 Put saved", "b f:q 2 Put logged", "c f:q 3 Put loaded"], "{report}");
    assert_eq!(report["replayed"], 2);
}
