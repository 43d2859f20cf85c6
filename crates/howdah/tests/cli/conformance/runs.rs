//! The lock, and what a killed run leaves.

use super::site::{Site, copy, fresh_number};
use crate::command::{SLOW_FILE, assert_counts};

pub fn a_second_run_is_refused_and_a_killed_one_is_resumed(source: &Site, target: &Site) {
    source.write_sized([("quick", 1), ("slow", 4 * SLOW_FILE)]);
    let first = copy(source, target).slowly().start().pause_when(|| target.join("quick").exists());
    copy(source, target).run().exits(3).says("another run (process");
    first.kill();
    assert!(!target.join("slow").exists());

    assert_counts(&copy(source, target).report(0), [("copied", 1)]);
    target.assert_copy_of(source);
    assert_eq!(target.unfinished(), 0);
}

pub fn the_parts_of_a_killed_run_are_cleared(source: &Site, target: &Site) {
    let large = source.join("large");
    large.fill(target.holds().several_parts, fresh_number());
    copy(source, target).args(["--bandwidth", "4MiB"]).start().pause_when(|| target.unfinished() > 0).kill();
    assert!(!target.join("large").exists());

    // No later upload of that name can tidy up by chance.
    large.remove();
    source.write(&["small"]);
    copy(source, target).run().exits(0);
    target.assert_copy_of(source);
    assert_eq!(target.unfinished(), 0);
}
