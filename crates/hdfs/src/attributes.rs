//! NameNode calls about owners, modes, times, ACLs and xattrs.

use crate::messages::*;
use crate::{Client, Result};

const READ: u32 = 4;
const CREATE_OR_REPLACE: u32 = 3;

impl Client {
    pub async fn set_mode(&self, path: &str, mode: u16) -> Result<()> {
        let permission = Permission { bits: mode.into() };
        self.tell("setPermission", SetPermissionRequest { path: path.into(), permission }).await
    }

    pub async fn set_owner(&self, path: &str, owner: Option<String>, group: Option<String>) -> Result<()> {
        self.tell("setOwner", SetOwnerRequest { path: path.into(), owner, group }).await
    }

    pub async fn set_times(&self, path: &str, modified_millis: i64, accessed_millis: Option<i64>) -> Result<()> {
        let accessed_millis = accessed_millis.unwrap_or(-1);
        self.tell("setTimes", SetTimesRequest { path: path.into(), modified_millis, accessed_millis }).await
    }

    /// Whether the file has a replication factor to set. A striped one has not.
    pub async fn set_replication(&self, path: &str, replication: u16) -> Result<bool> {
        let request = PathAndNumber { path: path.into(), number: replication.into() };
        Ok(self.call::<_, Outcome>("setReplication", request).await?.done)
    }

    pub async fn set_erasure_policy(&self, path: &str, name: &str) -> Result<()> {
        self.tell("setErasureCodingPolicy", SetErasurePolicyRequest { path: path.into(), name: name.into() }).await
    }

    pub async fn check_readable(&self, path: &str) -> Result<()> {
        self.tell("checkAccess", PathAndNumber { path: path.into(), number: READ }).await
    }

    /// The entries that the mode does not hold. It holds the owner's, the mask and the others'.
    pub async fn acl(&self, path: &str) -> Result<Vec<AclEntry>> {
        Ok(self.call::<_, AclReply>("getAclStatus", Named { name: path.into() }).await?.status.entries)
    }

    /// Replaces the access entries, the default entries or both: whichever `entries` has.
    pub async fn set_acl(&self, path: &str, entries: Vec<AclEntry>) -> Result<()> {
        self.tell("setAcl", SetAclRequest { path: path.into(), entries }).await
    }

    pub async fn remove_default_acl(&self, path: &str) -> Result<()> {
        self.tell("removeDefaultAcl", Named { name: path.into() }).await
    }

    /// Those that this user may see. Refused to a user who may not read the file.
    pub async fn xattrs(&self, path: &str) -> Result<Vec<XAttr>> {
        Ok(self.call::<_, XAttrsReply>("getXAttrs", Named { name: path.into() }).await?.xattrs)
    }

    pub async fn set_xattr(&self, path: &str, xattr: XAttr) -> Result<()> {
        self.tell("setXAttr", XAttrRequest { path: path.into(), xattr, flags: CREATE_OR_REPLACE }).await
    }

    pub async fn remove_xattr(&self, path: &str, xattr: XAttr) -> Result<()> {
        self.tell("removeXAttr", XAttrRequest { path: path.into(), xattr, flags: 0 }).await
    }
}
