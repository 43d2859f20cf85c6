//! `howdah drill`, of an archive.

use std::num::NonZeroUsize;

use bytesize::ByteSize;
use hbase_archive::drill::{self, Drilled};
use hbase_archive::{Chunk, Live};
use indicatif::HumanDuration;
use serde_json::json;
use store::{ErrorKind, Result};

use super::archived::Archived;
use super::{location, tell, texts, watched};
use crate::exit::Exit;
use crate::points::Which;
use crate::rate::Rate;
use crate::side::Side;
use crate::stdout::{say, say_either};
use crate::words::count;

/// `to` is the URL of a table, beside which the scratch table is made.
pub async fn run(
    archived: Archived,
    (which, sample): (&Which, Option<NonZeroUsize>),
    (to, side): (Option<&str>, &Side),
    rate: Rate,
    dry_run: bool,
    as_json: bool,
) -> Result<Exit> {
    let (chunks, scratch) = (archived.to_drill(which, sample)?, archived.scratch(to, side)?);
    let names = Vec::from_iter(chunks.iter().map(|chunk| archived.archive.grid.name(&chunk.span)));
    let mut report =
        json!({ "exit_code": 0, "dry_run": dry_run, "chunks": names, "scratch": scratch.location.to_string() });
    if dry_run {
        let sentence = format!("dry run: would import {} into {}", names.join(", "), scratch.location);
        return say_either(as_json, report, sentence).map(|()| Exit::Done);
    }
    let bandwidth = rate.or_that_of(&archived.named.job)?;
    let drilled = watched(bandwidth, |run| async move { drill::run(&archived.archive, &chunks, &scratch, &run).await });
    let drilled = drilled.await?;
    let exit = if drilled.failures.is_empty() { Exit::Done } else { Exit::Failed };
    if as_json {
        (report["exit_code"], report["failures"]) = ((exit as u8).into(), texts(&drilled.failures).into());
        (report["cells"], report["bytes"]) = (drilled.cells.into(), drilled.bytes.into());
        report["seconds"] = drilled.elapsed.as_secs_f64().into();
        report["full_restore_seconds"] = drilled.estimate.as_secs_f64().into();
        return say(report).map(|()| exit);
    }
    tell(&[], &drilled.failures);
    say(format_args!("{}: {}", names.join(", "), if exit == Exit::Done { "passed" } else { "FAILED" }))?;
    sentences(&drilled).iter().try_for_each(say).map(|()| exit)
}

impl Archived {
    /// By default the newest that has cells.
    pub fn to_drill(&self, which: &Which, sample: Option<NonZeroUsize>) -> Result<Vec<Chunk>> {
        let newest = || Vec::from_iter(self.archive.index.chunks.iter().rfind(|chunk| chunk.cells() > 0).cloned());
        let chunks = Some(self.choose(which, sample)?.unwrap_or_else(newest));
        let none = || self.archive.top.error(ErrorKind::Invalid, "there are no cells to drill");
        chunks.filter(|chunks| chunks.iter().any(|chunk| chunk.cells() > 0)).ok_or_else(none)
    }

    /// By default beside the table that the archive is of.
    pub fn scratch(&self, typed: Option<&str>, side: &Side) -> Result<Live> {
        let of_the_job = self.named.job.source.as_ref().and_then(|source| source.urls().first());
        let url = typed.unwrap_or(of_the_job.unwrap_or(&self.archive.index.source));
        Ok(drill::scratch_beside(&self.named.table(location(url)?, side)?))
    }
}

pub fn sentences(Drilled { cells, bytes, elapsed, estimate, .. }: &Drilled) -> Vec<String> {
    let (amount, seconds) =
        (format!("{}, {}", count(*cells, "cell", "cells"), ByteSize(*bytes)), elapsed.as_secs_f64());
    let both = [
        format!("imported {amount} in {seconds:.1} s, and compared them"),
        format!("an import of the whole archive would take about {}", HumanDuration(*estimate)),
    ];
    if *cells > 0 { both.into() } else { Vec::new() }
}
