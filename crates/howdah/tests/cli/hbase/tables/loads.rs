//! Bulk loads between points.

use fastrand::Rng;
use testkit::{HBase, Marker, Mutation, wait_until};

use super::super::{Case, KEEPING_ALL, SHARED, cluster, fresh_name, now};
use super::moment;

/// Rows of many lengths, with so few keys that loads and puts write over each other.
fn cell(random: &mut Rng, now: i64, has_tags: bool) -> Mutation {
    let row = format!("{}{}", "r".repeat([1, 2, 300][random.usize(..3)]), random.u32(..40));
    let (column, time) =
        (["f:", "f:a", "f:ab"][random.usize(..3)], now - [0, 1, 300, 70_000, now - 7][random.usize(..5)]);
    let put = Mutation::put(&row, column, time, &"v".repeat(random.usize(..3))).with_noise(random.usize(..2) * 200);
    match [Marker::Version, Marker::Column, Marker::FamilyVersion, Marker::Family].get(random.usize(..400)) {
        Some(marker) => Mutation::delete(&row, column, time, *marker),
        None if has_tags && random.bool() => put.with_ttl(now + 3_600_000 + random.i64(0..200)),
        None => put,
    }
}

#[test]
fn loads_in_every_encoding_are_replayed_in_their_turn() {
    let (case, random, now) = (Case::named(&SHARED, &fresh_name()), &mut Rng::with_seed(1), now());
    case.table.create(&[("f", KEEPING_ALL)], &[], &[("COMPACTION_ENABLED", "false")]);
    case.back_up().report(0);
    for format in [
        ["NONE", "NONE", "plain"],
        ["PREFIX", "GZ", "compressed"],
        ["DIFF", "SNAPPY", "none"],
        ["DIFF", "NONE", "plain"],
        ["ROW_INDEX_V1", "GZ", "compressed"],
        ["FAST_DIFF", "GZ", "compressed"],
    ] {
        case.table.bulk_load_as(format, (0..500).map(|_| cell(random, now, format[2] != "none")));
        case.table.write((0..50).map(|_| cell(random, now, true)));
    }
    let (cells, at) = (case.table.visible(), moment());
    case.back_up().report(0);
    let (restored, report) = case.restored(&["--at", &at]);
    assert!(report["short"].is_null() && report["copied"] == 0 && cells.count > 500, "{report}");
    assert_eq!(restored.visible(), cells);
}

#[test]
#[ignore = "starts a cluster of its own"]
fn the_load_with_which_2_1_compacts_mob_files_is_a_gap() {
    let cluster = cluster(HBase::V2_1_4, 1).start();
    let case = Case::on(&cluster, &[("IS_MOB", "true"), ("MOB_THRESHOLD", "10")]);
    for row in ["a", "b"] {
        case.table.write([Mutation::put(row, "f:q", 1, "").with_noise(100)]);
        case.table.flush();
    }
    case.back_up().report(0);
    case.table.compact_mob();
    wait_until("references are loaded", || case.store_files().iter().any(|path| path.contains("_SeqId_")));
    case.table.flush();
    case.back_up().report(0);
    assert!(case.last_gap().ends_with("they refer to MOB files"));
}

#[test]
fn a_load_whose_file_is_gone_is_a_gap() {
    let case = Case::on(&SHARED, &[]);
    case.back_up().report(0);
    case.table.write([Mutation::put("a", "f:q", 1, "logged")]);
    let before = case.table.rows();
    case.table.bulk_load([Mutation::put("b", "f:q", 1, "loaded")]);
    let within = moment();
    case.table.compact();
    // As the master does five minutes after the compaction.
    SHARED.judge().delete(case.store_files().iter().find(|path| path.contains("_SeqId_")).unwrap());
    case.back_up().report(0);
    assert!(case.last_gap().ends_with("are not kept: they are gone"));
    let (restored, report) = case.restored(&["--at", &within]);
    assert_eq!((restored.rows(), report["short"].as_str()), (before, Some(&*case.last_gap())));
}
