//! Signals, crashes and a lost history.

use std::fs;

use serde_json::Value;
use testkit::FileSpec;

use super::{NEVER, Served, Site, job};
use crate::backups::snapshots;
use crate::command::SLOW_FILE;
use crate::spot::{Spot, pair};

const DAILY: &str = "schedule = \"every 1d\"\nrpo = \"1h\"";

fn wait_until_copying(served: &Served) {
    served.wait_for("a", |job| job["running"][0]["bytes_planned"].as_u64() > Some(0));
}

#[test]
fn a_run_that_is_stopped_or_killed_is_made_again() {
    let (source, mirror) = pair(&[]);
    source.write("slow", FileSpec::new(SLOW_FILE));
    let site = Site::new(&job("a", &source, &mirror, &format!("{DAILY}\nbandwidth = \"8KiB\"")));
    let served = site.serve();
    wait_until_copying(&served);
    assert!(site.howdah(&["status"]).run().exits(1).stdout.contains("running"));
    site.howdah(&["serve", "--listen", "0"]).run().exits(3).says("another `howdah serve`");
    assert!(!served.stop().exits(0).stderr.contains("failure"));
    assert!(!mirror.join(".howdah").is_staging());

    let served = site.serve();
    wait_until_copying(&served);
    served.kill();
    site.write(&job("a", &source, &mirror, DAILY));
    let served = site.serve();
    served.wait_for_backups("a", 1);
    let runs = served.get("/api/runs?job=a");
    let verdicts = Vec::from_iter(runs.as_array().unwrap().iter().map(|run| run["verdict"].clone()));
    assert_eq!(verdicts, ["done", "interrupted", "interrupted"]);
    mirror.join("slow").assert_has_bytes_of(&source.join("slow"));
    assert_eq!(snapshots(&source).len(), 1);
}

#[test]
fn a_history_that_is_lost_or_damaged_loses_no_point() {
    let (source, mirror) = pair(&["a"]);
    let site = Site::new(&job("a", &source, &mirror, DAILY));
    let served = site.serve();
    let point = served.wait_for_backups("a", 1)["point"].take();
    served.stop().exits(0);
    site.write(&job("a", &source, &mirror, &format!("schedule = \"{NEVER}\"\nrpo = \"1h\"")));
    let harms: [&dyn Fn(); 2] = [&|| fs::write(site.path("howdah.state/history.sqlite"), [7; 9000]).unwrap(), &|| {
        fs::remove_dir_all(site.path("howdah.state")).unwrap()
    }];
    for harm in harms {
        harm();
        assert_eq!(site.howdah(&["status"]).report(0)["jobs"][0]["point"], point);
        let served = site.serve();
        assert_eq!(served.wait_for("a", |job| job["objective"] == "met")["point"], point);
        served.stop().exits(0);
    }
}

#[test]
fn a_reload_takes_a_good_file_and_a_bad_one_leaves_the_old_running() {
    let (source, mirror) = pair(&["a"]);
    let first = job("a", &source, &mirror, "schedule = \"every 1s\"\nkeep = { last = 1 }");
    let served = Site::new(&first).serve();
    for (bad, words) in [
        (format!("{first}shedule = 1"), "line 6"),
        (String::new(), "no jobs"),
        (first.replace("every 1s", "often"), "no schedule"),
        (format!("{first}[serve]\nstate = \"other\""), "restart"),
    ] {
        served.reload(&bad);
        let error = served.get("/api/status")["configuration_error"].take();
        assert!(error.as_str().unwrap().contains(words), "{error}");
    }
    served.wait_for_backups("a", super::total(&served.job("a"), "backup", "done") + 1);
    served.reload(&job("b", &source, &Spot::local(), DAILY));
    served.wait_for_backups("b", 1);
    assert_eq!([served.job("a"), served.get("/api/status")["configuration_error"].take()], [Value::Null, Value::Null]);
}
