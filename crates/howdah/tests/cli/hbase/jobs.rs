//! An archive as a job: `check`, `serve` and `status`.

use testkit::{Mutation, wait_until};

use super::*;
use crate::serve::{NEVER, Site, total};

fn job(name: &str, case: &Case, more: &str) -> String {
    format!("[job.{name}]\nsource = {:?}\ntarget = {:?}\n{more}\n", case.url(&case.table), case.destination)
}

#[test]
fn the_service_archives_drills_and_prunes_and_alerts_before_cells_expire() {
    let (case, this_hour) = (Case::on(&SHARED, &[("TTL", "36000")]), now() / HOUR * HOUR);
    case.table.write([8, 7, 1].map(|hours| Mutation::put("r", &format!("f:{hours}"), this_hour - hours * HOUR, "v")));
    // A cluster's name stands for the ZooKeeper of its configuration.
    let configuration = |more: &str| {
        let job = job("a", &case, &format!("archive = {{ chunk = \"1h\" }}\nkeep = {{ within = \"3h\" }}\n{more}"));
        let job = job.replace(&SHARED.hbase_url(""), "hbase://prod/");
        format!(
            "[cluster.prod]\nconf = {:?}\n{job}[serve]\non_alert = 'echo $HOWDAH_EVENT >> told'\n",
            SHARED.conf_dir()
        )
    };
    let site = Site::new(&configuration(&format!("schedule = {NEVER:?}")));
    site.howdah(&["hbase", "export", "a", "--to", &(this_hour - 7 * HOUR).to_string()]).report(0);
    assert!(site.howdah(&["status"]).run().exits(1).stdout.contains("are not archived"));

    let served = site.serve();
    wait_until("the alert has come", || site.read("told") == "expiring\n");
    assert_eq!(case.table.visible().count, 3);
    served.reload(&configuration("schedule = \"every 1h\"\nrpo = \"12h\""));
    served.wait_for_backups("a", 1);
    wait_until("the alert has ended", || site.read("told") == "expiring\nrecovery\n");
    assert_eq!(site.status("a")["objective"], "met");
    let points = site.points("a");
    assert_eq!(each(&points.into(), "cells")[..3], [0, 0, 1]);

    served.reload(&configuration("schedule = \"every 1h\"\ndrill_schedule = \"every 1d\""));
    let job = served.wait_for("a", |job| total(job, "drill", "done") > 0);
    let words = shlex::split(job["point"]["restore"].as_str().unwrap()).unwrap();
    howdah(&words[1..]).report(0);
    assert!(SHARED.hbase().table(&format!("{}_restored", case.table.name)).exists());
    served.stop().exits(0);
}

#[test]
fn check_tries_the_table_the_archive_and_the_ttl() {
    let (case, old) = (Case::on(&SHARED, &[("TTL", "36000")]), Case::with([]));
    let missing = Case::named(&SHARED, "none");
    std::fs::create_dir_all(format!("{}/2021-01-02", old.archive())).unwrap();
    std::fs::write(old.file(7), "").unwrap();
    let check = |case: &Case, more: &str, code| {
        let report = Site::new(&job("a", case, &format!("archive = {{}}\n{more}"))).howdah(&["check"]).report(code);
        let findings = report["jobs"][0]["findings"].as_array().unwrap().iter();
        Vec::from_iter(
            findings.map(|it| format!("{} {}", it["need"].as_str().unwrap(), it["result"].as_str().unwrap())),
        )
        .join(", ")
    };
    assert_eq!(check(&case, "schedule = '@hourly'", 0), "read ok, archive ok, ttl ok, write ok");
    assert_eq!(check(&case, "schedule = 'every 5h'", 0), "read ok, archive ok, ttl note, write ok");
    assert_eq!(check(&case, "schedule = '0 8-20 * * *'", 1), "read ok, archive ok, ttl failed, write ok");
    assert_eq!(check(&old, "", 1), "read ok, archive failed, write ok");
    assert_eq!(check(&missing, "", 1), "read failed, write ok");
    assert!(!Path::new(&case.destination).exists());

    for (more, words) in [
        ("archive = { chunks = '1h' }", "chunks"),
        ("archive = { tz = 'Nowhere' }", "no time zone"),
        ("archive = {}\nkey_file = 'key'", "has no `key_file`"),
        ("archive = {}\nkeep = { daily = 7 }", "only copy"),
    ] {
        Site::new(&job("a", &case, more)).howdah(&["check"]).run().exits(2).says(words);
    }
    // Two tables may share a destination, on HDFS too.
    let [a, b] = [case, old].map(|it| Case { destination: SHARED.url("/archives"), ..it });
    Site::new(&(job("a", &a, "archive = {}") + &job("b", &b, "archive = {}"))).howdah(&["check"]).report(0);
}
