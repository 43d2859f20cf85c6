//! Submitting an application, and asking after it.

use std::time::Duration;

use hadoop::writable::{put_bytes, put_count};
use hadoop::{Backoff, Config, Dialer, Identity, Token, rpc};
use store::{Error, ErrorKind, Result};

use crate::managers::{self, FOR_CLIENTS, PRINCIPAL_KEY};
use crate::messages::*;
use crate::{Launch, failed};

const SERVICE: rpc::Service = rpc::Service {
    protocol: "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB",
    version: 1,
    principal_key: PRINCIPAL_KEY,
};
/// The ResourceManager's own limit may be lower. Failures that are older than an hour do not count.
const MOST_ATTEMPTS: i32 = 4;
const FAILURES_COUNT_FOR: i64 = 3_600_000;
const KIND: &str = "HOWDAH";
/// What a ResourceManager needs in order to renew a token at a nameservice that it does not know.
const FOR_RENEWAL: [&str; 5] = [
    "dfs.ha.namenodes.",
    "dfs.namenode.rpc-address.",
    "dfs.client.failover.proxy.provider.",
    "hadoop.rpc.protection",
    "hadoop.security.key.provider.path",
];

pub struct Client(rpc::Client);

pub struct Submission<'a> {
    pub application: ApplicationId,
    pub name: String,
    pub queue: Option<String>,
    pub launch: &'a Launch,
    pub command: &'a str,
    /// The ResourceManager renews these, and refuses the application if it cannot.
    pub tokens: Vec<Token>,
    pub owns_tokens: bool,
    /// The configurations of the tokens' clusters, its own first, if it may not know them all.
    pub clusters: &'a [Config],
}

impl Client {
    pub fn new(config: &Config, identity: &Identity) -> Result<Client> {
        let addresses = managers::addresses(config, FOR_CLIENTS)?;
        Ok(Client(rpc::Client::new(SERVICE, addresses, identity, &Dialer::new(config)?, config)?))
    }

    pub async fn new_application(&self) -> Result<ApplicationId> {
        Ok(self.0.call::<_, About>("getNewApplication", &Empty {}).await.map_err(failed)?.application)
    }

    /// Returns once it is accepted or refused. One that was not yet stored is lost in a failover, and is sent again.
    pub async fn submit(&self, submission: Submission<'_>) -> Result<Report> {
        let Submission { application, name, queue, launch, command, tokens, owns_tokens, clusters } = submission;
        let tokens_configuration = (!clusters.is_empty()).then(|| for_renewal(clusters)).transpose()?;
        let context = SubmissionContext {
            application: application.clone(),
            name,
            queue,
            master: LaunchContext { tokens_configuration, ..launch.context(command, &tokens) },
            cancels_tokens: owns_tokens,
            most_attempts: MOST_ATTEMPTS,
            resource: launch.resource.clone(),
            kind: KIND.into(),
            failures_count_for: FAILURES_COUNT_FOR,
        };
        let (request, mut backoff, mut report) = (SubmitRequest { context }, pauses(Duration::MAX), None);
        loop {
            if report.is_none() {
                let Empty {} = self.0.call("submitApplication", &request).await.map_err(failed)?;
            }
            report = self.report(&application).await?;
            match report.take_if(|it| !matches!(it.state(), State::New | State::NewSaving | State::Submitted)) {
                Some(report) => return Ok(report),
                None => _ = backoff.wait().await,
            }
        }
    }

    /// Nothing if the ResourceManager has forgotten it, or never knew it.
    pub async fn report(&self, application: &ApplicationId) -> Result<Option<Report>> {
        match self.0.call::<_, ReportReply>("getApplicationReport", &About { application: application.clone() }).await {
            Err(error) if error.is("ApplicationNotFoundException") => Ok(None),
            reply => reply.map(|it| Some(it.report)).map_err(failed),
        }
    }

    pub async fn kill(&self, application: &ApplicationId) -> Result<()> {
        let (request, mut backoff) = (About { application: application.clone() }, pauses(Duration::from_secs(60)));
        while !self.0.call::<_, Completion>("forceKillApplication", &request).await.map_err(failed)?.is_complete {
            if !backoff.wait().await {
                return Err(Error::new(ErrorKind::Unavailable, "it has not ended; use `yarn application -kill`")
                    .at(application));
            }
        }
        Ok(())
    }
}

impl Report {
    pub fn has_ended(&self) -> bool {
        matches!(self.state(), State::Finished | State::Failed | State::Killed)
    }

    pub fn is_howdahs(&self) -> bool {
        self.kind.eq_ignore_ascii_case(KIND)
    }

    /// A ResourceManager cannot even read a token whose owner is of a realm that it has no rule for.
    pub fn is_refused_for_a_token(&self) -> bool {
        let is_the_cause = |words: &&str| self.diagnostics.contains(words);
        self.state() == State::Failed && ["Failed to renew token", "NoMatchingRule"].iter().any(is_the_cause)
    }

    /// Where its master listens.
    pub fn master(&self) -> Option<(&str, u16)> {
        Some((&*self.host, self.port.try_into().ok().filter(|port| *port > 0 && self.state() == State::Running)?))
    }
}

pub(crate) fn pauses(patience: Duration) -> Backoff {
    Backoff::new(Duration::from_millis(10), Duration::from_millis(500), patience)
}

/// A `Configuration` as a `Writable`. It takes the place of all of the ResourceManager's own.
fn for_renewal(clusters: &[Config]) -> Result<Vec<u8>> {
    let (mut settings, mut nameservices) = (std::collections::BTreeMap::new(), Vec::new());
    for config in clusters {
        nameservices.extend(config.list("dfs.nameservices")?);
        for key in FOR_RENEWAL.iter().flat_map(|prefix| config.keys_with_prefix(prefix)) {
            settings.entry(key).or_insert(config.get(key)?.unwrap_or_default());
        }
    }
    let fixed = [("hadoop.security.authentication", "kerberos"), ("dfs.namenode.kerberos.principal.pattern", "*")];
    settings.extend(fixed.map(|(key, value)| (key, value.to_owned())));
    settings.insert("dfs.nameservices", nameservices.join(","));
    let (mut writable, no_sources) = (Vec::new(), (-1i32).to_be_bytes());
    put_count(&mut writable, settings.len());
    for (key, value) in settings {
        [key, &value].iter().for_each(|text| put_bytes(&mut writable, text.as_bytes()));
        writable.extend(no_sources);
    }
    Ok(writable)
}
