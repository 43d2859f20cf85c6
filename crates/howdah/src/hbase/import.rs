//! `howdah hbase import`.

use std::time::Instant;

use hbase_archive::import::{self, CellTtl, Imported, Request, Source};
use jiff::tz::TimeZone;
use serde_json::json;
use store::Result;

use super::{location, range, tell, texts, watched};
use crate::exit::Exit;
use crate::jobs::{self, JobsFile, Named};
use crate::json::seconds;
use crate::on_yarn::{Placement, Trip, cabin};
use crate::rate::Rate;
use crate::side::Sides;
use crate::stdout::say;
use crate::words::count;

#[derive(clap::Args)]
pub struct Arguments {
    /// An archive (DEST/TABLE), one of its days or chunks, a directory that HBase's Export wrote, a tar.gz of one, or a job
    /// in howdah.toml
    #[arg(value_name = "SOURCE|JOB")]
    source: String,

    /// hbase://ZOOKEEPER_HOST:PORT/TABLE, or hbase:///TABLE with HBASE_CONF_DIR. It is created if it is missing
    table: String,

    /// Only the cells of this time and later, such as "2021-01-02 07:30"
    #[arg(long, value_name = "WHEN")]
    from: Option<String>,

    /// Only the cells from before this time
    #[arg(long, value_name = "WHEN")]
    to: Option<String>,

    /// The zone of --from and --to [default: the archive's, or UTC]
    #[arg(long = "zone", visible_alias = "tz", value_name = "ZONE")]
    tz: Option<String>,

    /// If the range has gaps or damaged files, write the rest. The exit code is still 1
    #[arg(long)]
    partial: bool,

    /// If cells have TTLs of their own that have run out: drop all such TTLs, or keep them and leave those cells unseen
    #[arg(long, value_name = "HOW", value_parser = ["drop", "keep"])]
    cell_ttl: Option<String>,

    #[command(flatten)]
    rate: Rate,

    /// Check the files and the table, and write nothing
    #[arg(short = 'n', long)]
    dry_run: bool,

    #[command(flatten)]
    jobs: JobsFile,
    #[command(flatten)]
    sides: Sides,
    #[command(flatten)]
    placement: Placement,
}

pub async fn run(arguments: Arguments, as_json: bool) -> Result<Exit> {
    let (request, began) = (arguments.request().await?, Instant::now());
    let (source, table, dry_run) =
        (request.source.place.to_string(), request.target.location.to_string(), request.dry_run);
    let done = watched(arguments.rate.limit(), |run| async move { import::run(&request, &run).await });
    let Imported { files, bytes, contents, is_created, is_held_back, failures, notes } = done.await?;
    let exit = if failures.is_empty() { Exit::Done } else { Exit::Failed };
    if as_json {
        let report = json!({
            "exit_code": exit as u8,
            "dry_run": dry_run,
            "source": source,
            "table": table,
            "seconds": seconds(began.elapsed()),
            "files": files,
            "bytes": bytes,
            "cells": contents.cells,
            "markers": contents.markers,
            "created": is_created,
            "notes": notes,
            "failures": texts(&failures),
        });
        return say(report).map(|()| exit);
    }
    tell(&notes, &failures);
    if is_held_back {
        return say("nothing is imported; narrow --from and --to, or add --partial to import the rest").map(|()| exit);
    }
    let (cells, files) = (count(contents.cells, "cell", "cells"), count(files, "file", "files"));
    let (verb, new) =
        (if dry_run { "dry run: would import" } else { "imported" }, if is_created { "the new table " } else { "" });
    say(format_args!("{verb} {cells} from {files} into {new}{table}")).map(|()| exit)
}

impl Arguments {
    fn named(&self) -> Result<Named> {
        let is_here =
            !self.source.contains(['/', ':']) && cabin::get().is_none() && std::path::Path::new(&self.source).exists();
        self.jobs.find(&format!("{}{}", if is_here { "./" } else { "" }, self.source))
    }

    pub fn trip(&self) -> Result<Option<Trip>> {
        let Some(berths) = self.placement.berths()?.filter(|_| !self.dry_run) else { return Ok(None) };
        let named = self.named()?;
        named
            .trip(
                "hbase import",
                berths,
                [&named.job.target, &self.table].map(std::slice::from_ref),
                &self.sides.each(),
            )
            .map(Some)
    }

    async fn request(&self) -> Result<Request> {
        let ([from, to], table) = (self.sides.each(), location(&self.table)?);
        super::refuse_keys(&self.sides.each())?;
        let named = self.named()?;
        let source = Source::open(named.archive_top(&from)?).await?;
        let zone = match (&self.tz, &source.archive) {
            (Some(name), _) => jobs::zone(Some(name))?,
            (None, archive) => archive.as_ref().map_or(TimeZone::UTC, |archive| archive.grid.zone.clone()),
        };
        let [from, to_time] = range([self.from.as_deref(), self.to.as_deref()], &zone)?;
        let cell_ttl = self
            .cell_ttl
            .as_ref()
            .map_or(CellTtl::Unsaid, |it| if it == "drop" { CellTtl::Drop } else { CellTtl::Keep });
        let (takes_a_part, dry_run) = (self.partial, self.dry_run);
        Ok(Request { source, target: named.table(table, &to)?, from, to: to_time, takes_a_part, cell_ttl, dry_run })
    }
}
