//! The status page, in a real browser.

use std::process::Command;

use nix::sys::signal::Signal;
use testkit::{Browser, FileSpec, wait_until};

use super::http::{ODD_NAME, TOKEN, odd_job, with_token};
use super::{Site, job};
use crate::command::howdah;
use crate::spot::{Spot, pair};

/// Returns once the page has drawn an answer that is at least a second newer.
fn wait_for_a_refresh(browser: &Browser) {
    let before = browser.texts("#clock");
    wait_until("the page has refreshed", || browser.texts("#clock") != before);
}

#[test]
fn trouble_comes_first_and_names_stay_text() {
    let (source, mirror) = pair(&["a"]);
    let fine = job("fine", &source, &mirror, "schedule = \"every 1d\"\nrpo = \"1h\"");
    let (served, browser) = (with_token(&(fine + &odd_job()), "").serve(), Browser::start());
    browser.open(&served.url.replace("://", &format!("://anyone:{TOKEN}@")));
    browser.sees(".jobs .badge", "OK");
    browser.sees(".troubles", "The last backup was incomplete");
    assert_eq!(browser.texts(".jobs a"), [ODD_NAME, "fine"]);
    assert_eq!(browser.texts(".jobs .badge"), ["No point", "OK"]);
    browser.sees("#loss h1", &format!("everything in {ODD_NAME}, and "));
    assert_eq!(browser.run("return document.title"), "(1) howdah");

    browser.type_in("#search", "FINE");
    assert_eq!(browser.texts(".jobs a"), ["fine"]);
    browser.type_in("#search", &"\u{e003}".repeat(4)); // Backspace.
    browser.click("[data-filter='Need attention']");
    assert_eq!(browser.texts(".jobs a"), [ODD_NAME]);

    browser.click(".jobs a");
    browser.sees("#standing h1", ODD_NAME);
    browser.sees(".paths code", ODD_NAME);
    browser.sees("#restore", "This point is incomplete");
    assert_eq!(browser.texts(".runs [data-label=failed]"), ["1"]);
    assert_eq!(browser.texts(".chart .bar.warn").len(), 2);
    assert_eq!(browser.texts("main img"), [""; 0]);
    browser.resize(360, 800);
    assert_eq!(browser.run("return document.documentElement.scrollWidth <= innerWidth"), true);
    assert_eq!(browser.complaints(), [""; 0]);
}

#[test]
fn the_command_of_a_chosen_point_outlasts_refreshes_and_restores_it() {
    let (source, mirror) = pair(&["first"]);
    let with = |more| job("it's", &source, &mirror, more);
    let site = Site::new(&with(""));
    site.howdah(&["backup", "it's"]).run().exits(0);
    source.clone().with(&["second"]);
    site.howdah(&["backup", "it's"]).run().exits(0);
    let (served, browser) = (site.serve(), Browser::start());
    let names = Vec::from_iter(site.points("it's").iter().map(|point| point["name"].as_str().unwrap().to_owned()));
    browser.open(&format!("{}/#job=it's", served.url));
    browser.sees("#command", &names[1]);
    browser.click(&format!(".choices [data-point='{}']", names[0]));
    browser.sees("#restore", "There is a newer complete point");
    browser.click("[data-copy]");

    served.reload(&with("schedule = \"every 2s\""));
    browser.sees(".runs td", "done");
    wait_until("the page has a newer point", || browser.texts(".choices button").len() > 2);
    wait_for_a_refresh(&browser);
    let selected = browser.run("return getSelection().toString()");
    assert_eq!(browser.complaints(), [""; 0]);
    served.stop().exits(0);

    // The shell finds howdah by its name, in the surroundings that the other tests give it.
    let usual = howdah([""; 0]).0;
    let mut shell = Command::new("/bin/sh");
    shell.env_clear().envs(usual.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell.env("PATH", std::path::Path::new(usual.get_program()).parent().unwrap());
    testkit::setup::run(shell.args(["-c", selected.as_str().unwrap()]));
    assert_eq!(source.parent().join("tree-restored-1").files(), ["first"]);
}

#[test]
fn a_job_is_not_shown_as_fine_when_its_target_is_empty_or_cannot_be_listed() {
    let (source, repository) = (pair(&["a"]).0, Spot::local());
    let served = Site::new(&job("a", &source, &repository, "schedule = \"every 1d\"\nrpo = \"1h\"")).serve();
    let known = served.wait_for("a", |job| job["objective"] == "met");
    std::fs::rename(repository.on_disk(), repository.parent().join("aside").on_disk()).unwrap();
    let browser = Browser::start();
    let open = || ["about:blank", &format!("{}/#job=a", served.url)].into_iter().for_each(|url| browser.open(url));
    std::os::unix::fs::symlink(repository.on_disk(), repository.on_disk()).unwrap();
    open();
    browser.sees("#standing .notice", "symbolic links");
    browser.sees("#standing .badge", "Unconfirmed");
    browser.sees("#command", known["point"]["name"].as_str().unwrap());
    std::fs::remove_file(repository.on_disk()).unwrap();
    open();
    browser.sees("#standing .badge", "No point");
}

#[test]
fn progress_is_live_and_a_silent_service_is_not_taken_for_a_healthy_one() {
    let (source, _) = pair(&[]);
    source.write("a", FileSpec::new(64 << 20));
    let slow = job("slow", &source, &Spot::local(), "schedule = \"every 1d\"\nbandwidth = \"256KiB\"");
    let (browser, served) = (Browser::start(), Site::new(&slow).serve());
    browser.open(&served.url);
    let done = || browser.texts(".progress div").into_iter().find(|text| text.contains(" of 64.0 MiB"));
    browser.sees(".progress", " of 64.0 MiB");
    let before = done();
    wait_until("more is done", || done().is_some_and(|now| Some(now) != before));

    served.running.signal(Signal::SIGSTOP);
    browser.sees("body.stale #contact", "it does not answer");
    served.running.signal(Signal::SIGCONT);
    wait_until("the page is current again", || browser.texts("body.stale, #contact strong").is_empty());
    served.kill();
    browser.sees("body.stale #contact", "No contact with howdah");
    assert_eq!(browser.run("return document.title"), "No contact · howdah");
}
