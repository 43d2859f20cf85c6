//! Jobs whose target is a repository on a file system.

use std::fs;

use super::{CONTINUOUS, Jobs, job};
use crate::clusters::{FAR, NEAR};
use crate::spot::Spot;

fn with_key(passphrase: &str) -> (String, String) {
    let file = Spot::local();
    fs::write(file.on_disk(), passphrase).unwrap();
    (format!("key_file = {:?}", file.url), file.url)
}

#[test]
fn a_key_is_tried_and_never_shown_and_no_repository_is_made() {
    let (source, target) = (Spot::local().with(&["a"]), Spot::local());
    let ((right, file), (wrong, _)) = (with_key("hush one"), with_key("hush two"));
    let jobs = |more| Jobs::one(&source.url, &target.url, more);
    assert_eq!(jobs(&right).check(0).uncovered("key_files"), [file]);
    assert!(target.parent().list().names().is_empty());
    jobs(&right).passes().assert_all_ok();
    let before = target.files();
    jobs(&right).check(0).finds("ok", "repository", "opens");
    assert!(!jobs(&wrong).fails("repository", "opens none of its keys").0.to_string().contains("hush"));
    jobs("").fails("repository", "add key_file");
    assert_eq!(target.files(), before);
    jobs("key_file = \"missing\"").command(&["check"]).run().exits(2);
}

#[test]
fn what_a_repository_cannot_take_is_found() {
    let source = Spot::local().with(&["a"]);
    Jobs::one(&source.url, &Spot::local().with(&["b"]).url, "").fails("repository", "other things");
    Jobs::one(&source.url, &Spot::local().url, "lock_for = \"1d\"").fails("sides", "Object Lock");
    std::os::unix::fs::symlink("a", source.on_disk().join("link")).unwrap();
    Jobs::one(&source.url, &Spot::local().url, "").fails("read", "symlink");
}

#[test]
fn many_jobs_share_a_new_repository_and_do_without_snapshots() {
    let (source, target) = (Spot::on(&NEAR).with(&["a"]), Spot::on(&FAR));
    target.give_to("bob", "staff");
    let names = ["a".to_owned()].into_iter().chain((0..20).map(|number| format!("j{number}")));
    let named =
        |name: String| job(&name, &source.url, &target.url, &format!("repository = true\nsource_name = {name:?}"));
    let jobs = Jobs::of(&String::from_iter(names.map(named)));
    let jobs = jobs.run_by("bob");
    let checked = jobs.check(0);
    checked.finds("note", "snapshots", "not be an image of one instant");
    assert_eq!(checked.0["clusters"].as_array().unwrap().len(), 2);
    assert!(target.list().names().is_empty());
    jobs.passes();
    Jobs::one(&source.url, &target.url, CONTINUOUS).check(1).finds("failed", "continuous", "is a repository");
}
