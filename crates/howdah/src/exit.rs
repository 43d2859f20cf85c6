//! Exit codes, and the errors that lead to each.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use copy::Report;
use store::{Error, ErrorKind};

pub const HELP: &str = "Exit codes: 0 done; 1 something failed or differs; 2 bad usage or configuration; \
                        3 refused in order to protect data; 4 could not reach or log in to a cluster; 130 interrupted.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    Refused = 3,
    Unreachable = 4,
    Interrupted = 130,
}

impl Exit {
    pub fn of_error(error: &Error) -> Exit {
        match error.kind {
            ErrorKind::Invalid => Exit::Usage,
            ErrorKind::Refused => Exit::Refused,
            ErrorKind::Unreachable | ErrorKind::Unavailable => Exit::Unreachable,
            ErrorKind::Interrupted => Exit::Interrupted,
            _ => Exit::Failed,
        }
    }

    pub fn of_report(report: &Report) -> Exit {
        report.error.as_ref().map_or(if report.is_complete() { Exit::Done } else { Exit::Failed }, Exit::of_error)
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> ExitCode {
        ExitCode::from(exit as u8)
    }
}

pub fn invalid(cause: impl Display) -> Error {
    Error::new(ErrorKind::Invalid, cause)
}

pub fn system(error: io::Error) -> Error {
    Error::new(ErrorKind::Other, error)
}

/// For a failure to write to standard output. A reader that has seen enough, such as `head`, is told nothing.
pub fn unwritten(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Error::new(ErrorKind::Other, ""),
        _ => system(error).at("standard output"),
    }
}

/// Prints help or a mistake as clap does, unless that would quote a secret.
pub fn misused(error: &clap::Error) -> Exit {
    let shown = store::without_secrets(error.to_string());
    if shown == error.to_string() {
        error.exit();
    }
    crate::log::line(shown.trim_end());
    Exit::Usage
}

pub fn complain(error: &Error, json: bool) -> Exit {
    let exit = Exit::of_error(error);
    tell(error, exit as u8, json);
    exit
}

pub fn tell(error: &Error, code: u8, json: bool) {
    if !error.cause.is_empty() {
        crate::log::note(error);
    }
    if json {
        let _ = writeln!(io::stdout(), "{}", serde_json::json!({ "exit_code": code, "error": error.to_string() }));
    }
}
