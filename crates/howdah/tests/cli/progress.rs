//! The pace of a run, and how it is shown.

use std::fs::File;
use std::io::{BufReader, Read};
use std::time::{Duration, Instant};

use nix::pty::{Winsize, openpty};
use testkit::FileSpec;

use crate::command::{SLOW_FILE, copy};
use crate::spot::pair;

#[test]
fn a_terminal_gets_a_bar_with_files_bytes_rate_and_time_left() {
    let (source, target) = pair(&[]);
    source.write("slow", FileSpec::new(SLOW_FILE));
    let terminal = openpty(&Winsize { ws_row: 24, ws_col: 100, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
    let mut howdah = copy(&source, &target).slowly().env([("TERM", "xterm")]);
    // A duplicate is closed on exec, so that other tests' processes do not keep the terminal open.
    howdah.0.stderr(terminal.slave.try_clone().unwrap());
    drop(terminal.slave);
    let (run, mut screen) = (howdah.start(), Vec::new());
    let mut shown = BufReader::new(File::from(terminal.master)).bytes().map_while(Result::ok);
    while !screen.ends_with(b" left") {
        screen.push(shown.next().unwrap_or_else(|| panic!("no time left in {}", screen.escape_ascii())));
    }
    std::thread::spawn(move || shown.count());
    let screen = String::from_utf8_lossy(&screen);
    for part in ["░", "0/1 files", "/1.0 MiB", "iB/s"] {
        assert!(screen.contains(part), "no {part:?} in {screen:?}");
    }
    assert!(run.wait().exits(0).stdout.starts_with("1 file copied; 1.0 MiB in"));
}

#[test]
fn the_bandwidth_is_for_the_whole_run_and_a_log_gets_a_plain_line() {
    let (source, target) = pair(&[]);
    source.judge.write_tree(&source.path, 6, 3, FileSpec::new(1 << 20));
    let began = Instant::now();
    let ended = copy(&source, &target).args(["--bandwidth", "1MiB"]).run();
    assert!(began.elapsed() > Duration::from_millis(5800), "6 MiB took {:?}", began.elapsed());
    ended.exits(0).says("/6 files").says("/6.0 MiB").says("/s, ");
    assert!(!ended.stderr.contains(['\r', '\x1b']), "{:?}", ended.stderr);
    target.assert_copy_of(&source);
}
