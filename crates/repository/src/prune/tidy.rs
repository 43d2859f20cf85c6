//! Removes the small objects that have done their job.

use std::collections::BTreeSet;

use store::{Result, Time};

use super::Prune;
use super::condemn::TIME_TO_RESUME;
use crate::ids::{Lane, Run};
use crate::notices::{DAMAGE, Notice};
use crate::pack::Presence;
use crate::points::{forget_reader, is_a_point};
use crate::runs::{self, BEATS, ENDED, OUTCOMES, RUNS};
use crate::vault::for_all;

impl Prune<'_> {
    pub(super) async fn tidy(&self) -> Result<()> {
        let vault = &self.repository.vault;
        let (beating, lanes) = (vault.directories(BEATS, Run::parse).await?, vault.lanes(OUTCOMES).await?);
        let unended = BTreeSet::from_iter(runs::unended(vault).await?.into_iter().map(|(run, _)| run));
        for run in beating.into_iter().filter(|run| !unended.contains(run)) {
            vault.remove_directory(&format!("{BEATS}/{run}")).await?;
        }
        for_all(lanes, |lane| self.tidy_lane(lane)).await?;
        self.tidy_notes().await?;
        self.repository.clear_tails(None).await?;
        vault.depot.tidy().await
    }

    /// A lane's last run stays, so that numbers go on. So does a fence, since the run that it stops may yet wake.
    async fn tidy_lane(&self, lane: Lane) -> Result<()> {
        let vault = &self.repository.vault;
        let (claims, outcomes) =
            (runs::numbered(vault, RUNS, lane).await?, runs::numbered(vault, OUTCOMES, lane).await?);
        let Some(&(last, _)) = outcomes.last() else { return Ok(()) };
        if lane.is_a_readers() {
            return forget_reader(vault, last).await;
        }
        let points = BTreeSet::from_iter(outcomes.iter().filter(|(_, it)| is_a_point(it.size)).map(|(run, _)| *run));
        let is_spent = |run: Run, written: Time| {
            let is_of_no_use =
                lane == Lane::PRUNES || points.last() > Some(&run) || Time::now().0 - written.0 > TIME_TO_RESUME;
            run < last && !points.contains(&run) && is_of_no_use
        };
        let claims = claims.iter().filter(|(run, it)| is_spent(*run, it.written)).map(|(run, _)| run.under(RUNS));
        let ended =
            outcomes.iter().filter(|(run, it)| it.size == Some(ENDED.len() as u64) && is_spent(*run, it.written));
        vault.remove_all(Vec::from_iter(claims.chain(ended.map(|(run, _)| run.under(OUTCOMES))))).await
    }

    /// A note of damage goes once its packs have, and each source's newest point has answered it.
    async fn tidy_notes(&self) -> Result<()> {
        let (vault, presence) = (&self.repository.vault, Presence::new(&self.repository.vault));
        let notes = vault.read_all::<Notice>(DAMAGE).await?;
        let lanes = BTreeSet::from_iter(self.marked.iter().map(|run| run.lane).filter(|_| !notes.is_empty()));
        let newest = for_all(lanes, |lane| self.repository.newest(lane)).await?;
        for (name, note) in notes {
            let is_answered =
                newest.iter().flatten().all(|it| it.record.as_ref().is_ok_and(|it| it.answers.contains(&name)));
            let packs = Vec::from_iter(note.iter().flat_map(Notice::packs));
            if is_answered && !for_all(packs, |pack| presence.has(pack)).await?.contains(&true) {
                vault.depot.remove(&format!("{DAMAGE}/{name}")).await?;
            }
        }
        Ok(())
    }
}
