//! Puts what `before` wrote into the mirror.
//!
//! It is a copy of its own, which the run's filter leaves out. So it counts in no total, alarm or guard.

use std::sync::Arc;

use copy::{Asked, Attribute, Failure, Filter, Keeping, Options};
use store::{Detail, ErrorKind, Name, Path, Place, Result};

use super::ledger::Ledger;
use super::records;
use super::request::{BackedUp, options};
use super::run::Run;
use crate::OUTPUT;

/// Among the mirror's checksums. Each run replaces it.
const CHECKSUMS: &str = "output";

impl Run<'_> {
    /// The last run's goes even if this one has none, or it would pass for this one's.
    pub(super) async fn replace_output(&self, done: &mut BackedUp) -> Result<()> {
        let (name, staged) = (Name::own(OUTPUT), self.tenure.stage());
        let failures = match self.bracket.output() {
            Some(output) => self.stage_output(&output, &staged).await?,
            None => Vec::new(),
        };
        let place = self.mirror.live().child(&name);
        let (old, new) = tokio::try_join!(place.stat(Detail::Brief), staged.stat(Detail::Brief))?;
        if old.is_some() {
            // It goes through staging, which a run that has lost its lock cannot reach. Left there, it would be in the point.
            let spent = self.tenure.stage();
            place.rename(&spent, false).await?;
            spent.remove(true).await?;
        }
        if new.is_some() {
            staged.rename(&place, false).await?;
        }
        for Failure { path, error } in failures {
            done.report.add_failure(&Failure { path: Path::default().child(&name).join(&path), error })?;
            done.is_complete = false;
        }
        Ok(())
    }

    /// The files belong to the user who backs up, and nobody else may read them.
    async fn stage_output(&self, output: &Place, staged: &Place) -> Result<Vec<Failure>> {
        if staged.store.raw_view(&staged.path).is_some() {
            let cause = "a mirror under /.reserved/raw cannot hold what `before` wrote; give that a job of its own";
            let error = self.mirror.live().error(ErrorKind::Unsupported, cause);
            return Ok(vec![Failure { path: Path::default(), error }]);
        }
        let ledger = Arc::new(Ledger::new(Default::default())?);
        let observer = ledger.clone();
        let options = Options {
            keeping: Keeping::Only(Asked::new([Attribute::Time], true, 0o077)),
            delete: false,
            filter: Filter::default(),
            tenure: Some(self.tenure.clone()),
            observer: Some(Arc::new(move |visit| observer.record(visit))),
            wants_crcs: true,
            ..options(self.request)?
        };
        let report = copy::run(output.clone(), staged.clone(), options, Arc::default(), self.tenure.stop()).await;
        report.error.clone().map_or(Ok(()), Err)?;
        let unrecorded = ledger.complete(output, &self.tenure).await?;
        let checksums = records::place(&self.mirror.live(), records::CHECKSUMS).child(&Name::own(CHECKSUMS));
        ledger.publish(&checksums, &self.tenure).await?;
        report.take_failures().chain(unrecorded.into_iter().map(Ok)).collect()
    }
}
