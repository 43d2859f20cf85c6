//! `howdah restore`.

use std::io::{self, BufWriter, Write};
use std::time::Instant;

use backup::restore::{self, Existing, Request, Restored};
use backup::{OUTPUT, Point, State};
use serde_json::json;
use store::{Detail, Name, Path, Result};

use super::{Opened, Subject, Which, namenode, point_json, tables, title};
use crate::exit::{Exit, invalid, unwritten};
use crate::on_yarn::{Placement, Trip, cabin};
use crate::rate::Rate;
use crate::report::Finished;
use crate::side::Sides;
use crate::watch::watch;
use crate::{log, report};

const MOST_LACKING_SHOWN: usize = 10;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    subject: Subject,

    /// The restored thing's own name, on any store. It takes the --target options, and the backup the --source options
    #[arg(long, value_name = "DEST")]
    to: String,

    #[command(flatten)]
    which: Which,

    /// A NameNode's metadata just after this transaction. --point then chooses among timelines
    #[arg(long, value_name = "N", conflicts_with = "at", help_heading = "NameNode")]
    txid: Option<u64>,

    /// Go on though later edits are left out, which rolls the whole cluster back
    #[arg(long, help_heading = "NameNode")]
    discard_later: bool,

    /// Only this file or directory: its path from the top of the source, or its full path there. Or one table
    #[arg(long)]
    path: Option<String>,

    /// If DEST has data, add only what it lacks
    #[arg(long, conflicts_with = "replace")]
    missing_only: bool,

    /// If DEST has data, take a snapshot of it and then make it equal to the point
    #[arg(long)]
    replace: bool,

    /// Let files from an encryption zone be stored where they are not encrypted
    #[arg(long)]
    allow_decrypt: bool,

    #[command(flatten)]
    rate: Rate,

    /// Show what would change, and change nothing
    #[arg(short = 'n', long)]
    dry_run: bool,

    #[command(flatten)]
    sides: Sides,
    #[command(flatten)]
    placement: Placement,
}

pub async fn run(arguments: Arguments, as_json: bool) -> Result<Exit> {
    let (began, [from, to]) = (Instant::now(), arguments.sides.each());
    let mut opened = arguments.subject.open(&from).await?;
    let resumed = earlier_point().map(|name| Which { point: Some(name), at: None });
    let choice = resumed.as_ref().unwrap_or(&arguments.which);
    // What a job's command wrote is files like any others.
    let is_of_output =
        arguments.path.as_ref().is_some_and(|path| path.trim_start_matches(['.', '/']).starts_with(&OUTPUT[1..]));
    if backup::tables::is_a_url(&arguments.to) {
        let Arguments { ref which, missing_only, txid, replace, allow_decrypt, dry_run, .. } = arguments;
        tables::refuse(&[("--missing-only", missing_only), ("--txid", txid.is_some())])?;
        let (point, wish, to) = (opened.choose(choice)?, which.wish()?, opened.named.site(&arguments.to, &to)?);
        let (table, bandwidth) = (arguments.path, arguments.rate.limit());
        let request =
            backup::tables::restore::Request { point, wish, table, to, replace, allow_decrypt, bandwidth, dry_run };
        return tables::restore::run(opened, request, as_json).await;
    }
    if !is_of_output && let Some((history, wish)) = arguments.which.of_a_namenode(&mut opened, arguments.txid).await? {
        let Arguments { ref path, missing_only, replace, discard_later, dry_run, .. } = arguments;
        namenode::refuse(&[("--path", path.is_some()), ("--missing-only", missing_only), ("--replace", replace)])?;
        let (moment, to) = (history.choose(&wish).await?, opened.named.resolve(&arguments.to, &to)?);
        let bandwidth = arguments.rate.limit();
        let request = backup::namenode::restore::Request { moment, to, discard_later, bandwidth, dry_run };
        return namenode::restore::run(opened, history, request, as_json).await;
    }
    let (point, path) = (opened.choose(choice)?, opened.path(arguments.path.as_deref())?);
    if point.tables.is_some() && !is_of_output {
        return Err(invalid("it is a point of HBase tables; write hbase://ZOOKEEPER/TABLE").at("--to"));
    }
    let (target, gaps) = (opened.named.resolve(&arguments.to, &to)?, gaps(&opened, &point, &path));
    log::note(format_args!("restoring from {}", title(&point)));
    let output = point.tree.child(&Name::own(OUTPUT));
    let has_output = path.is_top() && output.stat(Detail::Brief).await.is_ok_and(|it| it.is_some());
    let output =
        has_output.then(|| format!("what the job's `before` wrote is restored by itself: use --path {OUTPUT}"));
    let (existing, described) = (arguments.existing(), point_json(&point));
    let Arguments { dry_run, allow_decrypt, rate, .. } = arguments;
    let request =
        Request { point, path, to: target.clone(), existing, dry_run, allow_decrypt, bandwidth: rate.limit() };
    let restored = watch(|watch| async move { restore::run(&*opened.archive, &opened.points, &request, &watch).await });
    let Restored { from, saved, report } = restored.await??;
    let exit =
        Some(Exit::of_report(&report)).filter(|exit| *exit != Exit::Done || gaps.is_none()).unwrap_or(Exit::Failed);
    let finished = Finished { source: from.into(), target, report, elapsed: began.elapsed() };
    let (out, saved) = (&mut BufWriter::new(io::stdout()), Vec::from_iter(saved.iter().map(ToString::to_string)));
    match as_json {
        true => {
            let fields = json!({ "point": described, "saved": saved.first(), "all_saved": saved });
            report::print_json(out, &finished, dry_run, exit as u8, fields)
        }
        false => report::print_text(out, &finished, dry_run),
    }?;
    out.flush().map_err(unwritten)?;
    let saved = saved
        .iter()
        .map(|url| format!("what was there before is in {url}; delete that snapshot when it is not needed"));
    let is_cut_off =
        !finished.report.is_complete() && matches!(existing, Existing::Refuse | Existing::Resume) && !dry_run;
    let resume = is_cut_off.then(|| "to go on with this restore, add --missing-only".to_owned());
    report::print_error(&finished.report);
    saved.chain([output, gaps, resume].into_iter().flatten()).for_each(log::note);
    Ok(exit)
}

impl Arguments {
    /// A job's own placement is for its backups, whose cluster may be gone by now.
    pub fn trip(&self) -> Result<Option<Trip>> {
        let Some(berths) = self.placement.berths()?.filter(|_| !self.dry_run) else { return Ok(None) };
        let named = self.subject.jobs.find(&self.subject.word)?;
        named
            .trip("restore", berths, [&named.job.target, &self.to].map(std::slice::from_ref), &self.sides.each())
            .map(Some)
    }

    fn existing(&self) -> Existing {
        match (self.missing_only, self.replace) {
            (true, _) => Existing::Leave,
            (_, true) => Existing::Replace,
            _ if earlier_point().is_some() => Existing::Resume,
            _ => Existing::Refuse,
        }
    }
}

/// The point that an earlier master of this application has begun to restore.
fn earlier_point() -> Option<String> {
    cabin::crew()?.recall(restore::POINT_BEGUN)
}

/// What the point lacks under this path, if anything.
fn gaps(opened: &Opened, point: &Point, path: &Path) -> Option<String> {
    let lacks = point
        .lacks
        .iter()
        .filter(|it| !it.is_top())
        .take(MOST_LACKING_SHOWN)
        .map(|path| format!("\n  {path}"))
        .collect::<String>();
    let complete = opened.points.iter().rfind(|it| it.state == State::Complete && it.number < point.number);
    let other = complete.map(|point| format!("\nthe last complete point is {}", title(point))).unwrap_or_default();
    match &point.state {
        State::Unknown(reason) => Some(format!("whether the point is complete is not known: {reason}{other}")),
        _ if point.is_whole_at(path) => None,
        _ => Some(format!(
            "the point is incomplete, and may have files that had been deleted; these are among the paths that are missing or old:{lacks}{other}"
        )),
    }
}
