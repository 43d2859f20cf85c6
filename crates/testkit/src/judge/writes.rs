//! Writing files of seeded random bytes.

use std::sync::atomic::{AtomicU32, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::{Value, json};

use super::Judge;

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum ChecksumType {
    Crc32,
    Crc32c,
}

/// The bytes and layout of a file. What is not set is the cluster's default.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct FileSpec {
    length: u64,
    seed: i64,
    block_size: Option<u64>,
    replication: Option<u16>,
    checksum_type: Option<ChecksumType>,
    chunk_size: Option<u32>,
}

impl FileSpec {
    /// Random bytes that differ from those of every other `new`.
    pub fn new(length: u64) -> Self {
        static MADE: AtomicU32 = AtomicU32::new(1);
        // The low half is left for chosen seeds, and for the files of a tree.
        Self { length, seed: i64::from(MADE.fetch_add(1, Ordering::Relaxed)) << 32, ..Self::default() }
    }

    /// Equal seeds give equal bytes, so of two such files the shorter is a prefix of the longer.
    pub fn seed(self, seed: u32) -> Self {
        Self { seed: seed.into(), ..self }
    }

    pub fn block_size(self, bytes: u64) -> Self {
        Self { block_size: Some(bytes), ..self }
    }

    pub fn replication(self, replicas: u16) -> Self {
        Self { replication: Some(replicas), ..self }
    }

    /// One CRC of this type for each `chunk_size` bytes.
    pub fn checksum(self, checksum_type: ChecksumType, chunk_size: u32) -> Self {
        Self { checksum_type: Some(checksum_type), chunk_size: Some(chunk_size), ..self }
    }

    fn with(self, key: &str, value: impl Into<Value>) -> Value {
        let mut args = json!(self);
        args[key] = value.into();
        args
    }
}

impl Judge {
    /// Creates or replaces a file, and creates its parents.
    #[track_caller]
    pub fn write(&self, path: &str, file: FileSpec) {
        self.write_all([(path, file)]);
    }

    #[track_caller]
    pub fn write_bytes(&self, path: &str, bytes: impl AsRef<[u8]>) {
        self.call("write", json!({ "files": [{ "path": path, "bytes": BASE64_STANDARD.encode(bytes) }] }))
    }

    /// Writes many files at once.
    #[track_caller]
    pub fn write_all(&self, files: impl IntoIterator<Item = (impl AsRef<str>, FileSpec)>) {
        const BATCH: usize = 10_000;
        let mut files = files.into_iter().map(|(path, file)| file.with("path", path.as_ref())).peekable();
        while files.peek().is_some() {
            self.call::<()>("write", json!({ "files": files.by_ref().take(BATCH).collect::<Vec<_>>() }));
        }
    }

    /// Writes `root/d0000/f0000000` and so on, like `file` but each with bytes of its own.
    #[track_caller]
    pub fn write_tree(&self, root: &str, files: u32, files_per_directory: u32, file: FileSpec) {
        self.write_all((0..files).map(|n| {
            let path = format!("{root}/d{:04}/f{n:07}", n / files_per_directory);
            (path, FileSpec { seed: file.seed + i64::from(n), ..file })
        }));
    }

    /// Adds `length` random bytes to a closed file.
    #[track_caller]
    pub fn append(&self, path: &str, length: u64) {
        self.append_from(path, FileSpec::new(length))
    }

    /// Adds the bytes that `file` would have.
    #[track_caller]
    pub fn append_from(&self, path: &str, file: FileSpec) {
        self.call("append", file.with("path", path))
    }

    /// Writes a file and flushes it to its DataNodes (`hflush`), but leaves it open.
    #[track_caller]
    pub fn hold_open(&self, path: &str, file: FileSpec) -> OpenFile {
        OpenFile { judge: self.clone(), handle: self.call("open", file.with("path", path)) }
    }

    /// The same, for `length` more bytes of a file that is there.
    #[track_caller]
    pub fn reopen(&self, path: &str, length: u64) -> OpenFile {
        let mut request = FileSpec::new(length).with("path", path);
        request["append"] = true.into();
        OpenFile { judge: self.clone(), handle: self.call("open", request) }
    }
}

/// A file that a live writer holds. It stays open until `close`, even if this is dropped.
pub struct OpenFile {
    judge: Judge,
    handle: u64,
}

impl OpenFile {
    /// Writes and flushes `length` more random bytes.
    #[track_caller]
    pub fn add(&self, length: u64) {
        self.judge.call("add", FileSpec::new(length).with("handle", self.handle))
    }

    #[track_caller]
    pub fn close(self) {
        self.judge.call("close", json!({ "handle": self.handle }))
    }
}
