//! `howdah ingest`, and the same as tables of `howdah.toml` under the service.

pub mod check;
pub mod served;
pub mod status;
mod table;

use std::fmt::Write;

use ingest::{Backlog, Ingest, Settings};
use serde_json::json;
use store::Result;

pub use self::table::Table;
use crate::exit::Exit;
use crate::jobs::{Job, JobsFile};
use crate::side::Side;
use crate::stdout::{say, say_either};
use crate::words::count;
use crate::{interrupt, log};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    table: Table,

    /// Check the options, show what would be done, and change nothing
    #[arg(short = 'n', long)]
    dry_run: bool,

    #[command(flatten)]
    jobs: JobsFile,

    #[command(flatten)]
    side: Side,
}

pub async fn run(Arguments { table, dry_run, jobs, side }: Arguments, as_json: bool) -> Result<Exit> {
    let clusters = jobs.with(Job::default())?;
    if table.only_detaches() {
        let dropped = ingest::detach(&table.data, &table.detached(&clusters, &side)?, dry_run)?;
        return tell_detached(&dropped, dry_run, as_json).map(|()| Exit::Done);
    }
    let settings = table.settings(&clusters, &side)?;
    if dry_run {
        return settings.check().and_then(|()| tell_plan(&settings, as_json)).map(|()| Exit::Done);
    }
    let (stop, is_in_memory) = (interrupt::listen()?, settings.is_in_memory);
    let ingest = Ingest::start(settings).await?;
    let mut ready = String::from("ready");
    ingest.listening().iter().for_each(|(name, address)| _ = write!(ready, "; {name} on {address}"));
    // Nobody need be reading.
    let _ = say_either(as_json, json!({ "listening": ingest.listening(), "memory": is_in_memory }), ready);
    for left in ingest.run(&stop).await?.destinations.iter().filter(|it| it.events + it.files > 0) {
        log::note(format_args!("{} will get {} at the next start", left.url, amounts(left.events, left.files)));
    }
    Ok(Exit::Done)
}

fn amounts(events: u64, files: u64) -> String {
    format!("{} and {}", count(events, "event", "events"), count(files, "file", "files"))
}

fn tell_detached(dropped: &[Backlog], is_dry_run: bool, as_json: bool) -> Result<()> {
    if as_json {
        return say(json!({ "exit_code": 0, "dry_run": is_dry_run, "detached": dropped }));
    }
    let verb = if is_dry_run { "would detach" } else { "detached" };
    dropped.iter().try_for_each(|it| say(format_args!("{verb} {}, dropping {}", it.url, amounts(it.events, it.files))))
}

fn tell_plan(Settings { listeners, spool, destinations, detach, .. }: &Settings, as_json: bool) -> Result<()> {
    let addresses = [("avro", listeners.avro), ("http", listeners.http), ("syslog", listeners.syslog)];
    let sources = addresses.iter().filter_map(|(name, address)| Some(format!("{name} on {}", (*address)?)));
    let sources = Vec::from_iter(sources.chain(spool.iter().map(|it| format!("files in {}", it.directory.display()))));
    let urls = Vec::from_iter(destinations.iter().map(|it| &*it.url));
    if as_json {
        return say(json!({ "exit_code": 0, "dry_run": true, "sources": sources, "to": urls, "detach": detach }));
    }
    say(format_args!("would take {} to {}", sources.join(", "), urls.join(", ")))?;
    detach.iter().try_for_each(|url| say(format_args!("would detach {url}")))
}
