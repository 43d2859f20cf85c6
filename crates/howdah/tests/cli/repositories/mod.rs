//! Repositories as the target of backups.

mod damage;
pub mod formats;
mod hdfs;
mod immutability;
mod keys;
mod pruning;
mod reading;
mod storing;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::Value;
use testkit::Bucket;

use crate::command::{Howdah, howdah};
use crate::running::Running;
use crate::spot::DISK;

const MIB: usize = 1 << 20;

#[derive(Clone)]
pub struct Repo {
    pub url: String,
    env: Vec<(&'static str, String)>,
    key: Option<PathBuf>,
}

/// A local directory. These tests need no cluster, so it is compared without the judge.
struct Dir(PathBuf);

/// A local path that does not exist yet.
pub fn fresh() -> PathBuf {
    static MADE: AtomicU32 = AtomicU32::new(0);
    DISK.mkdir(&format!("repositories-{}", MADE.fetch_add(1, Ordering::Relaxed))).join("new")
}

fn random_bytes(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// All under a directory, in order.
fn paths_under(top: &Path) -> Vec<PathBuf> {
    let mut children = Vec::from_iter(fs::read_dir(top).into_iter().flatten().map(|it| it.unwrap().path()));
    children.sort();
    children.into_iter().flat_map(|path| [vec![path.clone()], paths_under(&path)].concat()).collect()
}

fn number(value: &Value) -> usize {
    value.as_u64().unwrap_or_else(|| panic!("{value} is no number")) as usize
}

impl Dir {
    /// With random files of these lengths.
    fn with(files: &[(&str, usize)]) -> Dir {
        let directory = Dir(fresh());
        fs::create_dir(&directory.0).unwrap();
        files.iter().for_each(|(name, length)| directory.write(name, random_bytes(fastrand::u64(..), *length)));
        directory
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.0.join(name).parent().unwrap()).unwrap();
        fs::write(self.0.join(name), bytes).unwrap();
    }

    fn text(&self) -> &str {
        self.0.to_str().unwrap()
    }

    /// The mode, owner, time, length and CRC of each path.
    fn describe(&self) -> BTreeMap<PathBuf, [i64; 6]> {
        let describe = |path: PathBuf| {
            let (it, bytes) = (path.metadata().unwrap(), fs::read(&path).unwrap_or_default());
            let (length, crc) = (bytes.len() as i64, crc_fast::crc32_iscsi(&bytes).into());
            let facts = [it.mode().into(), it.uid().into(), it.mtime(), it.mtime_nsec(), length, crc];
            (path.strip_prefix(&self.0).unwrap().to_owned(), facts)
        };
        paths_under(&self.0).into_iter().map(describe).collect()
    }
}

impl AsRef<OsStr> for Dir {
    fn as_ref(&self) -> &OsStr {
        self.0.as_ref()
    }
}

impl Repo {
    pub fn at(url: impl Into<String>) -> Repo {
        Repo { url: url.into(), env: Vec::new(), key: None }
    }

    pub fn local() -> Repo {
        Repo::at(fresh().to_str().unwrap())
    }

    pub fn in_bucket(bucket: &dyn Bucket) -> Repo {
        Repo { env: bucket.env(), ..Repo::at(crate::clouds::Prefix::new(bucket).url) }
    }

    pub fn encrypted(self) -> Repo {
        let key = fresh();
        howdah(["key", "new"]).args([&key]).run().exits(0);
        Repo { key: Some(key), ..self }
    }

    fn command<S: AsRef<OsStr>>(&self, arguments: impl IntoIterator<Item = S>) -> Howdah {
        let key = self.key.iter().flat_map(|key| ["--key-file".as_ref(), key.as_os_str()]);
        howdah(arguments).args(key).env(self.env.clone())
    }

    pub fn backup(&self, source: impl AsRef<OsStr>, options: &[&str]) -> Howdah {
        self.command(["backup".as_ref(), source.as_ref(), self.url.as_ref()]).args(options)
    }

    pub fn ask(&self, command: &str, options: &[&str]) -> Howdah {
        self.command([command, &self.url]).args(options)
    }

    /// One field of each point.
    pub fn points(&self, field: &str) -> Vec<Value> {
        self.ask("points", &[]).report(0).as_array().unwrap().iter().map(|point| point[field].clone()).collect()
    }

    #[track_caller]
    fn restored(&self, options: &[&str]) -> Dir {
        let restored = Dir(fresh());
        self.ask("restore", &["--to", restored.text()]).args(options).report(0);
        restored
    }

    #[track_caller]
    fn assert_restores(&self, source: &Dir) {
        assert_eq!(self.restored(&["--source", source.text()]).describe(), source.describe());
    }

    /// In a directory of a local one.
    pub fn objects(&self, directory: &str) -> Vec<PathBuf> {
        paths_under(&Path::new(&self.url).join(directory)).into_iter().filter(|path| path.is_file()).collect()
    }

    fn bytes_in(&self, directory: &str) -> usize {
        self.objects(directory).iter().map(|path| path.metadata().map_or(0, |it| it.len() as usize)).sum()
    }

    /// Stopped once it has written a pack, with more to read.
    fn paused_backup(&self, source: &Dir) -> Running {
        source.write("slow", random_bytes(fastrand::u64(..), 40 * MIB));
        let before = self.objects("packs");
        let has_a_pack = || self.objects("packs").iter().any(|pack| !before.contains(pack));
        self.backup(source, &["--bandwidth", "16MiB"]).start().pause_when(has_a_pack)
    }
}
