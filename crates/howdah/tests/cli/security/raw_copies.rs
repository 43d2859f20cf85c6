//! Copies under `/.reserved/raw`, between clusters that each have their own KMS.

use std::sync::LazyLock;

use testkit::{Aspect, Cluster, FileSpec, Sandbox};

use super::{SECURE, copy_between, copy_within, write_sample};
use crate::clusters::with_small_blocks;
use crate::command::{Howdah, copy};

const FILE_KEY: &str = "raw.hdfs.crypto.file.encryption.info";

static OTHER: LazyLock<Cluster> =
    LazyLock::new(|| with_small_blocks().kms().property("fs.trash.interval", 1440).start());

fn raw(path: &str) -> String {
    format!("/.reserved/raw{path}")
}

fn raw_copy(source: &str, target: &str) -> Howdah {
    copy_between(&SECURE, &raw(source), &OTHER, &raw(target))
}

fn create_shared_key(name: &str) {
    [&SECURE, &OTHER].iter().for_each(|cluster| cluster.judge().create_key(name, [7; 16]));
}

/// The NameNode first uses up the file keys that it has in stock.
fn write_with_key_version(path: &str, version: &str) {
    testkit::wait_until(&format!("a file has {version}"), || {
        SECURE.judge().write(path, FileSpec::new(100));
        SECURE.judge().describe(&raw(path))[""].xattrs[FILE_KEY].ends_with(version.as_bytes())
    });
}

/// The same ciphertext and keys, which Java decrypts to the same bytes.
#[track_caller]
fn assert_copied_raw(source: &str, target: &str) {
    let (from, to) = (SECURE.judge(), OTHER.judge());
    let (stored, copied) = (from.describe(&raw(source)), to.describe(&raw(target)));
    stored.assert_same(&copied, &[Aspect::Content, Aspect::Checksum, Aspect::Mode, Aspect::FileTime]);
    stored.files().for_each(|(name, file)| assert_eq!(file.xattrs.get(FILE_KEY), copied[name].xattrs.get(FILE_KEY)));
    from.describe(source).assert_same(&to.describe(target), &[Aspect::Content]);
}

#[test]
fn zones_and_keys_of_every_version_arrive_as_they_are_stored() {
    let judge = SECURE.judge();
    create_shared_key("outer");
    create_shared_key("inner");
    write_sample(&SECURE, "/whole");
    judge.create_zone("/whole/zone", "outer");
    write_sample(&SECURE, "/whole/zone");
    judge.create_zone("/whole/zone/nested", "inner");
    judge.write("/whole/zone/nested/file", FileSpec::new(100));
    raw_copy("/whole", "/whole").run().exits(0);
    assert_copied_raw("/whole", "/whole");
    judge.describe(&raw("/whole")).assert_same(&OTHER.judge().describe(&raw("/whole")), Aspect::HDFS);

    [&SECURE, &OTHER].iter().for_each(|cluster| cluster.judge().roll_key("outer", [8; 16]));
    write_with_key_version("/whole/zone/dir/small", "outer@1");
    judge.append("/whole/zone/dir/blocks", 1000);
    judge.delete("/whole/empty");
    let report = raw_copy("/whole", "/whole").args(["--delete"]).report(0);
    assert_eq!([&report["copied"], &report["appended"], &report["deleted"]], [1, 1, 1]);
    assert_copied_raw("/whole", "/whole");
    assert_eq!(raw_copy("/whole", "/whole").args(["--checksum"]).report(0)["unchanged"], 6);
}

#[test]
fn part_of_a_zone_goes_only_where_its_key_applies() {
    let (from, to) = (SECURE.judge(), OTHER.judge());
    create_shared_key("part");
    from.create_zone("/part", "part");
    write_sample(&SECURE, "/part");
    from.snapshot("/part", "then");
    to.create_zone("/part-zone", "part");
    to.mkdir("/part-empty");
    for (source, target) in [
        ("/part/dir", "/part-zone"),
        ("/part/dir", "/part-empty"),
        ("/part/.snapshot/then", "/part-new"),
        ("/part/dir/small", "/part-zone/file"),
    ] {
        raw_copy(source, target).run().exits(0);
        assert_copied_raw(source, target);
    }

    to.create_key("part-other", [9; 16]);
    to.create_zone("/part-other", "part-other");
    to.write("/part-plain/file", FileSpec::new(1));
    for (source, target) in [("/part", "/part-other"), ("/part", "/part-plain"), ("/part/dir/small", "/part-file")] {
        raw_copy(source, target).run().exits(3).says("only in a zone with the key part");
    }
    write_sample(&SECURE, "/part-clear");
    raw_copy("/part-clear", "/part-other").run().exits(3).says("without /.reserved/raw");
    assert!(to.list("/part-other").names().is_empty() && to.list("/part-plain").names() == ["file"]);
}

#[test]
fn a_key_version_that_the_target_lacks_or_has_otherwise_is_refused() {
    let (from, to) = (SECURE.judge(), OTHER.judge());
    create_shared_key("drift");
    from.create_zone("/drift", "drift");
    from.write("/drift/old", FileSpec::new(100));
    raw_copy("/drift", "/drift").run().exits(0);

    from.roll_key("drift", [1; 16]);
    write_with_key_version("/drift/new", "drift@1");
    raw_copy("/drift", "/drift").run().exits(3).says("cannot prove").says("drift@1");
    to.roll_key("drift", [2; 16]);
    for flags in [&["--dry-run"][..], &[]] {
        raw_copy("/drift", "/drift").args(flags).run().exits(3).says("another key under the name drift@1");
    }
    assert_eq!(to.list("/drift").names(), ["old"]);

    // What the check is for: Java reads garbage, and says nothing.
    raw_copy("/drift", "/drift").args(["--no-key-check"]).run().exits(0);
    assert_ne!(to.read("/drift/new"), from.read("/drift/new"));
}

#[test]
fn both_sides_are_raw_or_neither() {
    let disk = Sandbox::create();
    for howdah in [
        copy_within(&SECURE, &raw("/half"), "/half-copy"),
        copy_within(&SECURE, "/half", &raw("/half-copy")),
        copy(SECURE.url(&raw("/half")), disk.path().join("copy")).env(SECURE.client_env()),
    ] {
        howdah.run().exits(3).says("only one side is under /.reserved/raw");
    }
}

#[test]
fn a_raw_copy_over_an_ordinary_one_never_puts_a_key_over_other_bytes() {
    create_shared_key("twice");
    [&SECURE, &OTHER].iter().for_each(|cluster| cluster.judge().create_zone("/twice", "twice"));
    SECURE.judge().write("/twice/file", FileSpec::new(5000));
    SECURE.judge().add_acl("/twice/file", "user:alice:r--");
    copy_between(&SECURE, "/twice", &OTHER, "/twice").run().exits(0);
    raw_copy("/twice", "/twice").run().exits(0);
    assert_copied_raw("/twice", "/twice");
}
