//! Why records could not be had. The text names the server, the cause and the next step.

use std::fmt::{self, Display};

use hadoop::{ConfigError, rpc};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// A mistake in the configuration or the URL.
    Invalid,
    Unreachable,
    Denied,
    /// A server no longer has what it listed, or a download ended early. Another try may work.
    Changed,
    Damaged,
    Other,
}

#[derive(Clone, Debug)]
pub struct Error {
    pub kind: ErrorKind,
    pub text: String,
}

impl ErrorKind {
    pub(crate) fn saying(self, text: impl Display) -> Error {
        Error { kind: self, text: text.to_string() }
    }
}

impl Error {
    pub fn about(self, thing: impl Display) -> Error {
        self.kind.saying(format_args!("{thing}: {}", self.text))
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for Error {}

impl From<ConfigError> for Error {
    fn from(error: ConfigError) -> Error {
        if matches!(error, ConfigError::Login(_)) { ErrorKind::Unreachable } else { ErrorKind::Invalid }.saying(error)
    }
}

impl From<rpc::Error> for Error {
    fn from(error: rpc::Error) -> Error {
        match error {
            _ if error.is("AccessControlException") => {
                ErrorKind::Denied.saying(format_args!("{error}; run as an HDFS superuser"))
            }
            rpc::Error::Remote { .. } if !error.is("RetriableException") => ErrorKind::Other.saying(error),
            _ => ErrorKind::Unreachable.saying(error),
        }
    }
}
