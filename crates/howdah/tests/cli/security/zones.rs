//! Ordinary copies into, between and out of encryption zones.

use std::fs;

use testkit::{Aspect, FileSpec, Sandbox};

use super::{BLOCK, SECURE, copy_within, write_sample};
use crate::command::{copy, howdah};
use crate::repositories::Repo;

/// Makes a zone with a key of its own.
fn zone(path: &str) {
    let (judge, key) = (SECURE.judge(), path.replace('/', "-"));
    judge.create_key(&key[1..], std::array::from_fn(|_| fastrand::u8(..)));
    judge.create_zone(path, &key[1..]);
}

#[track_caller]
fn assert_reads_the_same(source: &str, copy: &str) {
    let judge = SECURE.judge();
    judge.describe(source).assert_same(&judge.describe(copy), Aspect::PORTABLE);
}

#[test]
fn what_is_copied_into_a_zone_is_stored_encrypted() {
    zone("/into");
    write_sample(&SECURE, "/into-source");
    copy_within(&SECURE, "/into-source", "/into/copy").run().exits(0);
    assert_reads_the_same("/into-source", "/into/copy");
    let stored = fs::read(&SECURE.replicas("/into/copy/dir/small")[0].file).unwrap();
    assert!(stored.len() == 1001 && stored != SECURE.judge().read("/into-source/dir/small"));
}

#[test]
fn between_zones_files_are_compared_and_appended_to_by_what_they_read_as() {
    let judge = SECURE.judge();
    zone("/between-a");
    zone("/between-b");
    write_sample(&SECURE, "/between-a/data");
    let run = |flags: &[&str]| copy_within(&SECURE, "/between-a/data", "/between-b/data").args(flags).report(0);
    assert_eq!(run(&[])["copied"], 3);
    assert_eq!(run(&["--checksum"])["unchanged"], 3);

    judge.append("/between-a/data/dir/blocks", BLOCK + 5);
    judge.delete("/between-a/data/empty");
    let report = run(&["--delete"]);
    assert_eq!([&report["appended"], &report["copied"], &report["deleted"]], [1, 0, 1]);
    assert_reads_the_same("/between-a/data", "/between-b/data");
    assert!(judge.exists("/between-b/.Trash/backup/Current/between-b/data/empty"));

    let before = judge.list("/between-b/data/dir/blocks")[""].clone();
    judge.write("/between-b/data/dir/blocks", FileSpec::new(before.length).block_size(BLOCK));
    judge.set_times("/between-b/data/dir/blocks", before.modified, -1);
    assert_eq!(run(&["--checksum"])["copied"], 1);
    assert_reads_the_same("/between-a/data", "/between-b/data");
}

#[test]
fn decrypting_to_a_place_that_is_not_encrypted_needs_a_flag() {
    let (judge, disk) = (SECURE.judge(), Sandbox::create());
    zone("/out/zone");
    write_sample(&SECURE, "/out/zone");
    judge.snapshot("/out", "then");
    for source in ["/out/zone", "/out/zone/dir/small", "/out/.snapshot/then/zone"] {
        for flags in [&[][..], &["--dry-run"]] {
            copy_within(&SECURE, source, "/out-copy").args(flags).run().exits(3).says("--allow-decrypt");
        }
        assert!(!judge.exists("/out-copy"));
    }
    // A zone deeper in the tree is met only on the way.
    let to_disk = || copy(SECURE.url("/out"), disk.path().join("copy")).env(SECURE.client_env());
    to_disk().run().exits(3).says("/out/zone is in an encryption zone");
    assert!(!disk.path().join("copy/zone").exists());

    to_disk().args(["--allow-decrypt"]).run().exits(0);
    assert_eq!(fs::read(disk.path().join("copy/zone/dir/blocks")).unwrap(), judge.read("/out/zone/dir/blocks"));
    copy_within(&SECURE, "/out/.snapshot/then/zone", "/out-copy").args(["--allow-decrypt"]).run().exits(0);
    assert_reads_the_same("/out/zone", "/out-copy");
    howdah(["diff", "--checksum", &SECURE.url("/out/zone"), &SECURE.url("/out-copy")])
        .env(SECURE.client_env())
        .run()
        .exits(0);
}

#[test]
fn a_zone_inside_the_source_goes_into_the_zone_of_the_same_name() {
    zone("/nested-a/zone");
    zone("/nested-b/zone");
    write_sample(&SECURE, "/nested-a");
    write_sample(&SECURE, "/nested-a/zone");
    copy_within(&SECURE, "/nested-a", "/nested-b").run().exits(0);
    assert_reads_the_same("/nested-a", "/nested-b");
    assert!(SECURE.judge().describe("/nested-b/zone/dir/small")[""].encrypted);
}

#[test]
fn a_damaged_replica_in_a_zone_is_not_copied() {
    zone("/damaged");
    SECURE.judge().write("/damaged/source/file", FileSpec::new(5000));
    SECURE.replicas("/damaged/source/file")[0].flip_bit(4000);
    copy_within(&SECURE, "/damaged/source", "/damaged/copy").run().exits(1).says("no good replica");
    assert!(!SECURE.judge().exists("/damaged/copy/file"));
}

#[test]
fn a_zone_is_backed_up_only_to_a_repository_with_a_key_and_restored_only_into_a_zone() {
    zone("/backed-up");
    zone("/restored");
    write_sample(&SECURE, "/backed-up/data");
    let (source, plain, repo) = (SECURE.url("/backed-up/data"), Repo::local(), Repo::local().encrypted());
    plain.backup(&source, &["--allow-decrypt"]).env(SECURE.client_env()).run().exits(3).says("--key-file");
    assert_eq!(plain.objects("packs").len(), 0);
    let point = crate::backups::name_of(&repo.backup(&source, &[]).env(SECURE.client_env()).report(0));
    SECURE.judge().delete_snapshot("/backed-up/data", &point);
    let restore = |path| repo.ask("restore", &["--to", &SECURE.url(path)]).env(SECURE.client_env()).run();
    restore("/restored-in-the-clear").exits(3).says("--allow-decrypt");
    restore("/restored/data").exits(0);
    assert_reads_the_same("/backed-up/data/dir", "/restored/data/dir");
}
