//! What has changed in a mirror since one of its snapshots.

use std::sync::Arc;

use copy::{Action, CancellationToken, Change, Filter, Mode, Options};
use store::{Difference, ErrorKind, Name, Result};

use super::Mirror;
use crate::names::Snapshot;

impl Mirror {
    /// No later snapshot stands for the live tree. Nothing if the mirror itself was replaced.
    pub(super) async fn changes(
        &self,
        since: Snapshot,
        later: Option<&Name>,
        filter: &Filter,
    ) -> Result<Option<Vec<Difference>>> {
        match self.directory.differences(&since.name(), later).await {
            // A diff takes the right to read every directory, also the excluded ones, which others may own.
            Err(error) if error.kind == ErrorKind::Denied => self.compare(since, later, filter).await.map(Some),
            differences => differences,
        }
    }

    /// It sees a rename as a delete and a new file.
    async fn compare(&self, since: Snapshot, later: Option<&Name>, filter: &Filter) -> Result<Vec<Difference>> {
        let (now, before) = (later.map_or_else(|| self.live(), |it| self.directory.at(it)), self.at(since));
        let options = Options { mode: Mode::Diff { attributes: true }, filter: filter.clone(), ..Options::default() };
        let report = copy::run(now, before, options, Arc::default(), &CancellationToken::new()).await;
        let failure = report.take_failures().next().transpose()?.map(|failure| failure.error);
        let mut differences = Vec::new();
        for change in report.take_changes() {
            let Change { path, action, .. } = change?;
            differences.extend(match action {
                Action::Create => vec![Difference::Created(path)],
                Action::Delete => vec![Difference::Deleted(path)],
                Action::Append | Action::Update(_) => vec![Difference::Modified(path)],
                Action::Replace | Action::Displace(_) => {
                    vec![Difference::Deleted(path.clone()), Difference::Created(path)]
                }
            });
        }
        report.error.or(failure).map_or(Ok(differences), Err)
    }
}
