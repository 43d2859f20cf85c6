//! Finds the archive that a command's job or target stands for, and the chunks that its options name.

use std::num::NonZeroUsize;
use std::sync::Arc;

use hbase_archive::{Archive, Chunk};
use store::{ErrorKind, Place, Result};

use super::{range, refuse_keys};
use crate::exit::invalid;
use crate::jobs::Named;
use crate::points::Which;
use crate::side::Side;

pub struct Archived {
    pub named: Arc<Named>,
    pub archive: Archive,
}

impl Named {
    /// A target that stands for a job is the archive itself.
    pub fn archive_top(&self, side: &Side) -> Result<Place> {
        let target = self.resolve(&self.job.target, side)?;
        if self.name.is_empty() { Ok(target) } else { Ok(Archive::top_in(&target, &self.archived_table()?.0.table)) }
    }
}

impl Archived {
    /// Nothing if it is no archive, and may be something else.
    pub async fn find(named: impl Into<Arc<Named>>, side: &Side) -> Result<Option<Archived>> {
        let named = named.into();
        let is_a_job = !named.name.is_empty();
        if is_a_job && named.job.archive.is_none() {
            return Ok(None);
        }
        let top = named.archive_top(side)?;
        match Archive::find(&top).await {
            Ok(None) if is_a_job => {
                Err(top.error(ErrorKind::Invalid, "it has no chunks yet; run `howdah hbase export`"))
            }
            // Keys for a repository may not reach that far.
            Err(error) if error.kind == ErrorKind::Denied && !is_a_job => Ok(None),
            Ok(Some(archive)) => refuse_keys(std::slice::from_ref(side)).map(|()| Some(Archived { named, archive })),
            none => none.map(|_| None),
        }
    }

    /// Nothing if no option names any. `--at` names the chunk that has a time.
    pub(super) fn choose(&self, which: &Which, sample: Option<NonZeroUsize>) -> Result<Option<Vec<Chunk>>> {
        let Archive { index, grid, top, .. } = &self.archive;
        let [at, _] = range([which.at.as_deref(), None], &grid.zone).map_err(|error| error.at("--at"))?;
        let found = match (which.point.as_deref(), at, sample) {
            (Some("latest"), ..) => index.chunks.last(),
            (Some(name), ..) => index.chunks.iter().find(|it| grid.name(&it.span) == name.trim_end_matches(".tar.gz")),
            (_, Some(at), _) => index.chunks.iter().find(|chunk| chunk.span.contains(&at)),
            (.., Some(sample)) => {
                let with_cells = index.chunks.iter().filter(|chunk| chunk.cells() > 0).cloned();
                return Ok(Some(fastrand::choose_multiple(with_cells, sample.get().min(index.chunks.len()))));
            }
            _ => return Ok(None),
        };
        let missing = || top.error(ErrorKind::Invalid, "it has no such chunk; `howdah points` lists them");
        Ok(Some(vec![found.ok_or_else(missing)?.clone()]))
    }

    /// For the options that only restore points have a use for.
    pub(super) fn refuse(&self, options: &[(&str, bool)]) -> Result<()> {
        let Some((option, _)) = options.iter().find(|(_, is_given)| *is_given) else { return Ok(()) };
        Err(invalid(format!("it is an archive of an HBase table; leave out {option}")).at(&self.archive.top))
    }
}
