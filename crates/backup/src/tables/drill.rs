//! Proves a point by restoring each table under a scratch name, having the servers read all of it, and dropping it.

use std::time::{Duration, Instant};

use hbase::TableName;
use store::Result;

use super::berth::Berth;
use super::replay::Replay;
use super::restore::{self, Request, Restored, at_rest};
use super::scratch::{clear, count};
use super::token;
use crate::archive::reading;
use crate::{Archive, Watch};

pub struct Drilled {
    pub restored: Restored,
    /// Of the restore alone.
    pub elapsed: Duration,
    /// How many the servers have read from it.
    pub cells: u64,
}

/// The scratch tables are made in the namespace of `request.to`.
pub async fn run(archive: &dyn Archive, mut request: Request, watch: &Watch) -> Result<Vec<Drilled>> {
    request.to = request.to.at(TableName { qualifier: "*".into(), ..request.to.name().clone() });
    let ((log, planned), request) = (restore::plan(archive, &request).await?, &request);
    let drilled = async {
        let (mut replays, mut all) = (restore::read_log(&log, &planned, &request.bandwidth, watch).await?, Vec::new());
        for mut restored in planned {
            let qualifier =
                format!("howdah_drill_{}", token(format_args!("{} {}", request.point.family(), restored.source)));
            let site = request.to.at(TableName { qualifier, ..request.to.name().clone() });
            let berth = Berth::enter(&site, &request.bandwidth, watch).await?;
            let replay = replays.remove(&restored.source);
            let outcome = Box::pin(rehearse(&berth, request, replay, &mut restored, watch)).await;
            let cleared = clear(&site).await.and(berth.let_go(None).await);
            let (elapsed, cells) = berth.leave(outcome.and_then(|it| cleared.map(|()| it))).await?;
            restored.target = site;
            all.push(Drilled { restored, elapsed, cells });
        }
        Ok(all)
    };
    reading(archive, &request.point, drilled).await
}

async fn rehearse(
    berth: &Berth<'_>,
    request: &Request,
    replay: Option<Replay>,
    done: &mut Restored,
    watch: &Watch,
) -> Result<(Duration, u64)> {
    berth.outwait_clones().await?;
    clear(berth.site).await?;
    let (began, (manifest, _)) = (Instant::now(), restore::bring(berth, request, done).await?);
    let schema = at_rest(&manifest.schema());
    berth.clone_as(berth.site, &manifest, &schema, false).await?;
    let read = async {
        if let Some(replay) = replay {
            (done.cells, done.doubted) = replay.run(berth.site, &manifest).await?;
        }
        Ok((began.elapsed(), count(berth.site, &schema, usize::MAX).await?))
    };
    copy::unless_interrupted(&watch.interrupt, read).await
}
