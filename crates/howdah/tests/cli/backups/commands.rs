//! A job's `before` and `after` commands.

use std::fs;
use std::os::unix::fs::MetadataExt;

use nix::sys::signal::Signal;
use serde_json::json;
use testkit::FileSpec;

use super::job_file::{JobFile, NOTES_AFTER, WAITS};
use super::{name_of, snapshot, snapshots};
use crate::clusters::{FAR, NEAR};
use crate::command::{assert_counts, howdah};
use crate::spot::{Spot, targets};

const OUTPUT: &str = ".howdah-output";
/// More files and bytes than the source has, under new names and with new bytes each time.
const DUMPS: &str = r#"cd "$HOWDAH_OUTPUT" && [ -z "$(ls -A)" ] && [ "$(stat -c %a .)" = 700 ] && chmod 755 . &&
    mkdir d && for n in 1 2 3 4 5; do head -c 9000 /dev/urandom > d/$$-$n; done && : > empty &&
    echo "$HOWDAH_JOB $$" | tee dump.sql "$OLDPWD/dumped""#;

#[test]
fn what_before_writes_is_in_the_point_and_nowhere_else() {
    for target in targets() {
        let (source, job) = (Spot::on(&NEAR).with(&["-first", "a", "b.sql"]), JobFile::new(target));
        let after = ["sh", "-c", r#"rm -r "$HOWDAH_OUTPUT" && echo "$1" >> log"#, "sh", "$HOWDAH_JOB; x"];
        job.set(json!({ "source": source.url, "exclude": ["*.sql"], "before": DUMPS, "after": after }));
        job.ask("backup", &["--dry-run"]).run().exits(0);
        assert!(job.log().is_empty() && !job.file("dumped").exists());
        for _ in 0..3 {
            let report = job.ask("backup", &[]).report(0);
            assert!(report["alert"].is_null() && report["deleted"] == 0, "{report}");
            assert_eq!((job.log(), job.temporary_files()), ("$HOWDAH_JOB; x".into(), 0));
        }
        assert_counts(&job.ask("verify", &[]).report(0), [("files", 9), ("unrecorded", 0)]);
        assert_counts(&job.ask("drill", &[]).report(0), [("files", 9)]);
        let (all, one, dumped) = (Spot::on(&NEAR), Spot::local(), fs::read(job.file("dumped")).unwrap());
        assert_counts(&job.ask("restore", &["--path", OUTPUT, "--to", &all.url]).report(0), [("copied", 7)]);
        job.ask("restore", &["--path", &format!("{OUTPUT}/dump.sql"), "--to", &one.url]).run().exits(0);
        assert!(dumped.starts_with(b"lake ") && fs::read(one.on_disk()).unwrap() == dumped);
        assert_eq!((all.describe()[""].mode, one.on_disk().metadata().unwrap().mode() & 0o077), (0o700, 0));
        job.ask("restore", &["--to", &source.url, "--replace"]).run().exits(0).says("--path .howdah-output");
        assert_eq!(source.files(), ["-first", "a", "b.sql"]);

        // A large dump must not make a loss look small, nor an empty source look full.
        source.judge.delete(&source.at("a"));
        assert!(job.ask("backup", &[]).report(0)["alert"].as_str().unwrap().contains("1 of its 2 files"));
        source.judge.delete(&source.at("-first"));
        job.ask("backup", &[]).run().exits(3).says("--allow-mass-delete");
        source.write("new", FileSpec::new(1));
        job.set(json!({ "source": source.url, "exclude": ["*.sql"] }));
        job.ask("backup", &["--allow-mass-delete"]).run().exits(0);
        job.ask("restore", &["--path", OUTPUT, "--to", &Spot::local().url]).run().exits(2).says("not in this point");
    }
}

#[test]
fn a_mirrors_output_is_verified_goes_on_to_a_repository_and_does_not_go_back() {
    let (source, job) = (Spot::on(&FAR).with(&["a"]), JobFile::new(Spot::on(&NEAR)));
    job.set(json!({ "source": source.url, "before": "seq 1000 > $HOWDAH_OUTPUT/dump; echo before >> log" }));
    let point = snapshot(&job.target, &name_of(&job.ask("backup", &[]).report(0)));
    let (far_away, dump) = (Spot::local(), format!("{OUTPUT}/dump"));
    howdah(["backup", &point.url, &far_away.url]).run().exits(0);
    howdah(["restore", &far_away.url, "--path", &dump, "--to", &Spot::local().url]).run().exits(0);
    job.ask("backup", &["--reverse"]).run().exits(0);
    assert!(job.log() == "before" && !source.join(OUTPUT).exists());
    NEAR.replicas(&job.target.at(&dump))[0].flip_bit(0);
    assert!(job.ask("verify", &[]).run().exits(1).stdout.contains(&dump));
}

#[test]
fn a_failure_of_before_leaves_no_point_and_one_of_after_does() {
    for target in targets() {
        let (source, job) = (Spot::on(&NEAR).with(&["a"]), JobFile::new(target));
        let fails = "echo x > $HOWDAH_OUTPUT/half; seq 300000; seq 300000 >&2; echo no metastore >&2; exit 7";
        job.set(json!({ "source": source.url, "before": fails, "after": "echo after >> log; echo stuck >&2; false" }));
        let report = job.ask("backup", &[]).report(1);
        let said = report["error"].as_str().unwrap();
        assert!(
            said.len() < 4000 && ["status: 7", "no metastore", "stuck"].iter().all(|it| said.contains(it)),
            "{said}"
        );
        job.set(json!({ "source": source.url, "before": ["./no-such-program"], "after": NOTES_AFTER }));
        job.ask("backup", &[]).run().exits(1).says("could not be started");
        assert_eq!((job.log(), job.temporary_files(), snapshots(&source).len()), ("after after".into(), 0, 0));
        job.ask("points", &[]).run().exits(2).says("no restore points");

        job.set(json!({ "source": source.url, "after": "echo stuck >&2; false" }));
        let report = job.ask("backup", &[]).report(1);
        assert!(report["complete"] == true && report["after_error"].as_str().unwrap().contains("stuck"), "{report}");
        job.set(json!({ "source": source.url, "before": "ln -s /etc $HOWDAH_OUTPUT/link" }));
        assert_eq!(job.ask("backup", &[]).report(1)["complete"], false);
        assert_eq!(job.ask("points", &[]).report(0)[1]["lacks"], json!([format!("{OUTPUT}/link")]));
    }
}

#[test]
fn after_runs_however_before_is_ended() {
    for target in targets() {
        let (source, job) = (Spot::on(&NEAR).with(&["a"]), JobFile::new(target));
        let before = format!("echo secret > $HOWDAH_OUTPUT/dump; (trap '' TERM; sleep 600) 2>&- & {WAITS}");
        job.set(json!({ "source": source.url, "before": before, "after": NOTES_AFTER }));
        for signal in [Signal::SIGTERM, Signal::SIGINT] {
            let running = job.waiting_backup();
            job.ask("backup", &[]).run().exits(3);
            running.signal(signal);
            running.wait().exits(130);
            job.assert_the_group_ends();
            assert_eq!((job.log(), job.temporary_files()), ("before after".into(), 0));
        }
        job.waiting_backup().kill();
        job.assert_the_group_ends();
        assert_eq!((job.log(), job.temporary_files()), ("before".into(), 1));

        job.set(json!({ "source": source.url, "before": before, "after": NOTES_AFTER, "command_timeout": "2s" }));
        job.waiting_backup().wait().exits(1).says("command_timeout");
        job.assert_the_group_ends();
        assert_eq!((job.log(), job.temporary_files(), snapshots(&source).len()), ("before after".into(), 0, 0));
    }
}

#[test]
fn a_source_without_snapshots_is_read_between_the_two() {
    let (source, job) = (Spot::local().with(&["z"]), JobFile::new(Spot::local()));
    source.write("slow", FileSpec::new(200_000));
    // What `before` leaves running is not waited for, and lives to see `after`.
    let holds = "(until [ -e go ]; do echo held >&2; sleep 0.05; done; echo released > log) &";
    let before = format!("echo at rest > '{}/z'; {holds}", source.url);
    let after = format!("echo in use > '{}/z'; touch go; until [ -s log ]; do sleep 0.05; done", source.url);
    job.set(json!({ "source": source.url, "before": before, "after": after, "bandwidth": "200KiB", "command_timeout": "1min" }));
    job.ask("backup", &[]).run().exits(0);
    let restored = Spot::local();
    job.ask("restore", &["--path", "z", "--to", &restored.url]).run().exits(0);
    assert_eq!((fs::read_to_string(restored.on_disk()).unwrap(), job.log()), ("at rest\n".into(), "released".into()));
}

#[test]
fn a_mistake_in_a_command_is_named() {
    let job = JobFile::new(Spot::local());
    for (key, value, words) in [
        ("before", json!([]), "before: it is empty"),
        ("after", json!(" "), "after: it is empty"),
        ("before", json!(["sleep", 1]), "list of quoted words"),
        ("command_timeout", json!("5m"), "minutes or months"),
    ] {
        job.set(json!({ "source": "/no-such-source", key: value }));
        job.ask("backup", &[]).run().exits(2).says(words);
    }
}
