//! What a run tells: dry runs, JSON, failures and exit codes.

use std::net::TcpListener;

use serde_json::json;
use testkit::Aspect;

use crate::clusters::NEAR;
use crate::command::{assert_counts, copy, howdah, listed};
use crate::spot::{DISK, SMALL, Spot, pair};

#[test]
fn a_dry_run_foretells_the_run_and_changes_nothing() {
    let (source, target) = pair(&["same", "grows", "changes", "mode"]);
    copy(&source, &target).args(["--dry-run"]).run().exits(0);
    assert!(!target.exists());
    copy(&source, &target).run().exits(0);
    let (source, target) = (source.with(&["changes", "d/new"]), target.with(&["extra"]));
    source.judge.append(&source.at("grows"), 5);
    source.judge.set_mode(&source.at("mode"), 0o600);

    let before = target.describe();
    let rehearsal = || copy(&source, &target).args(["--delete", "--dry-run"]);
    let text = rehearsal().run().exits(0).stdout.clone();
    let mut lines: Vec<_> = text.lines().filter(|line| !line.starts_with("dry run: 2 files copied")).collect();
    lines.sort();
    let expected =
        ["append  grows", "copy    d/new", "delete  extra", "mkdir   d/", "replace changes", "update  mode  (mode)"];
    assert_eq!(lines, expected);
    let foretold = rehearsal().report(0);
    let appended = json!({ "path": "grows", "kind": "file", "action": "append", "bytes": 5 });
    assert!(foretold["changes"].as_array().unwrap().contains(&appended), "{foretold}");
    before.assert_same(&target.describe(), Aspect::HDFS);

    let counts =
        [("copied", 2), ("appended", 1), ("updated", 1), ("unchanged", 1), ("deleted", 1), ("bytes", 2 * SMALL + 5)];
    assert_counts(&foretold, counts);
    assert_counts(&copy(&source, &target).args(["--delete"]).report(0), counts);
}

#[test]
fn one_failure_does_not_stop_the_rest_and_leaves_nothing_behind() {
    let (source, target) = pair(&["a", "d/b", "d/secret", "secret", "z"]);
    target.parent().give_to("alice", "staff");
    source.judge.set_mode(&source.at("secret"), 0o600);
    source.judge.set_mode(&source.at("d/secret"), 0o600);
    let report = copy(&source, &target).as_user("alice").report(1);
    assert_counts(&report, [("copied", 3), ("failed", 2), ("exit_code", 1)]);
    assert_eq!(listed(&report, "failures", "path"), ["d/secret", "secret"]);
    assert_eq!(target.list().names(), ["a", "d", "d/b", "z"]);
    let again = copy(&source, &target).as_user("alice").run();
    again.exits(1).says(&format!("failed: {}", source.join("d/secret").url)).says("Permission denied");
}

#[test]
fn a_target_that_may_not_be_written_is_one_error() {
    let (source, target) = pair(&["a", "b"]);
    let ended = copy(&source, &target).as_user("carol").run();
    assert_eq!(ended.exits(1).says("Permission denied").stderr.lines().count(), 1);
    assert!(!target.exists());
}

#[test]
fn bad_usage_exits_2_and_creates_nothing() {
    let (source, target) = pair(&["a"]);
    howdah(["copy", &source.url]).run().exits(2).says("<DST>");
    copy(&source, &target).args(["--bandwidth", "100"]).run().exits(2).says("100MiB");
    copy(&source, &target).args(["--exclude", "a["]).run().exits(2).says("bad pattern");
    copy(&source, "hfds://typo/a").run().exits(2).says("hdfs://HOST:PORT/PATH");
    copy(&source, source.join("a")).run().exits(2).says("it is a file");
    let report = copy(Spot::on(&NEAR), &target).report(2);
    assert!(report["error"].as_str().unwrap().contains("no such file"));
    assert!(!target.exists());
}

#[test]
fn a_cluster_that_cannot_be_reached_exits_4_and_is_named() {
    let hangs_up = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = hangs_up.local_addr().unwrap().to_string();
    std::thread::spawn(move || hangs_up.incoming().for_each(drop));
    let (url, target) = (format!("hdfs://{address}/data"), Spot::local());
    let impatient = "<configuration>
        <property><name>dfs.client.failover.max.attempts</name><value>1</value></property>
        <property><name>ipc.client.connect.max.retries</name><value>1</value></property>
    </configuration>";
    DISK.write("impatient/core-site.xml", impatient);
    let conf = [("HADOOP_CONF_DIR", DISK.path().join("impatient"))];
    let runs = [copy(&url, &target), howdah(["ls", &url])].map(|howdah| howdah.env(conf.clone()).start());
    for run in runs {
        run.wait().exits(4).says(&address);
    }
    assert!(!target.exists());
}
