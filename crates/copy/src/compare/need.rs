//! What one file of the target needs. A copy and its rehearsal both ask here.

use std::sync::Arc;

use store::{Described, Detail, Entry, File, Path, Place, Result};
use tokio::try_join;

use super::content::{Content, compare_content};
use super::{Glance, Rules};
use crate::job::Job;
use crate::{Attribute, Comparison};

pub(crate) enum Need {
    /// Its bytes stay, and it may lack some attributes.
    Attributes(Described),
    Tail(Described, Arc<dyn File>),
    Copy,
}

/// A source file, and the place of its copy.
pub(crate) struct Pair<'a> {
    job: &'a Arc<Job>,
    pub comparison: Comparison,
    pub rules: Rules,
    pub from: &'a Place,
    pub to: &'a Place,
    /// Its ACL and xattrs are fetched once they matter.
    pub source: Described,
    /// If the caller knows the target for a copy.
    pub known_crc: Option<u32>,
}

impl<'a> Pair<'a> {
    pub fn new(job: &'a Arc<Job>, path: &Path, (from, to): (&'a Place, &'a Place), source: Entry) -> Pair<'a> {
        let source = Described::plain(source);
        Pair { job, comparison: job.comparison(path), rules: job.rules, from, to, source, known_crc: None }
    }

    /// Nothing if it takes [`Pair::examine`] to tell.
    pub async fn glance(&mut self, target: &Entry) -> Result<Option<Need>> {
        match self.rules.glance(self.comparison, &self.source.entry, target) {
            Glance::Different => return Ok(Some(Need::Copy)),
            Glance::Unsure => {
                self.known_crc = self.crc_if_known(target).await?;
                if self.known_crc.is_none() {
                    return Ok(None);
                }
            }
            Glance::Same => {}
        }
        let mut target = Described::plain(target.clone());
        // A label is replaced whole, so all of it must be known.
        if self.rules.hides_differences(&self.source.entry, &target.entry)
            || self.known_crc.is_some()
            || self.to.store.objects().is_some()
        {
            (self.source.extended, target.extended) =
                try_join!(self.from.extended(&self.source.entry), self.to.extended(&target.entry))?;
            self.job.key_proofs.require(self.job, self.from, &self.source.extended).await?;
        }
        // Size and time are kept by a copy that encrypts anew, too. Its key must never be replaced under its bytes.
        let has_the_key = target.extended.raw_xattrs().eq(self.source.extended.raw_xattrs());
        Ok(has_the_key.then(|| self.attributes_of(target)))
    }

    async fn crc_if_known(&self, target: &Entry) -> Result<Option<u32>> {
        let source = &self.source.entry;
        let is_alike = (source.size, source.modified) == (target.size, target.modified) && !target.is_open;
        let Some(crc_of) = self.job.options.known_copies.as_ref().filter(|_| is_alike) else { return Ok(None) };
        let stamp = self.job.unless_stopped(self.from.open(source)).await?.stamp();
        Ok(stamp.and_then(|stamp| crc_of(source, stamp, target)))
    }

    pub async fn open(&mut self) -> Result<Arc<dyn File>> {
        let (job, entry) = (self.job, &self.source.entry);
        let (extended, file) =
            job.unless_stopped(async { try_join!(self.from.extended(entry), self.from.open(entry)) }).await?;
        job.key_proofs.require(job, self.from, &extended).await?;
        self.source.extended = extended;
        Ok(file)
    }

    /// Compares the bytes of `file`, which is the source, with the target's.
    pub async fn examine(&mut self, file: &dyn File, target: &Entry) -> Result<Need> {
        let content = self.job.unless_stopped(compare_content(self.job, file, self.to, target)).await?;
        Ok(match content {
            Content::Same => self.attributes_of(self.describe(target).await?),
            _ if self.must_stay() => {
                // With its source's time it would pass for a copy, and with its source's key it could not be read.
                self.rules.keeping = self.rules.keeping.without(Attribute::Time);
                self.source.extended.xattrs.retain(|name, _| !name.starts_with(store::RAW_XATTRS));
                self.attributes_of(self.describe(target).await?)
            }
            Content::Prefix(prefix) => Need::Tail(self.describe(target).await?, prefix),
            Content::Different => Need::Copy,
        })
    }

    /// Whether the target's file is never to be replaced.
    pub fn must_stay(&self) -> bool {
        self.comparison == Comparison::Existence
    }

    async fn describe(&self, target: &Entry) -> Result<Described> {
        // Taking it from a dead writer changes its time.
        let entry = if target.is_open {
            Entry { storage_policy: target.storage_policy, ..self.to.entry(Detail::Brief).await? }
        } else {
            target.clone()
        };
        let is_wanted = entry.has_acl || self.rules.keeping.has(Attribute::XAttrs) || self.to.store.objects().is_some();
        if is_wanted { Described::fetch(self.to, entry).await } else { Ok(Described::plain(entry)) }
    }

    /// Other hard links may be older backups, which a change in place would change too.
    fn attributes_of(&self, target: Described) -> Need {
        let is_shared = target.entry.has_other_links && !self.job.options.is_diff() && !self.must_stay();
        match is_shared && !self.rules.differences(&self.source, &target).is_empty() {
            true => Need::Copy,
            false => Need::Attributes(target),
        }
    }
}
