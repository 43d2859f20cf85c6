//! `howdah check`.

use std::io::{self, BufWriter, Write};

use backup::needs::{self, AnyJob, NameNodeJob, Report, Section, TablesJob, Verdict};
use futures_util::future::join_all;
use serde_json::{Value, json};
use server::one_line;
use store::Result;

use crate::exit::{Exit, unwritten};
use crate::jobs::{JobsFile, Named};
use crate::points::backup::{namenode_request_of, request_of, tables_request_of};
use crate::{ingest, interrupt, serve};

const MOST_THINGS_SHOWN: usize = 20;

#[derive(clap::Args)]
pub struct Arguments {
    /// Jobs and ingests in howdah.toml [default: all]
    #[arg(value_name = "JOB")]
    names: Vec<String>,

    #[command(flatten)]
    jobs: JobsFile,
}

pub async fn run(arguments: Arguments, as_json: bool) -> Result<Exit> {
    let mut configuration = arguments.jobs.all()?;
    serve::validate(&configuration)?;
    let file = configuration.file.display().to_string();
    configuration.narrow(&arguments.names)?;
    let (ingests, stop) = (ingest::served::plan(&configuration)?, interrupt::listen()?);
    let jobs = configuration.jobs.into_iter().map(|named| (named.name.clone(), move || job_of(&named))).collect();
    let (report, ingests) =
        tokio::join!(needs::check(jobs, &stop), join_all(ingests.into_iter().map(ingest::check::examine)));
    let report = report?;
    let exit = match ingests.iter().map(Section::verdict).fold(report.verdict(), Verdict::max) {
        Verdict::Fine | Verdict::Note => Exit::Done,
        Verdict::Failed => Exit::Failed,
        Verdict::Unreachable => Exit::Unreachable,
        Verdict::Invalid => Exit::Usage,
    };
    let mut out = BufWriter::new(io::stdout());
    let printed = match as_json {
        true => writeln!(out, "{}", to_json(&file, &report, &ingests, exit)),
        false => print(&mut out, &file, &report, &ingests),
    };
    printed.and_then(|()| out.flush()).map_err(unwritten).map(|()| exit)
}

fn job_of(named: &Named) -> Result<AnyJob> {
    let (is_continuous, key_file) = (named.job.continuous, named.job.key_file.clone());
    if named.job.archive.is_some() {
        return Ok(AnyJob::Archive(crate::hbase::job::needs_of(named)?.into()));
    }
    if named.job.tables().is_some() {
        let ((request, settings), wait) = (tables_request_of(named)?, crate::hbase::job::longest_wait(named)?);
        return Ok(AnyJob::Tables(TablesJob { request, settings, is_continuous, wait, key_file }.into()));
    }
    if named.job.namenode().is_some() {
        let (request, settings) = namenode_request_of(named)?;
        return Ok(AnyJob::NameNode(NameNodeJob { request, settings, is_continuous, key_file }.into()));
    }
    let (request, settings) = request_of(named)?;
    Ok(AnyJob::Files(needs::Job { request, settings, is_continuous, key_file }.into()))
}

fn word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Fine => "ok",
        Verdict::Note => "note",
        Verdict::Failed | Verdict::Unreachable | Verdict::Invalid => "failed",
    }
}

/// Servers choose some of the words, so each text is kept to its line.
fn print(out: &mut impl Write, file: &str, report: &Report, ingests: &[Section]) -> io::Result<()> {
    writeln!(out, "{file} is valid")?;
    let jobs = report.jobs.iter().map(|job| ("job ", job)).chain(ingests.iter().map(|ingest| ("ingest ", ingest)));
    for (kind, section) in report.clusters.iter().map(|cluster| ("", cluster)).chain(jobs) {
        writeln!(out, "\n{kind}{}", one_line(&section.name))?;
        for finding in &section.findings {
            let mark = word(finding.verdict).replace("failed", "FAILED");
            writeln!(out, "  {mark:<6}  {:<10}  {}", finding.need.word(), one_line(&finding.text))?;
            finding.fix.iter().try_for_each(|fix| writeln!(out, "{:22}fix: {}", "", one_line(fix)))?;
        }
    }
    if !report.uncovered.is_empty() {
        writeln!(out, "\nno job saves these, and a restore would need them")?;
    }
    for needs::Uncovered { gap, things, .. } in &report.uncovered {
        let shown = Vec::from_iter(things.iter().take(MOST_THINGS_SHOWN).map(|it| one_line(it))).join(", ");
        let more = if things.len() > MOST_THINGS_SHOWN { " and more, which --json names" } else { "" };
        writeln!(out, "  {} {shown}{more}\n    fix: {}", gap.title(), gap.fix())?;
    }
    let count = |mark| report.jobs.iter().chain(ingests).filter(|job| word(job.verdict()) == mark).count();
    writeln!(out, "\njobs: {} ok, {} with notes, {} failed", count("ok"), count("note"), count("failed"))
}

fn to_json(file: &str, report: &Report, ingests: &[Section], exit: Exit) -> Value {
    let section = |section: &Section| {
        let findings = section
            .findings
            .iter()
            .map(|it| json!({ "need": it.need.word(), "result": word(it.verdict), "text": it.text, "fix": it.fix }));
        json!({ "name": section.name, "result": word(section.verdict()), "findings": Vec::from_iter(findings) })
    };
    let uncovered = (report.uncovered.iter())
        .map(|it| json!({ "kind": it.gap.word(), "things": it.things, "jobs": it.jobs, "fix": it.gap.fix() }));
    json!({
        "exit_code": exit as u8,
        "file": file,
        "clusters": Vec::from_iter(report.clusters.iter().map(section)),
        "jobs": Vec::from_iter(report.jobs.iter().map(section)),
        "ingests": Vec::from_iter(ingests.iter().map(section)),
        "uncovered": Vec::from_iter(uncovered),
    })
}
