//! Attributes, the trash, quotas and refusals, over HTTP.

use testkit::FileSpec;

use super::{PLAIN, at_gateway, at_namenode, over};
use crate::clusters::{NEAR, with_small_blocks};
use crate::command::{copy, howdah, listed};
use crate::spot::Spot;

#[test]
fn acls_xattrs_and_layouts_make_the_round_trip() {
    let source = Spot::on(&NEAR).with(&["d/file"]);
    source.write("blocks", FileSpec::new(5000).block_size(2048).replication(2));
    source.judge.add_acl(&source.at("d"), "user:alice:r-x,default:group:staff:r--");
    source.judge.add_acl(&source.at("d/file"), "group:staff:rw-");
    source.judge.set_xattr(&source.at("d/file"), "user.a b&c", [0, 255, 251, 43]);
    source.judge.set_xattr(&source.at("d"), "trusted.empty", []);
    source.judge.set_mode(&source.path, 0o1775);
    for middle in [at_namenode(), at_gateway()] {
        let back = Spot::on(&NEAR);
        for (from, to) in [(&source, &middle), (&middle, &back)] {
            copy(from, to).run().exits(0);
            to.assert_copy_of(&source);
        }
    }
}

#[test]
fn what_is_deleted_goes_to_the_trash() {
    let source = Spot::on(&NEAR).with(&["kept", "also"]);
    for target in [at_namenode(), at_gateway()] {
        // The second finds its name in the trash taken.
        for _ in 0..2 {
            let target = target.clone().with(&["kept", "also", "old/file"]);
            copy(&source, &target).as_user("backup").args(["--delete"]).run().exits(0);
        }
        assert_eq!(target.judge.list(&format!("/user/backup/.Trash/Current{}", target.path)).files().count(), 2);
        assert_eq!(target.files(), ["also", "kept"]);
    }
}

#[test]
fn a_quota_and_a_lack_of_permission_are_named() {
    let source = Spot::on(&NEAR);
    source.write("file", FileSpec::new(5 << 20).block_size(1 << 20));
    for target in [at_namenode(), at_gateway()] {
        copy(&source, &target).as_user("carol").run().exits(1).says("Permission denied");
        target.judge.mkdir(&target.path);
        target.judge.set_quota(&target.path, None, Some(2 << 20));
        copy(&source, &target).run().exits(1).says("the space quota of");
        copy(&source, &target).args(["--no-space-check"]).run().exits(1).says("raise the quota");
        assert!(target.list().names().is_empty());
    }
}

#[test]
fn a_file_that_may_not_be_read_fails_alone() {
    for source in [at_namenode().with(&["open", "secret"]), at_gateway().with(&["open", "secret"])] {
        source.judge.set_mode(&source.at("secret"), 0o600);
        let report = copy(&source, Spot::local()).as_user("carol").report(1);
        assert_eq!(listed(&report, "failures", "path"), ["secret"]);
    }
}

#[test]
fn one_cluster_is_known_by_any_of_its_urls() {
    let source = Spot::on(&PLAIN).with(&["file"]);
    for target in [PLAIN.web_url("webhdfs", &source.at("in")), PLAIN.gateway_url("httpfs", &source.at("in"))] {
        copy(&source, &target).run().exits(3).says("is inside the source");
    }
}

#[test]
fn a_raw_path_and_a_wrong_port_are_refused() {
    let ls = |url: String| howdah(["ls", &url]).run();
    ls(PLAIN.web_url("webhdfs", "/.reserved/raw/a")).exits(2).says("use an hdfs:// URL");
    ls(PLAIN.web_url("hftp", "/")).exits(4).says("scheme and port");
    ls(NEAR.url("/").replace("hdfs:", "webhdfs:")).exits(4);
}

#[test]
#[ignore = "starts a cluster of its own"]
fn striped_files_are_checked_by_the_clusters_checksum_both_ways() {
    let cluster = with_small_blocks().datanodes(3).start();
    let (source, back) = (Spot::on(&NEAR), Spot::local());
    let striped = over(Spot::on(&cluster), |path| cluster.web_url("webhdfs", path));
    striped.judge.mkdir(&striped.path);
    striped.judge.set_erasure_policy(&striped.path, &striped.judge.add_erasure_policy("rs", 2, 1, 64));
    for length in [100, 70_000, 600_001] {
        source.write(&length.to_string(), FileSpec::new(length).block_size(128 << 10));
    }
    let meddler = super::meddler::Meddler::new(|exchange| exchange.forward());
    meddler.on("target", copy(&source, &striped)).run().exits(0);
    meddler.on("source", copy(&striped, &back)).run().exits(0);
    assert_eq!(meddler.requests("op=OPEN").len(), 6);
    back.assert_has_bytes_of(&source);
    striped.assert_has_bytes_of(&source);
}
