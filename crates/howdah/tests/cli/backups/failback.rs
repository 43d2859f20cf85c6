//! Going back to the source after the mirror has served in its place.

use testkit::FileSpec;

use super::{Job, name_of, snapshot};
use crate::clusters::NEAR;
use crate::command::{assert_counts, listed};
use crate::spot::SMALL;

#[test]
fn swapping_the_sides_moves_only_what_changed_there_and_back() {
    let job = Job::new(&["a", "d/b", "gone"]);
    job.back_up(&[]);
    let (back, served) = (job.swapped(), &job.mirror);
    served.judge.rename(&served.at("d"), &served.at("e"));
    served.judge.append(&served.at("a"), 10);
    served.judge.delete(&served.at("gone"));
    served.write("new", FileSpec::new(SMALL));
    job.backup(&[]).run().exits(3).says("swap source and target");
    assert_counts(&back.back_up(&[]), [("bytes", SMALL + 10), ("deleted", 1)]);
    served.judge.append(&served.at("a"), 10);
    assert!(back.back_up(&[])["compared"].is_null());
    back.ask("verify", &[]).run().exits(0);

    job.source.judge.rename(&job.source.at("e"), &job.source.at("f"));
    let report = job.back_up(&[]);
    assert!(report["bytes"] == 0 && report["saved"].is_null(), "{report}");
    assert_eq!(job.points("number"), [1, 4]);
    job.ask("verify", &["--all"]).run().exits(0);
}

#[test]
fn what_production_wrote_after_its_last_backup_is_shown_and_saved() {
    let job = Job::new(&["a", "work/scratch"]);
    job.backup(&["--exclude", "work"]).report(0);
    job.source.write("last words", FileSpec::new(10));
    job.mirror.write("new", FileSpec::new(SMALL));
    let back = |options: &[&str]| job.swapped().backup(&["--exclude", "work"]).args(options);
    assert_eq!(listed(&back(&[]).report(3), "changes", "path"), ["last words"]);
    assert!(!job.source.join(".howdah").exists());
    let report = back(&["--overwrite-target"]).report(0);
    assert_counts(&report, [("bytes", SMALL)]);
    assert!(snapshot(&job.source, report["saved"].as_str().unwrap()).join("last words").exists());
    assert!(snapshot(&job.source, &name_of(&report)).join("new").exists() && job.source.join("work/scratch").exists());
}

#[test]
fn what_no_backup_has_is_not_deleted_on_the_way_back() {
    let job = Job::new(&["a", "work/only"]);
    job.backup(&["--exclude", "work"]).report(0);
    assert_eq!(listed(&job.swapped().backup(&[]).report(3), "changes", "path"), ["work/only"]);
    job.source.write("bad", FileSpec::new(10));
    NEAR.replicas(&job.source.at("bad"))[0].flip_bit(0);
    job.backup(&["--exclude", "work"]).report(1);
    let back = |options: &[&str]| job.swapped().backup(&["--exclude", "work"]).args(options);
    assert_eq!(listed(&back(&[]).report(3), "changes", "path"), ["bad"]);
    let report = back(&["--overwrite-target"]).report(0);
    assert!(snapshot(&job.source, report["saved"].as_str().unwrap()).join("bad").exists());
    job.swapped().backup(&[]).run().exits(3).says("--exclude \"work\"");
    assert!(job.source.join("work/only").exists());
}

#[test]
fn going_back_does_not_close_the_source_as_the_mirror_is_closed() {
    let job = Job::new(&["d/a"]);
    job.source.judge.set_owner(&job.source.parent().path, "ann", "staff");
    job.source.judge.set_mode(&job.source.parent().path, 0o750);
    job.backup(&[]).report(0);
    let modes = || [&job.source, &job.source.join("d"), &job.mirror].map(|it| it.describe()[""].mode);
    assert_eq!(modes(), [0o755, 0o755, 0o700]);
    for way in [job.swapped(), job.swapped(), job.clone(), job.swapped(), job.clone()] {
        way.backup(&["--keep-last", "9", "--source-keep-last", "1"]).report(0);
        assert_eq!(modes(), [0o755, 0o755, 0o700]);
    }
    job.source.judge.delete(&job.source.at("d"));
    job.ask("restore", &["--point", "1", "--path", "d", "--to", &job.source.join("d").url]).run().exits(0);
    job.ask("restore", &["--point", "1", "--to", &job.source.url, "--replace"]).run().exits(0);
    assert_eq!(modes(), [0o755, 0o755, 0o700]);
}
