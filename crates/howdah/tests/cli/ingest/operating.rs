//! An ingest as a table of `howdah.toml`: the service, `status`, the page, the metrics and `check`.

use std::fs;

use serde_json::Value;
use testkit::{Browser, wait_until};

use super::{files_under, numbered};
use crate::clusters::NEAR;
use crate::serve::{Served, Site};
use crate::spot::Spot;

fn table(more: &str) -> String {
    format!(
        "[ingest.logs]\ndata = 'data'\nhttp = 0\nspool = 'spool'\nsettle = 0\nroll_interval = '100ms'\nto = ['up/%Y', '<b>/%Y']\n{more}\n"
    )
}

fn wait_for(served: &Served, holds: impl Fn(&Value) -> bool) -> Value {
    let mut ingest = Value::Null;
    wait_until("the ingest is as expected", || {
        ingest = served.get("/api/status")["ingests"][0].take();
        holds(&ingest)
    });
    ingest
}

fn post(served: &Served, numbers: std::ops::Range<u64>) {
    let ingest = wait_for(served, |ingest| ingest["is_running"] == true);
    let request = minreq::post(format!("http://{}", ingest["listening"]["http"].as_str().unwrap()));
    assert_eq!(request.with_body(numbered(numbers).to_string()).send().unwrap().status_code, 200);
}

#[test]
fn backlog_and_age_show_in_status_on_the_page_and_in_the_metrics() {
    let site = Site::new(&table(""));
    super::put(&site.path("spool/file"), "text");
    fs::write(site.path("<b>"), "").unwrap();
    let (served, browser) = (site.serve(), Browser::start());
    post(&served, 0..7);
    wait_for(&served, |ingest| {
        let [up, down] = [0, 1].map(|at| &ingest["destinations"][at]);
        up["oldest"].is_null() && down["events"] == 7 && down["files"] == 1 && down["age_seconds"].as_u64() >= Some(1)
    });

    let told = site.howdah(&["status", "logs"]).run();
    let rows = Vec::from_iter(told.exits(1).stdout.lines().map(|line| Vec::from_iter(line.split_whitespace())));
    assert!(
        rows[1][2..] == ["0", "0", "0", "B", "-"] && rows[2][2..4] == ["7", "1"] && rows[2].contains(&"FAILING:"),
        "{told:?}"
    );
    let metrics = minreq::get(format!("{}/metrics", served.url)).send().unwrap();
    let metric = |name: &str| {
        let series = format!("howdah_ingest_{name}{{ingest=\"logs\",destination={:?}}} ", site.path("<b>"));
        metrics.as_str().unwrap().lines().find_map(|line| line.strip_prefix(&series)?.parse::<f64>().ok()).unwrap()
    };
    assert!(
        ["backlog_events", "backlog_files", "destination_failed"].map(metric) == [7.0, 1.0, 1.0]
            && metric("backlog_age_seconds") >= 1.0
    );
    browser.open(&served.url);
    browser.sees(".ingest .troubles", "/<b>: it is not a directory");
    assert_eq!(browser.texts(".ingest .badge"), ["OK", "Failing"]);
    browser.sees("#ingests", "7 events and 1 file");
    assert_eq!(
        browser.run("return [document.title, document.getElementById('tools').offsetHeight]"),
        serde_json::json!(["(1) howdah", 0])
    );
    assert_eq!(browser.complaints(), [""; 0]);

    fs::remove_file(site.path("<b>")).unwrap();
    wait_for(&served, |ingest| {
        ingest["destinations"][1]["oldest"].is_null() && ingest["destinations"][1]["error"].is_null()
    });
    site.howdah(&["status"]).run().exits(0);
    served.stop().exits(0);
    assert!(site.howdah(&["status"]).run().exits(1).stdout.contains("NOT RUNNING"));
}

#[test]
fn a_reload_starts_anew_only_an_ingest_that_has_changed() {
    let site = Site::new(&table(""));
    fs::create_dir(site.path("spool")).unwrap();
    let served = site.serve();
    post(&served, 0..1);
    let listening = wait_for(&served, |_| true)["listening"].take();
    served.reload(&table("# A remark."));
    served.reload(&table("format = 'xml'"));
    assert!(served.log().contains(r#"ingest "logs": format "xml": write text"#));
    assert_eq!(wait_for(&served, |_| true)["listening"], listening);
    served.reload(&table("format = 'json'"));
    post(&served, 1..2);
    served.stop().exits(0);
    let files = files_under(&site.path("up"));
    assert!(files.len() == 2 && files[1].extension().unwrap() == "jsonl", "{files:?}");
}

#[test]
fn check_tries_each_destination_and_leaves_nothing() {
    let spot = Spot::on(&NEAR);
    let site = Site::new(&format!("[ingest.logs]\ndata = 'data'\navro = 4141\nto = ['{}/%Y']\n", spot.url));
    assert_eq!(site.howdah(&["check"]).report(0)["ingests"][0]["result"], "ok");
    assert!(spot.parent().files().is_empty() && !spot.exists() && !site.path("data").exists());
    let told = site.howdah(&["check", "logs"]).as_user("stranger").run();
    assert!(told.exits(1).stdout.contains("ingest logs") && told.stdout.contains("Permission denied"), "{told:?}");
    site.write("[ingest.logs]\ndata = 'data'\navro = 4141\nto = ['to']\nroll_sise = '1MiB'\n");
    site.howdah(&["check"]).run().exits(2).says("did you mean \"roll_size\"");
    fs::create_dir(site.path("in")).unwrap();
    site.write("[ingest.a]\ndata = 'a'\nspool = 'in'\nto = ['x']\n[ingest.b]\ndata = 'in/b'\navro = 1\nto = ['y']\n");
    site.howdah(&["check"]).run().exits(2).says("is in the spool of");
}
