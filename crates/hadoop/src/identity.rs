//! Who one side of a copy is to its cluster.

use std::sync::Arc;

use nix::unistd::{Uid, User};

use crate::{Config, ConfigError};

#[derive(Clone, Debug)]
pub struct Identity {
    user: Arc<str>,
    secure: bool,
}

impl Identity {
    /// The user in `HADOOP_USER_NAME`, or else this process's account.
    pub fn from_env(config: &Config) -> Result<Identity, ConfigError> {
        let named = std::env::var("HADOOP_USER_NAME").ok().filter(|name| !name.is_empty());
        let user = named.or_else(os_account).ok_or(ConfigError::NoUser)?;
        Ok(Identity { user: user.into(), secure: demands_kerberos(config)? })
    }

    /// A user whom the cluster takes at their word.
    pub fn simple(user: &str) -> Identity {
        Identity { user: user.into(), secure: false }
    }

    pub fn user(&self) -> &str {
        &self.user
    }

    /// Whether the cluster must never be spoken to without authentication.
    pub fn is_secure(&self) -> bool {
        self.secure
    }
}

pub(crate) fn os_account() -> Option<String> {
    Some(User::from_uid(Uid::current()).ok()??.name)
}

pub(crate) fn demands_kerberos(config: &Config) -> Result<bool, ConfigError> {
    let method = config.read("hadoop.security.authentication", "simple or kerberos", |method| {
        match method.to_ascii_lowercase().as_str() {
            "simple" => Some(false),
            "kerberos" => Some(true),
            _ => None,
        }
    })?;
    Ok(method.unwrap_or(false))
}
