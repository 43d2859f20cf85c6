//! Freeing space, also beside other runs.

use std::fs;

use super::{Dir, MIB, Repo, fresh, number, paths_under, random_bytes};

/// Two points. The second has a tenth of the files of the first, all over its pack.
fn thinned() -> (Dir, Repo) {
    let (source, repo) = (Dir::with(&[]), Repo::local().encrypted());
    (0..100).for_each(|index| source.write(&index.to_string(), random_bytes(index, 100_000)));
    repo.backup(&source, &[]).report(0);
    (0..100)
        .filter(|index| index % 10 > 0)
        .for_each(|index| fs::remove_file(source.0.join(index.to_string())).unwrap());
    repo.backup(&source, &[]).report(0);
    repo.ask("pin", &["1", "--remove"]).report(0);
    (source, repo)
}

#[test]
fn a_pack_that_is_mostly_dead_is_repacked() {
    let (source, repo) = thinned();
    let before = repo.objects("");
    let rehearsed = repo.ask("prune", &["--keep-last", "1", "-n"]).report(0);
    assert_eq!(repo.objects(""), before);
    let pruned = repo.ask("prune", &["--keep-last", "1"]).report(0);
    assert_eq!(pruned["pruned"]["space"]["deleted"], rehearsed["pruned"]["space"]["deleted"]);
    assert!(repo.bytes_in("") < 1_200_000, "{pruned}");
    assert_eq!(repo.ask("prune", &[]).report(0)["pruned"]["space"]["deleted"], 0);
    repo.assert_restores(&source);
}

#[test]
fn what_a_running_backup_has_come_to_rely_on_is_not_freed() {
    let (source, repo) = thinned();
    (0..100).for_each(|index| source.write(&index.to_string(), random_bytes(index, 100_000)));
    let paused = repo.paused_backup(&source);
    let space = &repo.ask("prune", &["--keep-last", "1"]).report(0)["pruned"]["space"];
    assert!(space["deleted"] == 0 && number(&space["waiting"]) > 9 * MIB, "{space}");
    paused.resume().exits(0);
    assert!(number(&repo.ask("prune", &[]).report(0)["pruned"]["space"]["repacked"]) > 9 * MIB);
    repo.assert_restores(&source);
}

#[test]
fn a_restore_goes_on_though_its_packs_are_repacked_or_its_point_is_removed() {
    for point in ["1", "2"] {
        let (repo, to) = (thinned().1, Dir(fresh()));
        let expected = repo.restored(&["--point", point]).describe();
        let pace = if point == "1" { "4MiB" } else { "400KiB" };
        let restore = repo.ask("restore", &["--point", point, "--to", to.text(), "--bandwidth", pace]).start();
        let paused = restore.pause_when(|| paths_under(&to.0).iter().any(|path| path.is_file()));
        let deleted = number(&repo.ask("prune", &["--keep-last", "1"]).report(0)["pruned"]["space"]["deleted"]);
        assert_eq!((deleted > MIB, repo.points("number")), (point == "2", vec![2.into()]));
        paused.resume().exits(0);
        assert_eq!(to.describe(), expected);
    }
}

#[test]
fn rules_are_for_one_source() {
    let (sources, repo) = ([Dir::with(&[("a", 10)]), Dir::with(&[("a", 10)])], Repo::local());
    sources.iter().chain(&sources).for_each(|source| _ = repo.backup(source, &[]).report(0));
    repo.ask("prune", &["--keep-last", "1"]).run().exits(2).says("--source");
    repo.ask("prune", &["--keep-last", "1", "--source", sources[0].text()]).report(0);
    repo.backup(&sources[0], &["--keep-last", "1"]).report(0);
    assert_eq!(repo.points("number").len(), 3);
    sources.iter().for_each(|source| repo.assert_restores(source));
}

/// The pause is simulated, by holding the mark back.
#[test]
fn a_backup_that_wakes_to_mark_a_point_that_has_been_pruned_raises_no_alarm() {
    let (source, repo) = thinned();
    let mark = repo.objects("runs").into_iter().find(|path| path.ends_with("1.made")).unwrap();
    fs::remove_file(&mark).unwrap();
    repo.ask("prune", &["--keep-last", "1"]).report(0);
    fs::write(&mark, "\n").unwrap();
    assert_eq!(repo.points("number"), [2]);
    repo.ask("verify", &["--all"]).report(0);
    repo.assert_restores(&source);
}
