//! Who may write to a lane, settled with nothing but create-if-absent.
//!
//! A run claims `runs/LANE/N` for the next number, and adds a beat now and then. `points/LANE/N` is its outcome, and is
//! written once: by the run, as its point or to say that it made none, or by whoever finds it dead, to fence it. So an
//! owner that was only paused can commit nothing.

use std::sync::Arc;
use std::time::Duration;

use copy::{Liveness, Owner, Presence};
use serde::{Deserialize, Serialize};
use store::{Error, ErrorKind, Listed, Name, Result};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::ids::{BlobId, Lane, Run};
use crate::points::MADE;
use crate::vault::{Vault, for_all, if_present, unless_present};

pub(crate) const RUNS: &str = "runs";
pub(crate) const OUTCOMES: &str = "points";
pub(crate) const BEATS: &str = "beats";
/// The outcomes that are no points. They are told from points, and from each other, by their lengths.
pub(crate) const ENDED: &[u8] = b"ended\n";
pub(crate) const FENCED: &[u8] = b"fenced\n";
const BEAT: Duration = Duration::from_secs(15);
const EXPIRY: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_secs(1);
const MOST_TRIES: usize = 10;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Claim {
    owner: String,
    /// The root of the point that it reads, which prune is to keep.
    pub reads: Option<BlobId>,
}

pub(crate) struct Hold {
    vault: Arc<Vault>,
    pub run: Run,
    /// Cancelled once it is known to be fenced.
    pub lost: CancellationToken,
    _beats: AbortOnDropHandle<()>,
    _presence: Presence,
}

/// The objects of one lane that are named by a run's number, in order.
pub(crate) async fn numbered(vault: &Vault, directory: &str, lane: Lane) -> Result<Vec<(Run, Listed)>> {
    let listed = vault.depot.list(&format!("{directory}/{lane}")).await?.into_iter().filter(|it| it.size.is_some());
    let mut runs = Vec::from_iter(listed.filter_map(|it| Some((Run::in_lane(lane, &it.name)?, it))));
    runs.sort_by_key(|(run, _)| *run);
    Ok(runs)
}

/// The lane's last run, and whether it has an outcome. All before it have.
async fn last(vault: &Vault, lane: Lane) -> Result<Option<(Run, bool)>> {
    let claims = vault.depot.list(&format!("{RUNS}/{lane}")).await?.into_iter().filter(|it| it.size.is_some());
    let run_of = |name: &str| Some((Run::in_lane(lane, name.trim_end_matches(MADE))?, name.ends_with(MADE)));
    let claimed = claims.filter_map(|it| run_of(&it.name)).max();
    Ok(claimed.max(numbered(vault, OUTCOMES, lane).await?.pop().map(|(run, _)| (run, true))))
}

async fn claim_of(vault: &Vault, run: Run) -> Result<Claim> {
    match vault.read(&run.under(RUNS)).await {
        Err(error) if matches!(error.kind, ErrorKind::Corrupt | ErrorKind::NotFound) => Ok(Claim::default()),
        claim => claim,
    }
}

/// The runs that have no outcome.
pub(crate) async fn unended(vault: &Vault) -> Result<Vec<(Run, Claim)>> {
    let found = for_all(vault.lanes(RUNS).await?, |lane| async move {
        let Some((run, false)) = last(vault, lane).await? else { return Ok(None) };
        Ok(Some((run, claim_of(vault, run).await?)))
    });
    Ok(found.await?.into_iter().flatten().collect())
}

pub(crate) fn is_among(run: Run, unended: &[(Run, Claim)]) -> bool {
    unended.iter().any(|(other, _)| *other == run)
}

pub(crate) async fn has_outcome(vault: &Vault, run: Run) -> Result<bool> {
    match vault.depot.read(&run.under(OUTCOMES), None).await {
        Err(error) if error.kind == ErrorKind::Corrupt => Ok(true),
        read => Ok(if_present(read)?.is_some()),
    }
}

pub(crate) async fn is_fenced(vault: &Vault, run: Run) -> Result<bool> {
    Ok(if_present(vault.depot.read(&run.under(OUTCOMES), None).await)?.is_some_and(|outcome| outcome == FENCED))
}

async fn conclude(vault: &Vault, run: Run, outcome: &'static [u8]) -> Result<()> {
    unless_present(vault.depot.add(&run.under(OUTCOMES), outcome.into()).await)
}

/// Fences the run unless it shows a sign of life. Returns whether it now has an outcome.
pub(crate) async fn outlive(vault: &Vault, run: Run, claim: &Claim) -> Result<bool> {
    match claim.owner().map_or(Liveness::Unknown, |owner| owner.liveness_of_run(&Owner::this_process())) {
        Liveness::Alive => return Ok(false),
        Liveness::Dead => {}
        Liveness::Unknown => {
            tracing::warn!("{} has a run of {claim}; waiting up to {EXPIRY:?} for a sign of life", vault.top);
            // Only a change counts, since its clock is another host's.
            let beats = async || Ok::<_, Error>(vault.depot.list(&format!("{BEATS}/{run}")).await?.len());
            let (first, since) = (beats().await?, Instant::now());
            while since.elapsed() < EXPIRY {
                sleep(POLL * vault.tuning.seconds_between_looks).await;
                if has_outcome(vault, run).await? {
                    return Ok(true);
                } else if beats().await? > first {
                    return Ok(false);
                }
            }
        }
    }
    conclude(vault, run, FENCED).await.map(|()| true)
}

impl Claim {
    fn owner(&self) -> Option<Owner> {
        Owner::parse(&Name::new(&*self.owner)?)
    }
}

impl std::fmt::Display for Claim {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.owner() {
            Some(owner) => owner.fmt(f),
            None => f.write_str("an unknown process"),
        }
    }
}

impl Hold {
    /// A prune waits for its turn. A backup is refused while another of its source lives.
    pub async fn take(vault: &Arc<Vault>, lane: Lane, reads: Option<BlobId>) -> Result<Hold> {
        let me = Owner::this_process();
        let _presence = me.appear();
        let owner = if vault.tuning.is_anonymous { format!("{:x}", vault.nonce()) } else { me.name().to_string() };
        let mine = Claim { owner, reads };
        for _ in 0..MOST_TRIES {
            let before = last(vault, lane).await?;
            if let Some((run, false)) = before {
                await_end(vault, run).await?;
            }
            // What is taken to have happened must not be undone by a power cut.
            vault.depot.settle(&format!("{OUTCOMES}/{lane}")).await?;
            let used_up = || {
                vault.top.refusal(format!("someone has used up the numbers in {RUNS}/{lane}; remove what they added"))
            };
            let run = Run { lane, number: before.map_or(0, |(run, _)| run.number).checked_add(1).ok_or_else(used_up)? };
            match vault.add(&run.under(RUNS), &mine).await {
                Err(error) if error.kind == ErrorKind::Exists => continue,
                added => added?,
            }
            // After a long pause the number may be an old one, whose claim prune has removed.
            if last(vault, lane).await? == Some((run, false)) {
                let lost = CancellationToken::new();
                let _beats = AbortOnDropHandle::new(tokio::spawn(beat(vault.clone(), run, lost.clone())));
                return Ok(Hold { vault: vault.clone(), run, lost, _beats, _presence });
            }
        }
        Err(vault.top.refusal("other runs keep taking their turns first; run one at a time"))
    }

    pub fn loss(&self) -> Error {
        self.vault.top.refusal("this run was silent for so long that another has taken its place; run again")
    }

    pub async fn check(&self) -> Result<()> {
        if has_outcome(&self.vault, self.run).await? { Err(self.loss()) } else { Ok(()) }
    }

    pub async fn commit(&self, point: &(impl Serialize + Sync)) -> Result<()> {
        let added = self.vault.add(&self.run.under(OUTCOMES), point).await;
        added.map_err(|error| if error.kind == ErrorKind::Exists { self.loss() } else { error })
    }

    /// Without a point.
    pub async fn end(&self) -> Result<()> {
        self._beats.abort();
        conclude(&self.vault, self.run, ENDED).await
    }
}

async fn await_end(vault: &Vault, run: Run) -> Result<()> {
    let (claim, mut has_told) = (claim_of(vault, run).await?, false);
    while !outlive(vault, run, &claim).await? && last(vault, run.lane).await? == Some((run, false)) {
        if run.lane != Lane::PRUNES {
            return Err(vault.top.refusal(format!("another run ({claim}) is backing this source up; let it end")));
        }
        if !std::mem::replace(&mut has_told, true) {
            tracing::warn!("another prune ({claim}) is at work in {}; waiting for it", vault.top);
        }
        sleep(POLL).await;
    }
    Ok(())
}

async fn beat(vault: Arc<Vault>, run: Run, lost: CancellationToken) {
    for count in 1u64.. {
        sleep(BEAT).await;
        if has_outcome(&vault, run).await.is_ok_and(|has_one| has_one) {
            return lost.cancel();
        }
        if let Err(error) = vault.depot.add(&format!("{BEATS}/{run}/{count}"), b"\n"[..].into()).await {
            tracing::debug!("a beat is missed: {error}");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Access, Repository};

    #[tokio::test]
    async fn a_run_that_this_process_could_not_end_is_taken_over_at_once() {
        let directory = tempfile::tempdir().unwrap();
        let top = store::on_this_host(directory.path().join("repository").as_os_str()).unwrap();
        let repository = Repository::create(&top, &Access::default()).await.unwrap();
        let take = || Hold::take(&repository.vault, repository.lane_of("source"), None);
        let first = take().await.unwrap();
        assert_eq!(take().await.err().unwrap().kind, ErrorKind::Refused);
        let left = first.run;
        drop(first);
        assert_eq!(take().await.unwrap().run.number, left.number + 1);
        assert!(is_fenced(&repository.vault, left).await.unwrap());
    }
}
