//! What howdah changes under a final name, and not by a rename: tails and attributes.

use std::fs;
use std::os::unix::fs::{FileExt, MetadataExt};

use testkit::{Daemon, FileSpec};

use crate::clusters::FAR;
use crate::command::{SLOW_FILE, assert_counts, copy};
use crate::spot::{Spot, pair, targets};

#[test]
fn a_source_that_is_rewritten_during_an_append_is_never_mixed_into_the_target() {
    for target in targets() {
        let source = Spot::local().with(&["log"]);
        let (log, length) = (source.on_disk().join("log"), 4 * SLOW_FILE as usize);
        fs::write(&log, [b'A'; 1000]).unwrap();
        copy(&source, &target).run().exits(0);
        fs::write(&log, vec![b'A'; length]).unwrap();
        let has_grown = || target.judge.read(&target.at("log")).len() > 1000;
        let run = copy(&source, &target).slowly().start().pause_when(has_grown);
        fs::File::options().write(true).open(&log).unwrap().write_all_at(&vec![b'B'; length], 0).unwrap();
        run.signal(nix::sys::signal::Signal::SIGCONT);
        run.pause_when(|| target.is_staging()).kill();
        assert!(!target.judge.read(&target.at("log")).contains(&b'B'));
        copy(&source, &target).run().exits(0);
        target.assert_copy_of(&source);
    }
}

#[test]
fn a_target_whose_append_was_cut_off_is_not_taken_for_the_version_before() {
    let (source, target) = (Spot::local().with(&["old/log"]), Spot::on(&FAR));
    copy(source.join("old"), &target).run().exits(0);
    let mut longer = fs::read(source.on_disk().join("old/log")).unwrap();
    longer.resize(4 * SLOW_FILE as usize, 7);
    source.judge.write_bytes(&source.at("new/log"), longer);
    let has_grown = || target.judge.read(&target.at("log")).len() > 1000;
    copy(source.join("new"), &target).slowly().start().pause_when(has_grown).kill();
    assert_counts(&copy(source.join("old"), &target).report(0), [("copied", 1), ("unchanged", 0)]);
    target.assert_copy_of(&source.join("old"));
}

#[test]
fn another_hard_link_to_the_target_keeps_its_bytes_and_mode() {
    let (source, target) = (pair(&["grown", "opened"]).0, Spot::local());
    source.judge.set_mode(&source.at("opened"), 0o600);
    copy(&source, &target).run().exits(0);
    let older = |name: &str| target.parent().on_disk().join(name);
    for name in ["grown", "opened"] {
        fs::hard_link(target.on_disk().join(name), older(name)).unwrap();
    }
    source.judge.append(&source.at("grown"), 10);
    source.judge.set_mode(&source.at("opened"), 0o644);
    assert_counts(&copy(&source, &target).report(0), [("copied", 2)]);
    target.assert_copy_of(&source);
    assert_eq!(older("grown").metadata().unwrap().len(), 1000);
    assert_eq!(older("opened").metadata().unwrap().mode() & 0o777, 0o600);
}

#[test]
fn an_open_file_whose_length_no_datanode_knows_leaves_its_copy_alone() {
    let cluster = crate::clusters::with_small_blocks().start();
    let (source, target) = (Spot::on(&cluster), Spot::on(&FAR));
    let _writer = source.judge.hold_open(&source.at("log"), FileSpec::new(5000).block_size(2048));
    copy(&source, &target).run().exits(0);
    cluster.kill(Daemon::DataNode(0));
    cluster.restart(Daemon::DataNode(0));
    copy(&source, &target).run().exits(1).says("awaits recovery");
    assert_eq!(target.describe()["log"].length, 5000);
}
