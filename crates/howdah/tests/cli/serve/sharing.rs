//! The limits that all jobs share.

use std::time::{Duration, Instant};

use testkit::FileSpec;

use super::{Site, job, total};
use crate::spot::{Spot, pair};

#[test]
fn a_mirror_and_a_repository_share_one_bandwidth() {
    let (source, mirror) = pair(&[]);
    source.write("a", FileSpec::new(1 << 20));
    let jobs =
        [("a", mirror), ("b", Spot::local())].map(|(name, to)| job(name, &source, &to, "schedule = \"every 1d\""));
    let site =
        Site::new(&(jobs.concat() + "[serve]\nbandwidth = { \"00:00\" = \"512KiB\", \"12:00\" = \"512 KiB/s\" }"));
    let (began, served) = (Instant::now(), site.serve());
    ["a", "b"].iter().for_each(|name| _ = served.wait_for_backups(name, 1));
    assert!(began.elapsed() > Duration::from_millis(3800), "{:?}", began.elapsed());
}

#[test]
fn a_jobs_own_bandwidth_holds_for_its_verify_and_its_scheduled_drill() {
    let (source, repository) = (Spot::local(), Spot::local());
    source.write("a", FileSpec::new(1 << 20));
    let site = Site::new(&job("a", &source, &repository, ""));
    site.howdah(&["backup", "a"]).report(0);
    site.write(&job("a", &source, &repository, "drill_schedule = \"every 1d\"\nbandwidth = \"512KiB\""));
    let verify = || _ = site.howdah(&["verify", "a"]).report(0);
    let drill = || _ = site.serve().wait_for("a", |job| total(job, "drill", "done") == 1);
    for work in [&verify as &dyn Fn(), &drill] {
        let began = Instant::now();
        work();
        assert!(began.elapsed() > Duration::from_millis(1800), "{:?}", began.elapsed());
    }
}
