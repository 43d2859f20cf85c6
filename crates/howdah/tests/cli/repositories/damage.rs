//! Finding damage, and mending it.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Dir, MIB, Repo, number};

type Harm<'a> = &'a dyn Fn(&Path);

fn flip_a_bit(object: &Path, share: f64) {
    let mut bytes = fs::read(object).unwrap();
    let at = ((bytes.len() - 1) as f64 * share) as usize;
    bytes[at] ^= 4;
    fs::write(object, bytes).unwrap();
}

fn largest_pack(repo: &Repo) -> PathBuf {
    repo.objects("packs").into_iter().max_by_key(|pack| pack.metadata().unwrap().len()).unwrap()
}

/// Each point's number, and the path.
fn harms(report: &Value) -> Vec<String> {
    let all = report["damage"].as_array().unwrap().iter().flat_map(|it| it["harms"].as_array().unwrap());
    let mut all = Vec::from_iter(
        all.map(|it| format!("{} {}", &it["point"].as_str().unwrap()[12..13], it["path"].as_str().unwrap())),
    );
    all.sort();
    all
}

/// Two points. The first pack has the bytes of `d/a`, which the second point has as `copy` too.
fn shared_file() -> (Dir, Repo) {
    let (source, repo) = (Dir::with(&[("d/a", 2 * MIB)]), Repo::local().encrypted());
    repo.backup(&source, &[]).report(0);
    fs::copy(source.0.join("d/a"), source.0.join("copy")).unwrap();
    source.write("whole", "unharmed");
    // The next backup then takes them for unchanged.
    std::thread::sleep(std::time::Duration::from_millis(2100));
    repo.backup(&source, &[]).report(0);
    (source, repo)
}

#[test]
fn a_flipped_bit_or_a_missing_pack_is_traced_to_its_files_and_the_next_backup_mends_every_point() {
    let flip = |pack: &Path| flip_a_bit(pack, 0.5);
    let cases: [(Harm, &[&str]); 4] = [
        (&flip, &[]),
        (&flip, &["--sample", "3"]),
        (&|pack| fs::remove_file(pack).unwrap(), &["--sample", "1"]),
        (&|pack| fs::File::options().write(true).open(pack).unwrap().set_len(1000).unwrap(), &["--all"]),
    ];
    let (source, pristine) = shared_file();
    for (harm, options) in cases {
        let repo = pristine.duplicate();
        harm(&largest_pack(&repo));
        assert_eq!(harms(&repo.ask("verify", options).report(1)), ["1 d/a", "2 copy", "2 d/a"]);
        let partial = Dir::with(&[]);
        repo.ask("restore", &["--to", partial.text()]).run().exits(1).says("d/a");
        assert_eq!(Vec::from_iter(partial.describe().into_keys()), ["d", "whole"].map(PathBuf::from));

        assert!(number(&repo.backup(&source, &[]).report(0)["stored"]) > 2 * MIB);
        repo.ask("verify", &["--all"]).report(0);
        repo.ask("prune", &[]).report(0);
        assert!(repo.bytes_in("packs") < 3 * MIB && repo.objects("damage").is_empty());
        repo.assert_restores(&source);
        assert_eq!(
            fs::read(repo.restored(&["--point", "1"]).0.join("d/a")).unwrap(),
            fs::read(source.0.join("d/a")).unwrap()
        );
    }
}

#[test]
fn a_flipped_bit_anywhere_is_found() {
    let source = Dir::with(&[("d/a", 1000)]);
    for pristine in [Repo::local(), Repo::local().encrypted()] {
        pristine.backup(&source, &[]).report(0);
        let objects =
            ["packs", "index", "points", "keys", "spares"].map(|directory| pristine.objects(directory)).concat();
        for (object, share) in objects.iter().flat_map(|object| [0.0, 0.6, 1.0].map(|share| (object, share))) {
            let repo = pristine.duplicate();
            flip_a_bit(&Path::new(&repo.url).join(object.strip_prefix(&pristine.url).unwrap()), share);
            let ended = repo.ask("verify", &["--all"]).run();
            assert_eq!(ended.code, Some(1), "{object:?} at {share}: {ended:?}");
        }
    }
}

#[test]
fn the_marker_and_a_key_each_have_a_spare() {
    let source = Dir::with(&[("a", 1000)]);
    let harms: [Harm; 2] = [&|object| fs::remove_file(object).unwrap(), &|object| flip_a_bit(object, 0.3)];
    for (harm, is_encrypted) in harms.iter().flat_map(|harm| [(harm, false), (harm, true)]) {
        let repo = if is_encrypted { Repo::local().encrypted() } else { Repo::local() };
        repo.backup(&source, &[]).report(0);
        repo.objects("keys").iter().chain([&Path::new(&repo.url).join("howdah-repository")]).for_each(|it| harm(it));
        repo.assert_restores(&source);
        repo.ask("verify", &["--all"]).run().exits(1).says("copy spares/howdah-repository over it");
    }
}

#[test]
fn a_lost_or_damaged_index_is_rebuilt() {
    let (source, pristine) = shared_file();
    let before = source.describe();
    let harms: [Harm; 2] = [&|object| fs::remove_file(object).unwrap(), &|object| flip_a_bit(object, 0.5)];
    for (harm, suffix) in harms.iter().flat_map(|harm| [(harm, ""), (harm, ".0")]) {
        let repo = pristine.duplicate();
        repo.objects("index").iter().filter(|it| it.to_str().unwrap().ends_with(suffix)).for_each(|it| harm(it));
        assert_eq!(repo.restored(&[]).describe(), before);
        source.write("again", fs::read(source.0.join("copy")).unwrap());
        assert!(number(&repo.backup(&source, &[]).report(0)["stored"]) < 100_000);
        repo.ask("prune", &[]).report(0);
        assert_eq!(repo.objects("index").len(), 2);
        repo.ask("verify", &["--all"]).report(0);
    }
}

#[test]
fn with_pages_or_a_record_lost_prune_frees_nothing_until_the_point_is_mended_or_forgotten() {
    let (source, repo) = shared_file();
    let of_the_first = repo.objects("packs").into_iter().filter(|it| it.to_str().unwrap().contains("-1-"));
    fs::remove_file(of_the_first.min_by_key(|pack| pack.metadata().unwrap().len()).unwrap()).unwrap();
    fs::remove_file(&repo.objects("points")[1]).unwrap();
    assert_eq!(repo.points("state"), ["complete", "unreadable"]);
    assert_eq!(harms(&repo.ask("verify", &["--all"]).report(1)), ["1 ", "2 "]);
    let packs = repo.objects("packs");
    repo.ask("prune", &[]).run().exits(3).says("--forget");
    assert_eq!(repo.objects("packs"), packs);
    repo.backup(&source, &[]).report(0);
    repo.ask("prune", &["--forget", "1", "--forget", "2"]).report(0);
    repo.ask("verify", &["--all"]).report(0);
    repo.assert_restores(&source);
}

#[test]
fn a_damaged_newest_point_does_not_let_the_good_ones_be_rotated_out() {
    let (source, pristine) = shared_file();
    let of_the_second = |it: &PathBuf| it.to_str().unwrap().contains("-2-");
    let harms: [&dyn Fn(&Repo); 2] = [&|repo| flip_a_bit(&repo.objects("points")[1], 0.5), &|repo| {
        repo.objects("packs").into_iter().filter(of_the_second).for_each(|pack| fs::remove_file(pack).unwrap())
    }];
    let repos = harms.map(|harm| Some(pristine.duplicate()).inspect(|repo| harm(repo)).unwrap());
    fs::remove_dir_all(&source.0).and_then(|()| fs::create_dir(&source.0)).unwrap();
    repos.iter().for_each(|repo| _ = repo.backup(&source, &["--keep-last", "1"]).run().exits(3).says("no files"));
    source.write("d/a", "pay up");
    for repo in repos {
        repo.backup(&source, &["--keep-last", "1"]).run().says("ALERT: howdah-000001");
        assert_eq!(fs::read(repo.restored(&["--point", "1"]).0.join("d/a")).unwrap().len(), 2 * MIB);
    }
}

#[test]
fn a_prune_that_finds_a_pack_missing_fails_and_the_next_backup_mends_it() {
    let (source, repo) = shared_file();
    fs::remove_file(largest_pack(&repo)).unwrap();
    repo.backup(&source, &["--keep-last", "1"]).run().exits(1).says("is missing");
    repo.backup(&source, &["--keep-last", "1"]).report(0);
    repo.assert_restores(&source);
}

#[test]
fn a_point_that_went_with_its_claim_is_missed_and_a_stray_file_stops_nothing() {
    let (source, repo) = shared_file();
    let inside = |name: &str| Path::new(&repo.url).join(name);
    let newest = repo.objects("points").remove(1);
    fs::remove_file(newest.to_str().unwrap().replace("/points/", "/runs/")).and(fs::remove_file(&newest)).unwrap();
    fs::create_dir_all(inside("condemned")).and(fs::write(inside("condemned/.DS_Store"), "x")).unwrap();
    repo.ask("verify", &["--all"]).report(1);
    repo.backup(&source, &[]).report(0);
    assert_eq!(repo.points("state"), ["complete", "unreadable", "complete"]);
}

impl Repo {
    pub fn duplicate(&self) -> Repo {
        let copy = Repo { url: Repo::local().url, ..self.clone() };
        assert!(std::process::Command::new("cp").args(["-a", &self.url, &copy.url]).status().unwrap().success());
        copy
    }
}
