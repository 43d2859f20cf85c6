//! `howdah diff` on what Hadoop's own shell printed.

use std::fs;
use std::process::Stdio;

use testkit::{Cluster, FileSpec, Hadoop};

use crate::clusters::NEAR;
use crate::command::{copy, diff, listed};
use crate::names::ODD;
use crate::spot::{SMALL, Spot, pair};

fn saved(text: impl AsRef<[u8]>) -> String {
    let file = Spot::local();
    fs::write(file.on_disk(), text).unwrap();
    format!("listing:{}", file.url)
}

fn ls_r(tree: &Spot) -> String {
    tree.judge.shell(&["-ls", "-R", &tree.url]).assert_success()
}

/// Both streams of a fresh shell of the cluster's own release.
fn printed_by(cluster: &Cluster, user: &str, arguments: &[&str]) -> String {
    let file = Spot::local();
    let output = fs::File::create(file.on_disk()).unwrap();
    let mut shell = cluster.java("org.apache.hadoop.fs.FsShell");
    shell.env("HADOOP_USER_NAME", user).env("TZ", "Asia/Tokyo").args(arguments).stdin(Stdio::null());
    shell.stdout(output.try_clone().unwrap()).stderr(output).status().unwrap();
    fs::read_to_string(file.on_disk()).unwrap()
}

#[test]
fn a_listing_stands_for_its_tree_on_either_side() {
    let names: Vec<_> = ODD.iter().copied().filter(|name| !name.contains('\n')).collect();
    let (a, b) = pair(&[&names[..], &["acl", "grown", "kind", "mode", "newer", "older"]].concat());
    a.judge.add_acl(&a.at("acl"), "user:bob:r--");
    a.judge.set_times(&a.at("newer"), 1_000_000_000_000, -1);
    copy(&a, &b).run().exits(0);
    diff(saved(ls_r(&a)), saved(ls_r(&b))).run().exits(0);

    b.judge.delete(&b.at("kind"));
    let (a, b) = (a.with(&["mine/1", "mine/2", "newer"]), b.with(&["kind/file", "theirs"]));
    a.judge.append(&a.at("grown"), 1);
    a.judge.set_mode(&a.at("mode"), 0o600);
    a.judge.set_times(&a.at("older"), 1000, -1);
    let (first, second) = (saved(ls_r(&a)), saved(ls_r(&b).replace('\n', "\r\n")));
    let expected = "content     grown\nkind        kind\nonly-in-a   mine/\nattributes  mode  (mode)\n\
                    newer       newer  (time)\nonly-in-b   theirs\n";
    for (a, b) in [(&first, &second), (&first, &b.url), (&a.url, &second)] {
        assert_eq!(diff(a, b).run().exits(1).stdout, expected, "{a} {b}");
    }
    diff(&first, &second).args(["--checksum"]).run().exits(2).says("no checksums");
    diff(format!("{first}#{}", a.at("d")), b.join("d")).run().exits(0).says("1 file the same");
}

#[test]
fn plain_files_are_still_compared_by_their_bytes() {
    let tree = Spot::on(&NEAR).with(&["file"]);
    let (text, file) = (ls_r(&tree), |listing: String| listing["listing:".len()..].to_owned());
    let ended = diff(file(saved(&text)), file(saved(format!("Found 1 items\n{text}")))).run();
    assert_eq!(ended.exits(1).says("write listing:").stdout, "content     .\n");
}

#[test]
fn an_incomplete_listing_gives_no_paths_to_delete() {
    let (a, b) = pair(&["closed/file", "open/file"]);
    a.judge.set_mode(&a.at("closed"), 0o700);
    copy(&a, &b).run().exits(0);
    let (b, list) = (b.with(&["extra"]), Spot::local());
    let denied = a.judge.as_user("carol").shell(&["-ls", "-R", &a.path]);
    let shallow = a.judge.shell(&["-ls", &a.path]).assert_success();
    let whole = ls_r(&a);
    for (text, code, words) in [
        (denied.stderr + &denied.stdout, 1, "the listing is incomplete"),
        (shallow, 1, "list again with -R"),
        (whole[..whole.len() - 3].to_owned(), 2, "may be cut short"),
        (String::new(), 2, "no entries"),
    ] {
        fs::write(list.on_disk(), "from an earlier run\n").unwrap();
        let ended = diff(saved(text), &b).args(["--delete-list", &list.url]).run();
        assert!(!ended.exits(code).says(words).stdout.contains("/file"));
        assert_eq!(fs::read(list.on_disk()).unwrap(), b"");
    }
    let input = saved(&whole);
    diff(&input, &b).args(["--copy-list", &input["listing:".len()..]]).run().exits(2).says("name another");
    assert_eq!(listed(&diff(&input, &b).report(1), "differences", "path"), ["extra"]);
}

fn check_the_shell_of(cluster: &Cluster) {
    let tree = Spot::on(cluster).with(&["a b/é ", "closed/file"]);
    tree.write("large", FileSpec::new(100 * SMALL));
    tree.judge.set_mode(&tree.at("closed"), 0o700);
    let in_tokyo = ["--source-timezone", "Asia/Tokyo"];
    let whole = saved(printed_by(cluster, "backup", &["-lsr", &tree.url]));
    diff(&whole, &tree).args(in_tokyo).run().exits(0).says("3 files the same");
    diff(&tree, &whole).args(["--target-timezone", "Asia/Tokyo"]).run().exits(0);
    diff(&whole, &tree).args(["--source-zone", "UTC"]).run().exits(1).says("3 differences");
    let denied = saved(printed_by(cluster, "carol", &["-lsr", &tree.path]));
    assert_eq!(listed(&diff(&denied, &tree).args(in_tokyo).report(1), "failures", "path"), ["closed"]);
    diff(&denied, &tree).args(in_tokyo).args(["--exclude", "closed"]).run().exits(0);
}

#[test]
fn hadoop_3s_shell_is_understood() {
    check_the_shell_of(&NEAR);
    let tree = Spot::on(&NEAR).with(&["d/file"]);
    tree.write("large", FileSpec::new(100 * SMALL));
    let with = |option| saved(tree.judge.shell(&["-ls", "-R", option, &tree.path]).assert_success());
    diff(with("-e"), &tree).run().exits(0);
    diff(with("-h"), &tree).run().exits(2).says("without -h");
}

#[test]
#[ignore = "starts a cluster"]
fn hadoop_2s_shell_is_understood() {
    check_the_shell_of(&Cluster::builder().hadoop(Hadoop::V2_7_3).start());
}
