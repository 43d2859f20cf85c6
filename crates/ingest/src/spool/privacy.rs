//! Which spooled files are private: those that some user of this host cannot read where they were spooled.
//!
//! A destination has other owners and groups, so such a file is kept from all but its owner there. A file carries its
//! own mode and ACL into the queues. For the directories above it, those of a claim or a queue are private or not, and
//! the batch's own stands for the spool's top and all above that.

use std::fs::{self, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::tree::for_each_file;

pub const PRIVATE: u16 = 0o700;
pub const PUBLIC: u16 = 0o755;
const READ: u8 = 4;
const ENTER: u8 = 1;

/// Of a directory in a claim or a queue.
pub fn is_marked_private(directory: &Path) -> io::Result<bool> {
    Ok(directory.metadata()?.mode() & 0o077 == 0)
}

/// Whether some user cannot read this file, or list and enter this directory.
pub fn is_private(path: &Path, metadata: &Metadata) -> io::Result<bool> {
    withholds(path, metadata, if metadata.is_dir() { READ | ENTER } else { READ })
}

pub fn is_out_of_reach(path: &Path) -> io::Result<bool> {
    for above in path.canonicalize()?.ancestors().skip(1) {
        if withholds(above, &above.metadata()?, ENTER)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The private files of a batch whose modes alone would let others in, by their paths in it, with the modes to give them.
pub fn files_to_close(batch: &Path) -> io::Result<Vec<(PathBuf, u16)>> {
    let mut files = Vec::new();
    for_each_file(batch, &mut |path, metadata| {
        let mut above = path.ancestors().skip(1).take_while(|it| it.starts_with(batch));
        let is_hidden = above.try_fold(false, |is_hidden, it| is_marked_private(it).map(|it| it || is_hidden))?;
        if metadata.mode() & 0o077 != 0 && (is_hidden || is_private(path, &metadata)?) {
            files.push((path.strip_prefix(batch).map_err(io::Error::other)?.into(), metadata.mode() as u16 & PRIVATE));
        }
        Ok(())
    })?;
    Ok(files)
}

pub fn mark(directory: &Path, mode: u16) -> io::Result<()> {
    fs::set_permissions(directory, Permissions::from_mode(mode.into()))
}

fn withholds(path: &Path, metadata: &Metadata, rights: u8) -> io::Result<bool> {
    let lacks = |granted: u8| granted & rights != rights;
    if lacks(metadata.mode() as u8) || lacks((metadata.mode() >> 3) as u8) {
        return Ok(true);
    }
    let acl = match xattr::get_deref(path, "system.posix_acl_access") {
        Err(error) if error.kind() == io::ErrorKind::Unsupported => None,
        acl => acl?,
    };
    // After a version come entries of a tag, permissions and an id. The first is the owner's.
    Ok(acl.is_some_and(|acl| acl.iter().skip(4 + 8 + 2).step_by(8).any(|granted| lacks(*granted))))
}
