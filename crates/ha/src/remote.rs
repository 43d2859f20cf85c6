//! Calls to NameNodes, controllers and JournalNodes. Each is sent once, and has a time limit.

use std::time::Duration;

use ha_rules::election::Role;
use hadoop::{Address, Config, Dialer, Identity, rpc};
use prost::Message;
use store::Result;
use tokio::time::timeout;

use crate::nameservice::Member;

const NAMENODE: rpc::Service = rpc::Service {
    protocol: "org.apache.hadoop.ha.HAServiceProtocol",
    version: 1,
    principal_key: "dfs.namenode.kerberos.principal",
};
pub(crate) const CONTROLLER: rpc::Service = rpc::Service { protocol: "org.apache.hadoop.ha.ZKFCProtocol", ..NAMENODE };

/// For a question that a sound daemon answers at once.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);

hadoop::messages! {
    ServiceStatus {
        1 state: i32 = (int32, required),
        2 is_ready: bool = (bool),
        3 why_not: String = (string),
    }
    Origin {
        1 source: i32 = (int32, required),
    }
    Transition {
        1 origin: Origin = (message, required),
    }
    Cede {
        1 millis: u32 = (uint32, required),
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error(transparent)]
    Rpc(#[from] rpc::Error),
    #[error("{0} gave no answer within {1:?}")]
    Silent(Address, Duration),
    #[error("it is still starting")]
    Starting,
}

impl Failure {
    /// Whether the daemon is known to have had the call, and to have said no.
    pub fn is_an_answer(&self) -> bool {
        matches!(self, Failure::Starting | Failure::Rpc(rpc::Error::Remote { .. }))
    }

    /// Whether the daemon knows who is calling, and keeps its protocol for others.
    pub fn is_of_the_policy(&self) -> bool {
        matches!(self, Failure::Rpc(rpc::Error::Login { problem, .. }) if problem.contains("is not authorized for"))
    }

    pub fn is_denied(&self) -> bool {
        matches!(self, Failure::Rpc(error) if error.is("AccessControlException"))
    }
}

/// A NameNode takes changes of state from one of these, according to `dfs.ha.automatic-failover.enabled`.
#[derive(Clone, Copy)]
pub(crate) enum By {
    User = 0,
    Controller = 2,
}

pub(crate) struct Report {
    pub role: Role,
    /// Why a standby should not serve yet.
    pub unready: Option<String>,
}

/// Hadoop's time limits, by its keys.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub health: Duration,
    pub step_down: Duration,
    pub promotion: Duration,
}

impl Limits {
    pub fn read(config: &Config) -> Result<Limits> {
        let limit = |key, seconds| config.timeout(key, Duration::from_secs(seconds));
        Ok(Limits {
            health: limit("ha.health-monitor.rpc-timeout.ms", 45)?,
            step_down: limit("ha.failover-controller.graceful-fence.rpc-timeout.ms", 5)?,
            promotion: limit("ha.failover-controller.new-active.rpc-timeout.ms", 60)?,
        })
    }
}

/// One daemon. It is connected to on the first call.
pub(crate) struct Remote {
    client: rpc::Client,
    address: Address,
}

impl Remote {
    pub fn new(service: rpc::Service, address: &Address, identity: &Identity, config: &Config) -> Result<Remote> {
        // What is set for clients must not cut the limits here short.
        let mut config = config.clone();
        for key in ["rpc-timeout.ms", "connect.timeout", "connection.maxidletime"] {
            config.set(format!("ipc.client.{key}"), "1h");
        }
        let client = rpc::Client::new(service, vec![address.clone()], identity, &Dialer::new(&config)?, &config)?;
        Ok(Remote { client: client.without_retries(), address: address.clone() })
    }

    pub fn namenode(member: &Member, identity: &Identity) -> Result<Remote> {
        Remote::new(NAMENODE, &member.address, identity, &member.config)
    }

    pub fn lifeline(member: &Member, identity: &Identity) -> Result<Remote> {
        Remote::new(NAMENODE, &member.lifeline, identity, &member.config)
    }

    pub fn controller(member: &Member, identity: &Identity) -> Result<Remote> {
        Remote::new(CONTROLLER, &member.controller, identity, &member.config)
    }

    pub fn on_one_connection(self) -> Remote {
        Remote { client: self.client.on_one_connection(), ..self }
    }

    pub async fn call<R: Message + Default>(
        &self,
        method: &'static str,
        request: &impl Message,
        limit: Duration,
    ) -> Result<R, Failure> {
        let silent = |_| Failure::Silent(self.address.clone(), limit);
        Ok(timeout(limit, self.client.call(method, request)).await.map_err(silent)??)
    }

    pub async fn report(&self, limit: Duration) -> Result<Report, Failure> {
        let ServiceStatus { state, is_ready, why_not } = self.call("getServiceStatus", &(), limit).await?;
        let role = match state {
            1 => Role::Active,
            2 => Role::Standby,
            3 => Role::Observer,
            _ => return Err(Failure::Starting),
        };
        Ok(Report { role, unready: (!is_ready).then(|| why_not.replace('\n', " ").trim().into()) })
    }

    /// Fails unless the NameNode is healthy. Only a superuser may ask.
    pub async fn examine(&self, limit: Duration) -> Result<Report, Failure> {
        let report = self.report(limit).await?;
        self.call::<()>("monitorHealth", &(), limit).await.map(|()| report)
    }

    pub async fn promote(&self, by: By, limit: Duration) -> Result<(), Failure> {
        self.call("transitionToActive", &Transition { origin: Origin { source: by as i32 } }, limit).await
    }

    /// An observer refuses a controller's request, and is as far from active as a standby.
    pub async fn demote(&self, by: By, limit: Duration) -> Result<(), Failure> {
        match self.call("transitionToStandby", &Transition { origin: Origin { source: by as i32 } }, limit).await {
            Err(it) if it.is_an_answer() && self.report(limit).await.is_ok_and(|it| it.role == Role::Observer) => {
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// Hadoop reads the number as signed, and one that is not positive as "no longer".
    pub async fn cede(&self, time: Option<Duration>, limit: Duration) -> Result<(), Failure> {
        let millis = time.map_or(-1, |time| time.as_millis().try_into().unwrap_or(i32::MAX));
        self.call("cedeActive", &Cede { millis: millis.cast_unsigned() }, limit).await
    }
}
