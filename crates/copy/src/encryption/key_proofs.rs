//! Proves, once for each key version, that the target of a raw copy can decrypt it.
//!
//! A KMS with another key of the same name decrypts without complaint, into garbage. So both are asked to decrypt the
//! same random sample, which reveals no file's key.

use std::collections::HashMap;

use store::{ErrorKind, Extended, Place, RawView, Result};
use tokio::sync::Mutex;
use tokio::try_join;

use super::raw_view;
use crate::job::Job;

#[derive(Default)]
pub(crate) struct KeyProofs(Mutex<HashMap<String, Result<()>>>);

impl KeyProofs {
    /// Comes before the source's `file`, or its attributes, are copied.
    pub async fn require(&self, job: &Job, file: &Place, attributes: &Extended) -> Result<()> {
        let is_wanted = !job.options.skip_key_check && !job.options.is_diff();
        let Some((source, target)) = raw_view(file).zip(raw_view(&job.target)).filter(|_| is_wanted) else {
            return Ok(());
        };
        let Some(version) = source.key_version(attributes).map_err(|error| error.at(file))? else { return Ok(()) };
        let mut proofs = self.0.lock().await;
        if let Some(outcome) = proofs.get(&version) {
            return outcome.clone();
        }
        let Some(zone) = source.zone(&file.path).await? else { return Ok(()) };
        let outcome = match have_the_same_key(source, target, &zone.key_name, &version).await {
            Ok(true) => Ok(()),
            Ok(false) => Err(job.target.refusal(format!(
                "its KMS has another key under the name {version}, and could not decrypt a raw copy of {file}; \
                     give it the source's key, or copy without /.reserved/raw"
            ))),
            Err(error) if error.kind == ErrorKind::Unreachable => Err(error),
            Err(error) => Err(job.target.refusal(format!(
                "cannot prove that a raw copy of {file} could be decrypted here: {}; if you know that the keys \
                     are the same, add --no-key-check",
                error.cause
            ))),
        };
        proofs.entry(version).or_insert(outcome).clone()
    }
}

/// Clusters that share a KMS need no sample, which matters because superusers are often not allowed to decrypt.
async fn have_the_same_key(a: &dyn RawView, b: &dyn RawView, key_name: &str, version: &str) -> Result<bool> {
    if try_join!(a.key_server(), b.key_server()).map(|(a, b)| a == b)? {
        return Ok(true);
    }
    let sample = uuid::Uuid::new_v4().into_bytes();
    try_join!(a.try_key(key_name, version, sample), b.try_key(key_name, version, sample)).map(|(a, b)| a == b)
}
