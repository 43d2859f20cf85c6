//! The user name and password that a relay asks of its clients.

use std::path::Path;
use std::{env, fmt};

use crate::ConfigError;

/// SOCKS5 gives the length of each in one byte.
const LONGEST: usize = 255;

#[derive(Clone)]
pub struct RelayCredential {
    pub user: String,
    pub password: String,
}

impl RelayCredential {
    pub const VARIABLE: &str = "HOWDAH_RELAY_CREDENTIAL";

    /// Reads `USER:PASSWORD` from `file`, or else from the environment.
    pub fn load(file: Option<&Path>) -> Result<Option<RelayCredential>, ConfigError> {
        let origin = file.map_or_else(|| Self::VARIABLE.to_owned(), |file| file.display().to_string());
        let invalid = |problem: String| ConfigError::RelayCredential { origin: origin.clone(), problem };
        let bytes = match (file, env::var_os(Self::VARIABLE).filter(|value| !value.is_empty())) {
            (Some(file), _) => crate::small_file::read(file).map_err(|error| invalid(error.to_string()))?,
            (None, Some(value)) => value.into_encoded_bytes(),
            (None, None) => return Ok(None),
        };
        let text = String::from_utf8(bytes).map_err(|_| invalid("it is not UTF-8".into()))?;
        Self::parse(&text).map(Some).ok_or_else(|| invalid("it has another form".into()))
    }

    fn parse(text: &str) -> Option<RelayCredential> {
        let (user, password) = text.trim_start_matches('\u{feff}').trim().split_once(':')?;
        let fits = |part: &str| (1..=LONGEST).contains(&part.len()) && !part.contains(char::is_control);
        (fits(user) && fits(password)).then(|| RelayCredential { user: user.into(), password: password.into() })
    }
}

impl fmt::Debug for RelayCredential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RelayCredential").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_line_is_read_however_it_was_saved() {
        for text in ["ann:a:b c", "ann:a:b c\n", "\u{feff}ann:a:b c\r\n\r\n"] {
            let RelayCredential { user, password } = RelayCredential::parse(text).unwrap();
            assert_eq!((&*user, &*password), ("ann", "a:b c"));
        }
        for text in ["", "secret", ":secret", "ann:", "ann:a\nbob:b", &format!("ann:{}", "x".repeat(256))] {
            assert!(RelayCredential::parse(text).is_none(), "{text}");
        }
    }
}
