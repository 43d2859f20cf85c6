//! Faults of a service and of the way to it. They are simulated, by the fake of Google's.

use testkit::{Bucket, FakeGcs, Mishap};

use super::{LARGE, Prefix, assert_holds, directory};
use crate::command::{assert_counts, listed};

const FILES: &[(&str, usize)] = &[("large", LARGE), ("small", 100_000)];

#[test]
fn writes_outlast_refusals_damage_and_lost_replies() {
    let fake = FakeGcs::start();
    let (source, target) = (directory(FILES), Prefix::new(&fake));
    let mishaps = [
        ("PUT", ".howdah-run/1?", Mishap::LostReply),
        ("PUT", "small", Mishap::Status(503)),
        ("PUT", "small", Mishap::FlippedBitInRequest),
        ("PUT", "small", Mishap::LostReply),
        ("POST", "large?uploads", Mishap::LostReply),
        ("PUT", "large?partNumber=2", Mishap::FlippedBitInRequest),
        ("POST", "large?uploadId", Mishap::LostReply),
    ];
    mishaps.into_iter().for_each(|(method, name, mishap)| fake.strike(method, &target.key(name), mishap));
    assert_counts(&target.copy_from(&source).report(0), [("copied", 2)]);
    assert_eq!((fake.mishaps_to_come(), target.uploads().len()), (0, 0));
    assert_eq!(target.names(), ["large", "small"]);

    let back = directory(&[]);
    fake.strike("GET", &target.key("large"), Mishap::HalfAReply);
    fake.strike("GET", &target.key("small"), Mishap::HalfAReply);
    target.copy_to(&back).run().exits(0);
    assert_eq!(fake.mishaps_to_come(), 0);
    assert_holds(&back, FILES);
}

#[test]
fn damage_in_any_range_of_a_read_fails_its_file() {
    let fake = FakeGcs::start();
    let (source, target) = (Prefix::new(&fake), Prefix::new(&fake));
    source.copy_from(directory(FILES)).run().exits(0);
    FILES.iter().for_each(|(name, _)| fake.strike("GET", &source.key(name), Mishap::FlippedBitInReply));
    let report = target.copy_from(&source.url).report(1);
    assert_eq!(listed(&report, "failures", "path"), ["large", "small"]);
    assert!(report.to_string().contains("do not match the checksum"), "{report}");
    assert!(target.names().is_empty() && target.uploads().is_empty());
}

#[test]
fn a_directory_without_a_marker_is_read_where_missing_keys_are_denied() {
    let fake = FakeGcs::start();
    let (source, target) = (Prefix::new(&fake), directory(&[]));
    fake.put(&source.key("d/file"), b"x");
    (0..10).for_each(|_| fake.strike("HEAD", &source.key("d/?"), Mishap::Status(403)));
    assert_counts(&source.copy_to(&target).report(0), [("copied", 1)]);
}

#[test]
fn a_part_that_is_refused_leaves_no_upload() {
    let fake = FakeGcs::start();
    let target = Prefix::new(&fake);
    fake.strike("PUT", &target.key("large?partNumber=2"), Mishap::Status(403));
    assert_eq!(listed(&target.copy_from(directory(FILES)).report(1), "failures", "path"), ["large"]);
    assert_eq!((target.names(), target.uploads().len()), (vec!["small".into()], 0));
}

#[test]
fn a_listing_or_an_object_that_is_denied_fails_alone_and_deletes_nothing() {
    let fake = FakeGcs::start();
    let (source, target) = (Prefix::new(&fake), directory(&[("d/kept", 1)]));
    ["d/kept", "fine", "secret"].iter().for_each(|name| fake.put(&source.key(name), b"x"));
    fake.strike("GET", &format!("?prefix={}", source.key("d/")), Mishap::Status(403));
    (0..10).for_each(|_| fake.strike("HEAD", &source.key("secret"), Mishap::Status(403)));
    let report = source.copy_to(&target).args(["--delete"]).report(1);
    assert_eq!(listed(&report, "failures", "path"), ["d", "secret"]);
    assert!(target.join("fine").exists() && target.join("d/kept").exists());
}
