//! `howdah serve`, and the commands that ask it or steer it.

mod hbase;
mod namenode;
mod on_alert;
pub mod pause;
mod plan;
mod settings;
pub mod status;
mod work;

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;

use copy::Bandwidth;
use jiff::Timestamp;
use serde_json::json;
use server::web::Web;
use server::{Home, Plan, Service};
pub use settings::Serving;
use store::Result;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::exit::{Exit, system};
use crate::interrupt;
use crate::jobs::{Configuration, JobsFile};
use crate::points::{invalid, say};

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
}

/// Finds every mistake that can be found without a cluster.
pub fn validate(configuration: &Configuration) -> Result<()> {
    Loaded::new(configuration, None, &Bandwidth::default()).map(drop)
}

pub async fn run(arguments: Arguments, as_json: bool) -> Result<Exit> {
    let (stop, mut hangups) = (interrupt::listen()?, signal(SignalKind::hangup()).map_err(system)?);
    let (listen, bandwidth) = (arguments.listen.as_ref(), Bandwidth::new(None));
    let Loaded { file, home, web, plan } = Loaded::new(&arguments.jobs.all()?, listen, &bandwidth)?;
    if arguments.dry_run {
        return status::print_next_runs(&plan, &home, as_json).await.map(|()| Exit::Done);
    }
    let (web, jobs) = (Web::bind(&web).await?, crate::summary::count(plan.jobs.len() as u64, "job", "jobs"));
    let service = Service::start(home.clone(), plan, bandwidth.clone(), Arc::new(Timestamp::now), stop).await?;
    tokio::spawn(hand_memory_back());
    let url = web.url();
    // Nobody need be reading.
    let _ = say(if as_json { json!({ "url": url }).to_string() } else { format!("serving {jobs}; see {url}") });
    let load = || {
        let loaded = Loaded::new(&Configuration::read(&file)?, listen, &bandwidth)?;
        if loaded.home != home {
            return Err(invalid("its `state` has changed, and that takes a restart").at(file.display()));
        }
        web.reload(&loaded.web).map(|()| loaded.plan)
    };
    tokio::select! {
        () = service.ended() => Ok(Exit::Done),
        _ = web.serve(service.clone()) => Ok(Exit::Failed),
        never = keep_reloading(&service, &mut hangups, load) => match never {},
    }
}

/// The allocator returns free pages to the system only while it is in use, and the service is mostly idle.
async fn hand_memory_back() -> Infallible {
    loop {
        tokio::time::sleep(std::time::Duration::from_secs(5)).await;
        mimalloc::collect(true);
    }
}

async fn keep_reloading(service: &Service, hangups: &mut Signal, load: impl Fn() -> Result<Plan>) -> Infallible {
    loop {
        hangups.recv().await;
        match load() {
            Ok(plan) => {
                service.reload(plan).await;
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
        Ok(Loaded { file: file.clone(), home: serve.home(file), web, plan: plan::of(configuration, bandwidth)? })
    }
}
