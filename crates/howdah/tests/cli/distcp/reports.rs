//! Counters, and the options that are howdah's own.

use super::{counter, distcp, local_file};
use crate::clusters::{FAR, NEAR};
use crate::command::{howdah, listed};
use crate::spot::{Spot, pair};

#[test]
fn counters_end_the_run_under_their_titles_and_then_under_their_old_keys() {
    let (source, target) = pair(&["same", "d/new", "secret"]);
    target.judge.write_bytes(&target.at("same"), source.judge.read(&source.at("same")));
    source.judge.set_mode(&source.at("secret"), 0o600);
    target.give_to("ann", "staff");
    let ended = distcp("-update -i", &[&source, &target]).as_user("ann").run();
    let counters = ended.exits(0).stderr.split_once("DistCp Counters\n").unwrap().1;
    let expected = "Bytes Copied=1000,Bytes Expected=1000,Bytes Failed=1000,Bytes Skipped=1000,Files Copied=1,DIR_COPY=1,\
                    Files Failed=1,Files Skipped=1,BYTESCOPIED=1000,BYTESFAILED=1000,BYTESSKIPPED=1000,COPY=1,FAIL=1,SKIP=1";
    assert_eq!(Vec::from_iter(counters.lines().skip(1).map(str::trim)).join(","), expected);
    assert!(counter(&ended, "Bandwidth in Bytes").is_some());
    assert_eq!(counter(distcp("-update", &[&source, &target]).as_user("ann").run().exits(25), "FAIL"), Some(1));
    assert!(!distcp("-update", &[&source, &target]).run().exits(0).stderr.to_lowercase().contains("fail"));
}

#[test]
fn a_dry_run_changes_nothing_and_json_has_the_counters() {
    let (source, target) = (Spot::on(&NEAR).with(&["a"]), Spot::on(&FAR).with(&["extra"]));
    let json = |flags| serde_json::from_str(&distcp(flags, &[&source, &target]).run().exits(0).stdout).unwrap();
    assert_eq!(listed(&json("--json --dry-run -update -delete"), "changes", "action"), ["copy", "delete"]);
    assert_eq!(target.files(), ["extra"]);
    assert_eq!(json("-update --json")["counters"]["COPY"], 1);
    assert!(howdah(["distcp", "--help"]).run().exits(0).stdout.contains("-skipcrccheck"));
    howdah(["distcp"]).run().exits(255).says("--help");
}

#[test]
fn paths_without_a_scheme_are_on_the_default_file_system_by_any_of_its_names() {
    let (source, default) = (Spot::on(&NEAR).with(&["a"]), NEAR.url(""));
    let old = local_file(format!(
        "<configuration><property><name>fs.default.name</name><value>{default}</value></property></configuration>"
    ));
    for generic in [["-fs", &default], ["-D", &format!("fs.defaultFS={default}")], ["-conf", &old]] {
        let target = Spot::on(&NEAR);
        howdah(["distcp"]).args(generic).args([&source.path, &target.path]).run().exits(0);
        assert_eq!(target.files(), ["a"]);
    }
}

#[test]
fn a_list_as_people_save_it_names_the_same_sources() {
    let (source, target) = pair(&["a b", "c", "d1", "d2", "left"]);
    let list = Spot::on(&NEAR);
    list.judge.write_bytes(&list.path, format!("\u{feff}{0}/a b\r\n\r\n{0}/c\r\n{0}/c\r\n{0}/d?", source.url));
    distcp(&format!("-f {}", list.url), &[&target]).run().exits(0);
    assert_eq!(target.files(), ["a b", "c", "d1", "d2"]);
}

#[test]
fn an_erasure_policy_is_kept_only_when_asked_for() {
    let source = Spot::on(&FAR).with(&["plain"]);
    source.judge.set_erasure_policy(&source.at("striped"), "XOR-2-1-1024k");
    let source = source.with(&["striped/a", "striped/d/b"]);
    let policies = |spot: &Spot| Vec::from_iter(spot.list().values().map(|entry| entry.erasure_policy.clone()));
    for (flags, is_kept) in [("-pe", true), ("-p", false)] {
        let target = Spot::on(&FAR);
        distcp(flags, &[&source, &target]).run().exits(0);
        target.assert_has_bytes_of(&source);
        assert_eq!(policies(&target), if is_kept { policies(&source) } else { vec![None; 6] });
    }
}
