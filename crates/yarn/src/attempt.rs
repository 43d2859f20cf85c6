//! An ApplicationMaster's calls to the ResourceManager, across its restarts and failovers.

use std::time::Duration;

use hadoop::{Config, Dialer, Identity, Token, rpc};
use prost::Message;
use store::{Error, ErrorKind, Result};

use crate::client::pauses;
use crate::failed;
use crate::managers::{self, FOR_MASTERS, PRINCIPAL_KEY};
use crate::messages::*;

const SERVICE: rpc::Service = rpc::Service {
    protocol: "org.apache.hadoop.yarn.api.ApplicationMasterProtocolPB",
    version: 1,
    principal_key: PRINCIPAL_KEY,
};
const OWN_TOKEN: &str = "YARN_AM_RM_TOKEN";
const NOT_REGISTERED: &str = "ApplicationMasterNotRegisteredException";

pub struct Attempt {
    pub(crate) config: Config,
    pub(crate) identity: Identity,
    scheduler: rpc::Client,
    registration: RegisterRequest,
    response_id: i32,
    /// A ResourceManager that has restarted has forgotten what was asked for.
    pub(crate) must_ask: bool,
}

impl Attempt {
    /// For the master's own process. Clients will find it at this host and port.
    pub async fn register(config: &Config, identity: &Identity, host: &str, port: u16) -> Result<Attempt> {
        let file = std::env::var_os("HADOOP_TOKEN_FILE_LOCATION").unwrap_or_default();
        let tokens = hadoop::small_file::read(file).and_then(|bytes| Token::read_all(&bytes)).unwrap_or_default();
        let lacking = || Error::new(ErrorKind::Invalid, "this is no master's container; use --on yarn");
        let token = tokens.into_iter().find(|token| token.kind == OWN_TOKEN).ok_or_else(lacking)?;
        let (scheduler, registration) =
            (scheduler(config, identity, token)?, RegisterRequest { host: host.into(), port: port.into() });
        let (config, identity) = (config.clone(), identity.clone());
        let mut attempt = Attempt { config, identity, scheduler, registration, response_id: 0, must_ask: true };
        attempt.announce().await.map(|()| attempt)
    }

    async fn announce(&mut self) -> Result<()> {
        (self.response_id, self.must_ask) = (0, true);
        match self.call("registerApplicationMaster", &self.registration).await? {
            // The answer to an earlier try was lost.
            Err(error) if error.to_string().contains("already registered") => Ok(()),
            answer => answer.map(|Empty {}| ()).map_err(failed),
        }
    }

    /// Fails once this attempt is no longer the application's.
    pub(crate) async fn allocate(&mut self, request: AllocateRequest) -> Result<AllocateReply> {
        let request = AllocateRequest { response_id: self.response_id, ..request };
        let mut reply: AllocateReply = match self.call("allocate", &request).await? {
            Err(error) if error.is(NOT_REGISTERED) => return self.announce().await.map(|()| AllocateReply::default()),
            reply => reply.map_err(failed)?,
        };
        self.response_id = reply.response_id;
        if let Some(token) = reply.next_token.take() {
            self.scheduler = scheduler(&self.config, &self.identity, token)?;
        }
        Ok(reply)
    }

    /// Returns once the ResourceManager has stored the outcome, and will start no other attempt.
    pub async fn finish(mut self, status: FinalStatus, diagnostics: String) -> Result<()> {
        let (request, mut backoff) = (FinishRequest { diagnostics, status: status.into() }, pauses(Duration::MAX));
        loop {
            match self.call::<Completion>("finishApplicationMaster", &request).await? {
                Err(error) if error.is(NOT_REGISTERED) => self.announce().await?,
                Ok(Completion { is_complete: false }) => _ = backoff.wait().await,
                ended => return ended.map(drop).map_err(failed),
            }
        }
    }

    /// The work goes on meanwhile, so it waits for a ResourceManager as long as Hadoop's own masters do.
    async fn call<R: Message + Default>(
        &self,
        method: &'static str,
        request: &impl Message,
    ) -> Result<Result<R, rpc::Error>> {
        let patience = self.config.timeout("yarn.resourcemanager.connect.max-wait.ms", Duration::from_mins(15))?;
        let mut backoff = pauses(patience);
        loop {
            match self.scheduler.call(method, request).await {
                Err(rpc::Error::Unreachable { .. }) if backoff.wait().await => {}
                answer => return Ok(answer),
            }
        }
    }
}

fn scheduler(config: &Config, identity: &Identity, token: Token) -> Result<rpc::Client> {
    let addresses = managers::addresses(config, FOR_MASTERS)?;
    Ok(rpc::Client::with_token(SERVICE, addresses, identity, token, &Dialer::new(config)?, config)?)
}
