//! `--exclude`, `--include` and `--files-from`.

use std::fs::{self, File};

use crate::clusters::FAR;
use crate::command::{copy, listed};
use crate::spot::{Spot, pair};

const FILES: &[&str] = &["a.orc", "a.tmp", "t/b.orc", "t/b.txt", "t/working/c.orc", "working/d.orc", "x/e.txt"];

#[test]
fn patterns_choose_what_is_copied() {
    let (source, _) = pair(FILES);
    let cases: [(&[&str], &[&str]); 3] = [
        (&["--exclude", "working", "--exclude", "*.t??"], &["a.orc", "t", "t/b.orc", "x"]),
        (&["--include", "*.orc", "--exclude", "/t/working"], &["a.orc", "t", "t/b.orc", "working", "working/d.orc"]),
        (&["--include", "t/working"], &["t", "t/working", "t/working/c.orc"]),
    ];
    for (flags, names) in cases {
        let target = Spot::on(&FAR);
        copy(&source, &target).args(flags).run().exits(0);
        assert_eq!(target.list().names(), names, "{flags:?}");
    }
}

#[test]
fn a_list_of_files_is_taken_from_a_file_or_from_standard_input() {
    let ((source, target), list) = (pair(FILES), Spot::local());
    fs::write(list.on_disk(), format!("\u{feff}a.tmp\r\n\r\nt/working/\r\n{}\r\n", source.join("x/e.txt").url))
        .unwrap();
    copy(&source, &target).args(["--files-from", &list.url]).run().exits(0);
    assert_eq!(target.files(), ["a.tmp", "t/working/c.orc", "x/e.txt"]);

    fs::write(list.on_disk(), "missing\na.orc").unwrap();
    let mut piped = copy(&source, &target).args(["--files-from", "-"]);
    piped.0.stdin(File::open(list.on_disk()).unwrap());
    assert_eq!(listed(&piped.report(1), "failures", "path"), ["missing"]);
    assert!(target.join("a.orc").exists());
}

#[test]
fn a_list_of_files_bounds_the_deletes_and_cannot_leave_the_source() {
    let ((source, target), list) = (pair(FILES), Spot::local());
    copy(&source, &target).run().exits(0);
    let target = target.with(&["t/extra", "x/extra"]);
    fs::write(list.on_disk(), "t\n").unwrap();
    copy(&source, &target).args(["--delete", "--files-from", &list.url]).run().exits(0);
    assert_eq!(target.files(), [FILES, &["x/extra"]].concat());

    fs::write(list.on_disk(), "t\n../elsewhere\n").unwrap();
    copy(&source, &target).args(["--files-from", &list.url]).run().exits(2).says("line 2");
}
