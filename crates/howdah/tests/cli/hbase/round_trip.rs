//! What goes into an archive comes back, also by way of HBase's own tools.

use std::fs;

use testkit::{Bucket, Cluster, Exporter, HBase, Marker, Mutation};

use super::*;
use crate::clouds::{AZURITE, GCS, MINIO};
use crate::command::assert_counts;
use crate::relay::{Relay, relay};

/// Three hours of all that a table can hold.
pub(super) fn with_everything(cluster: &Cluster) -> Case<'_> {
    let case = Case::named(cluster, &format!("space:{}", fresh_name()));
    let (mob, packed) =
        ([KEEPING_ALL, &[("IS_MOB", "true")]].concat(), [KEEPING_ALL, &[("COMPRESSION", "GZ")]].concat());
    case.table.create(&[("f", KEEPING_ALL), ("gg", &packed), ("m", &mob)], &["8", r"\xFE\x00,"], &[]);
    let rows = [r"\x00", r"a,\x5C b", r"\xFE\x00,", r"\xFF\xFF"];
    let kinds = [Marker::Version, Marker::Column, Marker::FamilyVersion, Marker::Family];
    for (row, kind) in rows.into_iter().zip(kinds) {
        let times = [hour(0), hour(1) - 1, hour(1), hour(2) + 7];
        let versions = |column| times.map(|time| Mutation::put(row, column, time, &format!(r"\x00{time}")));
        case.table.write(["f:", r"f:\x00\xFF", "gg:q"].into_iter().flat_map(versions));
        case.table.write([hour(0), hour(1)].map(|time| Mutation::delete(row, r"f:\x00\xFF", time, kind)));
    }
    case.table.write([
        Mutation::put("big", "f:q", hour(0) + 1, "").with_noise(10_000_000),
        Mutation::put("big", "f:r", hour(0) + 2, "").with_noise(10_000_000),
        Mutation::put("mob", "m:q", hour(1), "").with_noise(300_000),
        Mutation::put("tagged", "gg:q", hour(1), "").with_ttl(1 << 50),
    ]);
    case.table.flush();
    // A row that is larger than a reply, in the servers' memory.
    case.table.write((0..600).map(|at| Mutation::put("wide", &format!("f:{at}"), hour(at % 3), "").with_noise(8000)));
    case
}

pub(super) fn comes_back_whole(case: &Case) {
    let (raw, visible) = (case.table.raw(ALWAYS), case.table.visible());
    assert!(raw.count > visible.count + 8);
    let report = case.export_until(4).report(0);
    assert_counts(&report, [("cells", raw.count), ("passes", 1)]);
    assert_eq!(each(&report["chunks"], "name"), [7, 8, 9, 10].map(chunk).iter().collect::<Vec<_>>());

    let copy = case.cluster.hbase().table(&format!("{0}:{0}", fresh_name()));
    for is_created in [true, false] {
        assert_eq!(case.import(&copy).report(0)["created"], is_created);
        assert_eq!(copy.raw(ALWAYS), raw);
        copy.flush();
    }
    assert_eq!(copy.visible(), visible);
    assert_eq!((copy.families(), copy.regions()), (case.table.families(), case.table.regions()));
    assert!(copy.raw(hour(1)..hour(1) + 1).first.iter().any(|cell| cell.starts_with("tagged") && cell.contains('[')));
}

/// 2.1's compactions give a marker the tag of a MOB reference.
fn takes_a_compacted_mob_family(cluster: &Cluster) {
    let case = Case::on(cluster, &[("IS_MOB", "true"), ("MOB_THRESHOLD", "100")]);
    case.table.write((0..300).map(|at| Mutation::put(&format!("{at:03}"), "f:q", hour(0), "").with_noise(at * at / 2)));
    case.table.flush();
    case.table.write([Mutation::delete("299", "f:q", hour(0), Marker::Column)]);
    case.export_until(1).report(0);
    case.table.compact();
    assert_eq!(case.export_until(1).report(0)["late"], serde_json::json!([]));
    assert_eq!(case.imported().visible(), case.table.visible());
}

fn is_read_by_hbases_import(case: &Case) {
    let (unpacked, copy) = (scratch(), case.new_table());
    for hour in 7..11 {
        let names = tar(&unpacked, &["--force-local", "-xvzf", &case.file(hour)]);
        assert!(names.starts_with(&format!("{0}/\n{0}/part-m-00000\n", chunk(hour))), "{names}");
    }
    copy.create(&["f", "gg", "m"].map(|family| (family, KEEPING_ALL)), &[], &[]);
    copy.import(&format!("file://{}/*", unpacked.display()));
    // 2.1's Import drops tags.
    let untagged =
        |table: &HBaseTable| (table.raw(0..hour(1)), table.raw(hour(1) + 1..i64::MAX), table.raw(ALWAYS).count);
    assert_eq!(untagged(&copy), untagged(&case.table));
}

fn reads_both_exports(cluster: &Cluster, codecs: &[(Exporter, Option<(&str, &str)>)]) {
    let (case, copy) = (Case::on(cluster, KEEPING_ALL), cluster.hbase().table(&fresh_name()));
    case.table.load(2000 * codecs.len() as u64, hour(0)..hour(codecs.len() as i64));
    case.table.write([Mutation::delete("gone", "f", hour(0), Marker::Family)]);
    copy.create(&[("f", KEEPING_ALL)], &[], &[]);
    for (at, (by, compression)) in (0..).zip(codecs) {
        let (directory, times) = (scratch(), hour(at)..hour(at + 1));
        let on_hdfs = cluster.url(&format!("/{}", fresh_name()));
        let url = if at == 0 { on_hdfs } else { format!("file://{}/out", directory.display()) };
        case.table.export(*by, &url, times.clone(), *compression);
        let source = match at % 2 {
            0 => url,
            _ => {
                tar(&directory, &["-czf", "any name.bin", "./out"]);
                format!("{}/any name.bin", directory.display())
            }
        };
        case.import_from(&source, &copy).report(0);
        assert_eq!(copy.raw(times.clone()), case.table.raw(times), "{by:?} {compression:?}");
    }
}

#[test]
fn a_table_comes_back_whole_by_howdah_and_by_hbases_import() {
    let case = with_everything(&SHARED);
    comes_back_whole(&case);
    is_read_by_hbases_import(&case);

    let (cut, one) = (case.new_table(), case.new_table());
    case.import(&cut).args(["--from", "2021-01-02 07:59:59.999", "--to", "2021-01-02 09:00:00.007"]).report(0);
    assert_eq!(cut.raw(ALWAYS), case.table.raw(hour(1) - 1..hour(2) + 7));
    case.import_from(&case.file(8), &one).report(0);
    assert_eq!((one.raw(ALWAYS), one.families()), (case.table.raw(hour(1)..hour(2)), case.table.families()));
}

#[test]
fn the_values_of_mob_cells_are_archived() {
    takes_a_compacted_mob_family(&SHARED);
}

#[test]
fn both_exports_are_read_however_they_are_compressed() {
    let codecs = [
        (Exporter::MapReduce, None),
        (Exporter::MapReduce, Some(("BLOCK", "SnappyCodec"))),
        (Exporter::Coprocessor, None),
        (Exporter::Coprocessor, Some(("RECORD", "DefaultCodec"))),
        (Exporter::Coprocessor, Some(("BLOCK", "DefaultCodec"))),
        (Exporter::Coprocessor, Some(("BLOCK", "BZip2Codec"))),
    ];
    reads_both_exports(&SHARED, &codecs);
}

#[test]
#[ignore = "it starts a cluster of its own"]
fn all_of_that_holds_for_hbase_2_1() {
    let cluster = cluster(HBase::V2_1_4, 1).start();
    let case = with_everything(&cluster);
    comes_back_whole(&case);
    is_read_by_hbases_import(&case);
    let codecs = [
        (Exporter::MapReduce, None),
        (Exporter::MapReduce, Some(("BLOCK", "DefaultCodec"))),
        (Exporter::Coprocessor, None),
        (Exporter::Coprocessor, Some(("RECORD", "DefaultCodec"))),
    ];
    reads_both_exports(&cluster, &codecs);
    takes_a_compacted_mob_family(&cluster);
    case.ask("drill", &["--sample", "9"]).report(0);
}

#[test]
fn any_store_takes_a_chunk_in_parts() {
    let case = Case::named(&SHARED, &format!("space:{}", fresh_name()));
    case.table.create(&[("f", &[])], &[], &[]);
    case.table.write((0..12).map(|at| Mutation::put(&format!("{at}"), "f:q", hour(0) + at, "").with_noise(1 << 20)));
    case.table.write(hourly(1..2));
    let web = format!("webhdfs://{}", SHARED.web_address(testkit::Daemon::NameNode(0)));
    let buckets: [&dyn Bucket; 3] = [&*MINIO, &*AZURITE, &*GCS];
    let stores =
        buckets.map(|it| (it.url(), it.env())).into_iter().chain([SHARED.url(""), web].map(|it| (it, Vec::new())));
    for (at, (url, env)) in stores.enumerate() {
        let case = Case { destination: format!("{url}/hbase-{}", fresh_name()), env, ..case.clone() };
        let archive = case.export_until(4).report(0)["archive"].as_str().unwrap().to_owned();
        assert!(archive.ends_with(&case.table.name.replace(':', if at < 3 { ":" } else { "=" })), "{archive}");
        assert_counts(&case.howdah(&["verify", &archive]).report(0), [("chunks", 4), ("cells", 13)]);
        if at == 0 {
            let copy = case.new_table();
            case.import_from(&archive, &copy).report(0);
            assert_eq!(copy.raw(ALWAYS), case.table.raw(ALWAYS));
        }
        assert_eq!(case.howdah(&["prune", &archive, "--keep-within", "1h"]).report(0)["pruned"]["chunks"][0], chunk(7));
    }
}

#[test]
fn the_configuration_names_the_cluster_and_a_relay_reaches_it() {
    let (case, relay) = (Case::with(hourly(0..1)), Relay::start(relay("127.0.0.0/8")));
    let export = howdah(["hbase", "export", &format!("hbase:///{}", case.table.name), &case.destination]);
    let export = export.env([("HBASE_CONF_DIR", SHARED.conf_dir())]).args(relay.via("--via"));
    assert_counts(&export.args(["--to", "2021-01-02 08:00"]).report(0), [("cells", 1)]);
    let zookeeper = SHARED.address(testkit::Daemon::ZooKeeper);
    let [master, server] =
        [testkit::Daemon::Master, testkit::Daemon::RegionServer(0)].map(|it| SHARED.address(it).port());
    let servers = [zookeeper.to_string(), format!("localhost:{master}"), format!("localhost:{server}")];
    testkit::wait_until("the relay has carried all three", || servers.iter().all(|it| relay.bytes(it) > 0));

    // The first of two hosts is one that the test holds, and that says nothing of use.
    let (other, copy) = (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), case.new_table());
    let url = format!("hbase://{},{zookeeper}/hbase/{}", other.local_addr().unwrap(), copy.name);
    std::thread::spawn(move || other.incoming().for_each(drop));
    case.howdah(&["hbase", "import", &case.archive(), &url]).report(0);
    assert_eq!(copy.visible().count, 1);
    assert_eq!(fs::read_dir(case.archive()).unwrap().count(), 2, "only the day and the index");
}
