//! A master's notes for its successors, each a file in the staging directory.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use async_trait::async_trait;
use store::Result;
use yarn::Staging;

const PREFIX: &str = "note-";

pub struct Logbook {
    staging: Staging,
    /// Keys and values, the oldest first.
    earlier: Vec<(String, String)>,
    next: AtomicUsize,
}

impl Logbook {
    pub async fn open(staging: &Staging) -> Result<Logbook> {
        let mut numbers: Vec<usize> =
            staging.names().await?.iter().filter_map(|it| it.strip_prefix(PREFIX)?.parse().ok()).collect();
        let mut earlier = Vec::new();
        numbers.sort_unstable();
        for number in &numbers {
            // One that is cut short was never acted on.
            earlier
                .extend(staging.read(&format!("{PREFIX}{number}")).await?.and_then(|bytes| crew::decode(&bytes).ok()));
        }
        Ok(Logbook { staging: staging.clone(), earlier, next: numbers.last().map_or(0, |last| last + 1).into() })
    }

    pub fn all(&self, key: &str) -> impl Iterator<Item = &String> {
        self.earlier.iter().filter(move |(known, _)| known == key).map(|(_, value)| value)
    }
}

#[async_trait]
impl crew::Logbook for Logbook {
    async fn note(&self, key: &str, value: &str) -> Result<()> {
        let (name, bytes) = (format!("{PREFIX}{}", self.next.fetch_add(1, Relaxed)), crew::encode(&(key, value)));
        self.staging.add(&name, bytes.len() as u64, &bytes[..]).await
    }

    fn recall(&self, key: &str) -> Option<String> {
        self.all(key).next().cloned()
    }
}
