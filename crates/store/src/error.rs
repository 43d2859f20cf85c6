//! Why a store could not do something, in terms that a caller can act on.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::without_secrets;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ErrorKind {
    NotFound,
    Exists,
    Denied,
    /// The store cannot hold or do this.
    Unsupported,
    /// Someone else changed the file meanwhile.
    Changed,
    /// The stored bytes are damaged or gone.
    Corrupt,
    /// Servers that hold data failed. Another try may work.
    Unavailable,
    /// The key server answers, and will not decrypt a file's key.
    NoKey,
    /// No quota or space is left.
    Full,
    ReadOnly,
    /// The store could not be reached or logged in to, though its client has tried for long.
    Unreachable,
    /// A mistake in the configuration or in what was asked.
    Invalid,
    /// Going on would put data at risk.
    Refused,
    Interrupted,
    Other,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Error {
    pub kind: ErrorKind,
    /// The URL of the thing, if it is about one.
    pub place: Option<String>,
    pub cause: String,
}

impl Error {
    pub fn new(kind: ErrorKind, cause: impl fmt::Display) -> Error {
        Error { kind, place: None, cause: without_secrets(cause.to_string()) }
    }

    pub fn interrupted() -> Error {
        Error::new(ErrorKind::Interrupted, "interrupted")
    }

    pub fn at(self, place: impl fmt::Display) -> Error {
        Error { place: Some(without_secrets(place.to_string())), ..self }
    }

    /// Like [`Error::at`], unless it has a place already.
    pub(crate) fn or_at(self, place: impl fmt::Display) -> Error {
        if self.place.is_some() { self } else { self.at(place) }
    }

    /// Adds the next step that fits the kind, for a cause that a server or the system worded.
    pub(crate) fn advised(kind: ErrorKind, cause: impl fmt::Display) -> Error {
        let advice = match kind {
            ErrorKind::Denied => "; run as a user who has that permission",
            ErrorKind::Full => "; free some space or raise the quota, then run again",
            ErrorKind::ReadOnly => "; run again when it takes writes",
            _ => "",
        };
        Error::new(kind, format_args!("{cause}{advice}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(place) => write!(f, "{place}: {}", self.cause),
            None => f.write_str(&self.cause),
        }
    }
}

impl std::error::Error for Error {}

impl From<hadoop::ConfigError> for Error {
    fn from(error: hadoop::ConfigError) -> Error {
        let is_login = matches!(error, hadoop::ConfigError::Login(_));
        Error::new(if is_login { ErrorKind::Unreachable } else { ErrorKind::Invalid }, error)
    }
}
