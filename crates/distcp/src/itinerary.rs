//! What a run needs of the host where it was typed, if it is to go on somewhere else.

use std::collections::BTreeSet;
use std::num::NonZeroU64;

use copy::Crew;
use hadoop::{Config, Identity};
use serde::{Deserialize, Serialize};
use store::Credentials;

use crate::exit::{Code, Result};
use crate::file_systems::FileSystems;
use crate::filters::Filters;
use crate::{Arguments, options, sources};

const HAD_TARGET: &str = "had a target";
const COMMITTING: &str = "committing";

/// It is settled once, so that a run which is begun again decides as the first try did.
#[derive(Serialize, Deserialize)]
pub struct Itinerary {
    /// These two may have come from local files. A diff has no globs.
    pub(crate) globs: Vec<String>,
    pub(crate) filters: Filters,
    /// In the names of its staging, and of the work directory of `-atomic`.
    pub(crate) nonce: u32,
}

pub struct Departure {
    pub itinerary: Itinerary,
    pub config: Config,
    pub identity: store::Result<Identity>,
    /// The tops of the file systems that it uses.
    pub roots: Vec<String>,
    pub title: String,
    pub maps: usize,
    pub queue: Option<String>,
    pub rate_of_a_map: Option<NonZeroU64>,
}

/// A run that has arrived.
pub struct Aboard {
    pub itinerary: Itinerary,
    pub config: Config,
    pub crew: Crew,
}

pub(crate) fn nonce() -> u32 {
    uuid::Uuid::new_v4().as_fields().0
}

impl Aboard {
    /// Comes before the first change. Where things land depends on whether the target was there.
    pub(crate) async fn begin(&self, has_target: bool) -> store::Result<()> {
        self.crew.note(HAD_TARGET, &has_target.to_string()).await
    }

    /// Nothing unless an earlier master has begun, and may have done any of the work.
    pub(crate) fn had_target(&self) -> Option<bool> {
        self.crew.recall(HAD_TARGET)?.parse().ok()
    }

    pub(crate) async fn begin_to_commit(&self) -> store::Result<()> {
        self.crew.note(COMMITTING, "").await
    }

    pub(crate) fn may_have_committed(&self) -> bool {
        self.crew.recall(COMMITTING).is_some()
    }
}

impl Departure {
    /// Finds the mistakes that need no listing.
    pub async fn plan(arguments: &Arguments) -> Result<Departure> {
        let mut config = arguments.config()?;
        config.fill_from(&config.sibling("mapred-site.xml")?);
        let systems = FileSystems::new(config.clone(), arguments.generic.token_files.clone());
        let (globs, filters) = (sources::globs(arguments, &systems).await?, Filters::load(arguments, &systems).await?);
        let target = systems.uri(&arguments.target)?;
        let others = ["log", "xtrack", "tmp"].into_iter().filter_map(|flag| arguments.value(flag));
        let mut roots = BTreeSet::new();
        for text in globs.iter().map(String::as_str).chain(others).chain([&*arguments.target]) {
            let uri = systems.start_of(text)?.0;
            if uri.is_local() {
                return Err(
                    Code::Invalid.because(format_args!("{text} is on this host, which YARN's are not; leave out --on"))
                );
            }
            roots.insert(format!("{}/", uri.root));
        }
        Ok(Departure {
            itinerary: Itinerary { globs, filters, nonce: nonce() },
            identity: systems.identity(&config).map_err(Into::into),
            roots: roots.into_iter().collect(),
            title: format!("howdah distcp to {target}"),
            maps: options::maps(arguments),
            queue: config.get("mapreduce.job.queuename")?.or(config.get("mapred.job.queue.name")?),
            rate_of_a_map: options::rate_of_a_map(arguments, &config)?.and_then(options::whole_bytes),
            config,
        })
    }
}
