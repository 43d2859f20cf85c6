//! Attributes as object metadata.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Instant;

use testkit::Bucket;

use super::{AZURITE, GCS, LARGE, MINIO, Prefix, assert_holds, bytes, directory};
use crate::clusters::FAR;
use crate::command::{assert_counts, diff};
use crate::spot::{Spot, pair};

const LABEL: &str = "x-amz-meta-howdah";

#[test]
fn all_that_hdfs_holds_survives_a_round_trip() {
    let (source, _) = pair(&["d/file", "plain"]);
    let shell = |arguments: &[&str]| source.judge.shell(arguments).assert_success();
    shell(&["-setfacl", "-m", "user:bob:r-x,default:group:staff:r--", &source.at("d")]);
    shell(&["-setfacl", "-m", "user:bob:r--", &source.at("d/file")]);
    shell(&["-setfattr", "-n", "user.origin", "-v", "a;b=c", &source.at("d/file")]);
    source.judge.set_owner(&source.at("plain"), "alice", "staff");
    for bucket in [&*MINIO as &dyn Bucket, &*AZURITE, &*GCS] {
        let (stored, back) = (Prefix::new(bucket), Spot::on(&FAR));
        stored.copy_from(&source).run().exits(0);
        stored.copy_to(&back).run().exits(0);
        back.assert_copy_of(&source);
    }
}

#[test]
fn xattrs_that_do_not_fit_are_reported() {
    let (source, _) = pair(&["file"]);
    source.judge.shell(&["-setfattr", "-n", "user.long", "-v", &"x".repeat(3000), &source.at("file")]).assert_success();
    Prefix::new(&*MINIO).copy_from(&source).run().exits(0).says("xattrs");
}

#[test]
fn what_has_no_label_is_restored_private() {
    let (source, back) = (Prefix::new(&*MINIO), directory(&[]));
    MINIO.put(&source.key("d/file"), b"x");
    source.copy_to(&back).run().exits(0);
    let mode = |name| fs::metadata(back.join(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode("d"), mode("d/file")), (0o700, 0o600));
}

#[test]
fn an_object_that_someone_overwrote_is_mended_even_if_they_kept_its_label() {
    let (source, target) = (directory(&[("bare", 4), ("labelled", 4)]), Prefix::new(&*MINIO));
    target.copy_from(&source).run().exits(0);
    let label = MINIO.header(&target.key("labelled"), LABEL).unwrap();
    MINIO.put(&target.key("bare"), b"else");
    let crc = ("x-amz-checksum-crc32c", "AAAAAA==");
    // These four bytes have that checksum.
    MINIO.put_with(&target.key("labelled"), &[0xab, 0x9b, 0xe0, 0x9b], &[(LABEL, &label), crc]);
    assert_counts(&target.copy_from(&source).report(0), [("copied", 2)]);
    assert_eq!([MINIO.get(&target.key("bare")), MINIO.get(&target.key("labelled"))], [bytes(4), bytes(4)]);
}

#[test]
fn a_checksum_is_never_taken_from_a_label_that_was_carried_over_to_other_bytes() {
    let files = [("one-part", 50_000), ("parts", LARGE)];
    let source = directory(&files);
    let on_s3 = |key: &str, other: &[u8]| MINIO.put_with(key, other, &[(LABEL, &MINIO.header(key, LABEL).unwrap())]);
    let on_azure = |key: &str, other: &[u8]| AZURITE.rewrite(key, other, true);
    for (bucket, rewrite) in [(&*MINIO as &dyn Bucket, &on_s3 as &dyn Fn(&str, &[u8])), (&*AZURITE, &on_azure)] {
        let target = Prefix::new(bucket);
        target.copy_from(&source).run().exits(0);
        files.iter().for_each(|(name, length)| rewrite(&target.key(name), &vec![7; *length]));
        assert_counts(&target.copy_from(&source).args(["--checksum"]).report(0), [("copied", 2)]);
        assert!(files.iter().all(|(name, length)| bucket.get(&target.key(name)) == bytes(*length)));
    }
}

#[test]
fn what_howdah_wrote_is_compared_without_being_read_even_after_a_change_of_label() {
    let source = directory(&[("one-part", 8 << 20), ("parts", LARGE)]);
    for bucket in [&*MINIO as &dyn Bucket, &*AZURITE] {
        let (target, twin) = (Prefix::new(bucket), Prefix::new(bucket));
        for mode in [0o644, 0o640] {
            for name in ["one-part", "parts"] {
                fs::set_permissions(source.join(name), fs::Permissions::from_mode(mode)).unwrap();
            }
            target.copy_from(&source).run().exits(0);
        }
        twin.copy_from(&source).run().exits(0);
        let began = Instant::now();
        // At this rate, reading the smaller one would take over a minute.
        let run = diff(&target.url, &twin.url).env(bucket.env()).args(["--checksum", "--bandwidth", "128KiB"]);
        run.run().exits(0);
        assert!(began.elapsed().as_secs() < 60, "{}", target.url);
    }
}

#[test]
fn a_blob_whose_md5_is_not_its_labels_is_mended_by_any_run() {
    let (source, target) = (directory(&[("file", 4)]), Prefix::new(&*AZURITE));
    target.copy_from(&source).run().exits(0);
    AZURITE.rewrite(&target.key("file"), b"else", false);
    assert_counts(&target.copy_from(&source).report(0), [("copied", 1)]);
    assert_eq!(AZURITE.get(&target.key("file")), bytes(4));
}

#[test]
fn labelling_an_object_keeps_what_others_said_of_it() {
    let (source, target) = (directory(&[("file", 4)]), Prefix::new(&*MINIO));
    let theirs =
        [("content-type", "text/csv"), ("x-amz-meta-origin", "lab"), ("x-amz-server-side-encryption", "AES256")];
    MINIO.put_with(&target.key("file"), &bytes(4), &theirs);
    assert_counts(&target.copy_from(&source).report(0), [("bytes", 0)]);
    assert!(MINIO.header(&target.key("file"), LABEL).is_some());
    for (name, value) in theirs {
        assert_eq!(MINIO.header(&target.key("file"), name).as_deref(), Some(value));
    }
}

#[test]
fn a_label_of_a_later_format_fails_its_file_alone() {
    let (source, back) = (Prefix::new(&*MINIO), directory(&[]));
    MINIO.put_with(&source.key("later"), b"x", &[(LABEL, "2;size=1")]);
    MINIO.put(&source.key("plain"), &bytes(4));
    source.copy_to(&back).run().exits(1).says("use a newer howdah");
    assert_holds(&back, &[("plain", 4)]);
}
