//! `howdah diff`.

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};

use copy::{Action, Change, Mode, Options};
use serde_json::json;
use store::Result;

use crate::exit::{Exit, unwritten};
use crate::scope::Scope;

use crate::{json, log, summary};

#[derive(clap::Args)]
pub struct Arguments {
    /// A directory or file, which takes the --source options
    #[arg(value_name = "A")]
    source: OsString,

    /// Another, which takes the --target options
    #[arg(value_name = "B")]
    target: OsString,

    /// Ignore owners, modes, ACLs, xattrs and replication
    #[arg(long)]
    content_only: bool,

    #[command(flatten)]
    scope: Scope,
}

pub async fn run(arguments: Arguments, as_json: bool) -> Result<Exit> {
    let options = Options { mode: Mode::Diff { attributes: !arguments.content_only }, ..Options::default() };
    let finished = arguments.scope.run([&arguments.source, &arguments.target], options).await?;
    let report = &finished.report;
    let mut differences = report.take_changes().collect::<Result<Vec<_>>>()?;
    differences.sort_unstable_by(|a, b| a.path.as_bytes().cmp(b.path.as_bytes()));
    let exit = match Exit::of_report(report) {
        Exit::Done if !differences.is_empty() => Exit::Failed,
        exit => exit,
    };
    let out = &mut BufWriter::new(io::stdout());
    if as_json {
        let listed = differences.iter().map(|change| Ok(json::change(change, "difference", label(change))));
        json::report(
            out,
            &finished,
            exit as u8,
            json!({ "same": report.counts.unchanged.get() }),
            Some(("differences", listed)),
        )?;
    } else {
        for change in &differences {
            writeln!(out, "{:<12}{}", label(change), summary::subject(change)).map_err(unwritten)?;
        }
    }
    out.flush().map_err(unwritten)?;
    if !as_json {
        summary::print_failures(&finished)?;
        if report.is_complete() {
            let differences = summary::count(differences.len() as u64, "difference", "differences");
            log::line(format_args!(
                "{differences}; {} the same",
                summary::count(report.counts.unchanged.get(), "file", "files")
            ));
        }
    }
    summary::print_error(report);
    Ok(exit)
}

fn label(change: &Change) -> &'static str {
    match change.action {
        Action::Create => "only-in-a",
        Action::Delete => "only-in-b",
        Action::Replace | Action::Append => "content",
        Action::Displace(_) => "kind",
        Action::Update(_) => "attributes",
    }
}
