//! Going back to the source after the mirror has served in its place.

use testkit::FileSpec;

use super::{Job, name_of, snapshot};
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
