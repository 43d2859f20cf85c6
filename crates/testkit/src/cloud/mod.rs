//! Object stores on loopback, each with one bucket and a plain client for it: MinIO, Azurite and a fake of Google's.

mod azurite;
mod gcs;
mod minio;
mod s3a;
mod web;

pub use azurite::Azurite;
pub use gcs::{FakeGcs, Mishap};
pub use minio::Minio;

/// What a test does to a bucket behind howdah's back. A key that ends in a slash is a directory's marker.
pub trait Bucket: Send + Sync {
    /// As howdah takes it.
    fn url(&self) -> String;

    /// The variables that lead howdah to it.
    fn env(&self) -> Vec<(&'static str, String)>;

    fn put(&self, key: &str, bytes: &[u8]);

    fn get(&self, key: &str) -> Vec<u8>;

    fn delete(&self, key: &str);

    /// All that begin with `prefix`.
    fn keys(&self, prefix: &str) -> Vec<String>;

    /// The keys of the uploads that are begun and not ended.
    fn uploads(&self, prefix: &str) -> Vec<String>;
}

const BUCKET: &str = "bucket";
