//! What a job needs that backs up HBase tables.

use std::path::PathBuf;
use std::time::Duration;

use jiff::SignedDuration;
use store::{Detail, Result};

use super::examined::Examined;
use super::gaps::Gap;
use super::patience::in_time;
use super::repository::write_repository;
use super::side::Side;
use super::site::Sites;
use super::turns::Turns;
use super::writing::Demands;
use super::{Finding, Need, Verdict, programs};
use crate::stored::Settings;
use crate::tables::{Request, Site, probe_logs, unlogged};

pub struct TablesJob {
    pub request: Request,
    pub settings: Settings,
    pub is_continuous: bool,
    /// The longest between two of its runs.
    pub wait: Option<Duration>,
    pub key_file: Option<PathBuf>,
}

pub(super) async fn examine(job: &TablesJob, sites: &Sites, turns: &Turns) -> Examined {
    let (TablesJob { request, settings, .. }, mut examined) = (job, Examined::default());
    let target = Side::top(&request.target, sites);
    let read = in_time(&request.source.location, read(job, &mut examined)).await;
    examined.findings.extend(read.err().map(|error| Need::Read.error(error)));
    examined.findings.extend(programs::check(&request.commands));
    examined.findings.extend(target.site.and_then(|site| site.failure()));
    examined.note_key_file(&job.key_file);
    if target.site.is_none_or(|site| site.is_up) {
        let demands = Demands { settings, retention: Some(&request.retention) };
        examined.findings.extend(write_repository(demands, &target, &[], turns).await.findings);
    }
    examined
}

async fn read(job: &TablesJob, Examined { findings, saved, .. }: &mut Examined) -> Result<()> {
    let source = &job.request.source;
    let (tables, directories) = (source.tables().await?, source.directories().await?);
    job.request.check_target(&job.settings, &directories.root.entry(Detail::Brief).await?)?;
    for table in &tables {
        table.directory(&directories.root).list(Detail::Brief).next().await?;
        if table.required_schema().await?.is_unlogged() {
            findings.push(Need::Logs.note(unlogged(table.name()), "give it another, or rely on its points alone"));
        }
    }
    saved.push((Gap::HBase, directories.root.to_string()));
    findings.push(Need::Read.fine(format!("its files are in {}; its tables: {}", directories.root, tables.len())));
    findings.push(match probe_logs(&directories.logs).await {
        Ok(open) => of_the_logs(job, open),
        Err(error) => Need::Logs.error(error).judged(if job.is_continuous { Verdict::Failed } else { Verdict::Note }),
    });
    Ok(())
}

fn of_the_logs(job: &TablesJob, open: usize) -> Finding {
    let Site { life_of_a_log: life, shortest_life_of_a_log, .. } = job.request.source;
    let stay = if life == shortest_life_of_a_log { "stay" } else { "stay by HBase's default" };
    let text = format!(
        "{open} open logs can be read, and old ones {stay} for {:#}",
        SignedDuration::try_from(life).unwrap_or_default()
    );
    match job.is_continuous || job.wait.is_some_and(|wait| wait < life) {
        true => Need::Logs.fine(text),
        false => Need::Logs.note(
            text + ", which is less than the time between runs, so only the points themselves can be restored",
            "add continuous = true, or raise hbase.master.logcleaner.ttl",
        ),
    }
}
