//! Events through kills, outages and damage.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use serde_json::{Value, json};
use testkit::setup::STRACE;
use testkit::{Bucket, Daemon, Sending, wait_until};

use super::{FLUME, Ingesting, LISTENERS, QUICKLY, Yard, files_under, lines_at, numbered, numbers_in, status_of};
use crate::breakable::Breakable;
use crate::clouds::MINIO;
use crate::clusters::NEAR;
use crate::command::{diff, howdah, howdah_at};
use crate::spot::Spot;

/// Kills an ingest whose one destination is shut, after five batches of ten events. Returns its log's file.
fn backlog(yard: &Yard, options: &[&str]) -> PathBuf {
    let ingest = yard.start([yard.shut("to")], options);
    (0..5).for_each(|batch| assert_eq!(ingest.post(&numbered(batch * 10..batch * 10 + 10)), 200));
    ingest.wait_for("it has told", |status| status["accepted"] == 50);
    ingest.kill();
    yard.open("to");
    files_under(&yard.path("data/log")).pop().unwrap()
}

fn deliver(yard: &Yard) -> (Ingesting, Value) {
    let ingest = yard.start([yard.url("to")], &QUICKLY);
    assert_eq!(ingest.post(&numbered(50..51)), 200);
    let status = ingest.drain(51);
    (ingest, status["destinations"][0].clone())
}

/// `kill -9` cannot show this, so strace does. It also makes each sync slow.
#[test]
fn an_answer_waits_for_a_sync_that_batches_share_unless_it_is_from_memory() {
    for is_in_memory in [false, true] {
        let (yard, program) = (Yard::new(), howdah([""; 0]).0.get_program().to_owned());
        let tracing =
            "-D -f -y --seccomp-bpf -e trace=pwrite64,fdatasync,write,writev -e inject=fdatasync:delay_enter=100000";
        let strace =
            howdah_at(STRACE.program("strace"), tracing.split(' ')).args(["-o", &yard.url("trace")]).args([program]);
        let command = strace.args(["ingest", "--http", "0", "--data", &yard.url("data"), "--to", &yard.url("to")]);
        let ingest = yard.start_by(command.args(is_in_memory.then_some("--memory")), yard.path("data"));
        let post = |number: u64| assert_eq!(ingest.post(&numbered(number..number + 1)), 200);
        post(0);
        std::thread::scope(|scope| (1..=40).for_each(|number| _ = scope.spawn(move || post(number))));
        let trace = fs::read_to_string(yard.path("trace")).unwrap();
        let syncs = Vec::from_iter(
            trace.lines().enumerate().filter(|(_, it)| it.contains("fdatasync(") && it.contains(".log>")),
        );
        let answer = trace.lines().position(|line| line.contains("200 OK")).unwrap();
        assert!(syncs.len() < 30 && syncs.first().is_some_and(|(at, _)| *at < answer) != is_in_memory, "{trace}");
    }
}

#[test]
fn a_backlog_keeps_the_form_that_it_came_in_and_a_torn_tail_is_not_damage() {
    let yard = Yard::new();
    let log = backlog(&yard, &["--prefix", "old", "--memory"]);
    assert!(fs::read_to_string(yard.path("log")).unwrap().contains("acknowledged before they are on disk"));
    let whole = fs::read(&log).unwrap();
    fs::write(&log, [&whole[..], &whole[..700], &[0; 100]].concat()).unwrap();
    let (ingest, destination) = deliver(&yard);
    assert!(destination["damage"].is_null() && destination["lost_events"] == 0 && !ingest.log().contains("damage"));
    let files = Vec::from_iter(
        yard.texts("to").into_iter().map(|(name, text)| (name[..3].to_owned(), numbers_in(text.lines()))),
    );
    assert_eq!(files, [("eve".into(), vec![50]), ("old".into(), Vec::from_iter(0..50))]);
}

#[test]
fn damage_costs_its_own_records_and_is_told_with_their_count() {
    let find = |log: &[u8], text: &str| log.windows(text.len()).position(|it| it == text.as_bytes()).unwrap();
    for (harm, lost) in [("an event", 20..30), ("the last event", 40..50), ("a head", 0..10), ("the end", 30..50)] {
        let yard = Yard::new();
        let log = backlog(&yard, &[]);
        let (bytes, file) = (fs::read(&log).unwrap(), fs::File::options().write(true).open(&log).unwrap());
        match harm {
            "a head" => file.write_all_at(b"?", 9),
            "the end" => file.set_len(find(&bytes, "0000000035") as u64),
            _ => file.write_all_at(b"?", find(&bytes, &format!("{:010}", lost.start + 5)) as u64),
        }
        .unwrap();
        let (ingest, destination) = deliver(&yard);
        assert_eq!(destination["lost_events"], lost.end - lost.start, "{harm}");
        ingest.stop().says(&format!("that cost {} events", lost.end - lost.start));
        assert_eq!(numbers_in(yard.lines("to")), Vec::from_iter((0..51).filter(|it| !lost.contains(it))), "{harm}");
        let ingest = yard.start([yard.url("to")], &[]);
        let told = howdah(["status", "--data", &yard.url("data")]).run();
        assert!(told.exits(1).stdout.contains("DAMAGE: the log is damaged"), "{told:?}");
        drop(ingest);
    }
}

/// The destination's directory is closed to howdah, which stops it between its promise and its renames. The test then
/// does what a howdah that was killed halfway would have done, and what a downstream job does after that.
#[test]
fn a_file_that_was_delivered_and_moved_away_before_a_crash_is_not_delivered_again() {
    for takes_staging in [false, true] {
        let (yard, spot) = (Yard::new(), Spot::on(&NEAR));
        spot.give_to("ingest", "ingest");
        spot.judge.mkdir(&spot.at("day"));
        let start = || {
            let command = yard.command([spot.join("%{day}")], &["--roll-count", "1"]).args(LISTENERS);
            yard.start_by(command.as_user("ingest"), yard.path("data"))
        };
        let ingest = start();
        let event = |number: u64| json!({ "headers": { "day": "day" }, "body": format!("{number:010}") });
        assert_eq!(ingest.post(&json!([event(0), event(1), event(2)])), 200);
        ingest.wait_for("it is stuck", |it| {
            it["destinations"][0]["error"].as_str().is_some_and(|it| it.contains("denied"))
        });
        ingest.kill();

        let staged = spot.files();
        assert!(staged.len() == 3 && staged.iter().all(|name| name.starts_with(".howdah-ingest-")), "{staged:?}");
        let taken = if takes_staging { staged[0].split('/').next().unwrap() } else { &staged[0] };
        spot.judge.rename(&spot.at(taken), &spot.parent().at("processed"));
        spot.give_to("ingest", "ingest");
        start().drain(3);
        assert_eq!(numbers_in(lines_at(&spot)), if takes_staging { vec![0, 1, 2] } else { vec![1, 2] });
        assert_eq!(spot.list().names().iter().filter(|name| name.starts_with('.') && name.len() > 1).count(), 0);
    }
}

#[test]
fn a_destination_with_a_backlog_leaves_only_when_it_is_detached() {
    let yard = Yard::new();
    let (kept, gone, spool) = (yard.url("kept"), yard.shut("gone"), yard.url("spool"));
    yard.spool("file", "0000000003\n");
    let ingest = yard.start([&kept, &gone], &[&QUICKLY[..], &["--spool", &spool, "--settle", "0"]].concat());
    assert_eq!(ingest.post(&numbered(0..3)), 200);
    ingest.wait_for("one is behind", |it| {
        it["destinations"][1]["files"] == 1 && it["destinations"][1]["error"].is_string()
    });
    ingest.stop().exits(0).says("will get 3 events and 1 file at the next start");

    yard.command([&kept], &["--http", "0"]).run().exits(3).says("3 events and 1 files").says("--detach");
    let detach = |more: &[&str]| yard.command([""; 0], &[&["--detach", &gone], more].concat());
    assert_eq!(detach(&["--dry-run"]).report(0)["detached"], json!([{ "url": gone, "events": 3, "files": 1 }]));
    let ingest = yard.start([&kept, &gone, &yard.url("new")], &[]);
    ingest.wait_for("the new one has caught up", |it| {
        it["destinations"][2]["events"] == 0 && it["destinations"][2]["files"] == 0
    });
    ingest.stop().exits(0);
    assert_eq!(numbers_in(yard.lines("new")), [0, 1, 2, 3]);
    assert_eq!(yard.texts("new"), yard.texts("kept"));

    detach(&[]).run().exits(0);
    detach(&[]).run().exits(2).says("no destination of");
    yard.start([&kept], &[]).wait_for("the log is freed", |status| status["log_bytes"] == 0);
    assert!(files_under(&yard.path("data")).iter().all(|file| !file.ends_with("file")));
    assert_eq!(status_of(&yard.path("data"))["destinations"].as_array().unwrap().len(), 1);
}

#[test]
fn a_destination_under_a_new_url_goes_on_where_it_was() {
    let yard = Yard::new();
    let (old, new, down) = (yard.url("old"), yard.url("new"), yard.shut("down"));
    let ingest = yard.start([&old, &down], &[]);
    assert_eq!(ingest.post(&numbered(0..3)), 200);
    ingest.stop().exits(0);
    yard.command([&new, &yard.url("other")], &["--http", "0"]).run().exits(3).says("change one at each start");
    let ingest = yard.start([&new, &down], &[]);
    assert_eq!(ingest.post(&numbered(3..4)), 200);
    ingest.stop().exits(0).says("takes the place of");
    yard.start([&new, &yard.url("mended")], &[]).stop().exits(0);
    assert_eq!(
        ["old", "new", "mended"].map(|name| numbers_in(yard.lines(name))),
        [&[0, 1, 2][..], &[3], &[0, 1, 2, 3]]
    );
}

#[test]
#[ignore = "restarts three DataNodes"]
fn a_dead_datanode_and_a_failover_cost_only_time_and_failed_tries_give_their_blocks_back() {
    let (stage, yard) = (Breakable::take(), Yard::new());
    let (cluster, spot) = (stage.cluster, Spot::on(stage.cluster));
    let abandoned = || cluster.rpc_calls().get("abandonBlock").copied().unwrap_or(0);
    let command = yard.command([&spot], &["--roll-count", "1"]).args(LISTENERS).env(cluster.client_env());
    let ingest = yard.start_by(command, yard.path("data"));
    cluster.fail_over();
    cluster.kill(Daemon::DataNode(0));
    assert_eq!(ingest.post(&numbered(0..10)), 200);
    ingest.drain(10);

    [1, 2].iter().for_each(|number| cluster.kill(Daemon::DataNode(*number)));
    let before = abandoned();
    assert_eq!(ingest.post(&numbered(10..11)), 200);
    ingest.wait_for("it has tried several times", |status| status["destinations"][0]["error"].is_string());
    wait_until("their blocks are given back", || abandoned() >= before + 3);
    cluster.heal();
    ingest.drain(11);
    assert_eq!(numbers_in(lines_at(&spot)), Vec::from_iter(0..11));
}

#[test]
fn several_hosts_share_a_directory_and_a_reader_never_sees_part_of_a_file() {
    let (yards, shared) = ([Yard::new(), Yard::new()], Yard::new());
    let ingests = yards.each_ref().map(|yard| yard.start([shared.url("to/%Y")], &["--roll-count", "500"]));
    std::thread::scope(|scope| {
        for (ingest, first) in ingests.iter().zip([0, 10_000]) {
            scope.spawn(move || FLUME.send_all(ingest.address("avro"), first..first + 10_000, &Sending::default()));
        }
        wait_until("all files are there", || {
            let mut files = files_under(&shared.path("to"));
            files.retain(|file| !file.to_string_lossy().contains("/.howdah"));
            assert!(files.iter().all(|file| file.metadata().unwrap().len() == 500 * 201));
            files.len() == 40
        });
    });
    ingests.into_iter().for_each(|ingest| _ = ingest.stop().exits(0));
    assert_eq!(numbers_in(shared.lines("to")), Vec::from_iter(0..20_000));
}

#[test]
fn a_bucket_and_webhdfs_get_what_a_disk_gets_though_howdah_is_killed() {
    let (yard, web) = (Yard::new(), Spot::on(&NEAR));
    let to = [yard.url("to"), format!("{}/ingest", MINIO.url()), NEAR.web_url("webhdfs", &web.path)];
    let start = || {
        let options = ["--roll-size", "9MiB", "--spool", &yard.url("spool"), "--settle", "0"];
        yard.start_by(yard.command(&to, &options).args(LISTENERS).args(QUICKLY).env(MINIO.env()), yard.path("data"))
    };
    for round in 0..3 {
        let ingest = start();
        yard.spool("d/same.txt", &format!("{:010}\n", 1000 + round));
        let sending = Sending { bytes: if round == 0 { 100_000 } else { 200 }, ..Sending::default() };
        FLUME.send_all(ingest.address("avro"), round * 100..round * 100 + 100, &sending);
        wait_until("the file is claimed", || files_under(&yard.path("spool")).is_empty());
        ingest.kill();
    }
    let ingest = start();
    ingest.drain(300);
    ingest.stop().exits(0);
    assert_eq!(numbers_in(yard.lines("to")), Vec::from_iter((0..300).chain(1000..1003)));
    diff(&to[0], &to[1]).args(["--content-only"]).env(MINIO.env()).run().exits(0);
    diff(&to[0], &to[2]).run().exits(0);
    assert_eq!((MINIO.uploads("ingest/"), MINIO.keys("ingest/.howdah")), (vec![], vec![]));
}
