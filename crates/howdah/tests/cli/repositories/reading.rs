//! Points as trees, drills, reports and jobs.

use std::fs;

use testkit::Lane;

use super::{Dir, MIB, Repo, fresh, random_bytes};
use crate::backups::name_of;
use crate::clusters::{FAR, link_to};
use crate::command::{howdah, listed};
use crate::spot::Spot;

#[test]
fn ls_diff_and_copy_read_a_point_like_any_tree() {
    let (source, repo) = (Dir::with(&[("d/a", 10), ("d/b", 10), ("gone", 5), ("moved", 7)]), Repo::local().encrypted());
    let first = format!("{}/.snapshot/{}", repo.url, name_of(&repo.backup(&source, &[]).report(0)));
    repo.command(["diff", &first, source.text()]).run().exits(0);
    source.write("d/a", "other");
    source.write("new/a", "new");
    fs::rename(source.0.join("moved"), source.0.join("d/moved")).unwrap();
    fs::remove_file(source.0.join("gone")).unwrap();
    repo.backup(&source, &[]).report(0);

    let latest = format!("{}/.snapshot/latest", repo.url);
    let ls = |url: &str| repo.command(["ls", "-R", url]).run().exits(0).stdout.replace(url, "");
    assert_eq!(ls(&latest), ls(source.text()));
    let trees = repo.command(["diff", "--trees", &first, &latest]).report(1);
    assert_eq!(listed(&trees, "differences", "path"), ["d/a", "d/moved", "gone", "moved", "new"]);
    let changes = repo.command(["diff", "--of", &repo.url, "1", "2"]).run();
    assert_eq!(changes.exits(1).stdout, "M\t.\nM\t./d\nM\t./d/a\n-\t./gone\nR\t./moved -> ./d/moved\n+\t./new\n");
    let copied = fresh();
    repo.command(["copy", &format!("{latest}/d/a"), copied.to_str().unwrap()]).run().exits(0);
    assert_eq!(fs::read(copied).unwrap(), b"other");
    repo.command(["copy", source.text(), &latest]).run().exits(2).says("cannot be changed");
    assert_eq!(repo.ask("points", &["--path", "gone"]).report(0)["vanished"]["last_in"], repo.points("name")[0]);
}

#[test]
fn restoring_one_file_fetches_little_more_than_that_file() {
    let (source, target, link) = (Dir::with(&[("large", 6 * MIB)]), Spot::on(&FAR), link_to(&FAR));
    (0..3000).for_each(|index| source.write(&format!("{}/{index}", index % 3), random_bytes(index, 2000)));
    Repo::at(&target.url).backup(&source, &["--repository"]).report(0);
    let (before, file) = (link.bytes(Lane::FromDataNode), fresh());
    Repo::at(target.through(&link)).ask("restore", &["--path", "1/1000", "--to", file.to_str().unwrap()]).report(0);
    assert!(fs::read(file).unwrap() == random_bytes(1000, 2000));
    let fetched = link.bytes(Lane::FromDataNode) - before;
    assert!((2000..300_000).contains(&fetched), "{fetched}");
}

#[test]
fn verify_and_drill_keep_to_a_rate() {
    let (source, repo) = (Dir::with(&[("a", MIB)]), Repo::local());
    repo.backup(&source, &[]).report(0);
    for (command, options) in [("verify", &[][..]), ("verify", &["--all"]), ("drill", &[])] {
        repo.ask(command, options).keeps_to_a_rate_for(MIB as u64);
    }
}

#[test]
fn a_job_names_its_key_and_its_source_and_every_report_is_kept() {
    let (home, repo) = (Dir::with(&[("one/a", 10), ("one/b", MIB), ("two/a", 20)]), Repo::local());
    home.write("secret", "\u{feff}correct horse\r\n");
    let job = |name: &str| {
        format!("[job.{name}]\nsource = '{}/{name}'\ntarget = '{}'\nkey_file = 'secret'\n", home.text(), repo.url)
    };
    home.write("howdah.toml", job("one") + &job("two") + "source_name = 'the second'\n");
    let run = |words: &[&str]| howdah(words).args(["--config", &format!("{}/howdah.toml", home.text())]).report(0);
    ["one", "two"].iter().for_each(|job| _ = run(&["backup", job]));
    assert_eq!(run(&["points", "two"])[0]["source"], "the second");
    assert_eq!((&run(&["verify", "two"])["bytes"], &run(&["drill", "one"])["files"]), (&20.into(), &2.into()));
    let reports = run(&["points", "one", "--reports"]);
    let commands = Vec::from_iter(reports.as_array().unwrap().iter().map(|it| it["command"].as_str().unwrap()));
    assert_eq!(commands, ["backup", "backup", "verify", "drill"]);
}

#[test]
fn a_restore_is_closed_to_whom_the_directories_above_the_source_kept_out() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    let (home, repo) = (Dir::with(&[("open/a", 10)]), Repo::local());
    fs::set_permissions(&home.0, fs::Permissions::from_mode(0o700)).unwrap();
    repo.backup(home.0.join("open"), &[]).report(0);
    assert_eq!(repo.restored(&[]).0.metadata().unwrap().mode() & 0o077, 0);
}
