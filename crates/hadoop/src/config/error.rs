//! What can be wrong with a configuration. No message quotes a property's value, which may be a secret.

use std::io;
use std::path::PathBuf;

use super::Origin;
use crate::KerberosError;

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error(
        "cannot read the Hadoop configuration directory {}: {cause}; name the directory that holds core-site.xml, \
         for example in HADOOP_CONF_DIR",
        dir.display()
    )]
    Directory { dir: PathBuf, cause: io::Error },

    #[error("cannot read {}: {cause}; check that it is a configuration file that this user may read", file.display())]
    Unreadable { file: PathBuf, cause: io::Error },

    #[error("{origin}: {problem}")]
    Malformed { origin: Origin, problem: String },

    #[error("the variables in {setting} expand without end or without bound; look for a loop among its ${{...}}")]
    Expansion { setting: String },

    #[error("{setting} is not valid; set it to {expected}")]
    Value { setting: String, expected: &'static str },

    #[error("{key} is not set; {advice}")]
    Missing { key: String, advice: String },

    #[error("{text:?} is not a server's address: {problem}; write HOST or HOST:PORT")]
    Address { text: String, problem: &'static str },

    #[error("cannot read a relay's credential from {origin}: {problem}; write USER:PASSWORD, each of 1 to 255 bytes")]
    RelayCredential { origin: String, problem: String },

    #[error("cannot set up TLS: {problem}; check ssl-client.xml, or for a server ssl-server.xml")]
    Tls { problem: String },

    #[error("this process's account has no name; set HADOOP_USER_NAME")]
    NoUser,

    /// The one variant for which the fault may lie outside this host.
    #[error("cannot log in: {0}")]
    Login(KerberosError),

    #[error(
        "cannot read delegation tokens from {}: {cause}; correct or unset HADOOP_TOKEN_FILE_LOCATION",
        file.display()
    )]
    TokenFile { file: PathBuf, cause: io::Error },

    #[error(
        "a keytab, principal or ticket cache was given for a cluster whose configuration does not set \
         hadoop.security.authentication to kerberos; use that cluster's own configuration directory"
    )]
    NotSecure,
}
