//! Each command does on YARN what it does here, and its workers move the bytes.

use serde_json::json;
use testkit::{Aspect, Bucket};

use super::*;
use crate::clouds::MINIO;
use crate::clusters::{FAR, NEAR};
use crate::command::{assert_counts, howdah, listed};
use crate::serve::{Site, job};

/// Small files, a deep directory, and a file of many blocks.
pub fn mixed_tree(source: Spot) -> (Spot, u64) {
    source.judge.write_tree(&source.at("small"), 300, 150, FileSpec::new(1000));
    source.write(&format!("{}f", "deep/".repeat(20)), FileSpec::new(1000));
    source.write("large", FileSpec::new(96 * MIB + 5).block_size(8 * MIB));
    source.judge.mkdir(&source.at("empty"));
    (source, 301_000 + 96 * MIB + 5)
}

#[test]
fn a_copy_gives_the_trees_and_the_reports_of_a_local_one() {
    let ((source, bytes), target, twin) = (mixed_tree(Spot::on(&YARN)), Spot::on(&NEAR), Spot::on(&NEAR));
    let both = |options: &[&str]| {
        let ended = on_yarn(&YARN, copy(&source, &target), 3).args(["--worker-bandwidth", "8MiB"]).args(options).run();
        let (mut report, local) = (ended.as_report(0), copy(&source, &twin).args(options).report(0));
        ["seconds", "target"].into_iter().for_each(|field| report[field] = local[field].clone());
        assert_eq!(report, local);
        target.assert_copy_of(&source);
        ended
    };
    let first = both(&[]);
    assert!(first.moved().len() > 1 && first.moved().iter().sum::<u64>() == bytes, "{:?}", first.moved());
    let shown = page(&YARN, &id_in(&first.stderr));
    assert_eq!([&shown["finalStatus"], &shown["progress"]], [&json!("SUCCEEDED"), &json!(100.0)]);
    first.assert_nothing_is_left(&YARN);

    source.judge.shell(&["-rm", "-r", &source.at("deep")]).assert_success();
    source.judge.shell(&["-chmod", "-R", "700", &source.at("small")]).assert_success();
    source.judge.append(&source.at("large"), 1000);
    source.write("empty/new", FileSpec::new(10));
    both(&["--delete"]).assert_nothing_is_left(&YARN);
}

#[test]
fn a_failure_has_its_exit_code_and_a_list_and_a_user_travel_along() {
    let (source, target) = (Spot::on(&YARN).with(&["a", "b", "d/closed", "unlisted"]), Spot::on(&YARN));
    [&source, &target.parent()].into_iter().for_each(|spot| spot.give_to("alice", "staff"));
    source.judge.shell(&["-chmod", "000", &source.at("d/closed")]).assert_success();
    source.judge.mkdir("/user/alice");
    source.judge.shell(&["-chown", "alice", "/user/alice"]).assert_success();
    let own = Spot::local().parent();
    for name in ["core-site.xml", "yarn-site.xml"] {
        let settings = fs::read_to_string(YARN.conf_dir().join(name)).unwrap();
        fs::write(own.on_disk().join(name), settings.replace("howdah.yarn.staging-dir", "unused")).unwrap();
    }
    fs::write(own.on_disk().join("list"), "\u{feff}a\r\n\r\nd\r\n").unwrap();
    let options = ["--conf", &own.url, "--files-from", &own.join("list").url];
    let ended = on_yarn(&YARN, copy(&source, &target), 1).as_user("alice").args(options).run();
    assert_eq!(listed(&ended.as_report(1), "failures", "path"), ["d/closed"]);
    assert_eq!(target.files(), ["a"]);
    let shown = page(&YARN, &id_in(&ended.stderr));
    assert_eq!([&shown["finalStatus"], &shown["user"]], ["FAILED", "alice"]);
    assert_eq!(source.judge.list("/user/alice").names(), [".howdah-staging"]);
}

#[test]
fn distcp_takes_its_maps_for_workers_and_its_queue_from_mapreduce() {
    let (source, target) = (slow_tree(&YARN, 6), Spot::on(&NEAR));
    let words = "-v distcp -Dmapreduce.job.queuename=other --on yarn -m 3 -bandwidth 1 -atomic -prbugpct".split(' ');
    let ended = howdah(words).args([&source.path, &target.url]).env(YARN.client_env()).run();
    ended.exits(0).says("Files Copied=6");
    assert_eq!(ended.stderr.matches(" has moved ").count(), 3, "{}", ended.stderr);
    assert!(page(&YARN, &id_in(&ended.stderr))["queue"].as_str().unwrap().ends_with("other"));
    target.assert_has_bytes_of(&source);
    howdah(["distcp", "--on", "yarn", "/missing", &target.url]).env(YARN.client_env()).run().exits(255);
}

#[test]
fn a_job_backs_up_to_a_mirror_by_its_command_and_under_the_service_and_is_restored() {
    let (source, mirror, back) = (Spot::on(&YARN).with(&["a", "d/b", "d/c"]), Spot::on(&FAR), Spot::on(&YARN));
    let cluster = format!("[cluster.\"{}\"]\nconf = {:?}\n", YARN.address(Daemon::NameNode(0)), YARN.conf_dir());
    let site =
        Site::new(&(cluster + &job("j", &source, &mirror, "on = \"YARN\"\nworkers = 2\nschedule = \"*/2 * * * * *\"")));
    let served = site.serve();
    served.wait_for_backups("j", 1);
    assert!(served.log().contains("running as application_"), "{}", served.log());
    site.howdah(&["pause", "j"]).run().exits(0);
    served.wait_for("j", |job| job["is_paused"] == true && job["running"] == json!([]));
    served.stop().exits(0);
    let points = site.points("j").len();
    source.judge.rename(&source.at("d"), &source.at("e"));
    source.write("new", FileSpec::new(777));
    let ended = site.howdah(&["backup", "j", "-v", "--json"]).run();
    assert_eq!((&ended.as_report(0)["complete"], ended.moved()), (&json!(true), vec![777]));
    assert_eq!(site.points("j").len(), points + 1);

    let restore =
        site.howdah(&["restore", "j", "--to", &back.url, "--on", "yarn", "--workers", "2", "-v", "--json"]).run();
    assert_counts(&restore.as_report(0), [("copied", 4)]);
    assert_eq!(restore.moved().iter().sum::<u64>(), 3777);
    source.describe().assert_same(&back.describe(), Aspect::HDFS);
}

#[test]
fn an_encrypted_repository_in_a_bucket_is_filled_and_restored_and_no_secret_shows() {
    let (source, back) = (slow_tree(&YARN, 8).with(&["a", "d0/b"]), Spot::on(&YARN));
    let (repository, passphrase) = (format!("{}/on-yarn", MINIO.url()), "a passphrase of some length");
    let key_file = DISK.write("on-yarn.key", passphrase);
    let run = |words: &[&str]| {
        on_yarn(&YARN, howdah(words), 2).env(MINIO.env()).args([
            "-v".as_ref(),
            "--key-file".as_ref(),
            key_file.as_os_str(),
        ])
    };
    let backup = Application::start(run(&["backup", &source.url, &repository, "--bandwidth", "2MiB"]));
    backup.wait_until("it had its workers", || backup.workers().len() == 2);
    let mut shown = String::from_iter(
        containers(&backup.id)
            .iter()
            .map(|it| it.read("environ") + &it.read("cmdline") + &it.read("cwd/launch_container.sh")),
    );
    let (id, ended) = (backup.id.clone(), backup.wait());
    assert_eq!(ended.as_report(0)["complete"], true);
    assert_eq!(ended.moved().iter().sum::<u64>(), 8 * MIB + 2000);
    for container in fs::read_dir(YARN.logs_of_containers().join(&id)).unwrap().flatten() {
        shown.extend(
            fs::read_dir(container.path()).unwrap().flatten().map(|log| fs::read_to_string(log.path()).unwrap()),
        );
    }
    shown.extend([ended.stderr, page(&YARN, &id).to_string()]);
    let secret = MINIO.env().into_iter().find(|(name, _)| *name == "AWS_SECRET_ACCESS_KEY").unwrap().1;
    assert!(
        shown.contains("NM_HOST=")
            && shown.contains("export ")
            && !shown.contains(&secret)
            && !shown.contains(passphrase)
    );

    let restored = run(&["restore", &repository, "--to", &back.url]).run();
    assert_eq!(restored.exits(0).moved().iter().sum::<u64>(), 8 * MIB + 2000);
    source.describe().assert_same(&back.describe(), Aspect::HDFS);
}

#[test]
fn a_large_file_goes_to_a_bucket_in_parts_from_several_workers_and_comes_back() {
    let (source, back, bucket) = (Spot::on(&YARN), Spot::on(&YARN), format!("{}/parts-on-yarn", MINIO.url()));
    source.write("large", FileSpec::new(96 * MIB + 5).block_size(8 * MIB));
    for (from, to) in [(&source.url, &bucket), (&bucket, &back.url)] {
        let ended = on_yarn(&YARN, copy(from, to), 2).env(MINIO.env()).args(["--worker-bandwidth", "16MiB"]).run();
        assert_eq!(ended.exits(0).moved().iter().sum::<u64>(), 96 * MIB + 5);
        assert!(to != &bucket || ended.moved().len() == 2, "{}", ended.stderr);
    }
    back.assert_has_bytes_of(&source);
}

#[test]
fn a_quota_that_has_room_for_few_open_blocks_only_slows_it() {
    let (source, target) = (Spot::on(&YARN), Spot::on(&NEAR));
    source.judge.write_all(
        (0..12).map(|number| (source.at(&format!("d{number}/f")), FileSpec::new(MIB / 2).block_size(16 * MIB))),
    );
    target.judge.dfsadmin(&["-setSpaceQuota", "40m", &target.parent().path]).assert_success();
    assert_counts(&on_yarn(&YARN, copy(&source, &target), 2).run().as_report(0), [("copied", 12)]);
    target.assert_copy_of(&source);
}

#[test]
#[ignore = "it is one more application, for a command with no workers"]
fn a_namenodes_metadata_is_backed_up_by_the_master() {
    let (url, repository) = (format!("namenode://{}", YARN.web_address(Daemon::NameNode(0))), Spot::on(&NEAR));
    assert_eq!(on_yarn(&YARN, howdah(["backup", &url, &repository.url]), 1).run().as_report(0)["complete"], true);
    howdah(["verify", &repository.url]).run().exits(0);
}
