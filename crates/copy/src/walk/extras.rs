//! What only the target has: how much it is, and which of it the run may delete.

use store::{Detail, Entry, Kind, Name, Path, Result};

use super::Walk;
use super::level::{Level, Phase};
use crate::filter::Standing;
use crate::plan::{Amount, Extra, Op};
use crate::{Whose, aside, lock};

#[derive(Default)]
pub(super) struct Survey {
    pub amount: Amount,
    /// The part of it that the guard weighs.
    pub guarded: Amount,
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
                true => self.add_to(Survey::default(), &entry),
                false => self.survey(level, &path, &entry, standing).await?,
            };
            if !survey.is_protected {
                self.delete(level, path, entry.kind, survey)?;
            } else if standing != Standing::Excluded {
                let mut listing = self.job.target.join(&path).list(Detail::Brief);
                while let Some((name, entry)) = listing.next().await? {
                    let child = path.child(&name);
                    match self.standing_in_target(&child, &entry, standing) {
                        Standing::Excluded => {}
                        standing if entry.is_directory() => pending.push((child, entry, standing)),
                        _ => self.delete(level, child, entry.kind, self.add_to(Survey::default(), &entry))?,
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
        let mut survey = self.add_to(Survey::default(), entry);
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
                survey = self.add_to(survey, &entry);
                pending.extend(entry.is_directory().then_some(child));
            }
        }
        Ok(survey)
    }

    fn add_to(&self, survey: Survey, entry: &Entry) -> Survey {
        let is_guarded = self.job.options.last_guarded_inode.is_none_or(|last| entry.id <= last);
        let guarded = if is_guarded { survey.guarded.plus(Amount::of(entry)) } else { survey.guarded };
        Survey { amount: survey.amount.plus(Amount::of(entry)), guarded, ..survey }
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

    fn delete(&self, level: &Level, path: Path, kind: Kind, survey: Survey) -> Result<()> {
        let extra = Extra { path, kind, amount: survey.amount };
        if let Some(mut finds) = self.finds() {
            finds.extras.push((extra, survey.guarded));
        } else if self.dooms(level, &extra, survey.guarded) {
            level.push(&self.plan, Phase::Deletes, &Op::Delete(level.op.id, extra))?;
        }
        Ok(())
    }

    /// Notes it, and returns whether it is to be deleted.
    pub(super) fn dooms(&self, level: &Level, extra: &Extra, guarded: Amount) -> bool {
        self.sightings.add(&extra.path);
        if self.confirming.as_ref().is_some_and(|earlier| !earlier.has(&extra.path)) {
            self.unconfirmed.add(1);
            return false;
        }
        self.count_extra(level, guarded);
        true
    }
}
