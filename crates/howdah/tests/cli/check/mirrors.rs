//! Jobs from one cluster to another.

use testkit::FileSpec;

use super::{CONTINUOUS, Jobs, KEEP, job};
use crate::backups::snapshots;
use crate::clusters::{FAR, NEAR};
use crate::command::SLOW_FILE;
use crate::spot::{Spot, pair};

fn allow_snapshots(directory: &Spot) {
    directory.judge.mkdir(&directory.path);
    directory.judge.dfsadmin(&["-allowSnapshot", &directory.path]).assert_success();
}

#[test]
fn a_sound_job_passes_and_nothing_is_left_before_during_or_after_a_backup() {
    let (source, target) = pair(&["a", "d/b"]);
    let jobs = Jobs::one(&source.url, &target.url, KEEP);
    let before = source.describe();
    let checked = jobs.check(0);
    checked.assert_all_ok();
    checked.finds("ok", "datanodes", "3 of 3 live");
    checked.finds("ok", "read", "bytes were read");
    checked.finds("ok", "write", "read back");
    checked.finds("ok", "clock", "within");
    assert!(target.parent().list().names().is_empty() && !source.join(".snapshot").exists());
    assert_eq!(source.describe(), before);

    target.judge.mkdir(&target.path);
    jobs.check(0);
    assert!(target.list().names().is_empty() && !target.join(".snapshot").exists());

    jobs.passes();
    let before = (target.files(), snapshots(&source), snapshots(&target));
    let text = jobs.command(&["check", "a"]).run();
    assert!(text.exits(0).stdout.ends_with("jobs: 1 ok, 0 with notes, 0 failed\n"), "{}", text.stdout);
    assert!(text.stdout.contains("has 1 of at most 65536"), "{}", text.stdout);
    assert_eq!((target.files(), snapshots(&source), snapshots(&target)), before);

    source.write("slow", FileSpec::new(SLOW_FILE));
    let running = jobs.command(&["backup", "a"]).slowly().start().pause_when(|| target.join(".howdah").is_staging());
    jobs.check(0);
    running.resume().exits(0);
}

#[test]
fn each_fix_takes_a_plain_user_a_step_further() {
    let (source, target) = pair(&["a", "closed/b", "d/open", "d/secret"]);
    let jobs = |more: &str| Jobs::one(&source.url, &target.url, more).run_by("alice");
    let checked = jobs("").fails("snapshots", "does not allow");
    checked.finds("failed", "write", "Permission denied");
    assert!(checked.finds("failed", "snapshots", &source.url).ends_with(&format!("-allowSnapshot '{}'", source.url)));
    allow_snapshots(&source);
    allow_snapshots(&target);
    target.give_to("alice", "staff");
    jobs("").fails("snapshots", "alice may not take snapshots");

    source.judge.set_owner(&source.path, "alice", "staff");
    source.judge.set_mode(&source.at("closed"), 0o700);
    source.judge.set_mode(&source.at("d/secret"), 0o600);
    jobs("").fails("read", "closed").finds("failed", "read", "d/secret");

    let checked = jobs(&format!("exclude = [\"closed\", \"secret\"]\n{CONTINUOUS}")).check(0);
    checked.finds("note", "owners", "will be alice's");
    checked.finds("note", "continuous", "falls back on snapshot diffs");
    checked.finds("note", "retention", "keep = ");
    checked.finds("ok", "datanodes", "only a superuser is told of all");
    jobs("exclude = [\"closed\", \"secret\"]").passes();
    Jobs::one(&source.url, &target.url, CONTINUOUS).check(0).finds("ok", "continuous", "can be followed");
}

#[test]
fn snapshots_that_cannot_be_nested_or_shared_are_found() {
    let (source, target) = pair(&["inner/a"]);
    let (inner, other) = (source.join("inner"), Spot::on(&FAR));
    let nested = job("a", &source.url, &target.url, "") + &job("b", &inner.url, &other.url, "");
    Jobs::of(&nested).check(1).finds("failed", "snapshots", "once a backup has allowed them");
    allow_snapshots(&inner);
    Jobs::of(&nested).fails("snapshots", &format!("these in it do: {}", inner.path));

    let by_another_name = inner.join("copy").url.replace("127.0.0.1", "localhost");
    Jobs::one(&inner.url, &by_another_name, "").fails("sides", "share its snapshots");
    Jobs::one(&inner.url, &Spot::on(&NEAR).url, "").passes().finds("note", "sides", "own cluster");
    Jobs::one(&source.join("missing").url, &target.url, "").fails("sides", "no such directory");
}

#[test]
fn a_target_in_another_jobs_mirror_fails_unless_it_is_excluded_there() {
    let ((source, target), other) = (pair(&["a"]), Spot::on(&NEAR).with(&["b"]));
    let jobs = |more: &str, second: &Spot, kind: &str| {
        Jobs::of(&(job("a", &source.url, &target.url, more) + &job("b", &other.url, &second.url, kind)))
    };
    jobs("", &target, "repository = true").check(1).finds("failed", "sides", "also the mirror of job a");
    jobs("", &target.join("in"), "repository = true").check(1).finds("failed", "sides", "inside the mirror of job a");
    jobs("exclude = ['in']", &target.join("in"), "repository = true").check(0);
}

#[test]
fn a_target_with_no_quota_left_fails() {
    let (source, target) = pair(&["a"]);
    target.judge.set_quota(&target.parent().path, None, Some(1000));
    Jobs::one(&source.url, &target.url, "").fails("write", "quota");
}

#[test]
fn what_no_job_saves_is_named_only_where_it_applies() {
    let ((plain, target), hive) = (pair(&["a"]), Spot::on(&NEAR).with(&["hive/sales.db/t/0", "hbase/hbase.version"]));
    hive.judge.set_quota(&hive.at("hive"), Some(1000), None);
    let jobs = Jobs::of(&(job("a", &plain.url, &target.url, "") + &job("b", &hive.url, &Spot::on(&FAR).url, "")));
    let checked = jobs.check(0);
    assert_eq!(checked.uncovered("namenode"), [NEAR.url("")]);
    for (kind, directory) in [("metastore", "hive"), ("quotas", "hive"), ("hbase", "hbase")] {
        assert_eq!(checked.uncovered(kind), [hive.join(directory).url]);
    }
    assert_eq!(jobs.command(&["check", "a"]).report(0)["uncovered"].as_array().unwrap().len(), 1);
}

#[test]
fn each_directory_of_a_list_is_tried_and_no_command_is_run() {
    let (top, target) = pair(&["warehouse/t/0", "logs/inner/a", "other/b"]);
    let (hive, logs, sign) = (top.join("warehouse"), top.join("logs"), Spot::local());
    let jobs = |more: &str| {
        let sources = [&hive.url, &logs.url];
        Jobs::of(&format!("[job.a]\nsource = {sources:?}\ntarget = {:?}\n{KEEP}\n{more}", target.url))
    };
    let checked = jobs("").check(0);
    checked.assert_all_ok();
    checked.finds("ok", "read", &logs.url);
    assert_eq!(checked.uncovered("metastore"), [&hive.url]);
    let with_a_dump = jobs(&format!("before = [\"touch\", {:?}]", sign.url));
    assert!(with_a_dump.check(0).uncovered("metastore").is_empty() && !sign.exists());
    jobs("before = ['no-such-program']").check(1).finds("failed", "commands", "no-such-program");
    jobs("after = ['./missing.sh']").check(1).finds("failed", "commands", "`after`");
    jobs("exclude = [\"logs\"]").fails("sides", "an exclusion covers all of it");
    allow_snapshots(&logs.join("inner"));
    jobs("").fails("snapshots", &logs.at("inner"));
    logs.judge.dfsadmin(&["-disallowSnapshot", &logs.at("inner")]).assert_success();
    with_a_dump.passes();
}

#[test]
fn the_raw_view_of_the_top_is_not_taken_to_allow_snapshots() {
    let (source, target) = pair(&["a"]);
    let [from, to] = [(&NEAR, &source), (&FAR, &target)].map(|(on, it)| on.url(&format!("/.reserved/raw{}", it.path)));
    Jobs::one(&from, &target.url, "").fails("zones", "only one side");
    Jobs::one(&from, &to, KEEP).passes().assert_all_ok();
    source.write("b", FileSpec::new(1));
    Jobs::one(&from, &to, "keep = { last = 1 }\ncompare_every = \"never\"").passes();
    assert!(snapshots(&target).len() == 1 && target.join("b").exists());
}
