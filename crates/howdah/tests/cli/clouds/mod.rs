//! What is particular to object stores. The conformance suite has the rest.

mod faults;
mod keys;
mod labels;
mod s3a;
mod settings;
mod uploads;

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use testkit::{Azurite, Bucket, FakeGcs, Minio};

use crate::command::{Howdah, copy};
use crate::spot::DISK;

pub static MINIO: LazyLock<Minio> = LazyLock::new(Minio::start);
pub static AZURITE: LazyLock<Azurite> = LazyLock::new(Azurite::start);
pub static GCS: LazyLock<FakeGcs> = LazyLock::new(FakeGcs::start);

/// It goes in three parts.
const LARGE: usize = (16 << 20) + 1001;

/// A prefix of one test's own.
pub struct Prefix<'a> {
    bucket: &'a dyn Bucket,
    key: String,
    pub url: String,
}

fn fresh_name() -> String {
    static MADE: AtomicU32 = AtomicU32::new(0);
    format!("cloud-{}", MADE.fetch_add(1, Ordering::Relaxed))
}

fn bytes(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(length as u64).fill(&mut bytes);
    bytes
}

/// A local directory, with files of these lengths.
fn directory(files: &[(&str, usize)]) -> PathBuf {
    let name = fresh_name();
    files.iter().for_each(|(file, length)| _ = DISK.write(&format!("{name}/{file}"), bytes(*length)));
    DISK.mkdir(&name)
}

#[track_caller]
fn assert_holds(directory: &std::path::Path, files: &[(&str, usize)]) {
    for (file, length) in files {
        assert!(fs::read(directory.join(file)).is_ok_and(|found| found == bytes(*length)), "{file} is not its source");
    }
}

impl<'a> Prefix<'a> {
    pub fn new(bucket: &'a dyn Bucket) -> Prefix<'a> {
        let key = format!("{}/tree", fresh_name());
        Prefix { bucket, url: format!("{}/{key}", bucket.url()), key }
    }

    fn key(&self, name: &str) -> String {
        format!("{}/{name}", self.key)
    }

    /// Without the prefix, and without its own marker.
    fn names(&self) -> Vec<String> {
        let prefix = self.key("");
        let names = self.bucket.keys(&prefix).into_iter().map(|key| key[prefix.len()..].to_owned());
        names.filter(|name| !name.is_empty()).collect()
    }

    fn uploads(&self) -> Vec<String> {
        self.bucket.uploads(&self.key(""))
    }

    pub fn copy_from(&self, source: impl AsRef<OsStr>) -> Howdah {
        copy(source, &self.url).env(self.bucket.env())
    }

    pub fn copy_to(&self, target: impl AsRef<OsStr>) -> Howdah {
        copy(&self.url, target).env(self.bucket.env())
    }
}
