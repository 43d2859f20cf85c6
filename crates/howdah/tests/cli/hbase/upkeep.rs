//! `points`, `verify`, `drill` and `prune`, and what an import does about gaps and damage.

use std::fs;

use serde_json::json;
use testkit::setup::FAKETIME;

use super::*;
use crate::command::{assert_counts, howdah_at};

#[test]
fn a_gap_is_listed_and_stops_an_import() {
    let (case, copy) = (Case::with(hourly(0..4)), SHARED.hbase().table(&fresh_name()));
    case.export_until(1).report(0);
    case.export_until(4).args(["--from", "2021-01-02 10:00"]).report(0);
    assert_eq!(case.states(), ["complete", "gap", "complete"]);
    assert_eq!(case.ask("verify", &[]).report(1)["gaps"], json!(["2021-01-02-08-00-00TO2021-01-02-10-00-00"]));

    case.import(&copy).run().exits(1).says("gap from 2021-01-02 08:00:00 UTC to 2021-01-02 10:00:00 UTC");
    case.import(&copy).args(["--from", "2021-01-02 10:00", "--to", "2021-01-03"]).run().exits(1).says("11:00:00");
    case.import_from(&format!("{}/2021-01-02", case.archive()), &copy).run().exits(1).says("gap from");
    case.import(&copy).args(["--from", "2021-01-02 10:00", "--dry-run"]).report(0);
    assert!(!copy.exists());
    assert_counts(&case.import(&copy).args(["--partial"]).report(1), [("cells", 2)]);
    assert_eq!(copy.visible().count, 2);
    assert_counts(&case.export_until(4).report(0), [("cells", 2)]);
}

#[test]
fn a_damaged_chunk_is_named_gives_no_cell_and_can_be_taken_again() {
    let (case, copy) =
        (Case::with(hourly(0..3).map(|cell| cell.with_noise(3000))), SHARED.hbase().table(&fresh_name()));
    let report = case.export_until(3).report(0);
    let (file, sound) = (case.file(8), fs::read(case.file(8)).unwrap());
    let sum = run(Command::new("sha256sum").arg(&file));
    assert_eq!(report["chunks"][1]["files"][0]["sha256"], sum[..64]);

    let flipped = |at: usize| [&sound[..at], &[sound[at] ^ 1], &sound[at + 1..]].concat();
    for damaged in
        [flipped(sound.len() / 2), flipped(5), sound[..sound.len() - 1].into(), fs::read(case.file(7)).unwrap()]
    {
        fs::write(&file, damaged).unwrap();
        assert!(case.ask("verify", &[]).report(1)["damage"][0].as_str().unwrap().starts_with(&file));
        case.import(&copy).run().exits(1).says(&file);
    }
    case.ask("verify", &["--at", "2021-01-02 07:30"]).keeps_to_a_rate_for(sound.len() as u64);
    case.ask("drill", &["--point", &chunk(8)]).run().exits(1).says(&file);
    // Away from its index, it still has gzip's own checksum.
    let alone = scratch().join("chunk.tar.gz");
    fs::write(&alone, flipped(sound.len() / 2)).unwrap();
    case.import_from(alone.to_str().unwrap(), &copy).run().exits(1).says("damaged");

    fs::remove_file(&file).unwrap();
    case.import(&copy).run().exits(1).says(&file);
    assert!(!copy.exists());
    case.export_until(1).run().exits(0).says("is missing");
    assert_eq!(case.imported().raw(ALWAYS), case.table.raw(ALWAYS));

    // If the table has lost the cells too, that is told until the file is back.
    fs::rename(&file, &alone).unwrap();
    case.table.drop();
    case.table.create(&[("f", &[])], &[], &[]);
    case.export_until(3).run().exits(1).says("before one of its files went missing");
    assert!(case.ask("verify", &[]).report(1)["damage"][0].as_str().unwrap().contains(&chunk(8)));
    fs::rename(&alone, &file).unwrap();
    case.export_until(3).report(0);
    case.ask("verify", &[]).report(0);
}

#[test]
fn a_drill_leaves_no_table_and_prune_takes_only_the_oldest() {
    let case = Case::with(hourly(14..20));
    case.export_until(22).report(0);
    let scratch_tables =
        || SHARED.hbase().tables().into_iter().filter(|it| it.starts_with(&format!("{}_", case.table.name)));
    let abandoned = SHARED.hbase().table(&format!("{}_howdah_drill_0000beef", case.table.name));
    abandoned.create(&[("f", &[])], &[], &[("howdah.drill", "0")]);
    let report = case.ask("drill", &[]).report(0);
    assert_eq!(
        (&report["chunks"], &report["cells"]),
        (&json!(["2021-01-03-02-00-00TO2021-01-03-03-00-00"]), &json!(1))
    );
    assert_eq!(scratch_tables().count(), 0);

    for rules in [&["--keep-daily", "1"][..], &["--keep-within", "1h", "--keep-last", "1"], &["--forget", "x"], &[]] {
        case.ask("prune", rules).run().exits(2);
    }
    let pruned = |more: &[&str]| case.ask("prune", &["--keep-within", "2h"]).args(more).report(0)["pruned"].take();
    assert_eq!((pruned(&["--dry-run"]), 4), (pruned(&[]), 8 - case.states().len()));
    assert!(!Path::new(&case.archive()).join("2021-01-02").exists());
    assert_counts(&case.export_until(22).args(["--from", "2021-01-01"]).report(0), [("cells", 0)]);
    assert_counts(&case.ask("verify", &[]).report(0), [("chunks", 4), ("cells", 2)]);
}

#[test]
fn a_prune_that_is_cut_off_is_finished_by_the_next() {
    let case = Case::with(hourly(0..4));
    case.export_until(4).report(0);
    let (file, bytes) = (case.file(7), fs::read(case.file(7)).unwrap());
    fs::remove_file(&file).and(fs::create_dir_all(format!("{file}/in the way"))).unwrap();
    case.ask("prune", &["--keep-within", "1h"]).run().exits(1).says(&file);
    fs::remove_dir_all(&file).and(fs::write(&file, bytes)).unwrap();

    let left = case.states();
    assert_counts(&case.export_until(4).report(0), [("cells", 0)]);
    case.ask("prune", &["--keep-within", "1h"]).report(0);
    assert!(case.states() == left && left.len() < 4 && !Path::new(&file).exists());
}

#[test]
fn a_clock_that_was_ahead_costs_no_cell() {
    let case = Case::with([]);
    case.export(&["--chunk", "2s"]).report(0);
    let to = now() + 10_000;
    let ahead = howdah_at(FAKETIME.program("faketime"), ["-f", "+1h", env!("CARGO_BIN_EXE_howdah")]);
    ahead
        .env([("FAKETIME_DONT_FAKE_MONOTONIC", "1")])
        .args(["hbase", "export", &case.url(&case.table), &case.destination, "--to", &to.to_string()])
        .report(0);
    case.table.write([testkit::Mutation::put("r", "f:q", to - 1, "v")]);
    testkit::wait_until("the chunk is closed", || now() > to + 2000);
    case.export(&["--recheck", "0"]).report(0);
    assert_eq!(case.imported().visible().count, 1);
}
