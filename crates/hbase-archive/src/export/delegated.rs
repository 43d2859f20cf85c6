//! The master's side of an export by workers: each makes a pass over some of the chunks, and it keeps the index.

use copy::{Crew, Tenure};
use crew::{FULL_LOAD, Losses, Need};
use futures_util::{StreamExt, stream};
use store::Result;

use super::Export;
use super::pass::{ALWAYS_FITS, Reading, Window};
use crate::Span;
use crate::spread::{Briefing, Delegation, Json, Task};

impl Export<'_> {
    pub(super) async fn have_taken(&mut self, crew: &Crew, windows: &[Window], tenure: &Tenure) -> Result<Vec<Span>> {
        let (table, top) = (self.request.source.location.to_string(), self.archive.top.directions());
        let briefing =
            Briefing::Export { table, top, index: self.archive.index.clone().into(), versions: self.request.versions };
        let (delegation, mut losses) = (&Delegation::new(crew, &briefing, &self.run), Losses::default());
        let (mut left, mut changed) = (windows.to_vec(), Vec::new());
        while !left.is_empty() {
            let width = left.len().div_ceil(crew.size()).min(ALWAYS_FITS);
            let groups = Vec::from_iter(std::mem::take(&mut left).chunks(width).map(<[Window]>::to_vec));
            let passes =
                stream::iter(groups).map(|group| async move { (pass(delegation, &group, tenure).await, group) });
            let mut passes = passes.buffer_unordered(crew.size());
            while let Some((readings, group)) = passes.next().await {
                self.done.passes += 1;
                match readings? {
                    Some(readings) => changed.extend(self.record_pass(readings, &group).await?),
                    None => left.extend(group),
                }
            }
            if !left.is_empty() {
                losses.count()?;
                self.keep_what_was_published(&mut left).await?;
            }
        }
        self.done.taken.sort_by_key(|chunk| chunk.span.start);
        Ok(changed)
    }

    /// A lost worker may have published some of its chunks, as a killed run would. Leaves the windows that it has not.
    async fn keep_what_was_published(&mut self, windows: &mut Vec<Window>) -> Result<()> {
        self.take_stock().await?;
        windows.sort_by_key(|window| window.span.start);
        windows.retain(|window| {
            let Some(chunk) = self.archive.index.chunk_mut(&window.span).filter(|_| window.file.is_some()) else {
                return true;
            };
            // One that is incomplete has been told of already.
            self.done.taken.extend(chunk.lack.is_none().then(|| chunk.clone()));
            false
        });
        Ok(())
    }
}

/// Nothing if its worker is lost, and has been fenced.
async fn pass(delegation: &Delegation, windows: &[Window], tenure: &Tenure) -> Result<Option<Vec<Reading>>> {
    let hand = delegation.shift.hire(Need::moving(FULL_LOAD, Vec::new())).await?;
    let (worker, loan) = (hand.worker(), tenure.lend(hand.worker()).await?);
    let readings = delegation.hear(delegation.shift.give(hand, &Json(Task::Pass(windows.into(), loan)))).await?;
    if readings.is_none() {
        tenure.fence(worker).await?;
    }
    Ok(readings)
}
