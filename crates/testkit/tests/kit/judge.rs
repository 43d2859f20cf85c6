use testkit::{Aspect, ChecksumType, FileSpec, Kind, Sandbox};

use crate::SHARED;

#[test]
fn describes_what_was_set() {
    let judge = SHARED.judge();
    let file = "/described/a b%2F+é\n";
    judge.write(file, FileSpec::new(3000).block_size(1024).replication(2).checksum(ChecksumType::Crc32, 256));
    judge.set_owner(file, "alice", "staff");
    judge.set_mode(file, 0o640);
    judge.add_acl(file, "user:carol:r--");
    judge.set_xattr(file, "user.bytes", [0, 255]);
    judge.set_times(file, 1_000_123, -1);
    judge.symlink("/described/link", "/nowhere");

    let tree = judge.describe("/described");
    assert_eq!(tree.names(), ["a b%2F+é\n", "link"]);
    let entry = &tree["a b%2F+é\n"];
    assert_eq!((entry.length, entry.block_size, entry.replication, entry.mode), (3000, 1024, 2, 0o640));
    assert_eq!((&*entry.owner, &*entry.group, entry.modified), ("alice", "staff", 1_000_123));
    assert!(entry.checksum.as_ref().unwrap().starts_with("MD5-of-4MD5-of-256CRC32:"), "{entry:?}");
    assert_eq!(entry.acl, ["user:carol:r--", "group::r--"]);
    assert_eq!(entry.xattrs["user.bytes"], [0, 255]);
    assert_eq!((tree["link"].kind, tree["link"].link_target.as_deref()), (Kind::Symlink, Some("/nowhere")));
    assert_eq!(["bob", "carol", "eve"].map(|user| judge.as_user(user).can_read(file)), [true, true, false]);
}

#[test]
fn digests_are_the_standard_crcs_of_the_bytes() {
    let judge = SHARED.judge();
    judge.write_bytes("/digits", "123456789");
    assert_eq!(judge.describe("/digits")[""].digest.as_deref(), Some("cbf43926e3069283"));
}

#[test]
fn a_seed_gives_the_same_bytes_at_any_length() {
    let judge = SHARED.judge();
    judge.write_all([("/seeded/short", FileSpec::new(13).seed(7)), ("/seeded/long", FileSpec::new(99_999).seed(7))]);
    assert_eq!(judge.read("/seeded/short"), judge.read("/seeded/long")[..13]);
}

#[test]
fn compares_hdfs_with_a_local_tree() {
    let (judge, local) = (SHARED.judge(), Sandbox::create());
    let url = format!("file://{}/tree", local.path().display());
    for root in ["/compared", &url] {
        judge.write_tree(root, 4, 2, FileSpec::new(100).seed(1));
    }
    judge.describe("/compared").assert_same(&judge.describe(&url), &[Aspect::Content]);

    local.write("tree/d0000/f0000000", [0; 100]);
    judge.rename("/compared/d0001/f0000002", "/compared/moved");
    assert_eq!(judge.describe("/compared").differences(&judge.describe(&url), &[Aspect::Content]).len(), 3);
}

#[test]
fn reads_an_open_file_past_its_listed_length() {
    let judge = SHARED.judge();
    let file = judge.hold_open("/open", FileSpec::new(100));
    file.add(50);
    let entry = &judge.describe("/open")[""];
    assert_eq!((entry.open, entry.length), (true, 150));
    assert!(judge.list("/open")[""].length < 150);
    file.close();
    judge.append("/open", 5);
    let entry = &judge.describe("/open")[""];
    assert_eq!((entry.open, entry.length), (false, 155));
}

#[test]
fn tools_give_their_output_and_exit_code() {
    let judge = SHARED.judge();
    judge.write_bytes("/tools/from/file", "hello");
    judge.snapshot("/tools/from", "s");
    judge.distcp(&["-pb", "/tools/from/.snapshot/s", "/tools/to"]).assert_success();
    assert_eq!(judge.shell(&["-cat", "/tools/to/file"]).assert_success(), "hello");

    judge.set_quota("/tools/to", Some(2), None);
    let refused = judge.shell(&["-mkdir", "/tools/to/more"]);
    assert!(refused.code == 1 && refused.stderr.contains("quota"), "{refused:?}");
}

#[test]
fn a_fingerprint_follows_names_and_bytes() {
    let judge = SHARED.judge();
    let trees = [("a", "f", 9, 1), ("b", "f", 9, 1), ("c", "g", 9, 1), ("d", "f", 9, 2), ("e", "f", 0, 1)];
    let [first, same, others @ ..] = trees.map(|(root, name, length, seed)| {
        judge.write(&format!("/fingerprinted/{root}/{name}"), FileSpec::new(length).seed(seed));
        judge.fingerprint(&format!("/fingerprinted/{root}"))
    });
    assert_eq!(first, same);
    assert!(!others.contains(&first), "{first} {others:?}");
}
