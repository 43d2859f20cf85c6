//! What only the target has: how much it is, and which of it the run may delete.

use store::{Detail, Entry, Name, Path, Result};

use super::Walk;
use super::level::{Level, Phase};
use crate::filter::Standing;
use crate::plan::{Amount, Extra, Op};
use crate::{Whose, aside, lock};

#[derive(Default)]
pub(super) struct Survey {
    pub amount: Amount,
    /// Something in it is not the run's to delete.
    pub is_protected: bool,
}

impl Walk {
    pub(super) async fn extra(&self, level: &Level, name: &Name, entry: Entry) -> Result<()> {
        let path = level.op.path.child(name);
        let standing = match aside::is_aside(name) {
            true => Standing::Included,
            false => self.standing_in_target(&path, &entry, level.scope.standing),
        };
        let only = level.scope.only.as_ref().and_then(|only| only.children.get(name)?.narrowing());
        let mut pending = self.selected_extras((path, entry, standing), only).await?;
        while let Some((path, entry, standing)) = pending.pop() {
            let is_one_difference = self.job.options.is_diff() && standing == Standing::Included;
            let survey = match is_one_difference {
                true => Survey { amount: Amount::of(&entry), is_protected: false },
                false => self.survey(level, &path, &entry, standing).await?,
            };
            if !survey.is_protected {
                self.delete(level, Extra { path, kind: entry.kind, amount: survey.amount })?;
            } else if standing != Standing::Excluded {
                let mut listing = self.job.target.join(&path).list(Detail::Brief);
                while let Some((name, entry)) = listing.next().await? {
                    let child = path.child(&name);
                    match self.standing_in_target(&child, &entry, standing) {
                        Standing::Excluded => {}
                        standing if entry.is_directory() => pending.push((child, entry, standing)),
                        _ => self.delete(level, Extra { path: child, kind: entry.kind, amount: Amount::of(&entry) })?,
                    }
                }
            }
        }
        Ok(())
    }

    /// Stops at the first thing that is protected.
    pub(super) async fn survey(&self, level: &Level, path: &Path, entry: &Entry, standing: Standing) -> Result<Survey> {
        let protected = Ok(Survey { is_protected: true, ..Survey::default() });
        if standing != Standing::Included {
            return protected;
        }
        let mut amount = Amount::of(entry);
        let mut pending = Vec::from_iter(entry.is_directory().then(|| path.clone()));
        while let Some(directory) = pending.pop() {
            let mut listing = self.job.target.join(&directory).list(Detail::Brief);
            while let Some((name, entry)) = listing.next().await? {
                self.job.check_running()?;
                let child = directory.child(&name);
                if lock::is_run_directory(&name) && entry.is_directory() {
                    // Another run may be alive in there, and then this one is refused.
                    level.push(&self.plan, Phase::Copies, &Op::Sweep(level.op.id, child))?;
                    continue;
                }
                if self.standing_in_target(&child, &entry, Standing::Included) != Standing::Included {
                    return protected;
                }
                amount = amount.plus(Amount::of(&entry));
                pending.extend(entry.is_directory().then_some(child));
            }
        }
        Ok(Survey { amount, is_protected: false })
    }

    pub(super) fn standing_in_target(&self, path: &Path, entry: &Entry, parent: Standing) -> Standing {
        if self.job.target.store.is_trash(path) && !self.job.options.is_diff() {
            return Standing::Excluded;
        }
        self.job.options.filter.judge((path, Whose::Target), entry.is_directory(), parent)
    }

    pub(super) fn count_extra(&self, level: &Level, amount: Amount) {
        self.plan.extra.add(amount);
        if level.scope.only.is_none() {
            self.unlisted_extra.add(amount);
        }
    }

    fn delete(&self, level: &Level, extra: Extra) -> Result<()> {
        self.sightings.add(&extra.path);
        if self.confirming.as_ref().is_some_and(|earlier| !earlier.has(&extra.path)) {
            self.unconfirmed.add(1);
            return Ok(());
        }
        self.count_extra(level, extra.amount);
        level.push(&self.plan, Phase::Deletes, &Op::Delete(level.op.id, extra))
    }
}
