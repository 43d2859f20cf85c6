//! `howdah points`.

use std::io::{self, BufWriter, Write};

use backup::namenode::History;
use backup::{Point, State, history, when};
use bytesize::ByteSize;
use jiff::Timestamp;
use serde_json::json;
use store::{Entry, Path, Result, Time};

use super::{Opened, Subject, namenode, point_json, state, tables};
use crate::exit::{Exit, invalid, unwritten};
use crate::side::Side;
use crate::words::local;
use crate::{json, log, words};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    subject: Subject,

    /// Show which points hold this path, and when it vanished; for a NameNode, what deleted or renamed it
    #[arg(long)]
    path: Option<String>,

    /// For a NameNode, also show the deletes and renames inside the path
    #[arg(long, requires = "path")]
    inside: bool,

    /// Show the reports of backups, verifications, drills and prunes that a repository keeps
    #[arg(long, conflicts_with = "path")]
    reports: bool,

    #[command(flatten)]
    side: Side,
}

pub async fn run(arguments: Arguments, as_json: bool) -> Result<Exit> {
    if let Some(archived) = arguments.subject.archived(&arguments.side).await? {
        let options = [("--path", arguments.path.is_some()), ("--reports", arguments.reports)];
        return crate::hbase::list::run(&archived, &options, as_json);
    }
    let out = &mut BufWriter::new(io::stdout());
    if arguments.reports {
        let opened = arguments.subject.open_even_if_empty(&arguments.side).await?;
        return print_reports(out, &opened, as_json).await;
    }
    let opened = arguments.subject.open(&arguments.side).await?;
    match arguments.path.as_deref() {
        Some(typed) if let Some(history) = opened.history().await? => {
            namenode::list::print_removals(out, &history, (typed, arguments.inside), as_json).await?
        }
        Some(typed) => print_history(out, &opened.points, &opened.path(Some(typed))?, as_json).await?,
        None if as_json => {
            let mut all = Vec::from_iter(opened.points.iter().map(point_json));
            for (point, json) in opened.points.iter().zip(&mut all).filter(|(point, _)| point.tables.is_some()) {
                json["tables"] = tables::tables_json(&*opened.archive, point).await?;
            }
            json::list(out, all.into_iter().map(Ok))?;
            writeln!(out).map_err(unwritten)?;
        }
        None => print_points(out, &opened).await?,
    }
    out.flush().map_err(unwritten)?;
    opened.archive.warning().await?.into_iter().for_each(log::note);
    warn_if_late(&opened).map(|()| Exit::Done)
}

async fn print_points(out: &mut impl Write, Opened { points, archive, .. }: &Opened) -> Result<()> {
    for of_one in points.chunk_by(|a, b| a.family() == b.family()) {
        if of_one.len() < points.len() {
            let source = of_one[0].source.as_deref().unwrap_or("an unknown source");
            writeln!(out, "{}:", source.escape_debug()).map_err(unwritten)?;
        }
        for (index, point) in of_one.iter().enumerate() {
            writeln!(out, "{}  {}", heading(point), details(point)).map_err(unwritten)?;
            let lines = tables::log_lines(&**archive, point, of_one.get(index + 1)).await?;
            lines.iter().try_for_each(|line| writeln!(out, "{line}")).map_err(unwritten)?;
        }
        if let Some(history) = History::load(&**archive, of_one).await? {
            namenode::list::print_restorable(out, &history)?;
        }
    }
    Ok(())
}

async fn print_reports(out: &mut impl Write, opened: &Opened, as_json: bool) -> Result<Exit> {
    let reports = opened.archive.reports().await?.ok_or_else(|| invalid("only a repository keeps reports"))?;
    let reports = reports.into_iter().map(|it| it.unwrap_or_else(|error| json!({ "error": error.to_string() })));
    if as_json {
        json::list(out, reports.map(Ok))?;
        writeln!(out).map_err(unwritten)?;
    } else {
        for report in reports {
            let text = |field: &str| report[field].as_str().unwrap_or_default().escape_debug().to_string();
            let time = text("time").parse().map(local).unwrap_or_default();
            let verdict = if report["exit_code"] == 0 { "ok" } else { "FAILED" };
            let point = report["point"].as_str().or(report["point"]["name"].as_str()).or(report["points"][0].as_str());
            let point = point.unwrap_or_default().escape_debug();
            let line = format!("{time}  {:<7}{verdict:<8}{point}  {}", text("command"), text("error"));
            writeln!(out, "{}", line.trim_end()).map_err(unwritten)?;
        }
    }
    out.flush().map_err(unwritten).map(|()| Exit::Done)
}

fn heading(point: &Point) -> String {
    format!("{:<46}{}  {:<10}", point.name, local(point.time), state(point))
}

fn details(point: &Point) -> String {
    let amount = point.amount.map(words::amount);
    let trouble = match &point.state {
        State::Incomplete(count) => Some(format!("lacks {}", words::count(*count, "path", "paths"))),
        State::Unknown(reason) => Some(reason.clone()),
        State::Complete | State::Saved | State::Followed => None,
    };
    let pin = point.pin.as_ref().map(|reason| format!("pinned: {}", reason.escape_debug()));
    let contents = point.held.as_ref().map_or([amount, trouble], |held| [Some(namenode::list::details(held)), None]);
    Vec::from_iter(contents.into_iter().chain([pin]).flatten()).join("; ")
}

async fn print_history(out: &mut impl Write, points: &[Point], path: &Path, as_json: bool) -> Result<()> {
    backup::require_one_source(points)?;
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
                if last.is_of_the_source() { last.number.to_string() } else { last.name.clone() }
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
        log::note(format_args!("no complete point is within the job's rpo of {text}"));
    }
    Ok(())
}
