//! `howdah points`.

use std::io::{self, BufWriter, Write};

use backup::{Point, State, history, when};
use bytesize::ByteSize;
use jiff::Timestamp;
use serde_json::json;
use store::{Entry, Path, Result, Time};

use super::{Opened, Subject, invalid, local, point_json, state};
use crate::exit::{Exit, unwritten};
use crate::side::Side;
use crate::{json, log, summary};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    subject: Subject,

    /// Show which points hold this path, and when it vanished
    #[arg(long)]
    path: Option<String>,

    #[command(flatten)]
    side: Side,
}

pub async fn run(arguments: Arguments, as_json: bool) -> Result<Exit> {
    let opened = arguments.subject.open(&arguments.side).await?;
    let out = &mut BufWriter::new(io::stdout());
    match arguments.path.as_deref().map(|typed| opened.path(Some(typed))).transpose()? {
        Some(path) => print_history(out, &opened.points, &path, as_json).await?,
        None if as_json => {
            json::list(out, opened.points.iter().map(|point| Ok(point_json(point))))?;
            writeln!(out).map_err(unwritten)?;
        }
        None => opened
            .points
            .iter()
            .try_for_each(|it| writeln!(out, "{}  {}", heading(it), details(it)))
            .map_err(unwritten)?,
    }
    out.flush().map_err(unwritten)?;
    opened.archive.warning().await?.inspect(|warning| log::line(format_args!("howdah: {warning}")));
    warn_if_late(&opened).map(|()| Exit::Done)
}

fn heading(point: &Point) -> String {
    format!("{:<46}{}  {:<10}", point.name, local(point.time), state(point))
}

fn details(point: &Point) -> String {
    let amount =
        point.amount.map(|it| format!("{}, {}", summary::count(it.files, "file", "files"), ByteSize(it.bytes)));
    let trouble = match &point.state {
        State::Incomplete(count) => Some(format!("lacks {}", summary::count(*count, "path", "paths"))),
        State::Unknown(reason) => Some(reason.clone()),
        State::Complete | State::Saved => None,
    };
    let pin = point.pin.as_ref().map(|reason| format!("pinned: {}", reason.escape_debug()));
    Vec::from_iter([amount, trouble, pin].into_iter().flatten()).join("; ")
}

async fn print_history(out: &mut impl Write, points: &[Point], path: &Path, as_json: bool) -> Result<()> {
    let entries = history::of(points, path).await?;
    let (last, lacking) = history::vanishing(points, &entries, path).unzip();
    if as_json {
        let describe = |entry: &Entry| json!({ "kind": entry.kind.noun(), "size": entry.size, "modified": modified(entry).to_string() });
        let rows = points
            .iter()
            .zip(&entries)
            .map(|(point, entry)| json!({ "point": point_json(point), "entry": entry.as_ref().map(describe) }));
        let vanished =
            last.zip(lacking).map(|(last, lacking)| json!({ "last_in": last.name, "missing_from": lacking.name }));
        let report = json!({ "path": json::path(path), "points": Vec::from_iter(rows), "vanished": vanished });
        return writeln!(out, "{report}").map_err(unwritten);
    }
    for (point, entry) in points.iter().zip(&entries) {
        let held = match entry {
            Some(entry) if entry.is_directory() => "directory".into(),
            Some(entry) => format!("{}, changed {}", ByteSize(entry.size), local(modified(entry))),
            None => "-".into(),
        };
        writeln!(out, "{}  {held}", heading(point)).map_err(unwritten)?;
    }
    let verdict = match last.zip(lacking) {
        Some((last, lacking)) => {
            format!(
                "vanished between {} and {}; restore it with --point {}",
                local(last.time),
                local(lacking.time),
                last.number
            )
        }
        None if entries.iter().all(Option::is_none) => "is in no point; check the path".into(),
        None => return Ok(()),
    };
    writeln!(out, "{path} {verdict}").map_err(unwritten)
}

fn modified(entry: &Entry) -> Timestamp {
    Timestamp::from_millisecond(entry.modified.in_units(Time::MILLISECOND) as i64).unwrap_or_default()
}

fn warn_if_late(opened: &Opened) -> Result<()> {
    let Some(text) = &opened.named.job.rpo else { return Ok(()) };
    let (rpo, newest) = (
        when::length(text).map_err(|cause| invalid(cause).at("the job's rpo"))?,
        opened.points.iter().rfind(|it| it.state == State::Complete),
    );
    if newest.is_none_or(|point| Timestamp::now().duration_since(point.time).as_secs_f64() > rpo.as_secs_f64()) {
        log::line(format_args!("howdah: no complete point is within the job's rpo of {text}"));
    }
    Ok(())
}
