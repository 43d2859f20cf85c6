//! `howdah drill` of HBase tables.

use backup::tables::drill::{self, Drilled};
use backup::tables::restore::{Request, Wish};
use backup::{Archive, Point, State, Watch};
use copy::Bandwidth;
use serde_json::{Value, json};
use store::{Error, ErrorKind, Result};

use super::restore::{notes, restored_json};
use crate::exit::Exit;
use crate::points::{Opened, keep_error, point_json, title};
use crate::side::Side;
use crate::stdout::{say, say_either};
use crate::watch::watch;
use crate::words;
use crate::words::local;

pub struct Proof {
    pub failure: Option<Error>,
    pub sentences: Vec<String>,
    report: Value,
}

/// Without a table to go beside, it is on the cluster that the point came from.
pub fn request(
    opened: &Opened,
    (point, wish): (Point, Wish),
    (to, side): (Option<&str>, &Side),
    bandwidth: Bandwidth,
) -> Result<Request> {
    let job = &opened.named.job;
    let url = to.or(job.drill_to.as_deref()).or(job.tables()).or(point.tables.as_ref().map(|held| held.url.as_str()));
    let (to, allow_decrypt) = (opened.named.site(url.unwrap_or_default(), side)?, job.drill_allow_decrypt);
    Ok(Request { point, wish, table: None, to, replace: false, allow_decrypt, bandwidth, dry_run: false })
}

pub async fn run(opened: Opened, request: Request, as_json: bool) -> Result<Exit> {
    let (point, scratch) = (request.point.clone(), request.to.location.to_string());
    if request.dry_run {
        let report = json!({ "exit_code": 0, "dry_run": true, "point": point_json(&point), "scratch": scratch });
        let sentence = format!("dry run: would restore {} beside {scratch}", title(&point));
        return say_either(as_json, report, sentence).map(|()| Exit::Done);
    }
    let proof = watch(|watch| async move { prove(&*opened.archive, request, &watch).await }).await??;
    let (exit, verdict) = if proof.failure.is_none() { (Exit::Done, "passed") } else { (Exit::Failed, "FAILED") };
    if as_json {
        return say(&proof.report).map(|()| exit);
    }
    say(format_args!("{}: {verdict}", title(&point)))?;
    proof.sentences.iter().try_for_each(say).map(|()| exit)
}

pub async fn prove(archive: &dyn Archive, request: Request, watch: &Watch) -> Result<Proof> {
    let point = request.point.clone();
    let all = keep_error(archive, "drill", drill::run(archive, request, watch).await).await?;
    let causes = [
        (point.state != State::Complete, "it has files that were damaged on the source"),
        (all.iter().any(|it| it.restored.is_harmed), "the end of its log is damaged"),
    ];
    let failure = causes.into_iter().find(|it| it.0).map(|(_, cause)| point.tree.error(ErrorKind::Corrupt, cause));
    let table = |Drilled { restored, elapsed, cells }: &Drilled| {
        let mut table = restored_json(restored);
        (table["cells"], table["seconds"]) = ((*cells).into(), elapsed.as_secs_f64().into());
        table
    };
    let report = json!({
        "exit_code": u8::from(failure.is_some()),
        "point": point_json(&point),
        "tables": Vec::from_iter(all.iter().map(table)),
        "error": failure.as_ref().map(Error::to_string),
    });
    archive.keep_report("drill", report.clone()).await;
    let sentences = all.iter().flat_map(|Drilled { restored, elapsed, cells }| {
        let (time, seconds, cells) =
            (local(restored.time), elapsed.as_secs_f64(), words::count(*cells, "cell", "cells"));
        [format!("restored {} as of {time} in {seconds:.1} s, and read its {cells}", restored.source)]
            .into_iter()
            .chain(notes(restored))
    });
    Ok(Proof { failure, sentences: sentences.collect(), report })
}
