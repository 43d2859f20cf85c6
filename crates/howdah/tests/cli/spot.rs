//! A path that belongs to one test, on a cluster or on the local disk.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use testkit::{Aspect, Cluster, FileSpec, Judge, Kind, Link, Sandbox, Tree};

use crate::clusters::{FAR, NEAR};

pub const LOCK: &str = ".howdah-run";
/// The length of each file that [`Spot::with`] writes.
pub const SMALL: u64 = 1000;

pub static DISK: LazyLock<Sandbox> = LazyLock::new(Sandbox::create);

#[derive(Clone)]
pub struct Spot {
    pub judge: Judge,
    /// As the judge takes it.
    pub path: String,
    /// As howdah takes it.
    pub url: String,
}

/// A source on one cluster with these files, and a target on another that does not exist yet.
pub fn pair(files: &[&str]) -> (Spot, Spot) {
    (Spot::on(&NEAR).with(files), Spot::on(&FAR))
}

/// A fresh target of each kind.
pub fn targets() -> [Spot; 2] {
    [Spot::on(&FAR), Spot::local()]
}

fn fresh_name() -> String {
    static MADE: AtomicU32 = AtomicU32::new(0);
    format!("spot-{}", MADE.fetch_add(1, Ordering::Relaxed))
}

impl Spot {
    /// It does not exist yet, and is alone in its parent.
    pub fn on(cluster: &Cluster) -> Spot {
        let path = format!("/{}", fresh_name());
        cluster.judge().mkdir(&path);
        Spot { judge: cluster.judge(), url: cluster.url(&path), path }.join("tree")
    }

    pub fn local() -> Spot {
        let url = DISK.mkdir(&fresh_name()).display().to_string();
        Spot { judge: NEAR.judge(), path: format!("file://{url}"), url }.join("tree")
    }

    pub fn join(&self, name: &str) -> Spot {
        Spot { judge: self.judge.clone(), path: self.at(name), url: format!("{}/{name}", self.url) }
    }

    pub fn parent(&self) -> Spot {
        let up = |text: &str| text.rsplit_once('/').expect("it has a parent").0.to_owned();
        Spot { judge: self.judge.clone(), path: up(&self.path), url: up(&self.url) }
    }

    /// The judge's path for a name under it.
    pub fn at(&self, name: &str) -> String {
        format!("{}/{name}", self.path)
    }

    pub fn through(&self, link: &Link) -> String {
        link.url(&self.path)
    }

    pub fn on_disk(&self) -> &Path {
        Path::new(&self.url)
    }

    /// Writes small files, each with bytes of its own.
    pub fn with(self, files: &[&str]) -> Spot {
        self.judge.write_all(files.iter().map(|name| (self.at(name), FileSpec::new(SMALL))));
        self
    }

    pub fn write(&self, name: &str, file: FileSpec) {
        self.judge.write(&self.at(name), file);
    }

    /// Makes it a directory of this user's.
    pub fn give_to(&self, owner: &str, group: &str) {
        self.judge.mkdir(&self.path);
        self.judge.shell(&["-chown", "-R", &format!("{owner}:{group}"), &self.path]).assert_success();
    }

    pub fn exists(&self) -> bool {
        self.judge.exists(&self.path)
    }

    pub fn describe(&self) -> Tree {
        self.judge.describe(&self.path)
    }

    pub fn list(&self) -> Tree {
        self.judge.list(&self.path)
    }

    pub fn files(&self) -> Vec<String> {
        self.list().files().map(|(name, _)| name.to_owned()).collect()
    }

    /// The files that a run is writing.
    pub fn staged(&self) -> Vec<Spot> {
        let lock = self.join(LOCK);
        let files = if lock.exists() { lock.files() } else { Vec::new() };
        files.iter().map(|name| lock.join(name)).collect()
    }

    pub fn is_staging(&self) -> bool {
        !self.staged().is_empty()
    }

    /// It has nothing more than the source, and all that the two stores can both hold.
    #[track_caller]
    pub fn assert_copy_of(&self, source: &Spot) {
        let is_local = |spot: &Spot| spot.path.starts_with("file:");
        let aspects = if is_local(self) || is_local(source) { Aspect::PORTABLE } else { Aspect::HDFS };
        let copy = self.describe();
        source.describe().assert_same(&copy, aspects);
        assert!(copy.values().all(|entry| entry.kind != Kind::File || !entry.open), "a file is still open");
    }

    #[track_caller]
    pub fn assert_has_bytes_of(&self, source: &Spot) {
        source.describe().assert_same(&self.describe(), &[Aspect::Content]);
    }
}

impl AsRef<OsStr> for Spot {
    fn as_ref(&self) -> &OsStr {
        self.url.as_ref()
    }
}
