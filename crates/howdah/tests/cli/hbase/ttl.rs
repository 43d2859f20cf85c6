//! Cells that expire: in the table that is archived, and in the one that they are imported to.

use testkit::Mutation;

use super::*;

const TEN_HOURS: &[(&str, &str)] = &[("TTL", "36000")];

#[test]
fn a_window_that_the_ttl_has_reached_is_incomplete_even_if_it_is_empty() {
    let (case, this_hour) = (Case::on(&SHARED, TEN_HOURS), now() / HOUR * HOUR);
    let ago = |hours: i64| (this_hour - hours * HOUR).to_string();
    case.table.write([13, 2].map(|hours| Mutation::put("r", &format!("f:{hours}"), this_hour - hours * HOUR, "v")));
    let report = case.export(&["--from", &ago(14), "--to", &ago(11)]).report(1);
    assert!(report["failures"][0].as_str().unwrap().contains("the TTL of the family f"), "{report}");
    assert_eq!(each(&report["chunks"], "state"), ["incomplete"; 3]);
    assert_eq!(report["chunks"][0]["files"], serde_json::json!([]));
    case.ask("points", &[]).run().exits(0).says("are not archived, and their TTL");

    // Lifting the TTL brings nothing back.
    case.table.lift_ttl();
    case.export(&["--to", &ago(8)]).report(1);
    case.export(&["--to", &ago(0)]).report(0);
    assert_eq!(case.states()[6..], ["complete"; 8]);
    case.import(&case.new_table()).args(["--dry-run"]).run().exits(1).says("is incomplete");
}

#[test]
fn a_new_table_has_the_ttl_unless_that_would_hide_cells_and_sends_none_on() {
    let (case, this_hour) = (Case::on(&SHARED, &[("TTL", "36000"), ("REPLICATION_SCOPE", "1")]), now() / HOUR * HOUR);
    case.table.write([13, 2].map(|hours| Mutation::put("r", &format!("f:{hours}"), this_hour - hours * HOUR, "v")));
    case.export(&[]).report(1);
    let (young, all) = (case.new_table(), case.new_table());
    case.import(&young).args(["--from", "8 hours ago"]).run().exits(0).says("without the saved REPLICATION_SCOPE");
    let family = &young.families()["f"];
    assert_eq!((young.visible().count, &family["TTL"][..], &family["REPLICATION_SCOPE"][..]), (1, "36000", "0"));
    case.import(&all).run().exits(1).says("gets no TTL");
    assert_eq!(all.visible().count, 2);
}

#[test]
fn cells_that_a_ttl_would_hide_are_refused_before_any_is_written() {
    let (case, target) = (Case::with(hourly(0..2)), Case::on(&SHARED, TEN_HOURS).table);
    case.export_until(2).report(0);
    let unpacked = scratch();
    tar(&unpacked, &["-xzf", &case.file(7)]);
    for source in [case.archive(), unpacked.join(chunk(7)).display().to_string()] {
        case.import_from(&source, &target).run().exits(3).says("would hide cells").says("TTL => 'FOREVER'");
    }
    assert_eq!(target.raw(ALWAYS).count, 0);
}

#[test]
fn a_cell_whose_own_ttl_has_run_out_can_be_brought_back() {
    // It lives long enough to be archived, however busy the machine is, or the test says so.
    let (case, expiry) = (Case::with([]), now() + 12_000);
    case.table.write([Mutation::put("r", "f:q", hour(0), "v").with_ttl(expiry - hour(0))]);
    let cells = case.export(&["--from", &hour(0).to_string(), "--to", &hour(1).to_string()]).report(0)["cells"].take();
    assert_eq!(cells, 1, "it expired before the export");
    testkit::wait_until("the cell has expired", || now() > expiry);
    let copy = case.new_table();
    case.import(&copy).run().exits(3).says("--cell-ttl drop");
    case.import(&copy).args(["--cell-ttl", "keep"]).report(0);
    assert_eq!(copy.visible().count, 0);
    case.import(&copy).args(["--cell-ttl", "drop"]).report(0);
    assert_eq!(copy.visible().count, 1);
    // Others like it may have been in an hour that is as old.
    case.export(&["--from", &hour(-1).to_string(), "--to", &hour(0).to_string()]).run().exits(1).says("of their own");
}
