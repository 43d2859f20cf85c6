//! With no controllers: failover on request, upgrades, a second journal, and a disk that fails.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::json;
use testkit::setup::{STRACE, run};
use testkit::{Daemon, Failover, Sandbox, wait_until};

use super::rig::{JOURNALNODES, Rig, by_howdah, plan};

const FIRST: Daemon = Daemon::NameNode(0);

fn manual() -> Rig {
    Rig::start(plan(1, Failover { is_automatic: false, ..by_howdah() }))
}

pub fn run_confirming(command: &mut Command) {
    let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    process.stdin.as_ref().unwrap().write_all(b"Y\n").unwrap();
    drop(process.stdin.take());
    let output = process.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
#[ignore = "starts a cluster of its own"]
fn a_failover_needs_no_controllers_and_a_journalnode_stops_on_a_failed_sync() {
    let rig = manual();
    let writer = rig.writer("/written");
    // With no standby to ask for a new segment, a JournalNode that restarts is no spare.
    rig.pause(Daemon::NameNode(1));
    std::thread::sleep(std::time::Duration::from_secs(1));
    rig.restart(JOURNALNODES[1]);
    assert_eq!(rig.status()["journalnodes"][1]["has_written"], false);
    rig.wait_until_sound();
    assert_eq!(
        rig.ha("failover").report(0),
        json!({ "from": "nn0", "to": "nn1", "by_controllers": false, "fenced": [] })
    );
    rig.ha("failover --to nn7").run().exits(2).says("choose one of nn0, nn1");
    writer.wait_for_more();
    rig.kill(Daemon::NameNode(1));
    rig.ha("failover -Ddfs.ha.fencing.methods=shell(false)").run().exits(3).says("cannot be fenced");
    assert_eq!(rig.active_namenode(), None);
    assert_eq!(rig.ha("failover").report(0)["fenced"], json!(["nn1"]));
    writer.wait_for_more();

    let scratch = Sandbox::create();
    let other = format!("qjournal://{}/other", JOURNALNODES.map(|it| rig.address(it).to_string()).join(";"));
    let elsewhere = [
        format!("-Ddfs.namenode.shared.edits.dir={other}"),
        format!("-Ddfs.namenode.name.dir={}", scratch.path().display()),
    ];
    run(rig.namenode_program(FIRST).args(elsewhere).args(["-format", "-force"]));
    assert!(rig.data_dir(JOURNALNODES[0]).join("other/current/VERSION").exists());
    writer.wait_for_more();

    let mut strace = scratch.command(STRACE.program("strace"));
    strace.args(["-f", "-o", "/dev/null", "-e", "trace=fdatasync", "-e", "inject=fdatasync:error=EIO", "-p"]);
    run(strace.arg(rig.pid(JOURNALNODES[0]).to_string()));
    assert!(rig.log(JOURNALNODES[0]).contains("Input/output error (os error 5); stopping"));
    wait_until("it had ended", || !rig.is_running(JOURNALNODES[0]));
    writer.wait_for_more();
    rig.wait_until_sound();
    writer.assert_nothing_is_lost();
}

#[test]
#[ignore = "starts a cluster of its own"]
fn upgrades_are_rolled_back_and_finalized() {
    let rig = manual();
    let (judge, first) = (rig.judge(), format!("hdfs://{}", rig.address(FIRST)));
    let has_previous = || JOURNALNODES.map(|it| rig.data_dir(it).join("ns/previous").exists());
    let admin = |words: &[&str]| judge.dfsadmin(&[&["-fs", &first], words].concat()).assert_success();
    let while_started_with = |option: &str, work: &dyn Fn()| {
        rig.daemons().filter(Daemon::is_namenode).for_each(|it| rig.kill(it));
        let mut namenode = rig.namenode_program(FIRST).args(option.split(' ')).stderr(Stdio::null()).spawn().unwrap();
        wait_until("it had started", || {
            assert!(namenode.try_wait().unwrap().is_none(), "the NameNode has ended");
            rig.haadmin("-transitionToActive --forceactive nn0").code == 0
        });
        work();
        namenode.kill().and_then(|()| namenode.wait()).unwrap();
    };
    let assert_has_only_the_old = || assert_eq!(judge.list("/").names(), ["old"]);

    judge.mkdir("/old");
    admin(&["-rollingUpgrade", "prepare"]);
    wait_until("there was an image to go back to", || admin(&["-rollingUpgrade", "query"]).contains("Proceed with"));
    judge.mkdir("/rolling");
    while_started_with("-rollingUpgrade rollback", &assert_has_only_the_old);
    assert!(rig.journal_files(JOURNALNODES[0]).iter().any(|name| name.ends_with(".trash")));

    while_started_with("-upgrade", &|| judge.mkdir("/upgraded"));
    assert_eq!(has_previous(), [true; 3]);
    run_confirming(rig.namenode_program(FIRST).arg("-rollback"));
    assert_eq!(has_previous(), [false; 3]);
    while_started_with("-regular", &assert_has_only_the_old);

    while_started_with("-upgrade", &|| {
        judge.mkdir("/upgraded");
        admin(&["-finalizeUpgrade"]);
    });
    assert_eq!(has_previous(), [false; 3]);
    JOURNALNODES.into_iter().for_each(|daemon| rig.swap(daemon));
    while_started_with("-regular", &|| assert_eq!(judge.list("/").names(), ["old", "upgraded"]));
}
