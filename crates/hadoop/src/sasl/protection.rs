//! How much of a connection is protected, and which levels a configuration accepts.

use super::SaslError;
use crate::{Config, ConfigError};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Protection {
    Authentication,
    Integrity,
    Privacy,
}

impl Protection {
    const ALL: [Protection; 3] = [Protection::Authentication, Protection::Integrity, Protection::Privacy];

    fn name(self) -> &'static str {
        ["authentication", "integrity", "privacy"][self as usize]
    }
}

/// The acceptable levels, the preferred one first.
#[derive(Clone, Debug)]
pub(crate) struct Protections {
    key: &'static str,
    accepted: Vec<Protection>,
}

impl Protections {
    /// Unset, the key accepts every level, since none is weaker than Hadoop's default.
    pub(crate) fn new(key: &'static str, config: &Config) -> Result<Protections, ConfigError> {
        let named = |name: &str| Protection::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(name.trim()));
        let expected = "authentication, integrity or privacy, or a list of them";
        let accepted = config.read(key, expected, |list| list.split(',').map(named).collect())?;
        Ok(Protections { key, accepted: accepted.unwrap_or(Protection::ALL.to_vec()) })
    }

    pub(crate) fn privacy(key: &'static str) -> Protections {
        Protections { key, accepted: vec![Protection::Privacy] }
    }

    pub(super) fn all(&self) -> &[Protection] {
        &self.accepted
    }

    pub(super) fn choose(&self, is_offered: impl Fn(Protection) -> bool) -> Result<Protection, SaslError> {
        let list = |levels: &[Protection]| levels.iter().map(|level| level.name()).collect::<Vec<_>>().join(",");
        let offered: Vec<_> = Protection::ALL.into_iter().filter(|&level| is_offered(level)).collect();
        self.accepted.iter().copied().find(|level| offered.contains(level)).ok_or_else(|| {
            SaslError::ProtectionMismatch { offered: list(&offered), key: self.key, accepted: list(&self.accepted) }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Protection::*;
    use super::*;

    fn choose(configured: &str, offered: &[Protection]) -> Result<Protection, SaslError> {
        let mut config = Config::default();
        config.set("level", configured);
        Protections::new("level", &config).unwrap().choose(|level| offered.contains(&level))
    }

    #[test]
    fn the_first_configured_level_that_is_offered_wins() {
        assert_eq!(choose("Privacy, integrity", &[Authentication, Integrity]).unwrap(), Integrity);
        assert_eq!(choose("", &[Privacy]).unwrap(), Privacy);
    }

    #[test]
    fn a_server_cannot_lower_the_level() {
        let error = choose("privacy", &[Authentication, Integrity]).unwrap_err().to_string();
        assert!(error.contains("offers authentication,integrity, but level is privacy"), "{error}");
    }
}
