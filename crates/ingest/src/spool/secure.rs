//! Makes the files of a claim fit for the queues: closed, on disk, linkable, and out of anyone else's reach.

use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use nix::sys::statvfs::fstatvfs;
use nix::unistd::{geteuid, syncfs};

use super::privacy::is_private;
use super::tree::for_each_file;
use super::writers::has_writer;

/// The rest share one sync of the file system, which also waits for what other programs have written.
const MOST_SYNCED_ALONE: usize = 16;

/// After an error the batch waits, and others go on. `scratch` is a free name on the same file system.
pub fn secure(batch: &Path, scratch: &Path) -> io::Result<()> {
    let mut files = 0;
    for_each_file(batch, &mut |path, metadata| {
        files += 1;
        let secured = secure_file(path, &metadata, scratch, files <= MOST_SYNCED_ALONE);
        let _ = fs::remove_file(scratch);
        secured.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
    })?;
    if files > MOST_SYNCED_ALONE { Ok(syncfs(File::open(batch)?)?) } else { Ok(()) }
}

fn secure_file(path: &Path, metadata: &Metadata, scratch: &Path, syncs: bool) -> io::Result<()> {
    let mut file = File::open(path)?;
    if has_writer(&file).unwrap_or(false) {
        return Err(io::Error::other("it was opened for writing as it was claimed, and waits to be closed"));
    }
    // Through another link it could be rewritten while it is queued. And Linux lets a user link only a file that is
    // their own, or that they may write to.
    if metadata.nlink() == 1 && (metadata.uid() == geteuid().as_raw() || fs::hard_link(path, scratch).is_ok()) {
        return if syncs { file.sync_data() } else { Ok(()) };
    }
    let disk = fstatvfs(&file)?;
    if disk.blocks_available().saturating_mul(disk.fragment_size()) / 2 < metadata.len() {
        return Err(io::Error::other("it has to be copied, which would take over half of the free space; free some"));
    }
    let mut copy = File::create_new(scratch)?;
    io::copy(&mut file, &mut copy)?;
    // It has neither the original's group nor its ACL.
    let kept = if is_private(path, metadata)? { 0o700 } else { 0o777 };
    copy.set_permissions(Permissions::from_mode(metadata.mode() & kept | 0o400))?;
    copy.set_modified(metadata.modified()?)?;
    copy.sync_all()?;
    fs::rename(scratch, path)?;
    path.parent().map_or(Ok(()), crate::disk::sync_directory)
}
