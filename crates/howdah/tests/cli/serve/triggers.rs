//! Each thing that starts a run, on real clusters.

use jiff::{Timestamp, ToSpan};
use serde_json::Value;
use testkit::FileSpec;

use super::{NEVER, Site, job, total};
use crate::backups::{ASPECTS, snapshot, snapshots};
use crate::spot::{Spot, pair};

#[test]
fn a_cron_schedule_makes_points_at_its_slots_and_applies_the_retention() {
    let (source, mirror) = pair(&["d/a"]);
    let more = "schedule = \"*/2 * * * * *\"\nzone = \"Asia/Kathmandu\"\nkeep = { last = 2 }";
    let served = Site::new(&job("a", &source, &mirror, more)).serve();
    let next = served.wait_for_backups("a", 3)["next"]["backup"].as_str().unwrap().parse::<Timestamp>().unwrap();
    assert_eq!(next.as_millisecond() % 2000, 0);
    let site = served.site.clone();
    site.howdah(&["pause", "a"]).run().exits(0);
    let last = served.wait_for("a", |job| job["is_paused"] == true && job["running"] == Value::from(Vec::<u8>::new()));
    served.stop().exits(0);
    let name = last["point"]["name"].as_str().unwrap();
    assert_eq!((snapshots(&mirror).len(), &site.points("a")[1]["name"]), (2, &name.into()));
    snapshot(&source, name).join("d").describe().assert_same(&snapshot(&mirror, name).join("d").describe(), ASPECTS);
}

#[test]
fn a_job_runs_when_its_data_is_ready_and_another_runs_after_it() {
    let ((source, mirror), repository) = (pair(&["old"]), Spot::local());
    let ready = format!("ready = \"{}/%Y/%m/%d/_SUCCESS\"\nzone = \"UTC\"\nready_timeout = \"1s\"", source.path);
    let jobs = job("a", &source, &mirror, &ready) + &job("b", &source, &repository, "after_job = \"a\"");
    let served = Site::new(&jobs).serve();
    testkit::wait_until("it says that the data is late", || served.log().contains("late_data"));
    assert!(served.site.howdah(&["status", "a"]).run().exits(0).stdout.contains("_SUCCESS is LATE"));
    assert!(!mirror.exists() && !repository.exists());

    let day = (Timestamp::now() - 24.hours()).strftime("%Y/%m/%d").to_string();
    source.write(&format!("{day}/part"), FileSpec::new(10));
    source.write(&format!("{day}/_SUCCESS"), FileSpec::new(0));
    served.wait_for_backups("b", 1);
    assert_eq!(["a", "b"].map(|name| total(&served.job(name), "backup", "done")), [1, 1]);
    mirror.join(&day).assert_has_bytes_of(&source.join(&day));
    let restored = Spot::local();
    served.site.howdah(&["restore", "b", "--to", &restored.url]).run().exits(0);
    restored.assert_has_bytes_of(&source);
}

#[test]
fn drills_and_prunes_run_on_their_own_schedules() {
    let ((source, mirror), scratch) = (pair(&["a"]), Spot::local());
    let more = |prunes| {
        let drills = format!("drill_schedule = \"every 1d\"\ndrill_sample = 5\ndrill_to = \"{}\"", scratch.url);
        job("a", &source, &mirror, &format!("keep = {{ last = 1 }}\n{drills}\nprune_schedule = \"{prunes}\""))
    };
    let site = Site::new(&job("a", &source, &mirror, ""));
    (0..3).for_each(|_| _ = site.howdah(&["backup", "a"]).report(0));
    site.write(&more(NEVER));
    let served = site.serve();
    let drill = served.wait_for("a", |job| total(job, "drill", "done") == 1)["last"]["drill"].take();
    assert_eq!((&drill["point"], &drill["counters"]["copied"]), (&site.points("a")[2]["name"], &1.into()));
    served.reload(&more("every 1s"));
    served.wait_for("a", |job| total(job, "prune", "done") > 0);
    assert_eq!((snapshots(&source).len(), snapshots(&mirror).len()), (1, 1));
}

#[test]
fn a_paused_job_waits_until_it_is_resumed() {
    let (source, mirror) = pair(&["a"]);
    let jobs = job("a b", &source, &mirror, "schedule = \"every 1h\"");
    let site = Site::new(&(jobs + &job("z", &source, &Spot::local(), "schedule = \"every 1s\"")));
    site.howdah(&["pause", "a b"]).run().exits(0).says("no service is running");
    site.howdah(&["pause", "a b", "c"]).run().exits(2).says("no job \"c\"");
    let served = site.serve();
    served.wait_for_backups("z", 2);
    assert!(site.howdah(&["status", "a b"]).run().stdout.contains("paused") && !mirror.exists());
    site.howdah(&["resume", "a b"]).run().exits(0);
    served.wait_for_backups("a b", 1);
}
