//! `howdah diff` names what differs, and changes nothing.

use testkit::{Aspect, FileSpec};

use crate::command::{copy, diff, listed};
use crate::spot::{SMALL, pair};

#[test]
fn each_kind_of_difference_is_named() {
    let (a, b) = pair(&["bytes", "grown", "kind", "mode", "same", "time"]);
    copy(&a, &b).run().exits(0);
    b.judge.delete(&b.at("kind"));
    let (a, b) = (a.with(&["bytes", "mine/1", "mine/2"]), b.with(&["kind/file", "theirs"]));
    a.judge.append(&a.at("grown"), 1);
    a.judge.set_mode(&a.at("mode"), 0o600);
    a.judge.set_times(&a.at("time"), 1000, -1);
    let before = b.describe();
    let expected = "content     bytes\ncontent     grown\nkind        kind\nonly-in-a   mine/\n\
                    attributes  mode  (mode)\nonly-in-b   theirs\n";
    assert_eq!(diff(&a, &b).run().exits(1).says("6 differences; 2 files the same").stdout, expected);
    let report = diff(&a, &b).args(["--content-only", "--exclude", "mine"]).report(1);
    assert_eq!(listed(&report, "differences", "path"), ["bytes", "grown", "kind", "theirs"]);
    before.assert_same(&b.describe(), Aspect::HDFS);
}

#[test]
fn two_snapshots_can_be_compared() {
    let (tree, _) = pair(&["same", "swapped"]);
    for name in ["before", "after"] {
        tree.write("swapped", FileSpec::new(SMALL));
        tree.judge.set_times(&tree.at("swapped"), 1000, -1);
        tree.judge.snapshot(&tree.path, name);
    }
    let compare = || diff(tree.join(".snapshot/before"), tree.join(".snapshot/after"));
    compare().args(["--trees"]).run().exits(0);
    assert_eq!(listed(&compare().args(["--checksum"]).report(1), "differences", "path"), ["swapped"]);
}

#[test]
fn what_cannot_be_read_is_not_called_the_same() {
    let (a, b) = pair(&["closed/file"]);
    a.judge.set_mode(&a.at("closed"), 0o700);
    diff(&a, &b).run().exits(2).says("no such file");
    copy(&a, &b).run().exits(0);
    assert_eq!(listed(&diff(&a, &b).as_user("carol").report(1), "failures", "path"), ["closed"]);
}
