//! The private local directory that a run's commands write to.
//!
//! A run holds a lock on a file in it. The system lifts that however the run ends, which tells the next what to clear.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use store::{Error, ErrorKind, Name, Place, Result};

const PREFIX: &str = "howdah-output-";
const LOCK: &str = "lock";
/// What the commands are given, and what `before` had written there when it ended.
const OUTPUT: &str = "output";
const KEPT: &str = "kept";
const PRIVATE: u32 = 0o700;

pub(super) struct Workspace {
    path: PathBuf,
    place: Place,
    lock: File,
}

impl Workspace {
    /// Also clears those of this user's runs that have died.
    pub async fn create() -> Result<Workspace> {
        let temporary = std::env::temp_dir();
        let unusable = |error| {
            let cause = format!("{error}; point TMPDIR to a directory with room for what `before` writes");
            Error::new(ErrorKind::Other, cause).at(temporary.display())
        };
        let own = Workspace::make_in(&temporary).map_err(unusable)?;
        let user = own.lock.metadata().map_err(unusable)?.uid();
        for entry in fs::read_dir(&temporary).into_iter().flatten().flatten() {
            if let Some(abandoned) = Workspace::take_over(&entry, user) {
                abandoned.remove().await;
            }
        }
        Ok(own)
    }

    fn make_in(temporary: &Path) -> io::Result<Workspace> {
        let mut builder = tempfile::Builder::new();
        let path = builder.prefix(PREFIX).permissions(Permissions::from_mode(PRIVATE)).tempdir_in(temporary)?.keep();
        // It gets its name once it is held, so that no other run can take it first.
        let draft = tempfile::NamedTempFile::new_in(&path)?;
        draft.as_file().lock()?;
        let lock = draft.persist(path.join(LOCK))?;
        DirBuilder::new().mode(PRIVATE).create(path.join(OUTPUT))?;
        Ok(Workspace { place: store::on_this_host(path.as_os_str()).map_err(io::Error::other)?, path, lock })
    }

    fn take_over(entry: &fs::DirEntry, user: u32) -> Option<Workspace> {
        entry.file_name().to_str()?.strip_prefix(PREFIX)?;
        entry.metadata().ok().filter(|it| it.is_dir() && it.uid() == user && it.mode() & 0o777 == PRIVATE)?;
        let (path, lock) = (entry.path(), File::options().write(true).open(entry.path().join(LOCK)).ok()?);
        lock.try_lock().ok()?;
        Some(Workspace { place: store::on_this_host(path.as_os_str()).ok()?, path, lock })
    }

    pub fn output(&self) -> PathBuf {
        self.path.join(OUTPUT)
    }

    /// Puts an empty directory in its place, so that `after` can neither add to the point nor tidy the dump away.
    /// Returns where it is now, unless it is empty.
    pub fn keep_output(&self) -> Result<Option<Place>> {
        let (output, kept) = (self.output(), self.path.join(KEPT));
        let keep = || {
            if !output.symlink_metadata()?.is_dir() {
                return Err(io::ErrorKind::NotADirectory.into());
            }
            // `cp -a` and `tar` change the mode of the directory that they fill.
            fs::set_permissions(&output, Permissions::from_mode(PRIVATE))?;
            fs::rename(&output, &kept)?;
            DirBuilder::new().mode(PRIVATE).create(&output)?;
            Ok(fs::read_dir(&kept)?.next().map(|_| self.place.child(&Name::own(KEPT))))
        };
        keep().map_err(|error: io::Error| {
            Error::new(ErrorKind::Other, format!("{error}; have `before` write into it, and leave it a directory"))
                .at("HOWDAH_OUTPUT")
        })
    }

    /// The lock goes last, so what a kill leaves of it is still found.
    pub async fn remove(self) {
        let Workspace { place, lock, .. } = self;
        let removed = async {
            for name in [KEPT, OUTPUT] {
                place.child(&Name::own(name)).remove(true).await?;
            }
            drop(lock);
            place.remove(true).await
        };
        if let Err(error) = removed.await {
            tracing::warn!("what `before` wrote could not be removed from this host: {error}");
        }
    }
}
