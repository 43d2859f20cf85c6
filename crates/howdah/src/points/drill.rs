//! `howdah drill`.

use std::num::NonZeroUsize;

use backup::drill::{self, Drilled, Request};
use bytesize::ByteSize;
use indicatif::HumanDuration;
use serde_json::json;
use store::{Path, Result};

use super::{Subject, Which, keep_error, point_json, say, title, watch};
use crate::exit::Exit;
use crate::side::Sides;
use crate::{json, log, summary};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    subject: Subject,

    #[command(flatten)]
    which: Which,

    /// Where to make the scratch directory. It takes the --target options [default: /tmp on the backup's cluster,
    /// or else this host's temporary directory]
    #[arg(long, value_name = "DIR")]
    to: Option<String>,

    /// Restore only this many files, taken at random
    #[arg(long, value_name = "FILES")]
    sample: Option<NonZeroUsize>,

    /// Let files from an encryption zone be stored where they are not encrypted
    #[arg(long)]
    allow_decrypt: bool,

    /// Name the point and the scratch place, and restore nothing
    #[arg(short = 'n', long)]
    dry_run: bool,

    #[command(flatten)]
    sides: Sides,
}

pub async fn run(arguments: Arguments, as_json: bool) -> Result<Exit> {
    let [from, to] = arguments.sides.each();
    let opened = arguments.subject.open(&from).await?;
    let point = arguments.which.among(&opened.points)?;
    let usual = || opened.archive.scratch().map_or_else(|| to.resolve(std::env::temp_dir().as_os_str()), Ok);
    let scratch = arguments.to.as_deref().map_or_else(usual, |url| opened.named.resolve(url, &to))?;
    if arguments.dry_run {
        let report =
            json!({ "exit_code": 0, "dry_run": true, "point": point_json(&point), "scratch": scratch.to_string() });
        let sentence = format!("dry run: would restore {} in {scratch}", title(&point));
        return say(if as_json { report.to_string() } else { sentence }).map(|()| Exit::Done);
    }
    let (sample, allow_decrypt) = (arguments.sample.map(usize::from), arguments.allow_decrypt);
    let request = Request { point: point.clone(), scratch, sample, allow_decrypt };
    let drilled = watch(|watch| async move { (drill::run(&*opened.archive, &request, &watch).await, opened.archive) });
    let (drilled, archive) = drilled.await?;
    let Drilled { restored, whole, elapsed, estimate, failures } = keep_error(&*archive, "drill", drilled).await?;
    let is_passed = failures.is_empty() && point.is_whole_at(&Path::default());
    let exit = if is_passed { Exit::Done } else { Exit::Failed };
    let report = json!({
        "exit_code": exit as u8,
        "point": point_json(&point),
        "files": restored.files,
        "bytes": restored.bytes,
        "seconds": elapsed.as_secs_f64(),
        "full_restore_seconds": estimate.as_secs_f64(),
        "failures": Vec::from_iter(failures.iter().cloned().map(json::failure)),
    });
    archive.keep_report("drill", report.clone()).await;
    if as_json {
        return say(report).map(|()| exit);
    }
    failures.iter().for_each(|failure| log::line(format_args!("failed: {}", failure.error)));
    let [restored, whole] =
        [restored, whole].map(|it| format!("{}, {}", summary::count(it.files, "file", "files"), ByteSize(it.bytes)));
    say(format_args!("{}: {}", title(&point), if is_passed { "passed" } else { "FAILED" }))?;
    say(format_args!("restored {restored} in {:.1} s, and compared them", elapsed.as_secs_f64()))?;
    say(format_args!("a full restore of {whole} would take about {}", HumanDuration(estimate))).map(|()| exit)
}
