//! Keys that are no paths, and buckets as a whole.

use testkit::{Bucket, FakeGcs};

use super::{AZURITE, GCS, MINIO, Prefix, assert_holds, directory};
use crate::command::{assert_counts, copy, howdah, listed};

/// MinIO refuses to store such keys.
#[test]
fn a_key_that_is_no_path_is_a_failure_and_its_neighbours_are_copied() {
    let (source, target) = (Prefix::new(&*GCS), directory(&[]));
    ["a//b", "a/fine", "../up", "both", "both/inside", "full/"]
        .iter()
        .for_each(|name| GCS.put(&source.key(name), b"x"));
    let report = source.copy_to(&target).report(1);
    assert_eq!(listed(&report, "failures", "path"), ["..\\xff", "a/\\xff", "both", "full/\\xff"]);
    assert!(target.join("a/fine").exists() && !target.join("both").exists() && !target.join("../up").exists());
}

#[test]
fn a_key_with_dots_never_leads_a_delete_to_another_object() {
    let target = Prefix::new(&*GCS);
    let source = directory(&[("kept", 1)]);
    target.copy_from(&source).run().exits(0);
    GCS.put(&target.key("extra/../kept"), b"x");
    target.copy_from(&source).args(["--delete", "--allow-mass-delete"]).run().exits(1);
    assert_eq!(target.names(), ["extra/../kept", "kept"]);
}

#[test]
fn a_blob_that_is_also_a_prefix_is_a_failure() {
    let source = Prefix::new(&*AZURITE);
    ["both", "both/inside"].iter().for_each(|name| AZURITE.put(&source.key(name), b"x"));
    assert_eq!(listed(&source.copy_to(directory(&[])).report(1), "failures", "path"), ["both"]);
}

#[test]
fn a_missing_bucket_is_no_empty_directory() {
    for bucket in [&*MINIO as &dyn Bucket, &*AZURITE, &*GCS] {
        let (missing, local) = (format!("{}-missing/tree", bucket.url()), directory(&[("kept", 1)]));
        copy(&missing, &local).args(["--delete"]).env(bucket.env()).run().exits(2).says("the bucket's name");
        copy(&local, &missing).env(bucket.env()).run().exits(2).says("the bucket's name");
        assert_holds(&local, &[("kept", 1)]);
    }
}

#[test]
fn the_top_of_a_bucket_is_a_directory() {
    let (fake, files) = (FakeGcs::start(), &[("d/file", 5)]);
    let (source, back) = (directory(files), directory(&[]));
    copy(&source, fake.url()).env(fake.env()).run().exits(0);
    assert_counts(&copy(&source, fake.url()).env(fake.env()).report(0), [("unchanged", 1), ("updated", 0)]);
    assert_eq!(fake.keys(""), ["d/", "d/file"]);
    copy(fake.url(), &back).env(fake.env()).run().exits(0);
    assert_holds(&back, files);
}

#[test]
fn a_target_inside_its_source_is_refused_under_any_scheme() {
    let source = Prefix::new(&*MINIO);
    MINIO.put(&source.key("file"), b"x");
    source.copy_to(format!("{}/inside", source.url.replace("s3:", "s3a:"))).run().exits(3).says("is inside");
    assert_eq!(source.names(), ["file"]);
}

#[test]
fn keys_in_a_url_are_refused_and_not_repeated() {
    let ended = howdah(["ls", "s3a://id:hush@bucket/tree"]).env(MINIO.env()).run();
    assert!(!ended.exits(2).says("s3a://BUCKET/PATH").stderr.contains("hush"));
}
