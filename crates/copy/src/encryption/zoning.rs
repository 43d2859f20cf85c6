//! Whether a place on the target is in a zone, and whether that suits what is to go there.

use serde::{Deserialize, Serialize};
use store::{Entry, Path, Place, Result, Zone};

use super::raw_view;
use crate::job::Job;
use crate::preflight::is_empty;

/// How a directory of the target is encrypted, or is going to be.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Zoning {
    is_encrypted: bool,
    /// Known only in a raw copy.
    zone: Option<Zone>,
    /// The directory has yet to be made that zone.
    pub is_new: bool,
}

impl Zoning {
    pub async fn of(directory: &Place, entry: &Entry) -> Result<Zoning> {
        Ok(Zoning { is_encrypted: entry.is_encrypted, zone: raw_zone(directory, entry).await?, is_new: false })
    }

    /// The zoning for the copy of `source` at `path`, which is inside `self`. `existing` is the directory there, if any.
    pub async fn plan(&self, job: &Job, path: &Path, source: &Entry, existing: Option<&Entry>) -> Result<Zoning> {
        let (from, to) = (job.source.join(path), job.target.join(path));
        let found = match existing {
            Some(entry) => Zoning::of(&to, entry).await?,
            None => Zoning { is_new: false, ..self.clone() },
        };
        if raw_view(&from).is_none() || job.options.is_diff() {
            return found.check_decryption(job, path, source).map(|()| found);
        }
        let Some(wanted) = raw_zone(&from, source).await? else {
            let reason = format!("it is in an encryption zone and {from} is not; copy this without /.reserved/raw");
            return if found.is_encrypted { Err(to.refusal(reason)) } else { Ok(found) };
        };
        let has_the_key = found.zone.as_ref().is_some_and(|zone| {
            (&zone.key_name, zone.suite, zone.protocol) == (&wanted.key_name, wanted.suite, wanted.protocol)
        });
        let is_a_zone = found.zone.as_ref().is_some_and(|zone| zone.begins_here);
        let is_missing = source.is_directory() && existing.is_none();
        if has_the_key && !(is_missing && wanted.begins_here) {
            Ok(found)
        } else if is_missing || existing.is_some() && !is_a_zone && is_empty(&to).await? {
            Ok(Zoning { is_encrypted: true, zone: Some(wanted), is_new: true })
        } else {
            let needed = format!(
                "a raw copy of {from} can be read only in a zone with the key {} and the same cipher",
                wanted.key_name
            );
            Err(to.refusal(format!("{needed}; copy into such a zone, or to a new directory")))
        }
    }

    /// Refuses to let `source` be decrypted into this directory, unless it encrypts again or that was asked for.
    pub fn check_decryption(&self, job: &Job, path: &Path, source: &Entry) -> Result<()> {
        if !source.is_encrypted || self.is_encrypted || job.options.allow_decrypt || job.options.is_diff() {
            return Ok(());
        }
        let reason = format!(
            "{} is in an encryption zone, and its copy would not be encrypted; copy into a zone, copy both sides \
             under /.reserved/raw, or add --allow-decrypt",
            job.source.join(path)
        );
        Err(job.target.join(path).refusal(reason))
    }

    /// Comes before anything is put in the directory, so that no file is ever seen outside its zone.
    pub async fn create_if_new(&self, directory: &Place, entry: &mut Entry) -> Result<()> {
        if let Some((zone, view)) = self.zone.as_ref().filter(|_| self.is_new).zip(raw_view(directory)) {
            view.create_zone(&directory.path, zone).await?;
            entry.is_encrypted = true;
        }
        Ok(())
    }
}

async fn raw_zone(place: &Place, entry: &Entry) -> Result<Option<Zone>> {
    match raw_view(place).filter(|_| entry.is_encrypted) {
        Some(view) => view.zone(&place.path).await,
        None => Ok(None),
    }
}
