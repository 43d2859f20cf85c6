//! Hadoop 1's hftp, and Hadoop 2.7's hftp and WebHDFS.

use testkit::FileSpec;

use super::meddler::{Meddler, cutting_reads, flipping_reads};
use super::{OLD, OLD_CLIENT, over};
use crate::clusters::NEAR;
use crate::command::{copy, listed};
use crate::names::ODD;
use crate::spot::Spot;

/// Returns its URL and its bytes.
fn old_file(path: &str, length: usize) -> (String, Vec<u8>) {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    OLD_CLIENT.write(path, &bytes, 1 << 20);
    (OLD.web_url("hftp", path), bytes)
}

#[test]
fn a_transfer_that_ends_early_or_is_damaged_is_made_again() {
    // The cluster cannot be asked for the second one's checksum.
    for path in ["/spoilt/plain", "/spoilt/a&b"] {
        let (url, bytes) = old_file(path, 5000);
        for meddler in [cutting_reads(2), flipping_reads(1)] {
            let target = Spot::local();
            meddler.on("source", copy(&url, &target)).run().exits(0);
            assert!(meddler.strikes() > 0 && std::fs::read(target.on_disk()).unwrap() == bytes);
        }
    }
}

#[test]
#[ignore = "waits out the retries"]
fn a_transfer_that_always_ends_early_never_passes() {
    let ((url, _), target) = (old_file("/short", 5000), Spot::local());
    cutting_reads(usize::MAX).on("source", copy(&url, &target)).run().exits(1).says("ended early, at byte 4900");
    assert!(!target.exists());
}

#[test]
fn a_file_of_several_parts_is_fetched_once() {
    let ((url, bytes), target) = (old_file("/parts", (32 << 20) + 1), Spot::on(&NEAR));
    let meddler = Meddler::new(|exchange| exchange.forward());
    meddler.on("source", copy(&url, &target)).run().exits(0);
    // The first is dropped once it has told the length.
    assert_eq!(meddler.requests("/streamFile/").len(), 2);
    assert!(target.judge.shell(&["-stat", "%b", &target.path]).assert_success().trim() == bytes.len().to_string());
}

#[test]
fn an_open_file_comes_as_far_as_it_was_flushed() {
    let target = Spot::local();
    OLD_CLIENT.hold_open("/open", &[7; 3000], 1 << 20);
    copy(OLD.web_url("hftp", "/open"), &target).run().exits(0);
    assert_eq!(std::fs::read(target.on_disk()).unwrap(), [7; 3000]);
}

#[test]
fn a_directory_that_hftp_cannot_list_is_a_failure() {
    old_file("/unlisted/control/a\x1b", 1);
    old_file("/unlisted/private/a", 1);
    OLD_CLIENT.set_attributes("/unlisted/private", None, 0o700, 0);
    let report = copy(OLD.web_url("hftp", "/unlisted"), Spot::local()).as_user("carol").report(1);
    assert_eq!(listed(&report, "failures", "path"), ["control", "private"]);
}

#[test]
fn hadoop_1_is_refused_as_a_target_and_can_also_be_read_by_webhdfs() {
    let (target, (_, bytes)) = (Spot::local(), old_file("/both/file", 5000));
    copy(OLD.web_url("webhdfs", "/both"), &target).run().exits(0);
    assert_eq!(std::fs::read(target.join("file").on_disk()).unwrap(), bytes);
    copy(&target, OLD.web_url("hftp", "/written")).run().exits(2).says("hftp can only read");
    copy(&target, OLD.web_url("webhdfs", "/written")).run().exits(1).says("writing to Hadoop 1");
    assert!(OLD_CLIENT.describe("/written").is_empty());
}

#[test]
fn hadoop_2_7_serves_both_protocols() {
    let cluster = &*crate::versions::OLD;
    let names = Vec::from_iter(ODD.iter().copied().filter(|name| !name.contains('\x1b')));
    let (source, old) =
        (Spot::on(&NEAR).with(&names), over(Spot::on(cluster), |path| cluster.web_url("webhdfs", path)));
    source.write("blocks", FileSpec::new(10_000).block_size(4096));
    let old = old.with(&["blocks", "extra"]);
    copy(&source, &old).as_user("backup").args(["--delete", "--allow-mass-delete"]).run().exits(0).says("synconclose");
    old.assert_copy_of(&source);
    assert!(old.judge.exists(&format!("/user/backup/.Trash/Current{}", old.at("extra"))));
    old.judge.snapshot(&old.path, "s");
    copy(old.join(".snapshot/s"), Spot::local()).run().exits(0);
    for url in [old.url.clone(), cluster.web_url("hftp", &old.path)] {
        let back = Spot::local();
        copy(&url, &back).run().exits(0);
        back.assert_has_bytes_of(&source);
        copy(&url, cluster.url(&old.at("in"))).run().exits(3).says("is inside the source");
    }
}
