//! This host's file systems as a store.

mod accounts;
mod acl;
mod attributes;
mod file;
mod pool;
mod remove;
mod syncs;

use std::ffi::OsStr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io};

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use self::accounts::Accounts;
use self::file::{LocalFile, LocalUpload};
use self::pool::Pool;
use self::syncs::Syncs;
use crate::*;

const PAGE: usize = 1000;

#[derive(Clone, Default)]
struct LocalStore {
    accounts: Arc<Accounts>,
    pool: Arc<Pool>,
    syncs: Arc<Syncs>,
}

/// Follows the symlinks in as much of the path as exists, so that one place has one path.
pub fn resolve(text: &OsStr) -> Result<Place> {
    let invalid = |cause: &dyn std::fmt::Display| Error::new(ErrorKind::Invalid, cause).at(text.display());
    let absolute = std::path::absolute(text).map_err(|error| invalid(&error))?;
    let real = absolute.ancestors().find_map(|it| Some(it.canonicalize().ok()?.join(absolute.strip_prefix(it).ok()?)));
    let path = real.and_then(|real| Path::parse(real.as_os_str().as_bytes()));
    let path = path.ok_or_else(|| invalid(&"`..` follows a directory that does not exist"))?;
    Ok(Place { store: Arc::new(LocalStore::default()), path })
}

fn native(path: &Path) -> PathBuf {
    OsStr::from_bytes(&[b"/", path.as_bytes()].concat()).into()
}

/// Runs system calls about `path` off the async threads.
async fn blocking<T: Send + 'static>(
    path: &Path,
    work: impl FnOnce(&std::path::Path) -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let native = native(path);
    let outcome = tokio::task::spawn_blocking(move || work(&native)).await.unwrap_or_else(|panic| Err(panic.into()));
    outcome.map_err(|error| failure(path, error))
}

fn failure(path: &Path, error: io::Error) -> Error {
    Error::advised(kind_of(&error), error).at(format_args!("/{path}"))
}

fn kind_of(error: &io::Error) -> ErrorKind {
    use io::ErrorKind::*;
    match error.kind() {
        NotFound | NotADirectory => ErrorKind::NotFound,
        AlreadyExists | DirectoryNotEmpty => ErrorKind::Exists,
        PermissionDenied => ErrorKind::Denied,
        Unsupported | InvalidFilename | InvalidInput | ArgumentListTooLong => ErrorKind::Unsupported,
        UnexpectedEof => ErrorKind::Changed,
        StorageFull | QuotaExceeded => ErrorKind::Full,
        ReadOnlyFilesystem => ErrorKind::ReadOnly,
        _ => ErrorKind::Other,
    }
}

fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if kind_of(&error) == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

impl LocalStore {
    /// Like [`blocking`], for the calls that each of many small files takes, and that seldom wait for a disk.
    async fn briefly<T: Send + 'static>(
        &self,
        path: &Path,
        work: impl FnOnce(&std::path::Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let native = native(path);
        self.pool.run(move || work(&native)).await.map_err(|error| failure(path, error))
    }

    async fn sorted_names(path: Path) -> Result<Vec<Name>> {
        blocking(&path, |native| {
            let name =
                |found: io::Result<fs::DirEntry>| found.map(|it| Name::new(it.file_name().into_vec())).transpose();
            let mut names = fs::read_dir(native)?.filter_map(name).collect::<io::Result<Vec<_>>>()?;
            names.sort_unstable();
            // A name that is replaced meanwhile can be read twice.
            names.dedup();
            Ok(names)
        })
        .await
    }

    async fn page(self, path: Path, names: Vec<Name>) -> Result<Vec<(Name, Entry)>> {
        blocking(&path, move |native| {
            let describe = |name: Name| {
                let found =
                    if_present(attributes::entry(&native.join(OsStr::from_bytes(name.as_bytes())), &self.accounts));
                found.map(|entry| entry.map(|entry| (name, entry))).transpose()
            };
            names.into_iter().filter_map(describe).collect()
        })
        .await
    }
}

#[async_trait]
impl Store for LocalStore {
    fn url(&self, path: &Path) -> String {
        format!("/{path}")
    }

    fn abilities(&self) -> Abilities {
        Abilities { time_precision: 1, mode_bits: 0o7777, accounts: "local" }
    }

    fn is_local(&self) -> bool {
        true
    }

    fn check_path(&self, path: &Path) -> Result<()> {
        if path.as_bytes().contains(&0) {
            return Err(Error::new(ErrorKind::Unsupported, "a local name cannot have a NUL in it").at(self.url(path)));
        }
        Ok(())
    }

    async fn stat(&self, path: &Path, _: Detail) -> Result<Option<Entry>> {
        let accounts = self.accounts.clone();
        blocking(path, move |native| if_present(attributes::entry(native, &accounts))).await
    }

    fn list(&self, path: &Path, _: Detail) -> Pages {
        let (store, path) = (self.clone(), path.clone());
        let names = stream::once(LocalStore::sorted_names(path.clone()));
        let batches = names.map_ok(|names| stream::iter(names).chunks(PAGE).map(Ok)).try_flatten();
        batches.and_then(move |names| store.clone().page(path.clone(), names)).boxed()
    }

    async fn extended(&self, path: &Path, _: &Entry) -> Result<Extended> {
        let accounts = self.accounts.clone();
        blocking(path, move |native| attributes::extended(native, &accounts)).await
    }

    async fn open(&self, path: &Path, _: &Entry) -> Result<Arc<dyn File>> {
        Ok(Arc::new(LocalFile::open(self, path).await?))
    }

    async fn read_together(&self, directory: &Path, files: Vec<(Name, Entry)>) -> Vec<Option<(Extended, Vec<u8>)>> {
        let accounts = self.accounts.clone();
        let read = blocking(directory, move |native| {
            let read = |(name, entry): &(Name, Entry)| {
                let path = native.join(OsStr::from_bytes(name.as_bytes()));
                Some((attributes::extended(&path, &accounts).ok()?, file::read_version(&path, entry)?))
            };
            Ok(files.iter().map(read).collect())
        });
        read.await.unwrap_or_default()
    }

    async fn create(&self, path: &Path, blueprint: Blueprint) -> Result<Arc<dyn Upload>> {
        Ok(Arc::new(LocalUpload::create(self, path, blueprint).await?))
    }

    async fn make_directory(&self, path: &Path, mode: u16) -> Result<Entry> {
        let accounts = self.accounts.clone();
        blocking(path, move |native| {
            let made = fs::DirBuilder::new().mode(mode.into()).create(native);
            match attributes::entry(native, &accounts) {
                Ok(entry) if entry.is_directory() => Ok(entry),
                found => made.and(found),
            }
        })
        .await
    }

    async fn rename(&self, from: &Path, to: &Path, overwrite: bool) -> Result<()> {
        let from = native(from);
        if overwrite {
            return self.briefly(to, move |to| fs::rename(from, to)).await;
        }
        // rustix makes the system call itself, and glibc 2.17 has no function for it.
        self.briefly(to, move |to| match renameat_with(CWD, &from, CWD, to, RenameFlags::NOREPLACE) {
            // NFS and old kernels lack the flag. A directory that is not empty is still never replaced, which the lock relies on.
            Err(Errno::INVAL | Errno::NOSYS) if to.symlink_metadata().is_ok() => Err(Errno::EXIST.into()),
            Err(Errno::INVAL | Errno::NOSYS) => fs::rename(from, to),
            outcome => Ok(outcome?),
        })
        .await
    }

    async fn remove(&self, path: &Path, recursive: bool) -> Result<()> {
        blocking(path, move |native| if_present(remove::remove(native, recursive)).map(drop)).await
    }

    async fn set(&self, path: &Path, setting: Setting) -> Result<()> {
        let accounts = self.accounts.clone();
        self.briefly(path, move |native| attributes::set(native, setting, &accounts)).await
    }

    async fn sync_directory(&self, path: &Path) -> Result<()> {
        blocking(path, |native| fs::File::open(native)?.sync_all()).await
    }

    async fn volume(&self, _: &Path, directory: &Entry) -> Result<String> {
        Ok(directory.device.to_string())
    }

    async fn limits(&self, path: &Path, _with_ancestors: bool) -> Result<Vec<Limit>> {
        let status = blocking(path, |native| Ok(nix::sys::statvfs::statvfs(native)?)).await?;
        let limits = [
            (Resource::Bytes, status.blocks(), status.blocks_available().saturating_mul(status.fragment_size())),
            (Resource::Names, status.files(), status.files_available()),
        ];
        // A file system that does not count something gives a total of zero.
        let counted = limits.into_iter().filter(|(_, total, _)| *total > 0);
        Ok(counted.map(|(resource, _, free)| Limit { what: "its file system".into(), resource, free }).collect())
    }
}
