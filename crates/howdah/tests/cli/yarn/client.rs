//! What the client shows, and what becomes of an application when its client goes.

use super::*;
use crate::clusters::NEAR;
use crate::command::{assert_counts, howdah};
use crate::serve::{Site, job};

#[test]
fn ctrl_c_kills_the_application_and_leaves_nothing() {
    let (source, target) = (slow_tree(&YARN, 40), Spot::on(&NEAR));
    let application = slowly(&YARN, &source, &target);
    application
        .wait_until("the page showed progress", || page(&YARN, &application.id)["progress"].as_f64() > Some(0.0));
    application.client.signal(Signal::SIGINT);
    let (id, ended) = (application.id.clone(), application.wait());
    assert!(ended.as_report(130)["copied"].as_u64() < Some(40));
    assert_eq!(page(&YARN, &id)["finalStatus"], "KILLED");
    assert!(!target.join(LOCK).exists());
    ended.assert_nothing_is_left(&YARN);
}

#[test]
fn a_run_outlives_its_client_keeps_to_one_bandwidth_and_can_be_attached_to_before_and_after_its_end() {
    let (source, target) = (slow_tree(&YARN, 14), Spot::on(&NEAR));
    let application = Application::start(on_yarn(&YARN, copy(&source, &target), 3).args(["--bandwidth", "1MiB"]));
    application.wait_until("it had its workers", || !application.workers().is_empty());
    application.client.kill();
    let attach = || howdah(["attach", &application.id]).env(YARN.client_env()).as_user(USER).run();
    let attached = attach();
    let report = attached.says("/14 files, ").as_report(0);
    assert_counts(&report, [("copied", 14)]);
    assert!(report["seconds"].as_f64() > Some(13.0), "{report}");
    target.assert_copy_of(&source);
    assert_eq!(attach().as_report(0), report);
    howdah(["attach", "application_1_0001"]).env(YARN.client_env()).run().exits(2).says("knows no such run");
}

#[test]
fn a_queue_without_room_says_so_for_workers_and_for_a_master() {
    let (source, target) = (Spot::on(&YARN).with(&["a"]), Spot::on(&NEAR));
    let in_queue = |queue| on_yarn(&YARN, copy(&source, &target), 2).args(["--queue", queue]);
    let first = Application::start(in_queue("tiny"));
    first.wait_until("it had a master", || !containers(&first.id).is_empty());
    let second = Application::start(in_queue("tiny"));
    second.wait_until_it_says("waits for room in the queue");
    first.wait_until_it_says("the queue has room for 0 of 2 workers");
    for application in [second, first] {
        application.client.signal(Signal::SIGINT);
        application.wait().exits(130).assert_nothing_is_left(&YARN);
    }
    in_queue("unheard-of").run().exits(1).says("unknown queue").assert_nothing_is_left(&YARN);
}

#[test]
fn mistakes_are_named_before_anything_is_submitted() {
    let (source, target) = (Spot::on(&NEAR).with(&["a"]), Spot::on(&NEAR));
    let refused = |command: Howdah, words: &str| _ = command.run().exits(2).says(words);
    refused(copy(&source, &target).args(["--on", "yarn"]), "yarn-site.xml");
    refused(copy(&source, "here").args(["--on", "yarn"]), "it is on this host");
    refused(copy(&source, &target).args(["--workers", "3"]), "add --on yarn");
    refused(copy(&source, &target).args(["--on", "yarn", "--workers", "10001"]), "at most 10000");
    refused(howdah(["container", "master"]), "use --on yarn");
    refused(
        Site::new(&job("j", &source, &target, "on = \"yarn\"\nbefore = \"true\"")).howdah(&["backup", "j"]),
        "cannot run on YARN",
    );
    refused(Site::new(&job("j", &source, &target, "on = \"mesos\"")).howdah(&["backup", "j"]), "write yarn");
    assert!(!target.exists());
    Site::new(&job("j", &source, &target, "on = \"yarn\"")).howdah(&["backup", "j", "--on", "here"]).run().exits(0);
}

#[test]
fn a_staging_directory_that_others_can_change_is_refused() {
    let (source, target, home) = (Spot::on(&YARN).with(&["a"]), Spot::on(&NEAR), format!("{STAGING}/carol"));
    source.judge.mkdir(&home);
    source.judge.shell(&["-chmod", "777", &home]).assert_success();
    on_yarn(&YARN, copy(&source, &target), 1).as_user("carol").run().exits(3).says("others could change");
    assert!(source.judge.list(&home).files().next().is_none());
}
