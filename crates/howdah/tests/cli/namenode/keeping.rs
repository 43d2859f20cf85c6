//! Retention, and damage in the repository.

use std::fs;

use serde_json::json;

use super::{FIRST, Guarded, before, flip_a_bit};
use crate::command::howdah;
use crate::repositories::formats::kept;
use crate::repositories::fresh;

#[test]
#[ignore = "starts a cluster of its own"]
fn every_moment_between_kept_points_stays_and_older_edits_go() {
    let site = Guarded::new(Guarded::bare());
    let judge = site.cluster.judge();
    for round in 1..=6 {
        judge.mkdir(&format!("/round-{round}/inner"));
        judge.delete(&format!("/round-{round}/inner"));
        site.checkpoint();
        site.backup().report(0);
        let doomed = [(3, "1"), (5, "3"), (5, "4")].into_iter().filter(|(after, _)| *after == round);
        doomed.for_each(|(_, point)| _ = site.repo.ask("prune", &["--forget", point]).report(0));
    }
    assert_eq!(site.repo.points("number"), [2, 5, 6]);
    let listed = howdah(["ls", &format!("{}/.snapshot/6", site.repo.url)]).run();
    assert_eq!(listed.exits(0).stdout.matches("edits_").count(), 4, "{}", listed.stdout);

    site.lose_and_restore(&before(&site.removals("/round-4/inner")[0]));
    site.cluster.restart(FIRST);
    assert_eq!(judge.list("/").names(), ["round-1", "round-2", "round-3", "round-4", "round-4/inner"]);
    assert_eq!(site.repo.ask("verify", &["--all"]).report(0)["damage"], json!([]));
}

#[test]
#[ignore = "starts a cluster of its own"]
fn a_time_is_found_beside_an_old_pinned_point_and_across_a_rollback() {
    let site = Guarded::new(Guarded::bare());
    let made = |name: &str| (site.cluster.judge().mkdir(name), jiff::Timestamp::now().to_string()).1;
    let changes_after = |time: &str| {
        let report = site.restore_aside(&["--at", time, "--discard-later", "--dry-run"]).report(0);
        (report["point"]["namenode"]["timeline"].as_u64().unwrap(), report["discarded"]["directories"].as_u64())
    };
    site.backup().args(["--pin"]).report(0);
    for name in ["/a", "/b", "/c"] {
        made(name);
        site.checkpoint();
        site.backup().args(["--keep-last", "1"]).report(0);
    }
    assert_eq!(changes_after(&jiff::Timestamp::now().to_string()), (1, None));

    let [kept, discarded] = ["/kept", "/discarded"].map(made);
    site.backup().report(0);
    site.lose_and_restore(&["--at", &kept, "--discard-later"]);
    site.cluster.restart(FIRST);
    assert_eq!(site.cluster.judge().list("/").names(), ["a", "b", "c", "kept"]);
    let anew = made("/anew");
    made("/last");
    site.backup().report(0);
    assert_eq!([&kept, &discarded, &anew].map(|time| changes_after(time)), [(1, Some(3)), (1, Some(2)), (6, Some(1))]);
}

#[test]
#[ignore = "starts a cluster of its own"]
fn damage_in_the_repository_is_found_restores_nothing_and_is_left_behind_by_the_next_backup() {
    let site = Guarded::new(Guarded::bare());
    site.cluster.judge().mkdir("/a/b");
    site.backup().report(0);
    site.repo.objects("packs").iter().take(1).for_each(|pack| {
        let mut bytes = fs::read(pack).unwrap();
        bytes[20] ^= 1;
        fs::remove_file(pack).and_then(|()| fs::write(pack, bytes)).unwrap();
    });
    assert!(site.repo.ask("verify", &[]).report(1)["damage"][0]["harms"][0]["path"].is_string());
    let target = fresh();
    site.repo.ask("restore", &["--to", target.to_str().unwrap()]).report(1);
    assert!(!target.exists());
    site.backup().run().exits(0).says("damage has been found");
    assert_eq!(site.drill().report(0)["loaded_files"], 3);

    // An image that a NameNode cannot load, though it has the MD5 that it is served with.
    let image = &site.own_files("fsimage")[0];
    let mut bytes = fs::read(image).unwrap();
    let middle = bytes.len() / 3;
    bytes[middle..middle + 40].fill(0xFF);
    fs::write(image, bytes).unwrap();
    let sum = testkit::setup::run(
        std::process::Command::new("md5sum")
            .arg("-b")
            .arg(image.file_name().unwrap())
            .current_dir(image.parent().unwrap()),
    );
    fs::write(image.with_extension("md5"), sum).unwrap();
    let other = Guarded { repo: crate::repositories::Repo::local(), ..site };
    other.backup().report(0);
    other.drill().run().exits(1).says("namenode: it ended with");
}

/// The repository was written from real NameNodes, and is never written again.
#[test]
fn the_first_format_is_read() {
    let repo = kept("namenode-1");
    assert_eq!(repo.ask("verify", &["--all"]).report(0)["damage"], json!([]));
    let restore = |options: &[&str]| {
        let to = fresh();
        let report = repo.ask("restore", &["--to", to.to_str().unwrap()]).args(options).report(0);
        (report, fs::read_to_string(to.join("current/VERSION")).unwrap())
    };
    let [delete] = &repo.ask("points", &["--source", "hadoop-3", "--path", "/followed"]).report(0)["edits"]
        .as_array()
        .unwrap()
        .clone()[..]
    else {
        panic!("one delete, in the tail")
    };
    let (report, version) = restore(&[&before(delete)[..], &["--source", "hadoop-3"]].concat());
    assert!(report["discarded"]["deletes"] == 1 && version.contains("layoutVersion=-67"), "{report} {version}");
    assert!(restore(&["--source", "hadoop-1"]).1.contains("layoutVersion=-41"));

    flip_a_bit(&repo.objects("tails")[0]);
    assert!(
        repo.ask("verify", &["--source", "hadoop-3"]).report(1)["damage"][0]["error"]
            .as_str()
            .unwrap()
            .contains("tails")
    );
    repo.ask("restore", &["--source", "hadoop-3", "--to", fresh().to_str().unwrap()]).report(1);
}
