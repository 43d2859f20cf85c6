//! Where a command runs, as options or as the keys of a job.

use std::num::{NonZeroU64, NonZeroUsize};

use serde::Deserialize;
use store::Result;

use crate::exit::invalid;
use crate::jobs::Job;
use crate::rate::parse_rate;

const USUAL_WORKERS: usize = 8;
const MOST_WORKERS: usize = 10_000;

#[derive(clap::ValueEnum, Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum On {
    /// The source's YARN if its configuration names one, and else the target's
    Yarn,
    SourceYarn,
    TargetYarn,
    /// This host, whatever the job says
    Here,
}

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "YARN")]
pub struct Placement {
    /// Where to run [default: here]
    #[arg(long, value_name = "WHERE", ignore_case = true)]
    pub on: Option<On>,

    /// How many containers do the work [default: 8]
    #[arg(long, value_name = "N")]
    pub workers: Option<NonZeroUsize>,

    /// The queue [default: the ResourceManager's choice]
    #[arg(long, value_name = "NAME")]
    pub queue: Option<String>,

    /// Let each worker read at most this much a second, such as 50MiB. --bandwidth is for all of them together
    #[arg(long, value_name = "SIZE")]
    pub worker_bandwidth: Option<String>,
}

/// A placement on YARN, with its defaults filled in.
pub struct Berths {
    pub on: On,
    pub workers: usize,
    pub queue: Option<String>,
    pub worker_rate: Option<NonZeroU64>,
}

impl TryFrom<String> for On {
    type Error = &'static str;

    fn try_from(text: String) -> Result<On, &'static str> {
        clap::ValueEnum::from_str(text.trim(), true).map_err(|_| "write yarn, source-yarn, target-yarn or here")
    }
}

impl Placement {
    pub fn or_that_of(&self, job: &Job) -> Placement {
        Placement {
            on: self.on.or(job.on),
            workers: self.workers.or(job.workers),
            queue: self.queue.clone().or(job.queue.clone()),
            worker_bandwidth: self.worker_bandwidth.clone().or(job.worker_bandwidth.clone()),
        }
    }

    /// Nothing if the command runs in this process, as it does in a master.
    pub fn berths(&self) -> Result<Option<Berths>> {
        let Placement { on, workers, queue, worker_bandwidth } = self.clone();
        let on = match on {
            None if workers.is_some() || queue.is_some() || worker_bandwidth.is_some() => {
                return Err(invalid(
                    "workers, their bandwidth and a queue are for YARN; add --on yarn, or on = \"yarn\"",
                ));
            }
            Some(on) if on != On::Here && super::cabin::get().is_none() => on,
            _ => return Ok(None),
        };
        let workers = workers.map_or(USUAL_WORKERS, usize::from);
        if workers > MOST_WORKERS {
            return Err(invalid(format!("{workers} workers are too many; ask for at most {MOST_WORKERS}")));
        }
        let worker_rate = worker_bandwidth.as_deref().map(parse_rate).transpose();
        let worker_rate = worker_rate.map_err(|cause| invalid(cause).at("--worker-bandwidth"))?;
        Ok(Some(Berths { on, workers, queue, worker_rate }))
    }
}
