//! What each step of the election does in ZooKeeper and at the NameNodes.

use std::time::Duration;

use futures_util::future::join_all;
use ha_rules::election::{Mark, Outcome, Role, Step};
use store::Result;
use tokio::time::sleep;

use super::Post;
use crate::failed;
use crate::nameservice::SharedEdits;
use crate::remote::{By, Remote};
use crate::zookeeper::{self, Change, Session};

/// For a NameNode that has been silent for the whole health time-out to step down after all.
const LAST_CHANCE: Duration = Duration::from_millis(500);
/// For another NameNode to say whether it is active.
const A_GLANCE: Duration = Duration::from_secs(2);
const REST: Duration = Duration::from_secs(1);

pub(super) struct Steps<'a> {
    post: &'a Post,
    session: Option<Session>,
    to_promote: Option<Remote>,
    /// Beside an outcome other than `Failed`.
    problem: Option<String>,
}

impl<'a> Steps<'a> {
    pub fn new(post: &'a Post) -> Steps<'a> {
        Steps { post, session: None, to_promote: None, problem: None }
    }

    pub async fn take(&mut self, step: Step) -> (Outcome, Option<String>) {
        match self.try_to_take(step).await {
            Ok(outcome) => (outcome, self.problem.take()),
            Err(error) => (Outcome::Failed, Some(error.to_string())),
        }
    }

    async fn try_to_take(&mut self, step: Step) -> Result<Outcome> {
        let Post { nameservice, own, election, limits, fencers, .. } = self.post;
        let id = |index: usize| &nameservice.members[index].id;
        match step {
            Step::Wait => std::future::pending().await,
            Step::Rest => sleep(REST).await,
            Step::Join => return self.join().await,
            Step::Follow => self.session()?.wait_until(&election.lock, |lock| lock.is_none()).await?,
            Step::Lead => self.lock_is_lost().await?,
            Step::Confirm => {
                let session = self.session()?;
                session.change(&[Change::Check { path: &election.lock }]).await?;
                let lock = session.stat(&election.lock).await?;
                lock.filter(|it| it.owner == session.id).ok_or_else(|| failed("the lock is no longer ours"))?;
            }
            Step::ReadCrumb => return Ok(Outcome::Crumb(election.read_crumb(self.session()?, nameservice).await?)),
            Step::Write { mark, over } => return self.write_crumb(mark, over).await.map(Outcome::Written),
            Step::Erase(version) => {
                self.session()?.change(&[Change::Delete { path: &election.crumb, version: Some(version) }]).await?;
            }
            Step::Leave => {
                self.to_promote = None;
                if let Some(session) = self.session.take() {
                    session.close().await;
                }
            }

            Step::Examine => return Ok(self.post.why_not_ready().await?.map_or(Outcome::Done, |_| Outcome::NotReady)),
            Step::FindActive { except, has_no_crumb } => {
                // With JournalNodes, the epoch stops a writer that is overlooked.
                let distrusts_silence =
                    has_no_crumb && matches!(nameservice.shared_edits, Some(SharedEdits::Directory(_)));
                let others = (0..nameservice.members.len()).filter(|index| except & 1 << index == 0);
                let states = join_all(others.map(async |index| (index, self.is_active(index).await))).await;
                return Ok(Outcome::Found(
                    states.into_iter().find(|it| it.1.unwrap_or(distrusts_silence)).map(|it| it.0),
                ));
            }
            Step::Sound(peer) => {
                let held_back = || failed(format_args!("{} is not ousted for a standby in safe mode", id(peer)));
                self.is_active(peer).await.filter(|is_active| !is_active).ok_or_else(held_back)?;
            }
            Step::Ask { peer, briefly } => {
                let limit = if briefly { LAST_CHANCE.min(limits.step_down) } else { limits.step_down };
                let outcome = self.post.namenode(peer)?.demote(By::Controller, limit).await;
                outcome.map_err(|cause| failed(format_args!("{} has not stepped down: {cause}", id(peer))))?;
                tracing::info!("{} has stepped down", id(peer));
            }
            Step::Fence { peer, method } => {
                let lost =
                    || failed(format_args!("the fencing of {} is broken off, since the lock may be lost", id(peer)));
                let session = self.session()?;
                tokio::select! {
                    outcome = fencers[peer].try_method(method, &nameservice.members[peer], &nameservice.name) => outcome.map_err(failed)?,
                    _ = self.lock_is_lost() => return Err(lost()),
                    () = session.in_doubt() => return Err(lost()),
                }
                tracing::info!("{} is fenced, by method {}", id(peer), method + 1);
            }
            Step::Connect => {
                let namenode = self.to_promote.insert(self.post.namenode(*own)?.on_one_connection());
                namenode.report(limits.health).await.map_err(failed)?;
            }
            Step::Promote => {
                let namenode = self.to_promote.take().ok_or_else(|| failed("no connection is open"))?;
                if let Err(cause) = namenode.promote(By::Controller, limits.promotion).await {
                    self.problem = Some(format!("the local NameNode has not become active: {cause}"));
                    return Ok(if cause.is_an_answer() { Outcome::Refused } else { Outcome::Failed });
                }
            }
            Step::Demote => {
                let outcome = self.post.namenode(*own)?.demote(By::Controller, limits.step_down).await;
                outcome.map_err(|cause| failed(format_args!("the local NameNode has not stepped down: {cause}")))?;
            }
        }
        Ok(Outcome::Done)
    }

    fn session(&self) -> Result<&Session, zookeeper::Error> {
        self.session.as_ref().ok_or(zookeeper::Error::Expired)
    }

    async fn lock_is_lost(&self) -> Result<(), zookeeper::Error> {
        let session = self.session()?;
        session.wait_until(&self.post.election.lock, |lock| lock.is_none_or(|it| it.owner != session.id)).await
    }

    /// Nothing if it does not say.
    async fn is_active(&self, index: usize) -> Option<bool> {
        Some(self.post.namenode(index).ok()?.report(A_GLANCE).await.ok()?.role == Role::Active)
    }

    async fn join(&mut self) -> Result<Outcome> {
        let Post { nameservice, own, election, .. } = self.post;
        if self.session.is_none() {
            self.post.is_connected.send_replace(self.session.insert(election.join().await?).connectedness());
        }
        let data = &nameservice.record_of(*own, Mark::Settled);
        match self.session()?.change(&[Change::Create { path: &election.lock, data, is_ephemeral: true }]).await {
            Ok(()) => Ok(Outcome::Done),
            Err(zookeeper::Error::Exists) => Ok(Outcome::Taken),
            Err(error) => Err(error.into()),
        }
    }

    async fn write_crumb(&self, mark: Mark, over: Option<i32>) -> Result<i32> {
        let (session, path) = (self.session()?, &self.post.election.crumb);
        let data = &self.post.nameservice.record_of(self.post.own, mark);
        Ok(match over {
            Some(version) => session.write(path, data, version).await?,
            None => session.change(&[Change::Create { path, data, is_ephemeral: false }]).await.map(|()| 0)?,
        })
    }
}

impl Post {
    fn namenode(&self, index: usize) -> Result<Remote> {
        Remote::namenode(&self.nameservice.members[index], &self.identity)
    }

    /// Fails if the local NameNode could not serve at all.
    pub(super) async fn why_not_ready(&self) -> Result<Option<String>> {
        let namenode = Remote::lifeline(&self.nameservice.members[self.own], &self.identity)?;
        let (report, edits) = tokio::join!(
            namenode.examine(self.limits.health),
            self.nameservice.check_shared_edits(&self.identity, By::Controller)
        );
        let unfit = |cause: String| failed(format_args!("the local NameNode is not fit to serve: {cause}"));
        let report = report.map_err(|cause| unfit(cause.to_string()))?;
        match report.role {
            Role::Active => Ok(None),
            Role::Standby => edits.map(|()| report.unready).map_err(unfit),
            Role::Observer => Err(unfit("it is an observer".into())),
        }
    }
}
