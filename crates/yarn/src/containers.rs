//! Keeps a crew at its size: asks for containers, starts a worker in each, and replaces those that end.

use std::collections::HashMap;
use std::time::Duration;

use crew::Crew;
use hadoop::{Address, Dialer, Token, rpc};
use store::{Error, ErrorKind, Result};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::messages::*;
use crate::{Attempt, Launch, failed};

const NODE_MANAGER: rpc::Service = rpc::Service {
    protocol: "org.apache.hadoop.yarn.api.ContainerManagementProtocolPB",
    version: 1,
    principal_key: "yarn.nodemanager.principal",
};
/// It looks often just after it has asked, and ever less.
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const TIME_TO_END: Duration = Duration::from_secs(3);
const FIRST_WARNING: Duration = Duration::from_secs(10);
const BETWEEN_WARNINGS: Duration = Duration::from_secs(300);
/// Beyond the crew's size: so many ends with no worker at work show that none will ever start.
const MOST_FALSE_STARTS: usize = 8;
/// The exit statuses of containers that YARN took back: released or on a lost node, and pre-empted.
const TAKEN_BACK: [i32; 2] = [-100, -102];

struct Fleet<'a> {
    crew: &'a Crew,
    launch: &'a Launch,
    live: HashMap<String, ContainerId>,
    node_tokens: HashMap<(String, i32), Token>,
    starting: JoinSet<(ContainerId, Result<()>)>,
    releases: Vec<ContainerId>,
    lost: Vec<(String, Instant)>,
    false_starts: usize,
    /// Since when the queue has owed workers, and after how long to say so.
    shortage: Option<(Instant, Duration)>,
}

impl Attempt {
    /// Goes on until this attempt is no longer the application's. No worker is asked for before the crew is needed.
    ///
    /// `command` gives the line that starts the worker of a name. `progress` is from zero to one.
    pub async fn keep(
        &mut self,
        crew: &Crew,
        launch: &Launch,
        command: impl Fn(&str) -> String,
        progress: impl Fn() -> f32,
    ) -> Error {
        let (live, node_tokens, starting, releases, lost, false_starts, shortage) = Default::default();
        let mut fleet = Fleet { crew, launch, live, node_tokens, starting, releases, lost, false_starts, shortage };
        let (mut wanted, mut asked, mut pause) = (0, 0, LONGEST_PAUSE);
        loop {
            tokio::select! {
                () = sleep(pause) => {}
                () = crew.needed(), if wanted == 0 => wanted = crew.size(),
            }
            while let Some(Ok((id, started))) = fleet.starting.try_join_next() {
                if let Err(error) = started {
                    fleet.ended(&id, Some(&error.cause));
                    fleet.releases.push(id);
                }
            }
            // One that has ended by itself is soon reported, with the cause. One that hangs never is.
            fleet.lost.extend(crew.take_lost().into_iter().map(|name| (name, Instant::now())));
            for (name, _) in fleet.lost.extract_if(.., |(_, since)| since.elapsed() > TIME_TO_END) {
                fleet.releases.extend(fleet.live.remove(&name));
            }
            let missing = wanted - fleet.live.len();
            let must_ask = std::mem::take(&mut self.must_ask) || missing != asked;
            let (priority, resource) = (Priority { priority: 1 }, launch.resource.clone());
            let asks =
                Vec::from_iter(must_ask.then(|| Ask { priority, place: "*".into(), resource, count: missing as i32 }));
            (asked, pause) =
                (missing, if missing > asked { FIRST_PAUSE } else { pause.mul_f32(1.1).min(LONGEST_PAUSE) });
            let request = AllocateRequest {
                asks,
                releases: std::mem::take(&mut fleet.releases),
                response_id: 0,
                progress: progress(),
            };
            let AllocateReply { allocated, completed, node_tokens, .. } = match self.allocate(request).await {
                Ok(reply) => reply,
                Err(error) => return error,
            };
            fleet.node_tokens.extend(node_tokens.into_iter().map(|it| ((it.node.host, it.node.port), it.token)));
            for ContainerStatus { id, diagnostics, exit_status } in completed {
                fleet.ended(&id, Some(diagnostics.trim()).filter(|_| !TAKEN_BACK.contains(&exit_status)));
            }
            for container in allocated {
                // The ResourceManager lowers its count with each that it grants, and may grant more before it hears.
                asked = asked.saturating_sub(1);
                match fleet.live.len() < wanted {
                    true => fleet.start(self, container, &command),
                    false => fleet.releases.push(container.id),
                }
            }
            fleet.tell_of_a_shortage(wanted);
        }
    }
}

impl Fleet<'_> {
    fn start(
        &mut self,
        Attempt { config, identity, .. }: &Attempt,
        container: Container,
        command: impl Fn(&str) -> String,
    ) {
        let (Container { id, node, token }, config, identity) = (container, config.clone(), identity.clone());
        let context = self.launch.context(&command(&id.to_string()), &identity.given_tokens());
        let node_token = self.node_tokens.get(&(node.host.clone(), node.port)).cloned().unwrap_or_default();
        let started = async move {
            let (address, dialer) = (Address { host: node.host, port: node.port as u16 }, Dialer::new(&config)?);
            let client = rpc::Client::with_token(NODE_MANAGER, vec![address], &identity, node_token, &dialer, &config)?;
            let request = StartRequest { starts: vec![Start { context, token }] };
            let StartReply { mut failures } = client.call("startContainers", &request).await.map_err(failed)?;
            failures.pop().map_or(Ok(()), |failure| Err(Error::new(ErrorKind::Other, failure.exception.message)))
        };
        self.live.insert(id.to_string(), id.clone());
        self.starting.spawn(async { (id, started.await) });
    }

    /// With no `fault`, YARN has only taken it back.
    fn ended(&mut self, id: &ContainerId, fault: Option<&str>) {
        let name = id.to_string();
        let (was_live, had_come) = (self.live.remove(&name).is_some(), self.crew.dismiss(&name));
        let Some(fault) = fault.filter(|_| was_live) else { return };
        tracing::warn!("{name} has ended: {}", Vec::from_iter(fault.split_whitespace()).join(" "));
        self.false_starts = if had_come || self.crew.present() > 0 { 0 } else { self.false_starts + 1 };
        if self.false_starts >= self.crew.size() + MOST_FALSE_STARTS {
            let cause = "no worker starts, or none can reach the master; see the containers' logs with `yarn logs`";
            self.crew.give_up(Error::new(ErrorKind::Unreachable, cause).at("YARN"));
        }
    }

    fn tell_of_a_shortage(&mut self, wanted: usize) {
        let (granted, Resource { mib, .. }) = (self.live.len(), &self.launch.resource);
        let present = self.crew.present();
        self.shortage = (granted < wanted || present == 0 && wanted > 0)
            .then(|| self.shortage.unwrap_or((Instant::now(), FIRST_WARNING)));
        if let Some((since, next)) = self.shortage.as_mut().filter(|(since, next)| since.elapsed() >= *next) {
            let state = match (granted, present) {
                (0, _) => "nothing moves until it has more",
                (_, 0) => "none of those has called the master yet",
                _ => "the job goes on with those",
            };
            let waited = since.elapsed().as_secs();
            tracing::warn!(
                "after {waited} s the queue has room for {granted} of {wanted} workers of {mib} MiB; {state}"
            );
            *next += BETWEEN_WARNINGS;
        }
    }
}
