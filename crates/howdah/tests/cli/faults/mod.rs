//! Faults that pass cost a pause. Those that stay end the run soon, with one message.

mod datanodes;
mod namenode;
mod space;

use crate::command::Ended;

/// Standard error without its warnings and its lines of progress.
fn messages(ended: &Ended) -> Vec<&str> {
    let is_progress = |line: &str| line.strip_prefix("howdah: ").is_some_and(|it| it.starts_with(char::is_numeric));
    ended.stderr.lines().filter(|line| !line.contains("WARN") && !is_progress(line)).collect()
}

#[track_caller]
fn assert_one_message(ended: &Ended, code: i32, words: &str) {
    let messages = messages(ended.exits(code));
    assert!(matches!(messages[..], [only] if only.contains(words)), "expected {words:?} alone in:\n{}", ended.stderr);
}
