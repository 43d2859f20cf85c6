//! Removes local trees, also those with directories that their owner has made read-only.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::{fs, io};

pub(super) fn remove(path: &Path, recursive: bool) -> io::Result<()> {
    let metadata = path.symlink_metadata()?;
    if !metadata.is_dir() {
        return fs::remove_file(path);
    }
    if recursive {
        empty(path, &metadata)?;
    }
    fs::remove_dir(path)
}

fn empty(directory: &Path, metadata: &fs::Metadata) -> io::Result<()> {
    if metadata.mode() & 0o700 != 0o700 && metadata.uid() == nix::unistd::geteuid().as_raw() {
        fs::set_permissions(directory, fs::Permissions::from_mode(metadata.mode() | 0o700))?;
    }
    for child in fs::read_dir(directory)? {
        super::if_present(remove(&child?.path(), true))?;
    }
    Ok(())
}
