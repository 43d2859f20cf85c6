//! The log between points, and the stretches that it cannot show.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use testkit::{HBase, Marker, Mutation, wait_until};

use super::super::{Case, SHARED, fresh_name, scratch};
use super::{files_below, impatient, moment};
use crate::serve::{NEVER, Site};

fn job(case: &Case) -> String {
    format!("[job.t]\nsource = '{}'\ntarget = '{}'\nschedule = '{NEVER}'\n", case.url(&case.table), case.destination)
}

impl Case<'_> {
    fn wait_for_the_log(&self) {
        let now = moment();
        wait_until("the log is stored", || {
            let points = self.of_the_points("points", &[]).report(0);
            points.as_array().unwrap().last().unwrap()["tables"][0]["log_until"].as_str() > Some(&now)
        });
    }
}

#[test]
fn a_job_follows_the_log_and_closes_a_gap_with_a_point() {
    let case = Case::on(&SHARED, &[]);
    let job = job(&case);
    let checked = Site::new(&job).howdah(&["check"]).run();
    assert!(checked.exits(0).stdout.contains("add continuous = true"), "{}", checked.stdout);
    let files =
        format!("[job.f]\nsource = '{}'\ntarget = '{}'\n", SHARED.url("/hbase"), scratch().join("files").display());
    let misses_tables = |jobs: &str| Site::new(jobs).howdah(&["check"]).run().stdout.contains("consistent tables");
    assert!(misses_tables(&files) && !misses_tables(&(files.clone() + &job)));
    let served = Site::new(&(job + "continuous = true")).serve();
    served.wait_for_backups("t", 1);
    case.table.write([Mutation::put("a", "f:q", 1, "first")]);
    let (rows, before) = (case.table.rows(), moment());
    case.table.truncate();
    wait_until("there is a new point", || served.site.points("t").len() == 2);
    case.table.write([Mutation::put("b", "f:q", 1, "second")]);
    case.table.bulk_load([Mutation::put("c", "f:q", 1, "loaded")]);
    case.wait_for_the_log();
    served.kill();

    assert!(case.of_the_points("points", &[]).run().stdout.contains("GAP after that: "));
    assert_eq!(case.restored(&["--at", &before]).0.rows(), rows);
    assert!(case.last_gap().contains("truncated"));
    assert_eq!(case.restored(&[]).0.rows(), case.table.rows());
}

#[test]
fn the_log_ends_where_a_table_is_truncated_or_it_may_have_been_deleted() {
    let case = Case::with([Mutation::put("a", "f:q", 1, "saved")]);
    case.back_up().report(0);
    case.table.write([Mutation::put("b", "f:q", 1, "logged")]);
    let (rows, before) = (case.table.rows(), moment());
    case.table.truncate();
    assert!(case.back_up().report(0)["alert"].as_str().unwrap().contains("has shrunk"));
    assert_eq!(case.restored(&["--at", &before]).0.rows(), rows);

    let conf = scratch();
    let setting = "<property><name>hbase.master.logcleaner.ttl</name><value>1</value></property>";
    std::fs::write(conf.join("hbase-site.xml"), format!("<configuration>{setting}</configuration>")).unwrap();
    case.back_up().env([("HBASE_CONF_DIR", conf)]).report(0);
    let points = case.of_the_points("points", &[]).report(0);
    let gap = |point: usize| points[point]["tables"][0]["gap"].as_str().unwrap_or_default();
    assert!(gap(0).contains("truncated") && gap(1).contains("logcleaner.ttl"), "{points}");
}

#[test]
fn so_it_does_at_a_change_of_schema_and_at_a_truncated_region() {
    let case = Case::on(&SHARED, &[("TTL", "2000000000")]);
    case.back_up().report(0);
    case.table.lift_ttl();
    case.back_up().report(0);
    assert!(case.last_gap().contains("altered"));
    case.table.truncate_region();
    case.back_up().report(0);
    assert!(case.last_gap().starts_with("a region of"));
}

#[test]
fn a_table_that_skips_the_log_has_only_its_points() {
    let case = Case::named(&SHARED, &fresh_name());
    case.table.create(&[("f", &[])], &[], &[("DURABILITY", "SKIP_WAL")]);
    case.back_up().run().exits(0).says("skip the log");
    let at = moment();
    case.back_up().report(0);
    let planned = case.restore(&case.new_table(), &["--at", &at, "--dry-run"]).report(0);
    assert!(planned["tables"][0]["short"].as_str().unwrap().contains("skip the log"), "{planned}");
}

#[test]
#[ignore = "is slow"]
fn a_job_keeps_every_write_while_logs_roll_and_a_damaged_last_record_costs_only_itself() {
    let (case, is_over) = (Case::on(&SHARED, &[]), &AtomicBool::new(false));
    let served = Site::new(&(job(&case) + "continuous = true")).serve();
    served.wait_for_backups("t", 1);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            (0..).take_while(|it| !is_over.load(Relaxed) && case.table.try_put(&format!("w{it}"), true)).count()
        });
        for _ in 0..60 {
            std::thread::sleep(std::time::Duration::from_millis(250));
            SHARED.hbase().roll_logs();
        }
        is_over.store(true, Relaxed);
    });
    let rows = case.table.rows();
    case.wait_for_the_log();
    case.table.write([Mutation::put("last", "f:q", 1, "v")]);
    case.wait_for_the_log();
    served.kill();
    assert_eq!(case.restored(&[]).0.rows(), case.table.rows());

    let tails = std::fs::read_dir(format!("{}/tails", case.destination)).unwrap().map(|it| it.unwrap().path());
    let [tail] = &Vec::from_iter(tails)[..] else { panic!("there has been a gap") };
    let last = tail.join(std::fs::read_dir(tail).unwrap().count().to_string());
    std::fs::remove_file(&last).and(std::fs::write(&last, "damaged")).unwrap();
    let table = case.new_table();
    case.restore(&table, &[]).run().exits(1).says("damaged");
    assert!(rows.len() > 100 && table.rows().into_iter().filter(|(row, _)| row != "last").eq(rows));
    case.of_the_points("drill", &[]).report(1);
}

#[test]
#[ignore = "starts a cluster of its own"]
fn a_log_that_the_master_has_deleted_sooner_than_usual_is_a_gap() {
    let cluster = impatient(HBase::V2_6_1, 1).property("hbase.master.logcleaner.ttl", 0).start();
    let (case, other) = (Case::on(&cluster, &[]), Case::on(&cluster, &[]).table);
    let roll = || {
        std::thread::sleep(std::time::Duration::from_secs(3));
        cluster.hbase().roll_logs();
    };
    let lose_a_log = || {
        case.table.write([Mutation::put("a", "f:q", 1, "unread")]);
        case.table.flush();
        let open = files_below(&cluster, "/hbase/WALs").into_iter().filter(|it| !it.ends_with("meta"));
        let name = open.filter_map(|it| Some(it.rsplit_once('.')?.1.to_owned())).max().unwrap();
        roll();
        let is_there = |top| files_below(&cluster, top).iter().any(|it| it.ends_with(&name));
        wait_until("the log is deleted", || !is_there("/hbase/WALs") && !is_there("/hbase/oldWALs"));
        case.back_up().report(0);
        case.last_gap()
    };
    cluster.hbase().table("hbase:namespace").flush();
    case.back_up().report(0);
    assert!(lose_a_log().contains("is gone"));

    // The other table keeps the log that howdah knows, and the one after it comes and goes.
    other.write([Mutation::put("a", "f:q", 1, "unflushed")]);
    roll();
    case.back_up().report(0);
    assert_eq!(case.last_gap(), "");
    other.write([Mutation::put("b", "f:q", 1, "unflushed")]);
    roll();
    assert!(lose_a_log().contains("deleted unread"));
}

#[test]
fn rows_that_depend_on_a_flush_or_a_compaction_are_named() {
    let (case, put) = (Case::on(&SHARED, &[]), |row, time| Mutation::put(row, "f:q", time, "v"));
    case.table.write([put("plain", 1), put("surplus", 1), Mutation::delete("covered", "f", 9, Marker::Family)]);
    case.back_up().report(0);
    case.table.write([put("plain", 2), put("surplus", 2)]);
    case.table.compact();
    case.table.write([put("covered", 5), Mutation::delete("surplus", "f:q", 2, Marker::Version)]);
    let (rows, at, restored) = (case.table.rows(), moment(), case.new_table());
    case.back_up().report(0);
    let report = case.restore(&restored, &["--at", &at]).report(1);
    assert_eq!(report["tables"][0]["doubted"], serde_json::json!(["covered", "surplus"]));
    assert_eq!((&restored.rows()["plain"], restored.families()), (&rows["plain"], case.table.families()));
}
