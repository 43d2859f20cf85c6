//! Reads and sets the attributes of local files.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, lchown};
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{FchmodatFlags, Mode, UtimensatFlags, fchmodat, utimensat};
use nix::sys::time::TimeSpec;

use super::accounts::{Account, Accounts};
use super::acl;
use crate::{Entry, Extended, Kind, Setting, Time};

/// The others hold ACLs, or labels that mean something on this host alone.
const COPIED_NAMESPACES: [&[u8]; 2] = [b"user.", b"trusted."];

pub(super) fn entry(path: &Path, accounts: &Accounts) -> io::Result<Entry> {
    let metadata = path.symlink_metadata()?;
    let kind = match metadata.file_type() {
        it if it.is_file() => Kind::File,
        it if it.is_dir() => Kind::Directory,
        it if it.is_symlink() => Kind::Symlink,
        _ => Kind::Special,
    };
    Ok(Entry {
        kind,
        size: if kind == Kind::Directory { 0 } else { metadata.len() },
        modified: time(metadata.mtime(), metadata.mtime_nsec()),
        accessed: (kind == Kind::File).then(|| time(metadata.atime(), metadata.atime_nsec())),
        changed: Some(time(metadata.ctime(), metadata.ctime_nsec())),
        mode: (metadata.mode() & 0o7777) as u16,
        owner: accounts.name(Account::User, metadata.uid()),
        group: accounts.name(Account::Group, metadata.gid()),
        has_acl: xattr_names(path)?.iter().any(|name| name == acl::ACCESS || name == acl::DEFAULT),
        id: metadata.ino(),
        device: metadata.dev(),
        has_other_links: kind == Kind::File && metadata.nlink() > 1,
        ..Entry::default()
    })
}

pub(super) fn time(seconds: i64, nanos: i64) -> Time {
    Time(i128::from(seconds) * Time::SECOND + i128::from(nanos))
}

pub(super) fn extended(path: &Path, accounts: &Accounts) -> io::Result<Extended> {
    let mut extended = Extended::default();
    for name in xattr_names(path)? {
        if name == acl::ACCESS || name == acl::DEFAULT {
            let entries = xattr::get(path, &name)?.map(|value| acl::decode(&value, name == acl::DEFAULT, accounts));
            extended.acl.extend(entries.transpose()?.into_iter().flatten());
        } else if is_copied(name.as_bytes()) {
            extended.xattrs.extend(xattr::get(path, &name)?.map(|value| (name.into_vec(), value)));
        }
    }
    extended.acl.sort();
    Ok(extended)
}

pub(super) fn set(path: &Path, setting: Setting, accounts: &Accounts) -> io::Result<()> {
    let unsupported =
        |what: &str| Err(io::Error::new(io::ErrorKind::Unsupported, format!("a local file has no {what}")));
    match setting {
        Setting::Mode(mode) => {
            Ok(fchmodat(AT_FDCWD, path, Mode::from_bits_truncate(mode.into()), FchmodatFlags::NoFollowSymlink)?)
        }
        Setting::Owner { owner, group } => {
            let id = |account, name: Option<String>| name.map(|name| accounts.id(account, &name)).transpose();
            lchown(path, id(Account::User, owner)?, id(Account::Group, group)?)
        }
        Setting::Times { modified, accessed } => {
            let spec =
                |time: Time| TimeSpec::new(time.in_units(Time::SECOND) as i64, time.0.rem_euclid(Time::SECOND) as i64);
            let accessed = accessed.map_or(TimeSpec::UTIME_OMIT, spec);
            Ok(utimensat(AT_FDCWD, path, &accessed, &spec(modified), UtimensatFlags::NoFollowSymlink)?)
        }
        Setting::Replication(_) => unsupported("replication"),
        Setting::ErasurePolicy(_) => unsupported("erasure coding"),
        Setting::StoragePolicy(_) => unsupported("storage policy"),
        Setting::Acl { mode, entries } => acl::set(path, &entries, mode, accounts),
        Setting::NoDefaultAcl => remove_xattr(path, acl::DEFAULT.as_ref()),
        Setting::XAttr { name, .. } if !is_copied(&name) => unsupported("xattrs of that namespace"),
        Setting::XAttr { name, value: None } => remove_xattr(path, OsStr::from_bytes(&name)),
        Setting::XAttr { name, value: Some(value) } => match xattr::set(path, OsStr::from_bytes(&name), &value) {
            // This is how ext4 says that a file's xattrs do not fit in one block.
            Err(error) if error.kind() == io::ErrorKind::StorageFull => unsupported("room for xattrs of that size"),
            outcome => outcome,
        },
    }
}

fn is_copied(name: &[u8]) -> bool {
    COPIED_NAMESPACES.iter().any(|namespace| name.starts_with(namespace))
}

fn xattr_names(path: &Path) -> io::Result<Vec<OsString>> {
    match xattr::list(path) {
        Err(error) if error.kind() == io::ErrorKind::Unsupported => Ok(Vec::new()),
        names => Ok(names?.collect()),
    }
}

fn remove_xattr(path: &Path, name: &OsStr) -> io::Result<()> {
    match xattr::remove(path, name) {
        Err(error) if error.raw_os_error() == Some(Errno::ENODATA as i32) => Ok(()),
        outcome => outcome,
    }
}
