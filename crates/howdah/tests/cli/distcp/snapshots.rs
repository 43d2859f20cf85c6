//! `-diff`, where the snapshots' names promise more than is true.

use testkit::FileSpec;

use super::{ON_PURPOSE, counter, distcp};
use crate::clusters::{FAR, with_small_blocks};
use crate::spot::{SMALL, Spot, pair};

fn start_alike(source: &Spot, target: &Spot) {
    distcp("-update", &[source, target]).run().exits(0);
    source.judge.snapshot(&source.path, "s1");
}

#[test]
fn a_target_whose_snapshot_only_has_the_right_name_is_made_equal() {
    let (source, target) = pair(&["missing", "wrong", "renamed", "right"]);
    start_alike(&source, &target);
    target.judge.delete(&target.at("missing"));
    let target = target.with(&["wrong", "renamed", "extra"]);
    target.judge.snapshot(&target.path, "s1");
    source.judge.rename(&source.at("renamed"), &source.at("new name"));
    source.judge.snapshot(&source.path, "s2");
    distcp("-update -diff s1 s2", &[&source, &target]).run().exits(25).says("such as extra").says(ON_PURPOSE);
    target.assert_has_bytes_of(&target.join(".snapshot/s1"));
    let flags = format!("{ON_PURPOSE} -update -diff s1 s2");
    assert_eq!(counter(distcp(&flags, &[&source, &target]).run().exits(0), "COPY"), Some(3));
    target.assert_has_bytes_of(&source.join(".snapshot/s2"));
}

#[test]
fn the_old_copy_of_a_file_stays_until_its_replacement_can_be_read() {
    let (source, target) = pair(&["replaced", "other"]);
    start_alike(&source, &target);
    target.give_to("ann", "staff");
    target.judge.snapshot(&target.path, "s1");
    source.write("replaced", FileSpec::new(SMALL));
    source.judge.set_mode(&source.at("replaced"), 0o600);
    source.judge.snapshot(&source.path, "s2");
    distcp("-update -diff s1 s2", &[&source, &target]).as_user("ann").run().exits(25);
    target.assert_has_bytes_of(&source.join(".snapshot/s1"));
}

#[test]
#[ignore = "starts a cluster"]
fn a_diff_of_many_pages_moves_no_renamed_byte() {
    let cluster = with_small_blocks().property("dfs.namenode.snapshotdiff.listing.limit", 3).start();
    let names: Vec<_> = (0..20).map(|index| format!("d{}/f{index}", index % 4)).collect();
    let (source, target) = (Spot::on(&cluster).with(&Vec::from_iter(names.iter().map(|it| &**it))), Spot::on(&FAR));
    start_alike(&source, &target);
    target.judge.snapshot(&target.path, "s1");
    names.iter().for_each(|name| source.judge.rename(&source.at(name), &source.at(&format!("{name}.old"))));
    let source = source.with(&["d0/f0", "d3/new"]);
    source.judge.snapshot(&source.path, "s2");
    assert_eq!(counter(distcp("-update -diff s1 s2", &[&source, &target]).run().exits(0), "COPY"), Some(2));
    target.assert_has_bytes_of(&source);
}
