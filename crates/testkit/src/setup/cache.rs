//! Directories that are built once and shared by every thread and process of the user.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, io};

fn root() -> PathBuf {
    let named = env::var_os("XDG_CACHE_HOME").filter(|dir| !dir.is_empty()).map(PathBuf::from);
    let base = named.or_else(|| Some(env::home_dir()?.join(".cache"))).expect("set HOME or XDG_CACHE_HOME");
    base.join("howdah-testkit")
}

/// A name that changes whenever what the entry is built from does.
pub(super) fn name_for(label: &str, inputs: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    inputs.hash(&mut hasher);
    format!("{label}-{:08x}", hasher.finish() as u32)
}

/// The entry, if it has been built to the end.
pub(super) fn existing(name: &str) -> Option<PathBuf> {
    root().join(format!("{name}.complete")).exists().then(|| root().join(name)).filter(|dir| dir.exists())
}

/// The entry's directory, which `build` must create unless an earlier call has.
pub(super) fn entry(name: &str, build: impl FnOnce(&Path)) -> PathBuf {
    existing(name).unwrap_or_else(|| {
        let _lock = lock(name);
        existing(name).unwrap_or_else(|| {
            let (dir, complete) = (root().join(name), root().join(format!("{name}.complete")));
            // Whatever is there is from a build that was cut short.
            let _ = (fs::remove_file(&complete), fs::remove_dir_all(&dir));
            build(&dir);
            File::create(complete).expect("write to the cache");
            dir
        })
    })
}

/// Excludes other threads and processes until the file is dropped.
pub(super) fn lock(name: &str) -> File {
    let acquire = || -> io::Result<File> {
        fs::create_dir_all(root())?;
        let file = File::create(root().join(format!("{name}.lock")))?;
        file.lock()?;
        Ok(file)
    };
    acquire().unwrap_or_else(|error| panic!("cannot lock {name} in {}: {error}", root().display()))
}
