//! The lists that `diff` writes, and `copy` acting on them.

use std::fs;
use std::time::{Duration, Instant};

use testkit::FileSpec;

use crate::clusters::{FAR, NEAR, link_to};
use crate::command::{Howdah, assert_counts, copy, diff, listed};
use crate::names::ODD;
use crate::spot::{Spot, pair};

fn delete_listed(source: &Spot, target: &str, lines: &str) -> Howdah {
    let list = Spot::local();
    fs::write(list.on_disk(), lines).unwrap();
    copy(source, target).args(["--delete", "--files-from", &list.url])
}

#[test]
fn acting_on_both_lists_leaves_no_difference() {
    let (source, target) = pair(&["1", "2", "3", "d/changed", "d/kind", "mode"]);
    copy(&source, &target).run().exits(0);
    target.judge.delete(&target.at("d/kind"));
    let mut odd: Vec<_> = ODD.iter().copied().filter(|name| !name.contains('\n')).collect();
    odd.extend([" ", "\u{feff}marked", "new/deep/file"]);
    let (source, target) = (source.with(&odd), target.with(&["d/kind/file", "d/old", "gone/a/b"]));
    source.judge.append(&source.at("d/changed"), 1);
    source.judge.set_mode(&source.at("mode"), 0o600);

    let [listing, copies, deletes] = [(); 3].map(|()| Spot::local());
    fs::write(listing.on_disk(), source.judge.shell(&["-ls", "-R", &source.path]).assert_success()).unwrap();
    let lists = ["--copy-list", &copies.url, "--delete-list", &deletes.url];
    diff(format!("listing:{}", listing.url), &target).args(lists).run().exits(1);
    assert_eq!(fs::read_to_string(deletes.on_disk()).unwrap(), "d/old\ngone/\n");

    let act = |list: &Spot| copy(&source, &target).args(["--files-from", &list.url]);
    assert_eq!(listed(&act(&copies).report(1), "failures", "path"), ["d/kind"]);
    assert_eq!(listed(&act(&deletes).report(1), "failures", "path"), ["d/old", "gone"]);
    assert_counts(&act(&copies).args(["--delete"]).report(0), [("copied", 1), ("deleted", 1)]);
    assert_counts(&act(&deletes).args(["--delete"]).report(0), [("deleted", 2)]);
    act(&deletes).args(["--delete"]).run().exits(0).says("neither side has it");
    target.assert_has_bytes_of(&source);
    diff(&source, &target).args(lists).run().exits(0);
    assert_eq!([&copies, &deletes].map(|list| fs::read(list.on_disk()).unwrap()), [b"", b""]);

    source.write("new\nline", FileSpec::new(1));
    diff(&source, &target).args(lists).run().exits(2).says("no line can hold");
}

#[test]
fn only_listed_paths_that_the_source_lacks_are_deleted() {
    let (source, target) = pair(&["1", "2", "3", "back"]);
    copy(&source, &target).run().exits(0);
    let target = target.with(&["old/listed", "old/other", "old/d/listed", "old/d/spared.log", "unlisted"]);
    let run = |lines| delete_listed(&source, &target.url, lines).args(["--exclude", "*.log"]);
    assert_eq!(listed(&run("old/listed\nwrong/tree\n").report(1), "failures", "path"), ["wrong"]);
    assert!(target.join("old/listed").exists());
    for deleted in [2, 0] {
        assert_counts(&run("back\nold/listed\nold/d\nunlisted/x\n").report(0), [("deleted", deleted)]);
    }
    assert_eq!(target.files(), ["1", "2", "3", "back", "old/d/spared.log", "old/other", "unlisted"]);
}

#[test]
fn a_list_does_not_get_around_the_guard() {
    let (source, target) = pair(&["kept", "d/kept"]);
    copy(&source, &target).run().exits(0);
    let target = target.with(&["a", "b", "d/c", "d/d"]);
    delete_listed(&source, &target.url, "a\nb\nd/c\nd/d\n").run().exits(3).says("4 of its 6 files");
    delete_listed(&source, &target.url, "d\n").run().exits(3).says("--allow-mass-delete");
    assert_eq!(target.files().len(), 6);
    assert_counts(&delete_listed(&source, &target.url, "a\nb\nd/c\n").report(0), [("deleted", 3)]);
}

/// The link's delay is simulated. One at a time, each delete would take a round trip or more.
#[test]
fn deletes_run_in_parallel() {
    const FILES: u32 = 200;
    const ROUND_TRIP: Duration = Duration::from_millis(200);
    let (source, target, link) = (Spot::on(&NEAR).with(&["kept"]), Spot::on(&FAR), link_to(&FAR));
    copy(&source, &target).run().exits(0);
    let names = Vec::from_iter((0..FILES).map(|n| format!("old-{n}")));
    link.set_round_trip(ROUND_TRIP);
    let url = target.through(&link);
    for run in [delete_listed(&source, &url, &names.join("\n")), copy(&source, &url).args(["--delete"])] {
        target.judge.write_all(names.iter().map(|name| (target.at(name), FileSpec::new(0))));
        let began = Instant::now();
        assert_counts(&run.args(["--allow-mass-delete"]).report(0), [("deleted", FILES.into())]);
        assert!(began.elapsed() < ROUND_TRIP * FILES / 2, "{:?}", began.elapsed());
        assert_eq!(target.files(), ["kept"]);
    }
}
