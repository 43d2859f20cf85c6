//! `howdah verify`.

use std::num::NonZeroUsize;

use backup::verify::{Damage, Request, Verified};
use backup::{Point, State};
use bytesize::ByteSize;
use serde_json::json;
use store::{Error, Result};

use super::{Subject, Which, keep_error, title};
use crate::exit::Exit;
use crate::rate::Rate;
use crate::side::Side;
use crate::stdout::say;
use crate::watch::watch;
use crate::{json, log, words};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    subject: Subject,

    #[command(flatten)]
    which: Which,

    /// Every point, and in a repository every object. A file that several have is read once
    #[arg(long, conflicts_with_all = ["point", "at"])]
    all: bool,

    /// Only this file or directory
    #[arg(long)]
    path: Option<String>,

    /// Only this many files of each point, taken at random
    #[arg(long, value_name = "FILES")]
    sample: Option<NonZeroUsize>,

    #[command(flatten)]
    rate: Rate,
    #[command(flatten)]
    side: Side,
}

pub async fn run(arguments: Arguments, as_json: bool) -> Result<Exit> {
    if let Some(archived) = arguments.subject.archived(&arguments.side).await? {
        let which = (&arguments.which, arguments.sample);
        return crate::hbase::verify::run(archived, which, arguments.path.is_some(), arguments.rate, as_json).await;
    }
    let opened = arguments.subject.open(&arguments.side).await?;
    let points = if arguments.all { opened.points.clone() } else { vec![arguments.which.among(&opened.points)?] };
    let doubts = points.iter().filter(|it| matches!(it.state, State::Unknown(_) | State::Incomplete(_)));
    let (doubts, names) = (Vec::from_iter(doubts.map(title)), Vec::from_iter(points.iter().map(|it| it.name.clone())));
    let path = opened.path(arguments.path.as_deref())?;
    // Among all points, an old incomplete one is no news.
    let is_lacking = |it: &Point| matches!(it.state, State::Unknown(_)) || !arguments.all && !it.is_whole_at(&path);
    let is_lacking = points.iter().any(is_lacking);
    let sample = arguments.sample.map(usize::from);
    let is_of_everything = arguments.all && path.is_top() && sample.is_none();
    let request =
        Request { points, path, sample, is_of_everything, bandwidth: arguments.rate.or_that_of(&opened.named.job)? };
    let verified = watch(|watch| async move {
        let verified =
            watch.interrupt.run_until_cancelled(opened.archive.verify(&opened.points, &request, &watch)).await;
        (verified, opened.archive)
    });
    let (verified, archive) = verified.await?;
    let verified = verified.ok_or_else(Error::interrupted)?;
    let Verified { read, unrecorded, damage } = keep_error(&*archive, "verify", verified).await?;
    let exit = if damage.is_empty() && !is_lacking { Exit::Done } else { Exit::Failed };
    doubts.iter().for_each(|title| log::note(format_args!("{title} may lack files")));
    let report = json!({
        "exit_code": exit as u8,
        "points": names,
        "files": read.files,
        "bytes": read.bytes,
        "unrecorded": unrecorded,
        "damage": Vec::from_iter(damage.iter().map(damage_json)),
    });
    archive.keep_report("verify", report.clone()).await;
    if as_json {
        return say(report).map(|()| exit);
    }
    for Damage { error, harms } in &damage {
        say(format_args!("damaged: {error}"))?;
        let shown = |path: &store::Path| if path.is_top() { "all of it".into() } else { path.to_string() };
        harms.iter().try_for_each(|(point, path)| say(format_args!("  harms {point}: {}", shown(path))))?;
    }
    let unrecorded =
        Some(unrecorded).filter(|count| *count > 0).map(|count| format!(", {count} with no recorded checksum"));
    let what = if let [name] = &names[..] { name.clone() } else { format!("{} points", names.len()) };
    let (files, bytes) = (words::count(read.files, "file", "files"), ByteSize(read.bytes));
    say(format_args!("{what}: {files} read, {bytes}; {} damaged{}", damage.len(), unrecorded.unwrap_or_default()))
        .map(|()| exit)
}

fn damage_json(Damage { error, harms }: &Damage) -> serde_json::Value {
    let harms = harms.iter().map(|(point, path)| json!({ "point": point, "path": json::path(path) }));
    json!({ "error": error.to_string(), "harms": Vec::from_iter(harms) })
}
