//! `howdah drill`.

use std::num::NonZeroUsize;

use backup::drill::{self, Drilled, Request};
use backup::{Archive, Watch};
use indicatif::HumanDuration;
use serde_json::{Value, json};
use store::{Path, Place, Result};

use super::{Opened, Subject, Which, keep_error, namenode, point_json, tables, title};
use crate::exit::Exit;
use crate::rate::Rate;
use crate::side::{Side, Sides};
use crate::stdout::{say, say_either};
use crate::watch::watch;
use crate::{json, log, words};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    subject: Subject,

    #[command(flatten)]
    which: Which,

    /// Where to make the scratch directory. It takes the --target options [default: /tmp on the backup's cluster,
    /// or else this host's temporary directory]. For HBase, a table to make the scratch table beside
    #[arg(long, value_name = "DIR")]
    to: Option<String>,

    /// Restore only this many files, taken at random
    #[arg(long, value_name = "FILES")]
    sample: Option<NonZeroUsize>,

    /// Let files from an encryption zone be stored where they are not encrypted
    #[arg(long)]
    allow_decrypt: bool,

    #[command(flatten)]
    rate: Rate,

    /// Name the point and the scratch place, and restore nothing
    #[arg(short = 'n', long)]
    dry_run: bool,

    #[command(flatten)]
    sides: Sides,
}

/// A drill that has come to its end.
pub struct Proof {
    pub is_passed: bool,
    pub drilled: Drilled,
    report: Value,
}

pub async fn run(arguments: Arguments, as_json: bool) -> Result<Exit> {
    let [from, to] = arguments.sides.each();
    if let Some(archived) = arguments.subject.archived(&from).await? {
        let (which, to) = ((&arguments.which, arguments.sample), (arguments.to.as_deref(), &to));
        return crate::hbase::drill::run(archived, which, to, arguments.rate, arguments.dry_run, as_json).await;
    }
    let mut opened = arguments.subject.open(&from).await?;
    let bandwidth = arguments.rate.or_that_of(&opened.named.job)?;
    if let Some((history, wish)) = arguments.which.of_a_namenode(&mut opened, None).await? {
        namenode::refuse(&[("--sample", arguments.sample.is_some())])?;
        let (moment, scratch) =
            (history.choose(&wish).await?, namenode::drill::scratch(&opened, arguments.to.as_deref(), &to)?);
        return namenode::drill::run(opened, (history, moment), (scratch, bandwidth), arguments.dry_run, as_json).await;
    }
    let point = arguments.which.among(&opened.points)?;
    if point.tables.is_some() {
        tables::refuse(&[("--sample", arguments.sample.is_some())])?;
        let mut request = tables::drill::request(
            &opened,
            (point, arguments.which.wish()?),
            (arguments.to.as_deref(), &to),
            bandwidth,
        )?;
        (request.dry_run, request.allow_decrypt) =
            (arguments.dry_run, request.allow_decrypt || arguments.allow_decrypt);
        return tables::drill::run(opened, request, as_json).await;
    }
    let scratch = scratch(&opened, arguments.to.as_deref(), &to)?;
    if arguments.dry_run {
        let report =
            json!({ "exit_code": 0, "dry_run": true, "point": point_json(&point), "scratch": scratch.to_string() });
        let sentence = format!("dry run: would restore {} in {scratch}", title(&point));
        return say_either(as_json, report, sentence).map(|()| Exit::Done);
    }
    let (sample, allow_decrypt) = (arguments.sample.map(usize::from), arguments.allow_decrypt);
    let request = Request { point: point.clone(), scratch, sample, allow_decrypt, bandwidth };
    let proof = watch(|watch| async move { prove(&*opened.archive, &request, &watch).await }).await??;
    if as_json {
        return say(&proof.report).map(|()| proof.exit());
    }
    proof.drilled.failures.iter().for_each(|failure| log::failure(&failure.error));
    say(format_args!("{}: {}", title(&point), if proof.is_passed { "passed" } else { "FAILED" }))?;
    proof.sentences().iter().try_for_each(say).map(|()| proof.exit())
}

pub fn scratch(opened: &Opened, typed: Option<&str>, side: &Side) -> Result<Place> {
    let usual = || opened.archive.scratch().map_or_else(|| side.resolve(std::env::temp_dir().as_os_str()), Ok);
    typed.map_or_else(usual, |url| opened.named.resolve(url, side))
}

pub async fn prove(archive: &dyn Archive, request: &Request, watch: &Watch) -> Result<Proof> {
    let drilled = keep_error(archive, "drill", drill::run(archive, request, watch).await).await?;
    let Drilled { restored, elapsed, estimate, failures, .. } = &drilled;
    let is_passed = failures.is_empty() && request.point.is_whole_at(&Path::default());
    let report = json!({
        "exit_code": u8::from(!is_passed),
        "point": point_json(&request.point),
        "files": restored.files,
        "bytes": restored.bytes,
        "seconds": elapsed.as_secs_f64(),
        "full_restore_seconds": estimate.as_secs_f64(),
        "failures": Vec::from_iter(failures.iter().cloned().map(json::failure)),
    });
    archive.keep_report("drill", report.clone()).await;
    Ok(Proof { is_passed, drilled, report })
}

impl Proof {
    fn exit(&self) -> Exit {
        if self.is_passed { Exit::Done } else { Exit::Failed }
    }

    pub fn sentences(&self) -> [String; 2] {
        let Drilled { restored, whole, elapsed, estimate, .. } = self.drilled;
        let [restored, whole] = [restored, whole].map(words::amount);
        [
            format!("restored {restored} in {:.1} s, and compared them", elapsed.as_secs_f64()),
            format!("a full restore of {whole} would take about {}", HumanDuration(estimate)),
        ]
    }
}
