//! DistCp's exit codes.

use std::fmt::Display;

use store::{Error, ErrorKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Done = 0,
    Failed = 25,
    Interrupted = 130,
    NoXAttrs = 252,
    NoAcls = 253,
    Duplicate = 254,
    Invalid = 255,
}

/// What ends a run before it has copied anything.
#[derive(Debug)]
pub struct Stop {
    pub code: Code,
    pub error: Error,
}

pub(crate) type Result<T, E = Stop> = std::result::Result<T, E>;

impl Code {
    pub(crate) fn because(self, cause: impl Display) -> Stop {
        Stop { code: self, error: Error::new(ErrorKind::Invalid, cause) }
    }

    pub(crate) fn of(error: &Error) -> Code {
        if error.kind == ErrorKind::Interrupted { Code::Interrupted } else { Code::Failed }
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Stop {
        Stop { code: Code::of(&error), error }
    }
}

impl From<hadoop::ConfigError> for Stop {
    fn from(error: hadoop::ConfigError) -> Stop {
        Error::from(error).into()
    }
}
