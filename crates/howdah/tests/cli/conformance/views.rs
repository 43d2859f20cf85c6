//! The commands that change nothing.

use super::site::{Site, copy, diff};
use crate::command::listed;
use crate::spot::SMALL;

pub fn a_dry_run_diff_and_ls_tell_what_is_there(source: &Site, target: &Site) {
    source.write(&["d/same", "resized", "same"]);
    source.join("hollow").mkdir();
    copy(source, target).args(["--dry-run"]).run().exits(0);
    assert!(!target.exists());
    copy(source, target).run().exits(0);
    diff(source, target).run().exits(0);

    for site in [source, target] {
        let rows = site.ls().args(["-R"]).report(0);
        let row = |row: &serde_json::Value| {
            let name = row["path"].as_str().unwrap().rsplit_once("/tree/").unwrap().1;
            format!("{name} {} {}", row["kind"].as_str().unwrap(), row["kind"] == "file" && row["size"] == SMALL)
        };
        assert_eq!(
            rows.as_array().unwrap().iter().map(row).collect::<Vec<_>>(),
            ["d directory false", "d/same file true", "hollow directory false", "resized file true", "same file true"]
        );
    }
    source.join("missing").ls().run().exits(1).says("no such file");

    source.write_sized([("new", SMALL), ("resized", 1)]);
    target.write(&["extra"]);
    let before = target.describe();
    let printed = diff(source, target).args(["--content-only"]).run().exits(1).stdout.clone();
    assert_eq!(printed, "only-in-b   extra\nonly-in-a   new\ncontent     resized\n");
    let rehearsed = copy(source, target).args(["--dry-run", "--delete"]).report(0);
    let mut changed = listed(&rehearsed, "changes", "path");
    changed.retain(|path| !["", "."].contains(path));
    assert_eq!(changed, ["extra", "new", "resized"]);
    assert_eq!(target.describe(), before);
}
