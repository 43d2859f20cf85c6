//! What a controller answers on its port: `hdfs haadmin -failover`, other controllers, and `/metrics`.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use ha_rules::election::{Health, Standing};
use hadoop::access::Acl;
use hadoop::rpc::serve::{Exception, Handler, Reply, Request};
use store::Result;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::timeout;

use super::{Input, Post, View};
use crate::election::Election;
use crate::failed;
use crate::metrics::Page;
use crate::remote::{Cede, Remote};

pub(super) struct Service {
    post: Arc<Post>,
    administrators: Acl,
    inputs: mpsc::UnboundedSender<Input>,
    view: watch::Receiver<View>,
    runtime: Handle,
}

impl Handler for Service {
    fn call(&self, _: &str, method: &str, user: &str, request: Request) -> Result<Reply, Exception> {
        if user != self.post.identity.user() && !self.administrators.includes(user) {
            return Err(Exception::denied(format_args!("{user} is not listed in dfs.cluster.administrators")));
        }
        let outcome = match method {
            "cedeActive" => {
                let millis = u64::try_from(request.read::<Cede>()?.millis.cast_signed()).ok().filter(|it| *it > 0);
                self.runtime.block_on(self.cede(millis.map(Duration::from_millis)))
            }
            "gracefulFailover" => self.runtime.block_on(self.take_over()),
            _ => return Err(Exception::unknown_method(method)),
        };
        outcome.map(Reply::of).map_err(|error| Exception::new("org.apache.hadoop.ha.ServiceFailedException", error))
    }

    fn metrics(&self) -> Option<String> {
        let (view, mut page) = (self.view.borrow().clone(), Page::new("howdah_zkfc"));
        let link = self.post.is_connected.borrow().clone();
        let is_connected = link.has_changed().is_ok() && *link.borrow();
        let labels = || [("namenode", self.post.nameservice.members[self.post.own].id.clone())];
        for (name, help, holds) in [
            (
                "namenode_healthy",
                "1 if the local NameNode answers that it is healthy",
                matches!(view.health, Health::Healthy(_)),
            ),
            (
                "in_election",
                "1 if it reaches ZooKeeper, and holds the lock or waits for it",
                is_connected && !matches!(view.standing, Standing::Out | Standing::Leaving),
            ),
            (
                "leading",
                "1 if it holds the lock and has promoted its NameNode",
                is_connected && view.standing == Standing::Leading,
            ),
        ] {
            page.gauge(name, help, [(labels(), holds.into())]);
        }
        for (name, help, count) in [
            ("promotions", "Takeovers that ended with the local NameNode active", view.promotions),
            ("failed_takeovers", "Times that it won the lock and gave it up", view.failed_takeovers),
            ("fencings", "Fencing methods that succeeded", view.fencings),
            ("failed_fencings", "Fencing methods that failed", view.failed_fencings),
        ] {
            page.counter(name, help, [(labels(), count as f64)]);
        }
        Some(page.text())
    }
}

impl Service {
    pub fn new(post: Arc<Post>, inputs: mpsc::UnboundedSender<Input>, view: watch::Receiver<View>) -> Result<Service> {
        let administrators = Acl::read("dfs.cluster.administrators", post.nameservice.config())?;
        Ok(Service { post, administrators, inputs, view, runtime: Handle::current() })
    }

    async fn tell(&self, time: Option<Duration>) -> Result<()> {
        let (answer, answered) = oneshot::channel();
        let _ = self.inputs.send(Input::Cede(time, answer));
        answered.await.map_err(|_| failed("the controller is stopping"))
    }

    async fn wait_for(&self, limit: Duration, holds: impl FnMut(&View) -> bool) -> Option<View> {
        Some(timeout(limit, self.view.clone().wait_for(holds)).await.ok()?.ok()?.clone())
    }

    /// The time counts from when the lock is let go.
    async fn cede(&self, time: Option<Duration>) -> Result<()> {
        if let Some(time) = time {
            tracing::info!("staying out of the election for {time:?}, on request");
            self.tell(Some(time + self.post.limits.step_down)).await?;
            let out = self.wait_for(time + self.post.limits.step_down, |view| view.standing == Standing::Out).await;
            out.ok_or_else(|| failed("the controller is in the middle of a promotion; try again"))?;
        }
        self.tell(time).await
    }

    async fn take_over(&self) -> Result<()> {
        let Post { nameservice, own, identity, election, limits, .. } = &*self.post;
        if let Some(cause) = self.post.why_not_ready().await? {
            return Err(failed(format_args!(
                "{} is not ready to become active: {cause}",
                nameservice.members[*own].id
            )));
        }
        let session = election.join().await?;
        let holder = Election::named_in(&session, &election.lock).await;
        session.close().await;
        let holder = holder?.ok_or_else(|| failed("No other node is currently active."))?;
        self.tell(None).await?;
        let failures = self.view.borrow().failed_takeovers;

        let (time, own_id) = (2 * limits.step_down, &nameservice.members[*own].id);
        let others = nameservice.members.iter().filter(|it| it.id != *own_id && holder != *own_id);
        let others =
            others.map(|it| Ok((it.id == holder, Remote::controller(it, identity)?))).collect::<Result<Vec<_>>>()?;
        let cede = async |holds: bool, time: Option<Duration>, limit| {
            let asked = others.iter().filter(|it| it.0 == holds).map(|it| it.1.cede(time, limit));
            join_all(asked).await.into_iter().collect::<Result<(), _>>()
        };
        let handing_over = async {
            // A third controller that does not answer is not likely to win.
            let _ = cede(false, Some(2 * time), limits.step_down).await;
            let ceded = cede(true, Some(time), time).await;
            ceded.map_err(|cause| failed(format_args!("the controller of {holder} has not let go: {cause}")))?;
            let has_tried = |view: &View| {
                view.standing == Standing::Leading
                    || view.failed_takeovers > failures
                    || !matches!(view.health, Health::Healthy(_))
            };
            match self.wait_for(time + limits.promotion, has_tried).await {
                Some(view) if view.standing == Standing::Leading => Ok(()),
                Some(view) => Err(failed(format_args!("{own_id} has not become active: {}", view.last_problem))),
                None => Err(failed(format_args!("{own_id} has not become active in time; see its controller's log"))),
            }
        };
        let outcome = handing_over.await;
        let _ = tokio::join!(cede(true, None, limits.step_down), cede(false, None, limits.step_down));
        outcome
    }
}
