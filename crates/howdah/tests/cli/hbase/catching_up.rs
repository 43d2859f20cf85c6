//! Later runs: what is due, what came late, and what a killed run left.

use std::fs;

use testkit::{Marker, Mutation};

use super::*;
use crate::command::assert_counts;

#[test]
fn a_run_takes_every_closed_chunk_that_is_missing_in_one_pass() {
    let start = (now() / HOUR - 60) * HOUR;
    let case = Case::with((0..63).map(|at| Mutation::put(&format!("r{}", at % 7), "f:q", start + at * HOUR, "v")));
    let middle = [start + 10 * HOUR + 1, start + 12 * HOUR - 1].map(|time| time.to_string());
    assert_counts(&case.export(&["--from", &middle[0], "--to", &middle[1]]).report(0), [("cells", 2)]);

    let due = case.export(&["--dry-run"]).report(0)["chunks"].as_array().unwrap().len() as u64;
    assert_eq!(case.states().len(), 2);
    let report = case.export(&[]).report(0);
    // The hour may just have ended.
    assert!((58..=59).contains(&due) && (due..=59).contains(&report["cells"].as_u64().unwrap()), "{report}");
    assert_counts(&report, [("passes", 1), ("rechecked", 2)]);
    let closed = start + case.states().len() as i64 * HOUR;
    assert_eq!(case.imported().raw(ALWAYS), case.table.raw(0..closed));
    assert_counts(
        &case.export(&["--to", &closed.to_string()]).report(0),
        [("cells", 0), ("passes", 1), ("rechecked", 24)],
    );
}

#[test]
fn late_cells_are_added_and_what_the_table_has_lost_stays() {
    let case = Case::on(&SHARED, &[]);
    case.table.write(hourly(0..3).chain([Mutation::put("lost", "f:q", hour(1), "old")]));
    case.export_until(3).report(0);
    let first = fs::read(case.file(8)).unwrap();
    case.table.write([Mutation::put("lost", "f:q", now(), "new")]);
    case.table.compact();
    assert_eq!(case.table.raw(hour(1)..hour(2)).count, 1);
    let late = |options: &[&str]| {
        let report = case.export_until(3).args(options).report(0);
        (each(&report["late"], "cells").iter().map(|it| it.as_u64().unwrap()).sum::<u64>(), report["passes"].clone())
    };
    assert_eq!([late(&[]), late(&[])], [(0, 2.into()), (0, 1.into())]);

    case.table.write([
        Mutation::put("late", "f:q", hour(1), "v"),
        Mutation::delete("r0", "f:q", hour(0) + 5, Marker::Version),
    ]);
    assert_eq!([late(&["--recheck", "0"]).0, late(&["--recheck", "2h"]).0, late(&[]).0], [0, 1, 1]);
    // The same key with another value, and then with the first again.
    for value in ["changed", "v"] {
        case.table.write([Mutation::put("r1", "f:q", hour(1) + 5, value)]);
        assert_eq!(late(&[]).0, 1);
    }
    let expected = [("late", 0, "v"), ("lost", 0, "old"), ("r1", 5, "v"), ("r2", HOUR + 5, "v")];
    let expected = expected.map(|(row, after, value)| format!("{row} f:q {} Put {value}", hour(1) + after));
    assert_eq!(case.imported().visible().first, expected);
    assert_eq!(fs::read(case.file(8)).unwrap(), first);

    // The chunks say enough of themselves to be indexed again, in their order.
    let files = case.ask("points", &[]).report(0);
    fs::remove_dir_all(format!("{}/_index", case.archive())).unwrap();
    assert_counts(&case.export_until(3).report(0), [("cells", 0), ("adopted", 0)]);
    assert_eq!(case.ask("points", &[]).report(0), files);
    case.ask("drill", &["--point", &chunk(8)]).report(0);
}

#[test]
fn a_killed_run_is_resumed_and_no_two_run_at_once() {
    let case = Case::with(hourly(0..1500));
    let days = || fs::read_dir(case.archive()).map_or(0, |entries| entries.count());
    let running = case.export_until(1500).start().pause_when(|| days() > 4);
    case.export_until(1500).run().exits(3).says("another run");
    running.kill();

    let report = case.export_until(1500).report(0);
    assert!((1..1500).contains(&report["cells"].as_u64().unwrap()), "{}", report["cells"]);
    assert_counts(&case.ask("verify", &[]).report(0), [("chunks", 1500), ("cells", 1500)]);
}

#[test]
#[ignore = "it takes 170 MB to fill the memory"]
fn chunks_that_are_too_large_for_one_pass_take_several() {
    let case = Case::on(&SHARED, &[]);
    case.table.write(
        (0..1700).map(|at| Mutation::put(&format!("{at:04}"), "f:q", hour(at % 50) + at, "").with_noise(100_000)),
    );
    assert_counts(&case.export_until(50).report(0), [("cells", 1700), ("passes", 3)]);
    assert_eq!(case.imported().raw(ALWAYS), case.table.raw(ALWAYS));
}

#[test]
fn a_young_archive_takes_older_cells_and_one_of_other_units_is_no_success() {
    let case = Case::with([Mutation::put("r", "f:q", now() * 1000, "microseconds")]);
    case.export(&[]).run().exits(1).says("no milliseconds");
    case.table.write([Mutation::put("r", "f:q", now() - 5 * HOUR, "v")]);
    assert_counts(&case.export(&[]).report(0), [("cells", 1)]);
}

#[test]
fn versions_are_counted_in_each_chunk() {
    let case = Case::with([0, 1, 2, HOUR, HOUR + 1].map(|after| Mutation::put("r", "f:q", hour(0) + after, "v")));
    case.export_until(2).args(["--versions", "1"]).report(0);
    assert_eq!(case.imported().visible().first, [hour(1) + 1, hour(0) + 2].map(|time| format!("r f:q {time} Put v")));
}

#[test]
fn chunks_keep_their_zone_and_length_across_a_change_of_the_clocks() {
    // 2021-11-07 04:00 UTC is midnight in New York, and the hour from one o'clock comes twice.
    let case = Case::with((0..8).map(|at| Mutation::put("r", "f:q", 1_636_257_600_000 + at * HOUR / 2, "v")));
    let report = case.export(&["--tz", "america/new_york", "--chunk", "30min", "--to", "2021-11-07 03:00"]).report(0);
    assert_eq!(each(&report["chunks"], "cells"), [1; 8]);
    assert_eq!(report["chunks"][3]["name"], "2021-11-07-01-30-00-0400TO2021-11-07-01-00-00-0500");
    assert_eq!(fs::read_dir(format!("{}/2021-11-07", case.archive())).unwrap().count(), 8);

    for other in [["--tz", "UTC"], ["--chunk", "1h"]] {
        case.export(&other).run().exits(2).says("fixed at 30min in America/New_York");
    }
    fs::remove_dir_all(case.archive() + "/_index").unwrap();
    case.export(&[]).run().exits(3).says("--zone America/New_York --chunk 30min");
    case.export(&["--tz", "America/New_York", "--chunk", "30min", "--to", "2021-11-07 03:00"]).report(0);
    let next = case.export(&["--to", "2021-11-07 03:30"]).report(0);
    assert_eq!(each(&next["chunks"], "name"), ["2021-11-07-03-00-00TO2021-11-07-03-30-00"]);
}
