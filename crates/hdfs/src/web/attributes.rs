//! WebHDFS calls about owners, modes, times, ACLs and xattrs.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::call::Call;
use super::refusal::{is_unknown, unless};
use super::{Client, get, json, post, put};
use crate::{AclEntry, Attributes, Error, Result, XAttr};

/// In the order of their numbers.
const ACL_CLASSES: [&str; 4] = ["user", "group", "mask", "other"];
const RIGHTS: [&str; 8] = ["---", "--x", "-w-", "-wx", "r--", "r-x", "rw-", "rwx"];
const UNKNOWN: Error = Error::Unexpected("sent an unknown attribute");

impl Client {
    /// A server checks names against patterns of its own, and an old one lacks whole operations.
    async fn set(&self, what: &'static str, call: &Call) -> Result<()> {
        if call.has_padded_value && !self.is_namenode().await? {
            return Err(Error::Unsupported(what));
        }
        self.tell(call).await.map_err(|error| {
            let is_refused = error.is("IllegalArgumentException") || is_unknown(&error);
            if is_refused { Error::Unsupported(what) } else { error }
        })
    }
}

impl Attributes for Client {
    async fn set_mode(&self, path: &str, mode: u16) -> Result<()> {
        self.tell(&put("SETPERMISSION", path).with("permission", format!("{mode:o}"))).await
    }

    async fn set_owner(&self, path: &str, owner: Option<String>, group: Option<String>) -> Result<()> {
        self.set("that owner", &put("SETOWNER", path).with_any("owner", owner).with_any("group", group)).await
    }

    async fn set_times(&self, path: &str, modified_millis: i64, accessed_millis: Option<i64>) -> Result<()> {
        // This is how a lock is renewed.
        self.confirm(path).await?;
        let call = put("SETTIMES", path).with("modificationtime", modified_millis);
        self.tell(&call.with_any("accesstime", accessed_millis)).await
    }

    async fn set_replication(&self, path: &str, replication: u16) -> Result<bool> {
        Ok(self.ask::<json::Outcome>(put("SETREPLICATION", path).with("replication", replication)).await?.boolean)
    }

    async fn set_erasure_policy(&self, path: &str, name: Option<&str>) -> Result<()> {
        let call = name.map_or(post("UNSETECPOLICY", path), |name| put("SETECPOLICY", path).with("ecpolicy", name));
        self.set("that erasure coding policy", &call).await
    }

    async fn set_storage_policy(&self, path: &str, name: Option<&str>) -> Result<()> {
        let set = |name| put("SETSTORAGEPOLICY", path).with("storagepolicy", name);
        self.set("that storage policy", &name.map_or(post("UNSETSTORAGEPOLICY", path), set)).await
    }

    async fn check_readable(&self, path: &str) -> Result<()> {
        unless(is_unknown, self.tell(&get("CHECKACCESS", path).with("fsaction", "r--")).await).map(drop)
    }

    async fn acl(&self, path: &str) -> Result<Vec<AclEntry>> {
        let json::AclReply { acl_status } = self.ask(get("GETACLSTATUS", path)).await?;
        acl_status.entries.iter().map(|entry| acl_entry(entry).ok_or(UNKNOWN)).collect()
    }

    async fn set_acl(&self, path: &str, entries: Vec<AclEntry>) -> Result<()> {
        const WHAT: &str = "that ACL";
        let entries: Option<Vec<_>> = entries.iter().map(acl_text).collect();
        self.set(WHAT, &put("SETACL", path).with("aclspec", entries.ok_or(Error::Unsupported(WHAT))?.join(","))).await
    }

    async fn remove_default_acl(&self, path: &str) -> Result<()> {
        self.set("an ACL", &put("REMOVEDEFAULTACL", path)).await
    }

    async fn xattrs(&self, path: &str) -> Result<Vec<XAttr>> {
        let reply = self.ask::<json::XAttrsReply>(get("GETXATTRS", path).with("encoding", "base64")).await;
        let xattrs = unless(is_unknown, reply)?.and_then(|reply| reply.x_attrs).unwrap_or_default();
        let xattr = |json::XAttr { name, value }| {
            let value = value.as_deref().map_or(Some(""), |value| value.strip_prefix("0s"))?;
            XAttr::named(&name, Some(BASE64_STANDARD.decode(value.trim_end()).ok()?))
        };
        xattrs.into_iter().map(|it| xattr(it).ok_or(UNKNOWN)).collect()
    }

    async fn set_xattr(&self, path: &str, xattr: XAttr) -> Result<()> {
        let call = put("SETXATTR", path).with("xattr.name", xattr.full_name().ok_or(UNKNOWN)?);
        let value = format!("0s{}", BASE64_STANDARD.encode(xattr.value.unwrap_or_default()));
        self.set("that xattr", &call.with("xattr.value", value).with("flag", "CREATE,REPLACE")).await
    }

    async fn remove_xattr(&self, path: &str, xattr: XAttr) -> Result<()> {
        let call = put("REMOVEXATTR", path).with("xattr.name", xattr.full_name().ok_or(UNKNOWN)?);
        match self.set("that xattr", &call).await {
            Err(error) if call.may_have_run_before() && error.says("No matching attributes") => Ok(()),
            outcome => outcome,
        }
    }
}

/// From text such as `default:user:ann:r-x`.
fn acl_entry(text: &str) -> Option<AclEntry> {
    let access = text.strip_prefix("default:");
    let (class, rest) = access.unwrap_or(text).split_once(':')?;
    let (name, rights) = rest.rsplit_once(':')?;
    Some(AclEntry {
        class: ACL_CLASSES.iter().position(|known| *known == class)? as i32,
        is_default: access.is_some(),
        permissions: RIGHTS.iter().position(|known| *known == rights)? as u32,
        name: (!name.is_empty()).then(|| name.into()),
    })
}

/// Nothing for a name that would be read as more entries, or as another name.
fn acl_text(entry: &AclEntry) -> Option<String> {
    let (scope, name) = (if entry.is_default { "default:" } else { "" }, entry.name.as_deref().unwrap_or_default());
    let (class, rights) = (ACL_CLASSES.get(entry.class as usize)?, RIGHTS.get(entry.permissions as usize)?);
    (!name.contains([',', ':']) && name.trim() == name).then(|| format!("{scope}{class}:{name}:{rights}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn acl_entries_survive_their_text_and_a_name_cannot_add_one() {
        for text in ["user::rwx", "default:group:staff:r-x", "mask::---"] {
            assert_eq!(acl_text(&acl_entry(text).unwrap()).unwrap(), text);
        }
        assert_eq!(acl_text(&acl_entry("user:a:rwx,user:b:r--").unwrap()), None);
    }
}
