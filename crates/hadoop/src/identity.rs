//! Who one side of a copy is to its cluster, and what proves it.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use nix::unistd::{Uid, User};

use crate::kerberos::{Login, short_name};
use crate::token::Wallet;
use crate::{Config, ConfigError, Edition, KerberosError, KerberosOptions, Token};

/// A configuration that has the first of these says who logs in, whatever the options and the environment say.
const USER: &str = "howdah.login.user";
const PROXY_USER: &str = "howdah.login.proxy-user";
const TOKEN_FILE: &str = "howdah.login.token-file";
const KEYTAB: &str = "howdah.login.keytab";
const PRINCIPAL: &str = "howdah.login.principal";

/// Cheap to clone.
#[derive(Clone, Debug)]
pub struct Identity(Arc<Inner>);

#[derive(Debug, Default)]
struct Inner {
    user: String,
    /// Whether `user` is someone on whose behalf the logged-in user acts.
    is_proxy: bool,
    /// The logged-in user, where the cluster takes their word for it.
    claimed_user: String,
    /// Present exactly when the cluster is secure.
    kerberos: Option<Login>,
    tokens: Wallet,
}

/// What to log in with. The default is this process's account, or on a secure cluster its ticket cache.
#[derive(Clone, Debug, Default)]
pub struct LoginOptions {
    /// The name to give a cluster that is not secure.
    pub user: Option<String>,
    pub proxy_user: Option<String>,
    /// Delegation tokens. They are not used where `kerberos` names anything.
    pub token_files: Vec<PathBuf>,
    pub kerberos: KerberosOptions,
}

/// What shows a cluster who the user is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proof {
    TheirWord,
    Keytab,
    Ticket { time_left: Duration },
    Tokens,
}

impl LoginOptions {
    /// Reads `HADOOP_USER_NAME`, `HADOOP_PROXY_USER` and `HADOOP_TOKEN_FILE_LOCATION`.
    pub fn from_env() -> LoginOptions {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let files = variable("HADOOP_TOKEN_FILE_LOCATION").unwrap_or_default();
        LoginOptions {
            user: variable("HADOOP_USER_NAME"),
            proxy_user: variable("HADOOP_PROXY_USER"),
            token_files: files.split(',').map(str::trim).filter(|file| !file.is_empty()).map(PathBuf::from).collect(),
            kerberos: KerberosOptions::default(),
        }
    }

    fn handed_over(config: &Config) -> Result<Option<LoginOptions>, ConfigError> {
        let Some(user) = config.get(USER)? else { return Ok(None) };
        let (keytab, principal) = (config.get(KEYTAB)?.map(PathBuf::from), config.get(PRINCIPAL)?);
        let kerberos = KerberosOptions { keytab, principal, ticket_cache: None };
        Ok(Some(LoginOptions {
            user: Some(user),
            proxy_user: config.get(PROXY_USER)?,
            token_files: Vec::from_iter(config.get(TOKEN_FILE)?.map(PathBuf::from)),
            kerberos: if demands_kerberos(config)? { kerberos } else { KerberosOptions::default() },
        }))
    }
}

impl Identity {
    /// Logs in if the configuration is that of a secure cluster. With a keytab, this blocks on the KDC.
    pub fn new(config: &Config, options: LoginOptions) -> Result<Identity, ConfigError> {
        let handed_over = LoginOptions::handed_over(config)?;
        let takes_tokens = handed_over.is_some();
        let LoginOptions { user, proxy_user, token_files, kerberos } = handed_over.unwrap_or(options);
        let names_kerberos = kerberos != KerberosOptions::default();
        let mut inner = Inner::default();
        if demands_kerberos(config)? {
            let login = Login::new(kerberos).map_err(ConfigError::Login)?;
            if takes_tokens || !names_kerberos {
                inner.tokens = Wallet::load(&token_files, config)?;
            }
            let principal = inner.tokens.owner().map_or_else(|| login.principal(), Ok);
            inner.claimed_user = short_name(&principal.map_err(ConfigError::Login)?, config)?;
            inner.kerberos = Some(login);
        } else if names_kerberos {
            return Err(ConfigError::NotSecure);
        } else {
            inner.claimed_user = user.or_else(os_account).ok_or(ConfigError::NoUser)?;
        }
        inner.is_proxy = proxy_user.is_some();
        inner.user = proxy_user.unwrap_or_else(|| inner.claimed_user.clone());
        Ok(Identity(Arc::new(inner)))
    }

    /// Whoever Hadoop's own commands would be in this environment.
    pub fn from_env(config: &Config) -> Result<Identity, ConfigError> {
        Identity::new(config, LoginOptions::from_env())
    }

    /// A user whom the cluster takes at their word.
    pub fn simple(user: &str) -> Identity {
        Identity(Arc::new(Inner { user: user.into(), claimed_user: user.into(), ..Inner::default() }))
    }

    /// The short name that owns new files and a home directory.
    pub fn user(&self) -> &str {
        &self.0.user
    }

    /// Whether the cluster must never be spoken to without authentication.
    pub fn is_secure(&self) -> bool {
        self.0.kerberos.is_some()
    }

    pub fn proof(&self) -> Result<Proof, KerberosError> {
        Ok(match &self.0.kerberos {
            None => Proof::TheirWord,
            Some(_) if self.0.tokens.owner().is_some() => Proof::Tokens,
            Some(login) => login.time_left()?.map_or(Proof::Keytab, |time_left| Proof::Ticket { time_left }),
        })
    }

    /// Who has logged in, whoever they act for.
    pub fn claimed_user(&self) -> &str {
        &self.0.claimed_user
    }

    pub fn proxy_user(&self) -> Option<&str> {
        self.0.is_proxy.then_some(&self.0.user)
    }

    pub fn keytab(&self) -> Option<&Path> {
        self.kerberos()?.options().keytab.as_deref()
    }

    /// Those that it logs in with.
    pub fn given_tokens(&self) -> Vec<Token> {
        self.0.tokens.all()
    }

    /// It differs once they may have been replaced.
    pub fn edition_of_tokens(&self) -> Edition {
        self.0.tokens.edition()
    }

    /// Makes a configuration log in as this identity on another host, where these are the files. Tokens come first.
    pub fn hand_over(&self, config: &mut Config, token_file: &Path, keytab: Option<&Path>) {
        let principal = self.kerberos().filter(|_| keytab.is_some()).and_then(|it| it.options().principal.clone());
        config.set(USER, self.claimed_user());
        config.set(PROXY_USER, self.proxy_user().unwrap_or_default());
        config.set(TOKEN_FILE, token_file.to_string_lossy());
        config.set(KEYTAB, keytab.map(Path::to_string_lossy).unwrap_or_default());
        config.set(PRINCIPAL, principal.unwrap_or_default());
    }

    /// For a configuration that was handed over. Returns whether it has a keytab.
    pub fn keep_only_the_keytab(config: &mut Config) -> Result<bool, ConfigError> {
        config.set(TOKEN_FILE, "");
        Ok(config.get(KEYTAB)?.is_some())
    }

    pub(crate) fn kerberos(&self) -> Option<&Login> {
        self.0.kerberos.as_ref()
    }

    pub(crate) fn tokens(&self) -> &Wallet {
        &self.0.tokens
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
