//! Starts a howdah that goes on running.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::Value;
use testkit::OwnedChild;

/// The command has `--json`. Also returns where it listens, which is at `pointer` in its first line.
pub fn start(command: &mut Command, pointer: &str) -> (OwnedChild, String) {
    let mut process = OwnedChild::spawn(command.stdout(Stdio::piped()));
    let line = BufReader::new(process.stdout.take().expect("it is piped")).lines().next().and_then(Result::ok);
    let said: Value = serde_json::from_str(&line.unwrap_or_default()).unwrap_or_default();
    let address = said.pointer(pointer).and_then(Value::as_str);
    (process, address.unwrap_or_else(|| panic!("{command:?} did not start: {said}")).into())
}
