//! What a job needs that backs up a NameNode's metadata.

use std::path::PathBuf;

use metadata::{Cluster, Hadoop1, Nameservice};
use store::Result;

use super::examined::Examined;
use super::gaps::Gap;
use super::patience::in_time;
use super::repository::write_repository;
use super::side::Side;
use super::site::Sites;
use super::turns::Turns;
use super::writing::Demands;
use super::{Need, Verdict, programs};
use crate::namenode::{Request, translate};
use crate::stored::Settings;

pub struct NameNodeJob {
    pub request: Request,
    pub settings: Settings,
    pub is_continuous: bool,
    pub key_file: Option<PathBuf>,
}

pub(super) async fn examine(job: &NameNodeJob, sites: &Sites, turns: &Turns) -> Examined {
    let (NameNodeJob { request, settings, .. }, mut examined) = (job, Examined::default());
    let target = Side::top(&request.target, sites);
    let asked = async {
        let cluster = request.source.find().await?;
        examined.findings.extend(request.check_is_elsewhere(&cluster).err().map(|error| Need::Sides.error(error)));
        match cluster {
            Cluster::Hadoop1(namenode) => of_hadoop1(&namenode, job, &mut examined).await,
            Cluster::Later(cluster) => of_nameservice(&cluster, job, &mut examined).await,
        }
    };
    let asked = in_time(&request.source.name, asked).await;
    examined.findings.extend(asked.err().map(|error| Need::NameNode.error(error)));
    examined.findings.extend(programs::check(&request.commands));
    examined.findings.extend(target.site.and_then(|site| site.failure()));
    examined.note_key_file(&job.key_file);
    if let Err(error) = request.check_target(settings) {
        examined.findings.push(Need::Sides.error(error));
    } else if target.site.is_none_or(|site| site.is_up) {
        let demands = Demands { settings, retention: Some(&request.retention) };
        examined.findings.extend(write_repository(demands, &target, &[], turns).await.findings);
    }
    examined
}

async fn of_hadoop1(namenode: &Hadoop1, job: &NameNodeJob, examined: &mut Examined) -> Result<()> {
    namenode.edits().await.map_err(translate)?.next().await.map_err(translate)?;
    examined.findings.push(Need::NameNode.fine("it is of Hadoop 1, and serves its edits"));
    let cannot = || Need::Continuous.failed("Hadoop 1 has no journal to follow", "take `continuous` out");
    examined.findings.extend(job.is_continuous.then(cannot));
    Ok(())
}

async fn of_nameservice(cluster: &Nameservice, job: &NameNodeJob, examined: &mut Examined) -> Result<()> {
    let survey = cluster.survey(false).await.map_err(translate)?;
    examined.saved = cluster.hdfs_urls().into_iter().map(|url| (Gap::NameNode, url)).collect();
    let note = |error| Need::NameNode.error(translate(error)).judged(Verdict::Note);
    examined.findings.extend(survey.silent.iter().cloned().map(note));
    let (namenode, findings) = (&survey.namenodes[0], &mut examined.findings);
    cluster.image(namenode).await.map_err(translate)?;
    let text = format!(
        "{} serves the image of transaction {} of {}",
        namenode.url.authority(),
        namenode.image,
        survey.storage
    );
    findings.push(Need::NameNode.fine(text));
    if let Some(segment) = survey.log.segments.iter().rfind(|it| it.end >= it.start) {
        let mut first = cluster.edits(&survey.storage, &survey.log, segment.start..=segment.start);
        first.next().await.map_err(translate)?;
        findings.push(Need::Read.fine(format!("the edits can be had up to transaction {}", survey.log.end())));
    }
    if job.is_continuous && !cluster.has_journalnodes() {
        let text = "without JournalNodes, following closes a segment every few seconds while there are edits";
        findings.push(Need::Continuous.note(text, "if that makes too many files, use a schedule instead"));
    }
    Ok(())
}
