//! A job whose backups are applications on YARN. The master does what the service would have done itself.

use std::ffi::OsString;
use std::num::NonZeroU64;
use std::sync::Arc;

use async_trait::async_trait;
use backup::Watch;
use copy::Bandwidth;
use server::{Following, Outcome, Point, Work};
use store::{Error, ErrorKind, Result};

use super::plan;
use crate::exit::{Exit, invalid};
use crate::jobs::{JobsFile, Named};
use crate::on_yarn::{Placement, Trip};
use crate::stdout::say;
use crate::watch::watch;

pub struct YarnWork {
    pub named: Arc<Named>,
    pub bandwidth: Bandwidth,
    /// Does all but the backups.
    pub here: Arc<dyn Work>,
}

/// Of the master's command.
#[derive(clap::Args)]
pub struct Arguments {
    job: String,
    #[arg(action = clap::ArgAction::Set)]
    prunes: bool,
    rate: u64,
}

pub async fn run(Arguments { job, prunes, rate }: Arguments) -> Result<Exit> {
    let named = JobsFile::default().find(&job)?;
    let work = plan::work(&named, named.file.as_deref().unwrap_or("".as_ref()), &Bandwidth::new(NonZeroU64::new(rate)));
    let outcome = watch(|watch| async move { work.back_up(prunes, &watch).await }).await?.unwrap_or_else(Outcome::from);
    say(serde_json::json!(outcome)).map(|()| outcome.error.as_ref().map_or(Exit::Done, Exit::of_error))
}

#[async_trait]
impl Work for YarnWork {
    async fn back_up(&self, prunes: bool, watch: &Watch) -> Result<Outcome> {
        let trip = self.named.trip_of_a_run(&Placement::default(), &Default::default())?;
        let (trip, name) = (trip.ok_or_else(|| invalid("it has no source to back up; add one"))?, &self.named.name);
        let rate = self.bandwidth.rate().map_or(0, u64::from).to_string();
        let words = ["howdah", "served-run", name, &prunes.to_string(), &rate].map(OsString::from).into();
        let (mut report, log) = (Vec::new(), |line: &str| tracing::info!("{name}: {}", line.trim()));
        let code = Trip { words, ..trip }.go_with(watch, &mut report, &log).await?;
        let untold =
            |_| Error::new(ErrorKind::Other, format!("its master ended with code {code} and no report; see the log"));
        serde_json::from_slice(&report).map_err(untold)
    }

    async fn drill(&self, watch: &Watch) -> Result<Outcome> {
        self.here.drill(watch).await
    }

    async fn prune(&self, watch: &Watch) -> Result<Outcome> {
        self.here.prune(watch).await
    }

    async fn follow(&self, watch: &Watch, tell: &(dyn Fn(Following) + Sync)) -> Result<()> {
        self.here.follow(watch, tell).await
    }

    async fn points(&self) -> Result<Vec<Point>> {
        self.here.points().await
    }

    async fn first_present(&self, paths: &[String]) -> Result<Option<usize>> {
        self.here.first_present(paths).await
    }
}
