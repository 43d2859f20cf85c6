//! POSIX ACLs, in the form in which Linux keeps them as xattrs: a version, then a tag, permissions and id for each.

use std::io;
use std::path::Path;

use super::accounts::{Account, Accounts};
use crate::{AclClass, AclEntry};

pub(super) const ACCESS: &str = "system.posix_acl_access";
pub(super) const DEFAULT: &str = "system.posix_acl_default";
const VERSION: [u8; 4] = 2u32.to_le_bytes();
/// A tag is the bit whose number is its index here.
const TAGS: [(AclClass, Option<Account>); 6] = [
    (AclClass::User, None),
    (AclClass::User, Some(Account::User)),
    (AclClass::Group, None),
    (AclClass::Group, Some(Account::Group)),
    (AclClass::Mask, None),
    (AclClass::Other, None),
];

/// Leaves out the entries that the mode holds.
pub(super) fn decode(value: &[u8], is_default: bool, accounts: &Accounts) -> io::Result<Vec<AclEntry>> {
    let entry = |&[tag, _, permissions, _, a, b, c, d]: &[u8; 8]| {
        let (class, account) = *TAGS.get(tag.trailing_zeros() as usize)?;
        let name = account.map(|account| accounts.name(account, u32::from_le_bytes([a, b, c, d])));
        Some(AclEntry { is_default, class, name, permissions: permissions.into() })
    };
    let entries = value.strip_prefix(&VERSION).and_then(|rest| rest.as_chunks().0.iter().map(entry).collect());
    let mut entries: Vec<_> = entries.ok_or_else(|| io::Error::other("its ACL is of an unknown form"))?;
    entries.retain(|entry| is_default || entry.name.is_some() || entry.class == AclClass::Group);
    Ok(entries)
}

pub(super) fn set(path: &Path, entries: &[AclEntry], mode: u16, accounts: &Accounts) -> io::Result<()> {
    let (default, access): (Vec<_>, Vec<_>) =
        AclEntry::complete(entries, mode).into_iter().partition(|it| it.is_default);
    // An unknown account fails both before either is set.
    let (default_value, access_value) = (encode(&default, accounts)?, encode(&access, accounts)?);
    xattr::set(path, ACCESS, &access_value)?;
    if default.is_empty() { Ok(()) } else { xattr::set(path, DEFAULT, &default_value) }
}

fn encode(entries: &[AclEntry], accounts: &Accounts) -> io::Result<Vec<u8>> {
    let mut records = Vec::new();
    for entry in entries {
        let fits =
            |(class, account): &(_, Option<_>)| *class == entry.class && account.is_some() == entry.name.is_some();
        let tag = TAGS.iter().position(fits).ok_or(io::ErrorKind::InvalidInput)?;
        let id =
            TAGS[tag].1.zip(entry.name.as_ref()).map_or(Ok(u32::MAX), |(account, name)| accounts.id(account, name))?;
        records.push((1u16 << tag, id, entry.permissions));
    }
    records.sort();
    let record = |(tag, id, permissions): (u16, u32, u16)| {
        [&tag.to_le_bytes()[..], &permissions.to_le_bytes(), &id.to_le_bytes()].concat()
    };
    Ok(VERSION.into_iter().chain(records.into_iter().flat_map(record)).collect())
}
