//! The ingests of `howdah.toml` under `howdah serve`.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use copy::CancellationToken;
use futures_util::future::join_all;
use ingest::{Ingest, Settings};
use server::{Service, ShownIngest};
use store::{ErrorKind, Result};
use tokio::task::JoinHandle;

use super::Table;
use crate::exit::invalid;
use crate::jobs::Configuration;
use crate::side::Side;

const BETWEEN_STARTS: Duration = Duration::from_secs(5);

pub struct Planned {
    pub name: String,
    pub settings: Settings,
    /// An ingest is started anew when any of this changes.
    origin: (Table, BTreeMap<String, Side>),
}

#[derive(Default)]
pub struct Ingests(Vec<Kept>);

struct Kept {
    origin: (Table, BTreeMap<String, Side>),
    shown: ShownIngest,
    stop: CancellationToken,
    task: JoinHandle<()>,
}

/// Finds every mistake that can be found without a cluster.
pub fn plan(configuration: &Configuration) -> Result<Vec<Planned>> {
    let (clusters, mut directories) = (&configuration.clusters, HashSet::new());
    let mut one = |name: &String, table: &Table| {
        if configuration.position(name).is_ok() {
            return Err(invalid("a job has its name; rename one"));
        }
        if let Some(shared) =
            table.directories().find(|it| !directories.insert(it.canonicalize().unwrap_or(it.to_path_buf())))
        {
            return Err(invalid(format!(
                "{} is named twice; give each ingest directories of its own",
                shared.display()
            )));
        }
        let settings = table.settings(clusters, &Side::default())?;
        settings.check().map(|()| Planned { name: name.clone(), settings, origin: (table.clone(), clusters.sides()) })
    };
    let in_file =
        |name: &str, error: store::Error| invalid(format!("ingest {name:?}: {error}")).at(configuration.file.display());
    let all = configuration.ingests.iter().map(|(name, table)| one(name, table).map_err(|error| in_file(name, error)));
    let all = all.collect::<Result<Vec<_>>>()?;
    for (own, spool) in all.iter().filter_map(|it| Some((&it.name, it.settings.spool.as_ref()?))) {
        for Planned { name, settings, .. } in all.iter().filter(|other| other.name != *own) {
            if spool.would_take_from(&store::on_this_host(settings.data.as_os_str())?.path)? {
                return Err(in_file(name, invalid(format!("its data directory is in the spool of {own:?}; move it"))));
            }
        }
    }
    Ok(all)
}

impl Ingests {
    /// Stops those that have changed or left, and starts the new. One that fails is started again and again; if the
    /// configuration is why it does not start, that is also returned.
    pub async fn adopt(&mut self, planned: Vec<Planned>, service: &Service, stop: &CancellationToken) -> Result<()> {
        let is_same = |kept: &Kept, new: &Planned| kept.shown.name == new.name && kept.origin == new.origin;
        Ingests(self.0.extract_if(.., |kept| !planned.iter().any(|new| is_same(kept, new))).collect()).end().await;
        let mut outcome = Ok(());
        for new in planned {
            if self.0.iter().any(|kept| is_same(kept, &new)) {
                continue;
            }
            let (Planned { name, settings, origin }, stop) = (new, stop.child_token());
            let (shown, first) = (ShownIngest::new(name, settings.data.clone()), Ingest::start(settings.clone()).await);
            if let Some(error) =
                first.as_ref().err().filter(|it| matches!(it.kind, ErrorKind::Invalid | ErrorKind::Refused))
            {
                outcome = outcome.and(Err(error.clone()));
            }
            let task = tokio::spawn(keep_running(first, settings, shown.clone(), stop.clone()));
            self.0.push(Kept { origin, shown, stop, task });
        }
        self.0.sort_by(|a, b| a.shown.name.cmp(&b.shown.name));
        service.show_ingests(self.0.iter().map(|kept| kept.shown.clone()).collect());
        outcome
    }

    pub async fn end(self) {
        self.0.iter().for_each(|kept| kept.stop.cancel());
        join_all(self.0.into_iter().map(|kept| kept.task)).await;
    }
}

async fn keep_running(mut started: Result<Ingest>, settings: Settings, shown: ShownIngest, stop: CancellationToken) {
    loop {
        let ended = match started {
            Ok(ingest) => {
                shown.set_failure(None);
                ingest.run(&stop).await.map(drop)
            }
            Err(error) => Err(error),
        };
        if let Err(error) = ended
            && shown.set_failure(Some(error.to_string()))
        {
            tracing::error!("ingest {} does not run: {error}", shown.name);
        }
        if stop.run_until_cancelled(tokio::time::sleep(BETWEEN_STARTS)).await.is_none() {
            return;
        }
        started = Ingest::start(settings.clone()).await;
    }
}
