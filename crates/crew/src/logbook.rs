//! What a master has decided, for the one that takes its place. It is written before it is acted on.

use async_trait::async_trait;
use store::Result;

use crate::Crew;

#[async_trait]
pub trait Logbook: Send + Sync {
    /// Returns once a successor would find it.
    async fn note(&self, key: &str, value: &str) -> Result<()>;

    /// What the first of the earlier masters to note this key has noted.
    fn recall(&self, key: &str) -> Option<String>;
}

impl Crew {
    /// Without one, nothing is noted or recalled.
    pub fn keep_logbook(&self, logbook: impl Logbook + 'static) {
        let _ = self.0.logbook.set(Box::new(logbook));
    }

    pub async fn note(&self, key: &str, value: &str) -> Result<()> {
        match self.0.logbook.get() {
            Some(logbook) => logbook.note(key, value).await,
            None => Ok(()),
        }
    }

    pub fn recall(&self, key: &str) -> Option<String> {
        self.0.logbook.get()?.recall(key)
    }
}
