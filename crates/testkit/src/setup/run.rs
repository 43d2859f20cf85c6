//! Running a program to its end.

use std::process::{Command, Stdio};

/// Returns the command's standard output. If it fails, panics with all that it printed.
#[track_caller]
pub fn run(command: &mut Command) -> String {
    let program = command.get_program().display().to_string();
    let output = command.stdin(Stdio::null()).output().unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{program} failed ({}):\n{stdout}{stderr}", output.status);
    stdout
}
