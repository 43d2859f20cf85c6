//! A target without the room is noticed early, and one with just enough is filled.

use testkit::{FileSpec, Lane};

use crate::clusters::{FAR, link_to};
use crate::command::copy;
use crate::spot::pair;

#[test]
fn a_space_quota_that_is_too_small_stops_the_run_before_a_byte_is_sent() {
    let (source, target) = pair(&[]);
    source.judge.write_tree(&source.path, 3, 3, FileSpec::new(1 << 20).block_size(1 << 20).replication(2));
    target.judge.set_quota(&target.parent().path, None, Some(5 << 20));
    let link = link_to(&FAR);
    for flags in [&["--dry-run"][..], &[]] {
        copy(&source, target.through(&link)).args(flags).run().exits(1).says("6.0 MiB").says("the space quota of");
    }
    assert_eq!(link.bytes(Lane::ToDataNode), 0);
}

#[test]
fn a_name_quota_that_is_too_small_stops_the_run_before_a_file_is_made() {
    let (source, target) = pair(&[]);
    source.judge.write_tree(&source.path, 120, 60, FileSpec::new(0));
    target.judge.set_quota(&target.parent().path, Some(100), None);
    copy(&source, &target).run().exits(1).says("the name quota of");
    assert!(target.parent().files().is_empty());
}

#[test]
fn small_files_fit_under_a_quota_of_little_more_than_one_block() {
    let (source, target) = pair(&[]);
    source.judge.write_tree(&source.path, 30, 15, FileSpec::new(1000));
    target.judge.set_quota(&target.parent().path, None, Some(129 << 20));
    copy(&source, &target).run().exits(0);
    target.assert_copy_of(&source);
}

#[test]
fn a_quota_that_is_met_on_the_way_ends_the_run_and_leaves_whole_files() {
    let (source, target) = pair(&[]);
    source.judge.write_tree(&source.path, 10, 5, FileSpec::new(4096).block_size(4096));
    target.judge.set_quota(&target.parent().path, None, Some(7 * 4096));
    copy(&source, &target).run().exits(1).says("raise the quota");
    let originals = source.describe();
    for (name, entry) in target.describe().iter() {
        assert_eq!(originals.get(name).map(|it| &it.digest), Some(&entry.digest), "{name}");
    }
    target.judge.set_quota(&target.parent().path, None, None);
    copy(&source, &target).run().exits(0);
    target.assert_copy_of(&source);
}
