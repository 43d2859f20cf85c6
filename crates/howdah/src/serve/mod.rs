//! `howdah serve`, and the commands that ask it or steer it.

mod hbase;
mod namenode;
mod on_alert;
pub mod on_yarn;
pub mod pause;
mod plan;
mod settings;
pub mod status;
mod tables;
mod work;

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;

use copy::{Bandwidth, CancellationToken};
use jiff::Timestamp;
use serde_json::json;
use server::web::Web;
use server::{Home, Plan, Service};
pub use settings::Serving;
use store::Result;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::exit::{Exit, invalid, system};
use crate::ingest::served::{self, Ingests, Planned};
use crate::interrupt;
use crate::jobs::{Configuration, JobsFile};
use crate::stdout::say_either;

#[derive(clap::Args)]
pub struct Arguments {
    /// Serve the status page and the metrics here [default: the file's `listen`, or 127.0.0.1:9877]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,

    /// Show when each job would next run, and run nothing
    #[arg(short = 'n', long)]
    dry_run: bool,

    #[command(flatten)]
    jobs: JobsFile,
}

/// All that the file says.
struct Loaded {
    file: PathBuf,
    home: Home,
    web: server::web::Settings,
    plan: Plan,
    ingests: Vec<Planned>,
}

/// Finds every mistake that can be found without a cluster.
pub fn validate(configuration: &Configuration) -> Result<()> {
    Loaded::new(configuration, None, &Bandwidth::default()).map(drop)
}

pub async fn run(arguments: Arguments, as_json: bool) -> Result<Exit> {
    let (stop, mut hangups) = (interrupt::listen()?, signal(SignalKind::hangup()).map_err(system)?);
    let (listen, bandwidth) = (arguments.listen.as_ref(), Bandwidth::new(None));
    let Loaded { file, home, web, plan, ingests: planned } = Loaded::new(&arguments.jobs.all()?, listen, &bandwidth)?;
    if arguments.dry_run {
        return status::print_next_runs(&plan, &home, as_json).await.map(|()| Exit::Done);
    }
    let (web, jobs) = (Web::bind(&web).await?, crate::words::count(plan.jobs.len() as u64, "job", "jobs"));
    let service = Service::start(home.clone(), plan, bandwidth.clone(), Arc::new(Timestamp::now), stop.clone()).await?;
    let jobs = match planned.len() {
        0 => jobs,
        ingests => format!("{jobs} and {}", crate::words::count(ingests as u64, "ingest", "ingests")),
    };
    let mut ingests = Ingests::default();
    if let Err(error) = ingests.adopt(planned, &service, &stop).await {
        stop.cancel();
        tokio::join!(service.ended(), ingests.end());
        return Err(error);
    }
    tokio::spawn(hand_memory_back());
    let url = web.url();
    // Nobody need be reading.
    let _ = say_either(as_json, json!({ "url": url }), format!("serving {jobs}; see {url}"));
    let load = || {
        let loaded = Loaded::new(&Configuration::read(&file)?, listen, &bandwidth)?;
        if loaded.home != home {
            return Err(invalid("its `state` has changed, and that takes a restart").at(file.display()));
        }
        web.reload(&loaded.web).map(|()| (loaded.plan, loaded.ingests))
    };
    let served = async {
        keep_reloading(&service, &mut ingests, &mut hangups, &stop, load).await;
        tokio::join!(service.ended(), ingests.end());
    };
    tokio::select! {
        () = served => Ok(Exit::Done),
        _ = web.serve(service.clone()) => Ok(Exit::Failed),
    }
}

/// The allocator returns free pages to the system only while it is in use, and the service is mostly idle.
async fn hand_memory_back() -> Infallible {
    loop {
        tokio::time::sleep(std::time::Duration::from_secs(5)).await;
        mimalloc::collect(true);
    }
}

async fn keep_reloading(
    service: &Service,
    ingests: &mut Ingests,
    hangups: &mut Signal,
    stop: &CancellationToken,
    load: impl Fn() -> Result<(Plan, Vec<Planned>)>,
) {
    while stop.run_until_cancelled(hangups.recv()).await.is_some() {
        match load() {
            Ok((plan, planned)) => {
                service.reload(plan).await;
                // One that does not start says why, in the log and on the page.
                let _ = ingests.adopt(planned, service, stop).await;
                tracing::info!("the configuration is reloaded");
            }
            Err(error) => {
                tracing::error!("the old configuration stays: {error}");
                service.refuse_reload(&error);
            }
        }
    }
}

impl Loaded {
    fn new(configuration: &Configuration, listen: Option<&String>, bandwidth: &Bandwidth) -> Result<Loaded> {
        let Configuration { file, serve, .. } = configuration;
        let web = serve.web(listen).map_err(|error| invalid(error).at(file.display()))?;
        web.check()?;
        let (plan, ingests) = (plan::of(configuration, bandwidth)?, served::plan(configuration)?);
        Ok(Loaded { file: file.clone(), home: serve.home(file), web, plan, ingests })
    }
}
