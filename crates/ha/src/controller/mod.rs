//! The failover controller: it feeds the election's state machine, and carries out the steps that it names.

mod health;
mod service;
mod steps;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use ha_rules::election::{Controller, Event, Health, Outcome, Standing, Step};
use hadoop::rpc::serve::{self, Gate, Offer};
use hadoop::{Address, Identity};
use store::Result;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, sleep_until};

use self::service::Service;
use self::steps::Steps;
use crate::election::Election;
use crate::fencing::Fencer;
use crate::remote::{CONTROLLER, Limits};
use crate::{Nameservice, failed, invalid, listen, zookeeper};

const OFFER: Offer = Offer { service: CONTROLLER, acl_key: "security.zkfc.protocol.acl", client_principal_key: None };

/// What the steps and the RPC threads share.
struct Post {
    nameservice: Nameservice,
    own: usize,
    identity: Identity,
    election: Election,
    limits: Limits,
    /// For each NameNode.
    fencers: Vec<Fencer>,
    /// Whether the newest session is connected.
    is_connected: watch::Sender<watch::Receiver<bool>>,
}

enum Input {
    /// With the time at which the question was asked.
    Health(Health, Instant),
    /// For this long from now, or no longer. It is answered once the view shows it.
    Cede(Option<Duration>, oneshot::Sender<()>),
}

#[derive(Clone)]
struct View {
    health: Health,
    standing: Standing,
    promotions: u64,
    failed_takeovers: u64,
    fencings: u64,
    failed_fencings: u64,
    last_problem: String,
}

pub struct Running {
    pub address: Address,
    post: Arc<Post>,
    inputs: mpsc::UnboundedReceiver<Input>,
    view: watch::Sender<View>,
}

/// Checks the configuration and ZooKeeper, and listens. It joins the election in [`Running::until`].
pub async fn start(nameservice: Nameservice) -> Result<Running> {
    if !nameservice.is_automatic {
        return Err(invalid("dfs.ha.automatic-failover.enabled is not true; set it, and restart the NameNodes"));
    }
    let unplaced = || invalid("cannot tell which NameNode is on this host; set dfs.ha.namenode.id");
    let (own, account) = nameservice.local.zip(nameservice.local_account()?).ok_or_else(unplaced)?;
    let (config, identity) = (nameservice.config().clone(), account.identity.clone());
    let fencers = nameservice.members.iter().map(Fencer::of).collect::<Result<_>>()?;
    let election = Election::of(&nameservice, &identity)?;
    let session = election.join().await?;
    let parent = session.stat(&election.parent).await;
    session.close().await;
    parent?.ok_or_else(|| store::Error::from(zookeeper::Error::NoNode).at(&election.parent))?;

    let bind_host = config.get("dfs.namenode.servicerpc-bind-host")?.or(config.get("dfs.namenode.rpc-bind-host")?);
    let mut address = nameservice.members[own].controller.clone();
    address.host = bind_host.unwrap_or(address.host);
    let listener = listen(&address, "dfs.ha.zkfc.port")?;
    let is_connected = watch::Sender::new(watch::channel(false).1);
    let post =
        Arc::new(Post { is_connected, nameservice, own, identity, election, limits: Limits::read(&config)?, fencers });
    let (sender, inputs) = mpsc::unbounded_channel();
    let (view, watched) = watch::channel(View {
        health: Health::Unhealthy,
        standing: Standing::Out,
        promotions: 0,
        failed_takeovers: 0,
        fencings: 0,
        failed_fencings: 0,
        last_problem: String::new(),
    });
    tokio::spawn(health::Monitor::new(&post)?.run(sender.clone()));
    let service = Service::new(post.clone(), sender, watched)?;
    serve::start(listener, Gate::new(&[OFFER], &account, &config)?, Arc::new(service)).map_err(failed)?;
    Ok(Running { address, post, inputs, view })
}

impl Running {
    /// Leaves the election once `stop` has come, so that another controller need not wait for the session to expire.
    pub async fn until(self, stop: impl Future<Output = ()>) {
        let Running { post, mut inputs, view, .. } = self;
        let mut machine = Controller::new(post.own, post.fencers.iter().map(|it| it.methods.len()).collect());
        let (mut steps, mut stop, mut is_stopping) = (Steps::new(&post), pin!(stop), false);
        let (mut ceded_until, mut changed_at) = (None, Instant::now());
        while !machine.has_stopped() {
            let (turn, step) = (machine.turn(), machine.step());
            tracing::debug!("{step:?}");
            // A NameNode answers nothing about its health while it changes its state.
            let is_a_change = matches!(step, Step::Promote | Step::Demote);
            let mut work = pin!(steps.take(step));
            while machine.turn() == turn && !machine.has_stopped() {
                let mut asker = None;
                tokio::select! {
                    outcome = &mut work => {
                        changed_at = if is_a_change { Instant::now() } else { changed_at };
                        machine.finish(note(step, outcome, &view));
                    }
                    Some(input) = inputs.recv() => match input {
                        Input::Health(Health::Silent, asked) if is_a_change || asked < changed_at => {}
                        Input::Health(health, _) => machine.tell(Event::Health(health)),
                        Input::Cede(time, answer) => {
                            (ceded_until, asker) = (time.map(|time| Instant::now() + time), Some(answer));
                            machine.tell(Event::Cede(time.is_some()));
                        }
                    },
                    () = sleep_until(ceded_until.unwrap_or(changed_at)), if ceded_until.is_some() => {
                        ceded_until = None;
                        machine.tell(Event::Cede(false));
                    }
                    () = &mut stop, if !is_stopping => {
                        is_stopping = true;
                        machine.tell(Event::Stop);
                    }
                }
                view.send_modify(|view| view.follow(&machine));
                asker.into_iter().for_each(|answer| _ = answer.send(()));
            }
        }
    }
}

/// A problem that lasts is logged once.
fn note(step: Step, (outcome, problem): (Outcome, Option<String>), view: &watch::Sender<View>) -> Outcome {
    view.send_modify(|view| {
        if let Step::Fence { .. } = step {
            *if outcome == Outcome::Done { &mut view.fencings } else { &mut view.failed_fencings } += 1;
        }
        if let Some(problem) = problem.filter(|problem| *problem != view.last_problem) {
            tracing::warn!("{problem}");
            view.last_problem = problem;
        }
    });
    outcome
}

impl View {
    fn follow(&mut self, machine: &Controller) {
        match (self.standing, machine.standing()) {
            (Standing::TakingOver, Standing::Leading) => {
                tracing::info!("the local NameNode is active");
                (self.promotions, self.last_problem) = (self.promotions + 1, String::new());
            }
            (Standing::TakingOver, Standing::Leaving) => self.failed_takeovers += 1,
            (Standing::Leading, Standing::Leaving) => tracing::info!("giving up the lock"),
            _ => {}
        }
        (self.health, self.standing) = (machine.health(), machine.standing());
    }
}
