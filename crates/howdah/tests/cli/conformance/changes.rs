//! What a later copy notices.

use std::thread::sleep;
use std::time::Duration;

use super::contents::assert_nothing_moves;
use super::site::{Site, attributes, copy, fresh_number};
use crate::command::{assert_counts, listed};
use crate::spot::SMALL;

pub fn changed_bytes_are_seen_even_at_an_equal_size(source: &Site, target: &Site) {
    let (log, seed) = (source.join("grown"), fresh_number());
    source.write(&["same", "shrunk", "swapped"]);
    log.fill(SMALL, seed);
    copy(source, target).run().exits(0);

    sleep(Duration::from_millis(source.holds().time_step as u64));
    source.write_sized([("swapped", SMALL), ("shrunk", SMALL - 1)]);
    log.fill(3 * SMALL, seed);
    assert_counts(&copy(source, target).report(0), [("unchanged", 1)]);
    target.assert_copy_of(source);
    assert_nothing_moves(source, target, 4);
}

pub fn changed_attributes_move_no_bytes(source: &Site, target: &Site) {
    let with = |mode, modified| attributes([source, target], mode, modified);
    source.write(&["d/file", "mode", "time"]);
    source.set_attributes(&[("mode", with(0o644, 1_400_000_000_000))]);
    copy(source, target).run().exits(0);

    let changes = [
        ("mode", with(0o600, 1_400_000_000_000)),
        ("time", with(0o644, 1_300_000_000_000)),
        ("d", with(0o711, 1_200_000_000_000)),
    ];
    source.set_attributes(&changes);
    assert_counts(&copy(source, target).report(0), [("copied", 0), ("bytes", 0)]);
    target.assert_attributes(&source.taken(&changes));
    target.assert_copy_of(source);
}

pub fn deletes_and_changes_of_kind_wait_for_the_option(source: &Site, target: &Site) {
    // What stays is named like what goes, so a delete by prefix would show.
    source.write(&["gone.txt", "gone0/kept", "old-", "old0", "older", "d/kept"]);
    source.write(&["gone/a/b", "old", "d/old", "emptied/last", "was-directory/file", "was-file"]);
    source.join("hollow").mkdir();
    copy(source, target).run().exits(0);

    for name in ["gone", "old", "d/old", "emptied/last", "hollow", "was-directory", "was-file"] {
        source.join(name).remove();
    }
    source.join("emptied").mkdir();
    source.write(&["was-directory", "was-file/file"]);
    let before = target.names();
    assert_eq!(listed(&copy(source, target).report(1), "failures", "path"), ["was-directory", "was-file"]);
    assert_eq!(target.names(), before);

    assert_counts(&copy(source, target).args(["--delete"]).report(0), [("copied", 2), ("deleted", 6)]);
    target.assert_copy_of(source);
}

pub fn a_missing_source_changes_nothing(source: &Site, target: &Site) {
    // Its name only begins like the source's.
    source.parent().write(&["tree-other/file"]);
    copy(source, target).run().exits(2).says("no such file");
    assert!(!target.exists());
    target.write(&["kept"]);
    copy(source, target).args(["--delete", "--allow-mass-delete"]).run().exits(3);
    assert_eq!(target.names(), ["kept"]);
}
