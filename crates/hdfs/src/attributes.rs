//! Calls about owners, modes, times, ACLs and xattrs, and how RPC makes them.

use crate::messages::*;
use crate::{Answer, Client, Result};

const READ: u32 = 4;
const CREATE_OR_REPLACE: u32 = 3;

/// What RPC and WebHDFS can both do with attributes. Paths are absolute.
pub trait Attributes: Sync {
    fn set_mode(&self, path: &str, mode: u16) -> impl Answer<()>;

    fn set_owner(&self, path: &str, owner: Option<String>, group: Option<String>) -> impl Answer<()>;

    fn set_times(&self, path: &str, modified_millis: i64, accessed_millis: Option<i64>) -> impl Answer<()>;

    /// Whether the file has a replication factor to set. A striped one has not.
    fn set_replication(&self, path: &str, replication: u16) -> impl Answer<bool>;

    /// Without a name, it inherits again.
    fn set_erasure_policy(&self, path: &str, name: Option<&str>) -> impl Answer<()>;

    fn set_storage_policy(&self, path: &str, name: Option<&str>) -> impl Answer<()>;

    fn check_readable(&self, path: &str) -> impl Answer<()>;

    /// The entries that the mode does not hold. It holds the owner's, the mask and the others'.
    fn acl(&self, path: &str) -> impl Answer<Vec<AclEntry>>;

    /// Replaces the access entries, the default entries or both: whichever `entries` has.
    fn set_acl(&self, path: &str, entries: Vec<AclEntry>) -> impl Answer<()>;

    fn remove_default_acl(&self, path: &str) -> impl Answer<()>;

    /// Those that this user may see. Refused to a user who may not read the file.
    fn xattrs(&self, path: &str) -> impl Answer<Vec<XAttr>>;

    fn set_xattr(&self, path: &str, xattr: XAttr) -> impl Answer<()>;

    fn remove_xattr(&self, path: &str, xattr: XAttr) -> impl Answer<()>;
}

impl Client {
    async fn set_policy(&self, [set, unset]: [&'static str; 2], path: &str, name: Option<&str>) -> Result<()> {
        match name {
            Some(name) => self.tell(set, PathAndName { path: path.into(), name: name.into() }).await,
            None => self.tell(unset, Named { name: path.into() }).await,
        }
    }
}

impl Attributes for Client {
    async fn set_mode(&self, path: &str, mode: u16) -> Result<()> {
        let permission = Permission { bits: mode.into() };
        self.tell("setPermission", SetPermissionRequest { path: path.into(), permission }).await
    }

    async fn set_owner(&self, path: &str, owner: Option<String>, group: Option<String>) -> Result<()> {
        self.tell("setOwner", SetOwnerRequest { path: path.into(), owner, group }).await
    }

    async fn set_times(&self, path: &str, modified_millis: i64, accessed_millis: Option<i64>) -> Result<()> {
        let accessed_millis = accessed_millis.unwrap_or(-1);
        self.tell("setTimes", SetTimesRequest { path: path.into(), modified_millis, accessed_millis }).await
    }

    async fn set_replication(&self, path: &str, replication: u16) -> Result<bool> {
        let request = PathAndNumber { path: path.into(), number: replication.into() };
        Ok(self.call::<_, Outcome>("setReplication", request).await?.done)
    }

    async fn set_erasure_policy(&self, path: &str, name: Option<&str>) -> Result<()> {
        self.set_policy(["setErasureCodingPolicy", "unsetErasureCodingPolicy"], path, name).await
    }

    async fn set_storage_policy(&self, path: &str, name: Option<&str>) -> Result<()> {
        self.set_policy(["setStoragePolicy", "unsetStoragePolicy"], path, name).await
    }

    async fn check_readable(&self, path: &str) -> Result<()> {
        self.tell("checkAccess", PathAndNumber { path: path.into(), number: READ }).await
    }

    async fn acl(&self, path: &str) -> Result<Vec<AclEntry>> {
        Ok(self.call::<_, AclReply>("getAclStatus", Named { name: path.into() }).await?.status.entries)
    }

    async fn set_acl(&self, path: &str, entries: Vec<AclEntry>) -> Result<()> {
        self.tell("setAcl", SetAclRequest { path: path.into(), entries }).await
    }

    async fn remove_default_acl(&self, path: &str) -> Result<()> {
        self.tell("removeDefaultAcl", Named { name: path.into() }).await
    }

    async fn xattrs(&self, path: &str) -> Result<Vec<XAttr>> {
        Ok(self.call::<_, XAttrsReply>("getXAttrs", Named { name: path.into() }).await?.xattrs)
    }

    async fn set_xattr(&self, path: &str, xattr: XAttr) -> Result<()> {
        self.tell("setXAttr", XAttrRequest { path: path.into(), xattr, flags: CREATE_OR_REPLACE }).await
    }

    async fn remove_xattr(&self, path: &str, xattr: XAttr) -> Result<()> {
        self.tell("removeXAttr", XAttrRequest { path: path.into(), xattr, flags: 0 }).await
    }
}
