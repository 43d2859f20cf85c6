//! `howdah hbase`, and what the other commands do with an archive of an HBase table.

pub mod archived;
pub mod diff;
pub mod drill;
pub mod export;
mod import;
pub mod job;
pub mod list;
mod migrate;
pub mod prune;
mod site;
pub mod verify;

use backup::{Watch, when};
use copy::Bandwidth;
use hbase::Location;
use hbase_archive::{Chunk, Grid, Run, Span, timestamp};
use jiff::tz::TimeZone;
use serde_json::{Value, json};
use store::{Error, Result};

use crate::exit::{Exit, invalid};
use crate::log;
use crate::on_yarn::{Trip, cabin};
use crate::side::Side;
use crate::watch::watch;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Archive a table's cells in chunks of time, on any store
    Export(export::Arguments),
    /// Write a range of an archive to a table, or what HBase's Export has left
    Import(import::Arguments),
    /// Move a table to another cluster while it takes writes
    Migrate(migrate::Arguments),
}

impl Command {
    pub fn trip(&self) -> Result<Option<Trip>> {
        match self {
            Command::Export(arguments) => arguments.trip(),
            Command::Import(arguments) => arguments.trip(),
            Command::Migrate(arguments) => arguments.trip(),
        }
    }
}

pub async fn run(command: Command, as_json: bool) -> Result<Exit> {
    match command {
        Command::Export(arguments) => export::run(arguments, as_json).await,
        Command::Import(arguments) => import::run(arguments, as_json).await,
        Command::Migrate(arguments) => migrate::run(arguments, as_json).await,
    }
}

pub fn location(url: &str) -> Result<Location> {
    store::refuse_secret(url)?;
    Location::parse(url).map_err(|error| invalid(error).at(url.escape_debug()))
}

/// `--from` and `--to`, as HBase counts time. They may be typed that way too.
fn range(typed: [Option<&str>; 2], zone: &TimeZone) -> Result<[Option<i64>; 2]> {
    let now = cabin::now().to_zoned_datetime(zone.clone());
    let read = |text: &str| match text.trim().parse::<i64>() {
        Ok(millis @ (0 | 10_000_000_000..100_000_000_000_000)) => Ok(millis),
        _ => when::beginning(text, &now).map(|time| time.as_millisecond()),
    };
    let end = |at: usize| typed[at].map(read).transpose().map_err(|cause| invalid(cause).at(["--from", "--to"][at]));
    match [end(0)?, end(1)?] {
        [Some(from), Some(to)] if from >= to => {
            Err(invalid("--to must be after --from; a day alone stands for its start"))
        }
        both => Ok(both),
    }
}

/// A key that went unheeded would leave someone believing that the archive is encrypted.
fn refuse_keys(sides: &[Side]) -> Result<()> {
    for side in sides {
        if side.key_file.is_some() || side.access()?.as_of.is_some() {
            return Err(invalid("--key-file and --as-of are for repositories; have the store encrypt an archive"));
        }
    }
    Ok(())
}

fn millis(length: std::time::Duration) -> i64 {
    length.as_millis().try_into().unwrap_or(i64::MAX)
}

/// Shows the progress of the work, and lets a signal stop it.
async fn watched<T, F>(bandwidth: Bandwidth, work: impl FnOnce(Run) -> F) -> Result<T>
where
    T: Send + 'static,
    F: Future<Output = Result<T>> + Send + 'static,
{
    watch(|watch| work(run_of(&watch, bandwidth))).await?
}

pub fn run_of(watch: &Watch, bandwidth: Bandwidth) -> Run {
    Run { progress: watch.progress.clone(), stop: watch.interrupt.clone(), bandwidth, crew: watch.crew.clone() }
}

fn span_json(grid: &Grid, span: &Span, state: &str) -> Value {
    let [from, to] = [span.start, span.end].map(|time| timestamp(time).to_string());
    json!({ "name": grid.name(span), "from": from, "to": to, "state": state })
}

pub fn state(chunk: &Chunk) -> &'static str {
    if chunk.lack.is_some() { "incomplete" } else { "complete" }
}

fn chunk_json(grid: &Grid, chunk: &Chunk) -> Value {
    let mut value = span_json(grid, &chunk.span, state(chunk));
    (value["cells"], value["bytes"]) = (chunk.cells().into(), chunk.bytes().into());
    value["lack"] = chunk.lack.as_ref().map(ToString::to_string).into();
    value["files"] = chunk.files.iter().map(file_json).collect();
    value
}

fn file_json(file: &hbase_archive::File) -> Value {
    json!({ "path": file.path, "cells": file.contents.cells, "bytes": file.bytes, "sha256": file.sha256 })
}

fn texts(errors: &[Error]) -> Vec<String> {
    errors.iter().map(ToString::to_string).collect()
}

fn tell(notes: &[String], failures: &[Error]) {
    notes.iter().for_each(log::note);
    failures.iter().for_each(log::failure);
}
