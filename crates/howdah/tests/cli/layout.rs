//! Where things go, between any two stores.

use testkit::FileSpec;

use crate::clusters::{FAR, NEAR};
use crate::command::{assert_counts, copy, diff};
use crate::spot::{SMALL, Spot, pair, targets};

#[test]
fn a_tree_is_copied_once_in_each_direction() {
    for source in [Spot::on(&NEAR), Spot::local()] {
        let source = source.with(&["top", "a/one", "a/two", "a/b/c/deep"]);
        source.write("a/large", FileSpec::new(1_300_001));
        source.write("a/empty", FileSpec::new(0));
        source.judge.mkdir(&source.at("hollow"));
        source.judge.set_mode(&source.at("top"), 0o700);
        for target in targets() {
            let report = copy(&source, &target).report(0);
            assert_counts(&report, [("copied", 6), ("directories", 5), ("bytes", 4 * SMALL + 1_300_001)]);
            target.assert_copy_of(&source);
            let report = copy(&source, &target).report(0);
            assert_counts(&report, [("copied", 0), ("updated", 0), ("unchanged", 6), ("bytes", 0)]);
            diff(&source, &target).run().exits(0).says("0 differences");
        }
    }
}

#[test]
fn the_layout_is_the_same_whether_or_not_the_target_exists() {
    let (source, missing) = pair(&["a/file"]);
    let (existing, far_down) = (Spot::on(&FAR), Spot::on(&FAR).join("x/y"));
    existing.judge.mkdir(&existing.path);
    for (target, slash, flags) in [(missing, "/", &[][..]), (existing, "", &["--delete"]), (far_down, "", &["-c"])] {
        copy(format!("{}{slash}", source.url), format!("{}{slash}", target.url)).args(flags).run().exits(0);
        target.assert_copy_of(&source);
    }
}

#[test]
fn a_single_file_takes_the_name_it_is_given() {
    let source = Spot::on(&NEAR).with(&["file"]).join("file");
    for target in targets() {
        for _ in 0..2 {
            source.judge.write(&source.path, FileSpec::new(SMALL));
            assert_counts(&copy(&source, &target).report(0), [("copied", 1)]);
            target.assert_copy_of(&source);
        }
        assert_counts(&copy(&source, &target).report(0), [("unchanged", 1)]);
        assert_eq!(target.parent().list().names(), ["tree"]);
        copy(&source, target.parent()).run().exits(2).says("it is a directory");
    }
}

#[test]
fn directories_longer_than_a_page_of_a_listing_are_merged_whole() {
    let (source, target) = pair(&[]);
    let empty_files = |spot: &Spot, step| {
        spot.judge.write_all((0..1100).step_by(step).map(|n| (spot.at(&format!("wide/{n}")), FileSpec::new(0))));
    };
    empty_files(&source, 1);
    empty_files(&target, 10);
    assert_counts(&copy(&source, &target).args(["--delete"]).report(0), [("copied", 990), ("deleted", 0)]);
    assert_eq!(target.files(), source.files());
    assert_counts(&copy(&source, &target).report(0), [("unchanged", 1100)]);
}
