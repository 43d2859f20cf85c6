//! Kerberos: a realm with an MIT KDC, and how a cluster is secured with it.

mod realm;

use std::sync::Arc;

pub use realm::Realm;

/// SASL's qualities of protection.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Protection {
    #[default]
    Authentication,
    Integrity,
    Privacy,
}

impl Protection {
    pub(crate) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// How DataNode connections are secured. Both `Privacy` and `Encrypted` negotiate AES, or 3DES on Hadoop 2.7.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    /// `dfs.data.transfer.protection`: SASL, keyed by the block token.
    Sasl(Protection),
    /// `dfs.encrypt.data.transfer`: SASL, keyed by the NameNode's data encryption key.
    Encrypted,
}

impl Default for Transfer {
    fn default() -> Self {
        Self::Sasl(Protection::Authentication)
    }
}

/// A cluster's security. The default authenticates and no more, in a new realm.
#[derive(Clone, Default)]
pub struct Kerberos {
    pub rpc: Protection,
    pub transfer: Transfer,
    /// A realm to share with other clusters.
    pub realm: Option<Arc<Realm>>,
}
