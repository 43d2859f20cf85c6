//! `howdah hbase export`.

use std::num::NonZeroU32;
use std::time::Instant;

use backup::when;
use bytesize::ByteSize;
use hbase_archive::export::{self, Exported, Request};
use hbase_archive::{Archive, Chunk, Length};
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use store::{Error, ErrorKind, Place, Result};

use super::{chunk_json, file_json, millis, range, refuse_keys, tell, texts, watched};
use crate::exit::{Exit, invalid};
use crate::jobs::{self, Job, JobsFile, Named, Source};
use crate::json::seconds;
use crate::on_yarn::{Placement, Trip};
use crate::rate::Rate;
use crate::side::Sides;
use crate::stdout::say;
use crate::words::count;

const USUAL_RECHECK: &str = "1d";

#[derive(clap::Args, Default)]
pub struct Arguments {
    /// A job in howdah.toml, or the table: hbase://ZOOKEEPER_HOST:PORT/TABLE, or hbase:///TABLE with HBASE_CONF_DIR
    #[arg(value_name = "JOB|TABLE")]
    first: String,

    /// The archive is DEST/TABLE
    #[arg(value_name = "DEST")]
    destination: Option<String>,

    #[command(flatten)]
    settings: Settings,

    /// Take no chunk that begins at or after this time [default: the end of the last closed chunk]
    #[arg(long, value_name = "WHEN")]
    to: Option<String>,

    /// Index the chunks that another job has left in DEST/TABLE. Their names are in the zone of --zone
    #[arg(long)]
    adopt: bool,

    #[command(flatten)]
    rate: Rate,

    /// Show what is due, and write nothing
    #[arg(short = 'n', long)]
    dry_run: bool,

    #[command(flatten)]
    jobs: JobsFile,
    #[command(flatten)]
    sides: Sides,
    #[command(flatten)]
    placement: Placement,
}

/// Options, and the keys of a job's `archive`.
#[derive(clap::Args, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Begin with the chunk that has this time, such as "2021-01-02 07:00", in the archive's zone [default: with the
    /// table's oldest cell]
    #[arg(long, value_name = "WHEN")]
    from: Option<String>,

    /// The length of a chunk, such as 15min or 1d [default: the archive's, or 1h]
    #[arg(long, value_name = "TIME")]
    chunk: Option<String>,

    /// The zone of the chunks' names, such as Asia/Kolkata [default: the archive's, or UTC]
    #[arg(long = "zone", visible_alias = "tz", value_name = "ZONE")]
    #[serde(rename = "zone", alias = "tz")]
    tz: Option<String>,

    /// Take only the newest N versions of a column in each chunk [default: all]
    #[arg(long, value_name = "N")]
    versions: Option<NonZeroU32>,

    /// Read this much of the archive's end again, and add the cells that came late; it may be 0 [default: 1d]
    #[arg(long, value_name = "TIME")]
    recheck: Option<String>,

    /// On a cluster with visibility labels, take the cells that this user is shown. A superuser is shown all
    #[arg(long)]
    #[serde(alias = "visible-only")]
    visible_only: bool,
}

impl Settings {
    fn or(self, other: Settings) -> Settings {
        let (from, chunk, tz) = (self.from.or(other.from), self.chunk.or(other.chunk), self.tz.or(other.tz));
        Settings {
            from,
            chunk,
            tz,
            versions: self.versions.or(other.versions),
            recheck: self.recheck.or(other.recheck),
            visible_only: self.visible_only || other.visible_only,
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        self.start(&self.zone()?.unwrap_or(TimeZone::UTC)).and(self.length()).and(self.recheck()).map(drop)
    }

    pub fn start(&self, zone: &TimeZone) -> Result<Option<i64>> {
        Ok(range([self.from.as_deref(), None], zone)?[0])
    }

    fn length(&self) -> Result<Option<Length>> {
        let length =
            |text: &str| Length::of(when::span(text)?).ok_or("write whole seconds, or whole months".to_owned());
        self.chunk.as_deref().map(length).transpose().map_err(|cause| invalid(cause).at("--chunk"))
    }

    fn zone(&self) -> Result<Option<TimeZone>> {
        self.tz.as_ref().map(|name| jobs::zone(Some(name))).transpose()
    }

    fn recheck(&self) -> Result<i64> {
        match self.recheck.as_deref().unwrap_or(USUAL_RECHECK).trim() {
            text if text.trim_end_matches(char::is_alphabetic) == "0" => Ok(0),
            text => when::length(text).map(millis).map_err(|cause| invalid(cause).at("--recheck")),
        }
    }
}

pub async fn run(arguments: Arguments, as_json: bool) -> Result<Exit> {
    let named = arguments.named()?;
    let (request, began) = (arguments.request(&named).await?, Instant::now());
    let (top, dry_run) = (request.top.to_string(), request.dry_run);
    let bandwidth = arguments.rate.or_that_of(&named.job)?;
    let done = watched(bandwidth, |run| async move { export::run(&request, &run).await }).await?;
    let failures = failures(&done);
    let exit = if failures.is_empty() { Exit::Done } else { Exit::Failed };
    if as_json {
        let report = json!({
            "exit_code": exit as u8,
            "dry_run": dry_run,
            "archive": top,
            "seconds": seconds(began.elapsed()),
            "cells": done.taken.iter().map(Chunk::cells).sum::<u64>(),
            "bytes": done.taken.iter().map(Chunk::bytes).sum::<u64>(),
            "passes": done.passes,
            "rechecked": done.rechecked,
            "adopted": done.adopted,
            "chunks": Vec::from_iter(done.taken.iter().map(|chunk| chunk_json(&done.grid, chunk))),
            "late": Vec::from_iter(done.late.iter().map(file_json)),
            "notes": done.notes,
            "failures": texts(&failures),
        });
        return say(report).map(|()| exit);
    }
    tell(&done.notes, &failures);
    say(format_args!("{}{top}: {}", if dry_run { "dry run: " } else { "" }, sentence(&done, dry_run))).map(|()| exit)
}

impl Arguments {
    fn named(&self) -> Result<Named> {
        match self.destination.clone() {
            Some(target) => {
                let (source, archive) = (Some(Source::One(self.first.clone())), Some(Settings::default()));
                self.jobs.with(Job { source, target, archive, ..Job::default() })
            }
            None if self.first.contains(['/', ':']) => Err(invalid("name a destination after the table")),
            None => self.jobs.find(&self.first),
        }
    }

    pub fn trip(&self) -> Result<Option<Trip>> {
        if self.dry_run { Ok(None) } else { self.named()?.trip_of_a_run(&self.placement, &self.sides.each()) }
    }

    /// Its times are in the archive's zone, so the archive is asked first.
    pub async fn request(&self, named: &Named) -> Result<Request> {
        let (request, destination) = self.untimed(named)?;
        let (around, own) = tokio::join!(Archive::find(&destination), Archive::find(&request.top));
        if around.is_ok_and(|it| it.is_some()) {
            return Err(destination.error(ErrorKind::Invalid, "it is an archive itself; name the directory above it"));
        }
        let settings = self.settings_for(named)?;
        let zone = settings.zone()?.or(own?.map(|archive| archive.grid.zone)).unwrap_or(TimeZone::UTC);
        let [from, to] = range([settings.from.as_deref(), self.to.as_deref()], &zone)?;
        Ok(Request { from, to, ..request })
    }

    /// With its destination. It logs in, and asks nobody else.
    pub(super) fn untimed(&self, named: &Named) -> Result<(Request, Place)> {
        let (table, settings, sides) = (named.archived_table()?.0, self.settings_for(named)?, self.sides.each());
        refuse_keys(&sides).and(named.check_archive())?;
        let (length, zone, recheck) = (settings.length()?, settings.zone()?, settings.recheck()?);
        let destination = named.resolve(&named.job.target, &sides[1])?;
        let request = Request {
            top: Archive::top_in(&destination, &table.table),
            source: named.table(table, &sides[0])?,
            from: None,
            to: None,
            length,
            zone: zone.map(|zone| zone.iana_name().unwrap_or("UTC").into()),
            versions: settings.versions,
            recheck,
            takes_what_is_visible: settings.visible_only,
            adopts: self.adopt,
            dry_run: self.dry_run,
        };
        Ok((request, destination))
    }

    fn settings_for(&self, named: &Named) -> Result<Settings> {
        Ok(self.settings.clone().or(named.archived_table()?.1.clone()))
    }
}

/// Incomplete chunks that follow each other are one failure.
pub fn failures(done: &Exported) -> Vec<Error> {
    let runs = done.taken.chunk_by(|a, b| a.lack == b.lack && a.span.end == b.span.start);
    let incomplete = runs.filter_map(|chunks| {
        let (lack, span) = (chunks[0].lack.as_ref()?, chunks[0].span.start..chunks[chunks.len() - 1].span.end);
        Some(Error::new(ErrorKind::Other, format!("{} is incomplete: {lack}", done.grid.describe(&span))))
    });
    incomplete.chain(done.failures.iter().cloned()).collect()
}

pub fn sentence(done: &Exported, dry_run: bool) -> String {
    let Exported { grid, taken, late, .. } = done;
    let chunks = |number| count(number, "chunk", "chunks");
    let (cells, bytes) = (taken.iter().map(Chunk::cells).sum(), ByteSize(taken.iter().map(Chunk::bytes).sum()));
    let amount =
        if dry_run { " due".into() } else { format!(" taken, with {} in {bytes},", count(cells, "cell", "cells")) };
    let new = taken.first().zip(taken.last()).map_or("no chunk is due".into(), |(first, last)| {
        format!("{}{amount} from {}", chunks(taken.len() as u64), grid.describe(&(first.span.start..last.span.end)))
    });
    let late = count(late.iter().map(|file| file.contents.cells).sum(), "late cell", "late cells");
    let again = if dry_run { "to read again".into() } else { format!("read again, with {late}") };
    let parts = [
        (done.adopted > 0)
            .then(|| format!("{} {}", chunks(done.adopted), if dry_run { "to adopt" } else { "adopted" })),
        Some(new),
        (done.rechecked > 0).then(|| format!("{} {again}", chunks(done.rechecked))),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join("; ")
}
