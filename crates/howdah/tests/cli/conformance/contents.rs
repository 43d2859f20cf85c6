//! What a first copy brings.

use super::site::{Site, attributes, copy, diff, fresh_number};
use crate::command::{assert_counts, listed};
use crate::names::ODD;
use crate::spot::SMALL;

/// Object stores sort whole keys, where `a/` comes between `a.txt` and `a0`; HDFS puts what is not ASCII first.
const ORDER_TRAPS: &[&str] =
    &["a b", "a-", "a-b/c", "a.txt", "a/a/a", "a/a-", "a/z", "a0", "aé", "aé-/x", "Z", "z", "~", "ü/x", "ü.x", "üü"];

pub fn bytes_and_attributes_arrive_and_a_second_run_moves_nothing(source: &Site, target: &Site) {
    source.write_sized([("empty", 0), ("one", 1), ("d/chunk", 512), ("d/e/longer", 200_001)]);
    source.join("hollow/inner").mkdir();
    let kept = [("empty", 0o600), ("d/chunk", 0o640), ("d/e/longer", 0o755), ("d", 0o750), ("hollow/inner", 0o700)];
    let kept = kept.map(|(name, mode)| (name, attributes([source, target], mode, 1_500_000_000_123 + i64::from(mode))));
    source.set_attributes(&kept);

    assert_counts(&copy(source, target).report(0), [("copied", 4), ("bytes", 200_514)]);
    target.assert_copy_of(source);
    target.assert_attributes(&source.taken(&kept));
    assert_nothing_moves(source, target, 4);
    assert_counts(&copy(source, target).args(["--checksum"]).report(0), [("copied", 0), ("unchanged", 4)]);
}

pub fn odd_names_arrive_and_are_matched_again(source: &Site, target: &Site) {
    let mut names = [ODD, ORDER_TRAPS].concat();
    names.retain(|name| (source.holds().name)(name) && (target.holds().name)(name));
    assert!(names.len() > ORDER_TRAPS.len(), "a store holds most names");
    source.write(&names);
    copy(source, target).run().exits(0);
    assert_nothing_moves(source, target, names.len());
    target.assert_copy_of(source);
}

/// Every name either arrives or is a failure.
pub fn a_name_that_the_target_cannot_hold_is_reported(source: &Site, target: &Site) {
    let mut refused: Vec<_> = ODD.iter().copied().filter(|name| !(target.holds().name)(name)).collect();
    refused.sort();
    source.write(&[&refused[..], &["fine"]].concat());
    let report = copy(source, target).report(i32::from(!refused.is_empty()));
    assert_eq!(listed(&report, "failures", "path"), refused);
    assert_eq!(target.names(), ["fine"]);
}

pub fn a_single_file_is_copied(source: &Site, target: &Site) {
    source.fill(SMALL, fresh_number());
    assert_counts(&copy(source, target).report(0), [("copied", 1)]);
    assert_counts(&copy(source, target).report(0), [("unchanged", 1), ("bytes", 0)]);
    source.fill(SMALL - 1, fresh_number());
    assert_counts(&copy(source, target).report(0), [("copied", 1)]);
    target.assert_copy_of(source);
}

pub fn a_file_of_several_parts_arrives_whole(source: &Site, target: &Site) {
    let length = source.holds().several_parts.max(target.holds().several_parts);
    source.write_sized([("large", length)]);
    assert_counts(&copy(source, target).report(0), [("bytes", length)]);
    target.assert_copy_of(source);
    assert_eq!(target.unfinished(), 0);
    assert_nothing_moves(source, target, 1);
    source.remove();
    target.remove();
}

pub fn a_directory_of_several_pages_is_listed_whole(source: &Site, target: &Site) {
    let page = source.holds().page.max(target.holds().page);
    // A directory and its look-alikes lie on the edge of the first page.
    let edge = ["-", ".txt", "/inside", "0"].map(|end| format!("{:05}{end}", page - 3));
    let names: Vec<_> = (0..page + 10).filter(|&n| n != page - 3).map(|n| format!("{n:05}")).chain(edge).collect();
    source.write_sized(names.iter().map(|name| (name, 0)));
    assert_counts(&copy(source, target).report(0), [("copied", names.len() as u64)]);
    assert_nothing_moves(source, target, names.len());
    target.assert_copy_of(source);
    diff(source, target).run().exits(0);
}

#[track_caller]
pub fn assert_nothing_moves(source: &Site, target: &Site, files: usize) {
    let report = copy(source, target).args(["--delete"]).report(0);
    assert_counts(&report, [("unchanged", files as u64), ("bytes", 0), ("updated", 0), ("deleted", 0)]);
}
