//! `howdah status`, as a monitor uses it.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use super::{Site, job};
use crate::backups::snapshots;
use crate::spot::{Spot, pair};

#[test]
fn it_goes_by_the_newest_complete_point_that_the_target_has() {
    let (source, mirror) = pair(&["a"]);
    let with_rpo =
        |rpo| job("a", &source, &mirror, &format!("rpo = \"{rpo}\"")) + &job("b", &source, &Spot::local(), "");
    let site = Site::new(&with_rpo("1h"));
    let lines = |code| {
        let ended = site.howdah(&["status"]).run();
        let words = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
        Vec::from_iter(ended.exits(code).says("is not running").stdout.lines().skip(1).map(words))
    };
    assert_eq!(lines(1), ["a no point 1h MISSED - - -", "b no point - - - - -"]);
    site.howdah(&["backup", "a"]).run().exits(0);
    assert!(lines(0)[0].ends_with("1h met - - -"));
    assert_eq!(site.status("a")["point"]["time"], site.points("a")[0]["time"]);

    site.write(&with_rpo("1s"));
    testkit::wait_until("the point is too old", || site.status("a")["objective"] == "missed");
    assert!(lines(1)[0].contains("1s MISSED"));
    site.howdah(&["status", "b"]).run().exits(0);

    site.write(&with_rpo("1h"));
    let served = site.serve();
    served.wait_for("a", |job| job["objective"] == "met");
    mirror.judge.delete_snapshot(&mirror.path, &snapshots(&mirror)[0]);
    assert_eq!(site.howdah(&["status"]).report(1)["jobs"][0]["objective"], "missed");
}

#[test]
fn a_target_that_hangs_gets_a_monitor_its_answer_in_time() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let job = |n| format!("[job.j{n}]\ntarget = \"hdfs://{}/{n}\"\nrpo = \"1h\"\n", silent.local_addr().unwrap());
    let (site, began) = (Site::new(&String::from_iter((0..100).map(job))), Instant::now());
    let ended = site.howdah(&["status", "--timeout", "1s"]).run();
    assert_eq!(ended.exits(1).stdout.matches("it does not answer").count(), 100);
    assert!(began.elapsed() < Duration::from_secs(50));
}

#[test]
fn a_new_job_in_a_repository_that_others_use_has_no_point_and_no_error() {
    let repository = Spot::local();
    let [old, new] = ["old", "new"].map(|name| job(name, &Spot::local().with(&["a"]), &repository, ""));
    let site = Site::new(&(old + &new));
    site.howdah(&["backup", "old"]).run().exits(0);
    let status = site.status("new");
    assert!(status["point"].is_null() && status["target_error"].is_null(), "{status}");
}
