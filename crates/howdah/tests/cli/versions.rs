//! Every pairing of Hadoop 2.7.3, 3.4.2 and 3.5.0.

use std::sync::LazyLock;

use testkit::{Aspect, Cluster, FileSpec, Hadoop, Judge};

use crate::clusters::{FAR as USUAL, with_small_blocks};
use crate::command::{Howdah, assert_counts, copy, howdah};

const BLOCK: u64 = 64 << 10;

pub static OLD: LazyLock<Cluster> = LazyLock::new(|| start(Hadoop::V2_7_3));
static NEW: LazyLock<Cluster> = LazyLock::new(|| start(Hadoop::V3_5_0));

fn start(hadoop: Hadoop) -> Cluster {
    with_small_blocks().hadoop(hadoop).property("fs.trash.interval", 1440).property("dfs.ls.limit", 5).start()
}

macro_rules! pairings {
    ($($(#[$ignore:meta])? $name:ident: $from:ident -> $to:ident,)*) => {$(
        #[test]
        $(#[$ignore])?
        fn $name() {
            Pairing { from: &$from, to: &$to, root: concat!("/", stringify!($name)) }.keeps_every_promise();
        }
    )*};
}

pairings! {
    from_2_7_to_3_4: OLD -> USUAL,
    from_3_4_to_2_7: USUAL -> OLD,
    #[ignore = "the slow matrix"] from_2_7_to_2_7: OLD -> OLD,
    #[ignore = "the slow matrix"] from_2_7_to_3_5: OLD -> NEW,
    #[ignore = "the slow matrix"] from_3_4_to_3_4: USUAL -> USUAL,
    #[ignore = "the slow matrix"] from_3_4_to_3_5: USUAL -> NEW,
    #[ignore = "the slow matrix"] from_3_5_to_2_7: NEW -> OLD,
    #[ignore = "the slow matrix"] from_3_5_to_3_4: NEW -> USUAL,
    #[ignore = "the slow matrix"] from_3_5_to_3_5: NEW -> NEW,
}

struct Pairing {
    from: &'static Cluster,
    to: &'static Cluster,
    root: &'static str,
}

/// A directory on one of the two clusters.
struct Side {
    judge: Judge,
    top: String,
    url: String,
}

impl Side {
    fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.top)
    }

    fn copy_to(&self, target: &Side) -> Howdah {
        copy(&self.url, &target.url).as_user("backup")
    }

    #[track_caller]
    fn assert_same(&self, other: &Side, aspects: &[Aspect]) {
        self.judge.describe(&self.top).assert_same(&other.judge.describe(&other.top), aspects);
    }
}

impl Pairing {
    fn keeps_every_promise(&self) {
        let promises: [fn(&Side, &Side); 7] = [
            bytes_and_attributes_are_kept,
            equal_files_are_adopted_and_unequal_ones_replaced,
            a_grown_file_is_appended_to,
            an_open_file_is_copied_as_far_as_it_is_flushed,
            deletes_go_to_the_trash,
            a_quota_is_seen_before_the_copy,
            large_files_are_whole_and_spare_the_snapshot_diff,
        ];
        for (n, promise) in promises.into_iter().enumerate() {
            let side = |cluster: &Cluster, name| {
                let top = format!("{}/{n}/{name}", self.root);
                Side { judge: cluster.judge(), url: cluster.url(&top), top }
            };
            promise(&side(self.from, "source"), &side(self.to, "target"));
        }
    }
}

fn bytes_and_attributes_are_kept(source: &Side, target: &Side) {
    let judge = &source.judge;
    let files = [("empty", 0), ("dir/small", 10), ("dir/blocks", 3 * BLOCK + 1)];
    judge.write_all(files.map(|(name, length)| (source.path(name), FileSpec::new(length).block_size(BLOCK))));
    judge.set_owner(&source.path("dir/small"), "alice", "staff");
    judge.set_mode(&source.path("dir"), 0o1750);
    judge.add_acl(&source.path("dir"), "user:bob:r-x,default:group:guests:r--");
    judge.add_acl(&source.path("dir/blocks"), "user:carol:r--");
    judge.set_xattr(&source.path("dir/small"), "user.colour", "red");
    assert_eq!(source.copy_to(target).report(0)["copied"], 3);
    source.assert_same(target, Aspect::HDFS);

    judge.remove_acl(&source.path("dir"));
    judge.add_acl(&source.path("dir/blocks"), "user:carol:rw-");
    judge.set_replication(&source.path("empty"), 2);
    let report = source.copy_to(target).report(0);
    assert_counts(&report, [("copied", 0), ("updated", 3)]);
    source.assert_same(target, Aspect::HDFS);
    howdah(["diff", "--checksum", &source.url, &target.url]).run().exits(0);
}

fn equal_files_are_adopted_and_unequal_ones_replaced(source: &Side, target: &Side) {
    let file = |seed, blocks| FileSpec::new(5 * BLOCK + 7).seed(seed).block_size(blocks * BLOCK);
    let pairs = [("same", 1, 1), ("same-recut", 1, 2), ("other", 2, 1), ("other-recut", 2, 2)];
    source.judge.write_all(pairs.map(|(name, ..)| (source.path(name), file(1, 1))));
    target.judge.write_all(pairs.map(|(name, seed, blocks)| (target.path(name), file(seed, blocks))));
    let adopted = || ["same", "same-recut"].map(|name| target.judge.block_ids(&target.path(name)));
    let before = adopted();
    assert_eq!(source.copy_to(target).report(0)["copied"], 2);
    assert_eq!(adopted(), before);
    source.assert_same(target, Aspect::PORTABLE);
}

fn a_grown_file_is_appended_to(source: &Side, target: &Side) {
    let files = [("mid-chunk", BLOCK + 1000), ("full-block", BLOCK), ("short", 100)];
    source.judge.write_all(files.map(|(name, length)| (source.path(name), FileSpec::new(length).block_size(BLOCK))));
    source.copy_to(target).run().exits(0);
    files.iter().for_each(|(name, _)| source.judge.append(&source.path(name), 100_000));
    let report = source.copy_to(target).report(0);
    assert_counts(&report, [("appended", 3), ("bytes", 300_000)]);
    source.assert_same(target, Aspect::HDFS);
}

fn an_open_file_is_copied_as_far_as_it_is_flushed(source: &Side, target: &Side) {
    let open = source.judge.hold_open(&source.path("log"), FileSpec::new(BLOCK + 5000).block_size(BLOCK));
    source.copy_to(target).run().exits(0);
    source.assert_same(target, &[Aspect::Content]);
    open.add(3000);
    assert_eq!(source.copy_to(target).report(0)["bytes"], 3000);
    open.close();
    assert_eq!(source.copy_to(target).report(0)["bytes"], 0);
    source.assert_same(target, Aspect::HDFS);
}

fn deletes_go_to_the_trash(source: &Side, target: &Side) {
    source.judge.write_tree(&source.top, 2, 2, FileSpec::new(10));
    source.copy_to(target).run().exits(0);
    target.judge.write_bytes(&target.path("extra/file"), "keep me");
    assert_eq!(source.copy_to(target).args(["--delete"]).report(0)["deleted"], 1);
    source.assert_same(target, Aspect::HDFS);
    assert_eq!(target.judge.read(&format!("/user/backup/.Trash/Current{}", target.path("extra/file"))), b"keep me");
}

fn a_quota_is_seen_before_the_copy(source: &Side, target: &Side) {
    source.judge.write(&source.path("file"), FileSpec::new(5 << 20));
    target.judge.mkdir(&target.top);
    target.judge.set_quota(&target.top, None, Some(1 << 20));
    source.copy_to(target).run().exits(1).says("the space quota of");
    assert_eq!(target.judge.list(&target.top).names(), [""; 0]);
}

fn large_files_are_whole_and_spare_the_snapshot_diff(source: &Side, target: &Side) {
    source.judge.write(&source.path("large"), FileSpec::new((32 << 20) + 5000).block_size(8 << 20));
    source.copy_to(target).run().exits(0);
    source.assert_same(target, Aspect::HDFS);

    target.judge.delete(&target.path("large"));
    target.judge.snapshot(&target.top, "before");
    source.copy_to(target).run().exits(0);
    source.assert_same(target, Aspect::HDFS);
    target.judge.snapshot(&target.top, "after");
    let tool = "org.apache.hadoop.hdfs.tools.snapshot.SnapshotDiff";
    let diff = target.judge.tool(tool, &[&target.top, "before", "after"]).assert_success();
    assert_eq!(diff.lines().skip(1).filter(|line| !line.is_empty()).collect::<Vec<_>>(), ["M\t.", "+\t./large"]);
}
