//! Between HDFS's attributes and a store's.

use hdfs::{Attributes, FileStatus, FileType, Result, XAttr};

use super::errors::is_turned_off;
use crate::{AclClass, AclEntry, Entry, Extended, Kind, Layout, Setting, Time};

/// Longer lists of blocks belong to large files, for which one more call is nothing.
const LONGEST_HINT: usize = 2048;
/// In the order of their numbers on the wire.
const ACL_CLASSES: [AclClass; 4] = [AclClass::User, AclClass::Group, AclClass::Mask, AclClass::Other];

const STORAGE_POLICIES: [(u8, &str); 8] = [
    (1, "PROVIDED"),
    (2, "COLD"),
    (5, "WARM"),
    (crate::ON_DISK, "HOT"),
    (10, "ONE_SSD"),
    (12, "ALL_SSD"),
    (14, "ALL_NVDIMM"),
    (15, "LAZY_PERSIST"),
];

pub(crate) fn entry(status: FileStatus) -> Entry {
    let kind = match FileType::try_from(status.file_type) {
        Ok(FileType::File) => Kind::File,
        Ok(FileType::Directory) => Kind::Directory,
        Ok(FileType::Symlink) => Kind::Symlink,
        Err(_) => Kind::Special,
    };
    let erasure_policy = status.erasure_policy.as_ref().and_then(|policy| policy.name()).map(Box::from);
    let is_replicated = kind == Kind::File && erasure_policy.is_none();
    Entry {
        kind,
        size: status.length,
        modified: Time::from_millis(status.modified_millis),
        accessed: (status.accessed_millis > 0).then(|| Time::from_millis(status.accessed_millis)),
        changed: None,
        mode: status.mode(),
        has_acl: status.has_acl(),
        layout: is_replicated
            .then_some(Layout { block_size: status.block_size, replication: status.replication as u16 }),
        id: status.id,
        device: 0,
        version: None,
        is_open: status.is_open(),
        has_other_links: false,
        is_encrypted: status.is_encrypted(),
        erasure_policy,
        storage_policy: status.storage_policy as u8,
        hint: status.locations.as_deref().filter(|hint| hint.len() <= LONGEST_HINT).unwrap_or_default().to_vec(),
        owner: status.owner,
        group: status.group,
    }
}

pub(super) async fn extended(client: &impl Attributes, path: &str, entry: &Entry) -> Result<Extended> {
    let acl = async { if entry.has_acl { client.acl(path).await } else { Ok(Vec::new()) } };
    let xattrs = async {
        match client.xattrs(path).await {
            Err(error) if is_turned_off(&error) => client.check_readable(path).await.map(|()| Vec::new()),
            xattrs => xattrs,
        }
    };
    let (acl, xattrs) = tokio::try_join!(acl, xattrs)?;
    let acl: Option<Vec<_>> = acl.into_iter().map(acl_entry).collect();
    let xattrs = xattrs.into_iter().map(|it| Some((it.full_name()?.into_bytes(), it.value.unwrap_or_default())));
    let (mut acl, xattrs) = acl.zip(xattrs.collect()).ok_or(hdfs::Error::Unexpected("sent an unknown attribute"))?;
    acl.sort();
    let mut extended = Extended { acl, xattrs };
    extended.xattrs.remove(super::raw::ZONE_DEFINITION);
    Ok(extended)
}

fn acl_entry(entry: hdfs::AclEntry) -> Option<AclEntry> {
    let hdfs::AclEntry { class, is_default, permissions, name } = entry;
    Some(AclEntry { is_default, class: *ACL_CLASSES.get(class as usize)?, name, permissions: permissions as u16 })
}

pub(super) async fn set(client: &impl Attributes, path: &str, setting: Setting) -> Result<()> {
    match setting {
        Setting::Mode(mode) => client.set_mode(path, mode).await,
        Setting::Owner { owner, group } => client.set_owner(path, owner, group).await,
        Setting::Times { modified, accessed } => {
            let modified = millis(modified).ok_or(hdfs::Error::Unsupported("a time before 1970"))?;
            match client.set_times(path, modified, accessed.and_then(millis)).await {
                Err(error) if error.says("Access time for hdfs is not configured") => {
                    client.set_times(path, modified, None).await
                }
                outcome => outcome,
            }
        }
        Setting::Replication(replication) => match client.set_replication(path, replication).await {
            Err(error) if !is_bad_replication(&error) => Err(error),
            Ok(true) => Ok(()),
            _ => Err(hdfs::Error::Unsupported("that replication factor")),
        },
        Setting::Acl { mode, entries } => {
            let wire = |AclEntry { is_default, class, name, permissions }| hdfs::AclEntry {
                class: class as i32,
                is_default,
                permissions: permissions.into(),
                name,
            };
            client.set_acl(path, AclEntry::complete(&entries, mode).into_iter().map(wire).collect()).await
        }
        Setting::ErasurePolicy(name) => match client.set_erasure_policy(path, name.as_deref()).await {
            Err(error) if error.is("NoECPolicySetException") => Ok(()),
            outcome => outcome.map_err(refused_policy),
        },
        Setting::StoragePolicy(0) => client.set_storage_policy(path, None).await.map_err(refused_policy),
        Setting::StoragePolicy(id) => {
            let name = STORAGE_POLICIES
                .iter()
                .find(|known| known.0 == id)
                .ok_or(hdfs::Error::Unsupported("that storage policy"))?
                .1;
            client.set_storage_policy(path, Some(name)).await.map_err(refused_policy)
        }
        Setting::NoDefaultAcl => client.remove_default_acl(path).await,
        Setting::XAttr { name, value } => {
            let xattr = std::str::from_utf8(&name).ok().and_then(|name| XAttr::named(name, value));
            let xattr = xattr.ok_or(hdfs::Error::Unsupported("an xattr of that name"))?;
            if xattr.value.is_some() {
                client.set_xattr(path, xattr).await
            } else {
                client.remove_xattr(path, xattr).await
            }
        }
    }
}

pub(super) fn is_bad_replication(error: &hdfs::Error) -> bool {
    error.says("Requested replication")
}

/// The cluster may be too old for policies, or have them or this one turned off.
fn refused_policy(error: hdfs::Error) -> hdfs::Error {
    let is_refusal = error.is("RpcNoSuchMethodException") || error.is("IOException") && error.says("policy");
    if is_refusal { hdfs::Error::Unsupported("that policy") } else { error }
}

fn millis(time: Time) -> Option<i64> {
    i64::try_from(time.in_units(Time::MILLISECOND)).ok().filter(|millis| *millis >= 0)
}
