//! `howdah ls` prints what `hadoop fs -ls` prints.

use testkit::FileSpec;

use crate::clusters::NEAR;
use crate::command::howdah;
use crate::names::ODD;
use crate::spot::{SMALL, Spot};

#[test]
fn listings_match_hadoops_byte_for_byte() {
    let tree = Spot::on(&NEAR).with(ODD).with(&["acl", "sticky/file"]);
    let judge = &tree.judge;
    judge.write_all((0..130).map(|n| (tree.at(&format!("wide/{n:03}")), FileSpec::new(0))));
    judge.mkdir(&tree.at("hollow"));
    judge.add_acl(&tree.at("acl"), "user:bob:rwx");
    judge.set_mode(&tree.at("sticky"), 0o1777);
    judge.set_mode(&tree.at("hollow"), 0o1750);
    judge.set_owner(&tree.at("wide/120"), "a-user-with-a-long-name", "g");
    judge.set_replication(&tree.at("acl"), 12);
    judge.set_times(&tree.at("acl"), 1_000_000_000_000, -1);
    let (file, hollow, wide) = (tree.join("acl").url, tree.join("hollow").url, tree.join("wide/").url);
    let cases: [&[&str]; 6] =
        [&[&tree.url], &["-R", &tree.url], &[&file], &[&hollow], &["-R", &file], &[&wide, &file, &tree.url]];
    for arguments in cases {
        let expected = judge.shell(&[&["-ls"], arguments].concat()).assert_success();
        let printed = howdah(["ls"]).args(arguments).run().exits(0).stdout.clone();
        let mut lines = printed.lines().zip(expected.lines());
        assert_eq!(lines.find(|(ours, hadoops)| ours != hadoops), None, "{arguments:?}");
        assert_eq!(printed, expected, "{arguments:?}");
    }
}

#[test]
fn what_cannot_be_listed_is_reported_and_the_rest_is_printed() {
    let tree = Spot::on(&NEAR).with(&["closed/file", "open/file"]);
    tree.judge.set_mode(&tree.at("closed"), 0o700);
    let arguments = ["-R", &tree.join("missing").url, &tree.url];
    let expected = tree.judge.as_user("carol").shell(&[&["-ls"], &arguments[..]].concat());
    let ended = howdah(["ls"]).args(arguments).as_user("carol").run();
    ended.exits(expected.code.into()).says("missing: no such file").says("Permission denied");
    assert_eq!(ended.stdout, expected.stdout);
}

#[test]
fn a_listing_can_be_json() {
    let tree = Spot::on(&NEAR).with(&["d/new\nline"]);
    let rows = howdah(["ls", "-R", &tree.url]).report(0);
    assert_eq!(rows[0]["kind"], "directory");
    assert_eq!(rows[1]["path"], tree.join("d/new\nline").url);
    assert_eq!(rows[1]["size"], SMALL);
}
