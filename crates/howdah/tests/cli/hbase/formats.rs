//! An archive that an earlier release wrote. It is kept for ever, and never written again.

use std::fs;

use super::*;
use crate::command::assert_counts;

/// A copy. In Tokyo's time, it has an adopted chunk, one with late cells, a gap, and one that the TTL had emptied.
fn kept() -> Case<'static> {
    let case = Case::named(&SHARED, "kept");
    fs::create_dir(&case.destination).unwrap();
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/kept/hbase-archive-1");
    run(Command::new("cp").arg("-r").arg(sample).arg(case.archive()));
    case
}

#[test]
fn format_1_is_read_and_added_to() {
    let case = kept();
    assert_eq!(case.states(), ["complete", "complete", "gap", "incomplete"]);
    let report = case.ask("verify", &[]).report(1);
    assert_eq!((&report["damage"], &report["cells"]), (&serde_json::json!([]), &6.into()));
    case.import(&case.table).args(["--to", "2021-01-02 18:00"]).report(0);
    let expected = [
        format!("r0 f:q {} Put v", hour(0) + 5),
        format!("r1 f:q {} Put changed", hour(1) + 5),
        format!(r"tagged f:q {} Put [\x00\x09\x08\x00\x04\x00\x00\x00\x00\x00\x00] v", hour(1)),
        format!(r"\xFF f: {} DeleteFamily", hour(1)),
        format!(r"\xFF f:q {} Put hidden", hour(1)),
    ];
    assert_eq!(case.table.raw(ALWAYS).first, expected);
    assert_eq!(case.table.regions(), ["", r"s\x00"]);

    case.export_until(4).run().exits(3).says("add --adopt if the table has moved");
    case.table.write(hourly(2..3));
    // The TTL that the index remembers had reached that hour.
    let report = case.export_until(3).args(["--adopt"]).report(1);
    assert_counts(&report, [("cells", 1), ("rechecked", 2), ("passes", 1)]);
}

#[test]
fn a_later_format_is_refused_and_a_damaged_index_is_named() {
    let (case, text) = (kept(), scratch().join("index"));
    let newest = format!("{}/_index/00000099.json.gz", case.archive());
    fs::write(&text, r#"{"format":2}"#).unwrap();
    run(Command::new("gzip").arg(&text));
    fs::copy(text.with_extension("gz"), &newest).unwrap();
    case.ask("points", &[]).run().exits(2).says("newest howdah");
    fs::write(&newest, "").unwrap();
    case.ask("points", &[]).run().exits(1).says(&newest);
}
