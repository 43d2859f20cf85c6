//! The shortest promise: a tree goes from one cluster to another, and a second run finds nothing to do.

use testkit::{Aspect, FileSpec};

use crate::clusters::{FAR, NEAR};
use crate::command::{copy, howdah};

#[test]
fn a_tree_is_copied_once() {
    let (source, target) = (NEAR.url("/first"), FAR.url("/first"));
    NEAR.judge().write_tree("/first", 30, 10, FileSpec::new(5000));
    assert_eq!(copy(&source, &target).report(0)["copied"], 30);
    NEAR.judge().describe("/first").assert_same(&FAR.judge().describe("/first"), Aspect::HDFS);
    assert_eq!(copy(&source, &target).report(0)["unchanged"], 30);
    howdah(["diff", &source, &target]).as_user("reader").run().exits(0).says("0 differences");
}
