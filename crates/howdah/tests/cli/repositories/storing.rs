//! What a backup stores, and what it need not.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use testkit::Bucket;

use super::{Dir, MIB, Repo, number, paths_under, random_bytes};
use crate::clouds::{AZURITE, GCS, MINIO};
use crate::command::{assert_counts, copy, listed};

#[test]
fn a_directory_goes_to_a_private_repository_with_no_set_up_and_comes_back() {
    let (source, repo) =
        (Dir::with(&[("empty", 0), ("a/b/small", 10), ("a/é \n", 3), ("large", 9 * MIB)]), Repo::local());
    fs::create_dir(source.0.join("nothing")).unwrap();
    fs::set_permissions(source.0.join("a/b/small"), fs::Permissions::from_mode(0o4710)).unwrap();
    assert_eq!(listed(&repo.backup(&source, &["-n"]).report(0), "changes", "path").len(), 4);
    assert!(!fs::exists(&repo.url).unwrap());
    repo.backup(&source, &[]).run().exits(0).says("not an image of one instant");
    repo.assert_restores(&source);
    let all = [paths_under(repo.url.as_ref()), vec![repo.url.clone().into()]].concat();
    assert!(all.iter().all(|path| path.metadata().unwrap().mode() & 0o077 == 0), "{all:?}");
}

#[test]
fn every_cloud_holds_one() {
    let source = Dir::with(&[("a/small", 10), ("kept", 2 * MIB)]);
    for bucket in [&*MINIO as &dyn Bucket, &*AZURITE, &*GCS] {
        let repo = Repo::in_bucket(bucket).encrypted();
        source.write("changing", random_bytes(1, 17 * MIB));
        repo.backup(&source, &[]).report(0);
        source.write("changing", "less");
        repo.backup(&source, &[]).report(0);
        repo.ask("pin", &["1", "--remove"]).report(0);
        assert!(number(&repo.ask("prune", &["--keep-last", "1"]).report(0)["pruned"]["space"]["deleted"]) > 0);
        repo.assert_restores(&source);
        repo.ask("verify", &["--all"]).report(0);
    }
}

#[test]
fn bytes_are_stored_once_in_packs_and_compressed_where_that_pays() {
    let (source, repo) = (Dir::with(&[("large", 12 * MIB), ("log", 100_000), ("d/kept", MIB)]), Repo::local());
    (0..300).for_each(|index| source.write(&format!("many/{index}"), random_bytes(index, 100)));
    source.write("text", "all work and no play\n".repeat(200_000));
    let stored = || number(&repo.backup(&source, &[]).report(0)["stored"]);
    assert!((13 * MIB..13 * MIB + 300_000).contains(&stored()));
    assert!(repo.objects("").len() < 12);

    fs::copy(source.0.join("large"), source.0.join("copy")).unwrap();
    fs::rename(source.0.join("d"), source.0.join("renamed")).unwrap();
    assert!(stored() < 5000);
    for name in ["large", "log"] {
        File::options().append(true).open(source.0.join(name)).unwrap().write_all(&random_bytes(9, 1000)).unwrap();
    }
    assert!(stored() < 6000);
    source.write("copy", [b"a new beginning", &fs::read(source.0.join("copy")).unwrap()[..]].concat());
    assert!(stored() <= 8 * MIB + 6000);
    assert_eq!(stored(), 0);
    assert!(repo.points("pinned")[..3].iter().all(|pin| pin.is_null()), "renames and appends lose nothing");
    repo.assert_restores(&source);
}

#[test]
fn a_change_of_equal_size_and_time_is_seen_and_an_unchanged_file_is_not_read() {
    let (source, repo) = (Dir::with(&[("same", 2 * MIB), ("changed", 100)]), Repo::local());
    std::thread::sleep(std::time::Duration::from_millis(2100));
    repo.backup(&source, &[]).report(0);
    let time = source.0.join("changed").metadata().unwrap().modified().unwrap();
    source.write("changed", [7; 100]);
    File::open(source.0.join("changed")).unwrap().set_modified(time).unwrap();
    // At this pace the other would take half an hour.
    assert_counts(&repo.backup(&source, &["--bandwidth", "1KiB"]).report(0), [("copied", 1), ("unchanged", 1)]);
    repo.assert_restores(&source);
}

#[test]
fn a_killed_first_backup_resumes_even_after_a_prune_and_another_source_runs_beside_it() {
    let (source, other, repo) = (Dir::with(&[]), Dir::with(&[("a", 100)]), Repo::local().encrypted());
    let paused = repo.paused_backup(&source);
    repo.backup(&source, &[]).run().exits(3).says("another run");
    repo.backup(&other, &[]).report(0);
    paused.kill();
    repo.ask("prune", &[]).report(0);
    assert!(number(&repo.backup(&source, &[]).report(0)["stored"]) < 25 * MIB);
    repo.ask("restore", &["--to", Dir::with(&[]).text()]).run().exits(2).says("--source").says(other.text());
    [source, other].iter().for_each(|source| repo.assert_restores(source));
}

#[test]
fn what_cannot_be_read_makes_an_incomplete_point_and_the_repository_is_never_its_own_source() {
    let source = Dir::with(&[("a", 10), ("tmp/b", 10)]);
    let repo = Repo::at(source.0.join("repository").to_str().unwrap());
    std::os::unix::fs::symlink("a", source.0.join("link")).unwrap();
    assert_eq!(listed(&repo.backup(&source, &["--exclude", "tmp"]).report(1), "failures", "path"), ["link"]);
    repo.backup(&source, &["--exclude", "tmp", "--exclude", "link"]).report(0);
    assert_eq!(
        (repo.points("state"), repo.points("files")),
        (vec!["incomplete".into(), "complete".into()], vec![1.into(); 2])
    );
    repo.backup(format!("{}/packs", repo.url), &[]).run().exits(3).says("holds it");
}

#[test]
fn nothing_is_mixed_into_a_repository_nor_one_into_other_things() {
    let (source, repo) = (Dir::with(&[("a", 10)]), Repo::local());
    Repo::at(Dir::with(&[("theirs", 1)]).text()).backup(&source, &[]).run().exits(3).says("other things");
    repo.backup(&source, &[]).report(0);
    copy(&source, &repo.url).args(["--delete", "--allow-mass-delete"]).run().exits(3).says("is a repository");
    let second = Repo::local();
    copy(&repo.url, &second.url).args(["--delete"]).run().exits(0);
    second.assert_restores(&source);
}

#[test]
fn a_great_loss_pins_the_point_before_and_an_empty_source_is_refused() {
    let (source, repo) = (Dir::with(&[("a", 1000), ("b", 1000), ("c", 1000)]), Repo::local());
    repo.backup(&source, &[]).report(0);
    source.write("a", "pay up");
    repo.backup(&source, &["--keep-last", "1"]).run().exits(0).says("ALERT");
    assert!(repo.points("pinned")[0].as_str().unwrap().contains("1 of its 3 files"));
    repo.ask("prune", &["--forget", "1"]).run().exits(3).says("pinned");
    repo.ask("pin", &["1", "--remove"]).report(0);
    repo.ask("prune", &["--keep-last", "1"]).report(0);
    assert_eq!(repo.points("number"), [2]);
    ["a", "b", "c"].iter().for_each(|name| fs::remove_file(source.0.join(name)).unwrap());
    repo.backup(&source, &[]).run().exits(3).says("--allow-mass-delete");
}
