//! Stages an application and submits it.

use std::collections::BTreeMap;
use std::fs::File;

use copy::{CancellationToken, unless_interrupted};
use hadoop::{Config, Dialer, Identity, Proof, Token};
use store::{Credentials, Result};
use yarn::{ApplicationId, Launch, Staging, Submission};

use super::follow::Application;
use super::luggage::{Luggage, Papers};
use super::packing::{Packing, Terms};
use super::passes::{self, Passes};
use super::{KEY, Leg, MASTERS_LUGGAGE, On, PROGRAM, Trip, WORKERS_LUGGAGE};
use crate::exit::{invalid, system};

/// The allocator would reserve a gigabyte of addresses at once, and NodeManagers count those.
pub const ENVIRONMENT: [(&str, &str); 1] = [("MIMALLOC_ARENA_RESERVE", "64MiB")];

struct Departure {
    trip: Trip,
    /// Each side's, with its YARN's.
    configs: [Config; 2],
    host_side: usize,
    login: (Config, Identity),
    staging_home: String,
    stores: [BTreeMap<String, String>; 2],
    tokens: [Vec<Token>; 2],
}

pub async fn run(trip: Trip, interrupt: &CancellationToken) -> Result<Application> {
    let mut passes = Passes::default();
    let departure = unless_interrupted(interrupt, Departure::prepare(trip, &mut passes)).await?;
    let all = departure.tokens[1 - departure.host_side].iter().chain(&departure.tokens[departure.host_side]);
    let (application, is_refused) = departure.submit(all.cloned().collect(), interrupt).await?;
    if is_refused || passes.has_unrenewable {
        tracing::warn!(
            "the ResourceManager cannot renew the other cluster's tokens; without a keytab, the run must end within their \
             first term, which is usually a day"
        );
    }
    if !is_refused {
        return Ok(application);
    }
    application.clean_up().await;
    let staged_at = passes::stores([&departure.staging_home].into_iter(), &departure.login)?;
    let own = passes.fetch(&staged_at, &departure.login, &yarn::renewer(&departure.login.0)?).await?;
    Ok(departure.submit(own, interrupt).await?.0)
}

impl Departure {
    async fn prepare(trip: Trip, passes: &mut Passes) -> Result<Departure> {
        let configs = [yarn::configure(trip.legs[0].config.clone())?, yarn::configure(trip.legs[1].config.clone())?];
        let host_side = match trip.berths.on {
            On::Yarn => usize::from(!yarn::is_configured(&configs[0]) && yarn::is_configured(&configs[1])),
            on => usize::from(on == On::TargetYarn),
        };
        let login = (configs[host_side].clone(), trip.legs[host_side].identity.clone()?);
        let (renewer, staging_home) = (yarn::renewer(&login.0)?, Staging::home(&login.0, login.1.user())?);
        let (mut stores, mut tokens) = <([BTreeMap<_, _>; 2], [Vec<_>; 2])>::default();
        for (side, leg) in trip.legs.iter().enumerate() {
            stores[side] = passes::stores(leg.stores().chain((side == host_side).then_some(&staging_home)), leg)?;
            let Ok(identity) = leg.identity.clone() else { continue };
            if identity.is_secure() && identity.keytab().is_none() && leg.stores().count() < leg.urls.len() {
                return Err(invalid("it takes no delegation token, so a run on YARN needs --keytab").at(&leg.urls[0]));
            }
            tokens[side] = passes.fetch(&stores[side], &(leg.config()?, identity), &renewer).await?;
        }
        Ok(Departure { trip, configs, host_side, login, staging_home, stores, tokens })
    }

    /// Also returns whether it was refused for one of the tokens.
    async fn submit(&self, tokens: Vec<Token>, interrupt: &CancellationToken) -> Result<(Application, bool)> {
        let (Departure { login, trip, .. }, key) = (self, crew::Key::generate().map_err(system)?);
        let client = yarn::Client::new(&login.0, &login.1)?;
        let id = unless_interrupted(interrupt, client.new_application()).await?;
        let (staging, dialer) = (Staging::of(&id, &self.staging_home, login)?, Dialer::new(&login.0)?);
        let application = Application { id, client, staging, dialer, key: Some(key.clone()) };
        unless_interrupted(interrupt, application.staging.make()).await?;
        let staged = async { tokio::join!(self.stage(&application, key), application.sweep_neighbours()).0 };
        let launch = match unless_interrupted(interrupt, staged).await {
            Ok(launch) => launch,
            Err(error) => {
                application.clean_up().await;
                return Err(error);
            }
        };
        let known = login.0.list("dfs.nameservices")?;
        let is_foreign =
            |token: &Token| token.service.strip_prefix("ha-hdfs:").is_some_and(|it| !known.contains(&it.into()));
        let clusters = [login.0.clone(), self.configs[1 - self.host_side].clone()];
        let submission = Submission {
            application: application.id.clone(),
            name: trip.title.clone(),
            queue: trip.berths.queue.clone(),
            launch: &launch,
            command: &format!("./{PROGRAM} container master"),
            owns_tokens: trip
                .legs
                .iter()
                .flat_map(|leg| &leg.identity)
                .all(|it| !matches!(it.proof(), Ok(Proof::Tokens))),
            clusters: if tokens.iter().any(is_foreign) { &clusters } else { &[] },
            tokens,
        };
        match application.client.submit(submission).await {
            Ok(report) => Ok((application, report.is_refused_for_a_token())),
            // It may have been accepted all the same, and then fails for want of its files.
            Err(error) => {
                application.clean_up().await;
                Err(error)
            }
        }
    }

    async fn stage(&self, Application { id, staging, .. }: &Application, key: crew::Key) -> Result<Launch> {
        // The file that was started may have been replaced since.
        let program = File::open("/proc/self/exe").map_err(system)?;
        let (masters, workers) = (self.pack(id, &key, true)?, self.pack(id, &key, false)?);
        let add = async |name: &str, bytes: Vec<u8>| staging.add(name, bytes.len() as u64, &bytes[..]).await;
        tokio::try_join!(
            staging.add(PROGRAM, program.metadata().map_err(system)?.len(), program),
            add(MASTERS_LUGGAGE, masters),
            add(WORKERS_LUGGAGE, workers),
            add(KEY, crew::encode(&key)),
        )?;
        Launch::new("master", &self.login.0, staging, &[PROGRAM, MASTERS_LUGGAGE], &ENVIRONMENT).await
    }

    fn pack(&self, application: &ApplicationId, key: &crew::Key, is_masters: bool) -> Result<Vec<u8>> {
        let (Trip { legs, berths, words, jobs_file, list, itinerary, .. }, mut packing) =
            (&self.trip, Packing::default());
        let relay = |side: usize| self.configs[side].get(Dialer::RELAY_KEY).ok().flatten();
        let mut carry = |side: usize, name| -> Result<_> {
            let takes_keytab = is_masters || legs[side].is_of_hbase();
            let terms =
                Terms { tokens: &self.tokens[side], takes_keytab, is_near: relay(side) == relay(self.host_side) };
            let carried = packing.add_leg(name, &legs[side], self.configs[side].clone(), terms)?;
            Ok(super::luggage::Carried { stores: self.stores[side].clone(), ..carried })
        };
        let papers = Papers {
            application: application.to_string(),
            key: key.clone(),
            words: words.clone(),
            typed_at: jiff::Timestamp::now().as_millisecond(),
            sides: [carry(0, "source")?, carry(1, "target")?],
            host_side: self.host_side,
            staging_home: self.staging_home.clone(),
            workers: berths.workers,
            worker_rate: berths.worker_rate,
            jobs_file: jobs_file
                .as_deref()
                .filter(|_| is_masters || legs.iter().any(Leg::is_of_hbase))
                .map(|file| packing.add_file(file))
                .transpose()?,
            list: list.as_ref().filter(|_| is_masters).map(|list| packing.add(list.clone())),
            itinerary: itinerary.as_ref().filter(|_| is_masters).map(crew::encode),
        };
        packing.add_variables(legs.iter().flat_map(|leg| &leg.urls));
        Ok(crew::encode(&Luggage { papers, files: packing.files, variables: packing.variables }))
    }
}
