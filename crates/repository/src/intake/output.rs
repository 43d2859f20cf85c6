//! Takes in what a job's command wrote, as one more directory at the top of the point.
//!
//! It is new on each run, so a walk of its own reads it, and it counts in no total and no loss.

use std::sync::Arc;

use copy::{Amount, Failure, Filter, Progress, Report};
use parking_lot::Mutex;
use store::{Detail, Name, Path, Place, Result};

use super::directory::Visit;
use super::{Changes, Terms, Walk};
use crate::tree::Node;

/// Its name in a point of any kind.
pub const OUTPUT: &str = ".howdah-output";

pub(super) fn path() -> Path {
    Path::default().child(&Name::own(OUTPUT))
}

impl Walk {
    /// For a walk that has no parent point.
    pub(super) fn of_output(self, source: Place) -> Arc<Walk> {
        let progress = Arc::<Progress>::default();
        let report = Mutex::new(Report::new(progress.clone()));
        let terms = Arc::new(Terms { filter: Filter::default(), ..Terms::clone(&self.terms) });
        Arc::new(Walk { source, terms, progress, report, ..self })
    }

    pub(super) async fn read_output(self: &Arc<Self>) -> Result<Node> {
        let entry = self.source.entry(Detail::Brief).await?;
        let visit =
            Visit { path: Path::default(), entry, old: None, changes: None, is_vouched_for: false, lists_all: true };
        let mut node = self.directory(&visit).await?;
        node.name = OUTPUT.into();
        Ok(node)
    }

    /// Readies it for the top's listing, and returns how much it is. `old` is the parent's top, whose output has to go.
    pub(super) async fn take_output(
        &self,
        walk: Option<Arc<Walk>>,
        old: Option<&Node>,
        changes: Option<&mut Changes>,
    ) -> Result<Amount> {
        if let Some((old, changes)) = old.zip(changes) {
            let lacks_one = matches!(self.unless_damaged(self.pages.child(old, OUTPUT.as_bytes()).await)?, Some(None));
            if walk.is_some() || !lacks_one {
                changes.children.entry(Name::own(OUTPUT)).or_default();
            }
        }
        let Some(walk) = walk else { return Ok(Amount::default()) };
        let node = walk.read_output().await?;
        for failure in walk.report.lock().take_failures() {
            let Failure { path: below, error } = failure?;
            self.fail(&path().join(&below), None, error)?;
        }
        Ok(self.output.get_or_init(|| node).amount())
    }
}
