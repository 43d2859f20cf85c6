//! Takes what is new from a NameNode of Hadoop 2 or 3, or from an HA pair and its JournalNodes.

use futures_util::StreamExt;
use metadata::image::Image;
use metadata::{Log, Nameservice, Storage, Survey};
use repository::Inflow;
use store::{Error, ErrorKind, Result};

use super::files::{file_of, files_of};
use super::intake::Intake;
use super::meter::Meter;
use super::position::{Position, Standing};
use super::run::{Run, Taken};
use super::{FORMAT, Held, tail, translate};
use crate::alarm::Alarm;

pub(super) async fn take<'a>(run: &Run<'a>, cluster: &Nameservice) -> Result<Taken<'a>> {
    let survey = cluster.survey(true).await.map_err(translate)?;
    run.parent.iter().try_for_each(|(_, parent)| parent.check_is_of(&survey.storage))?;
    let (mut notes, mut alarm) = (Vec::from_iter(survey.silent.iter().map(ToString::to_string)), None);
    if let Some((point, base)) = run.base(&mut notes) {
        let intake = absorb(run, *point, base, &mut notes).await?;
        let outcome = match continuity(cluster, &survey, base, &intake.position).await? {
            Ok(()) => fetch(run, cluster, &survey, Some(base), intake).await?.map_err(|error| {
                Break::Note(format!("a new timeline begins, since edits before the newest image are damaged: {error}"))
            }),
            Err(why) => Err(why),
        };
        match outcome {
            Ok(taken) => return Ok(Taken { notes, ..taken }),
            Err(Break::Note(note)) => notes.push(note),
            Err(Break::Alarm(why)) => alarm = Some(why),
        }
    }
    let first = first_needed(&survey.log, survey.namenodes[0].image);
    let intake = Intake::new(run.backup, Position::before(first), false).await?;
    Ok(Taken { notes, alarm, ..fetch(run, cluster, &survey, None, intake).await?? })
}

/// The inner error is damage in edits that the newest image has taken in.
async fn fetch<'a>(
    run: &Run<'a>,
    cluster: &Nameservice,
    survey: &Survey,
    base: Option<&Held>,
    mut intake: Intake<'a>,
) -> Result<Result<Taken<'a>>> {
    let checkpoint = survey.namenodes[0].image;
    let next = intake.position.last + 1;
    if let Some(gap) = survey.log.gap_from(next) {
        return Err(gap_after(checkpoint, &gap));
    }
    let kept = base.filter(|base| base.checkpoint >= checkpoint);
    let mut inflow = intake.assembly.inflow();
    let image = async {
        match kept {
            Some(base) => Ok(base.image.clone()),
            None => fetch_image(cluster, survey, run.meter, &mut inflow).await,
        }
    };
    let edits = async {
        // Damage on the way does not come twice.
        let mut outcome = fetch_edits(cluster, survey, run.meter, &mut intake).await;
        if outcome.as_ref().is_err_and(|error| error.kind == ErrorKind::Corrupt) {
            outcome = fetch_edits(cluster, survey, run.meter, &mut intake).await;
        }
        match outcome {
            Err(error) if error.kind == ErrorKind::Corrupt && intake.position.last < checkpoint => Ok(Err(error)),
            outcome => outcome.map(Ok),
        }
    };
    let (image, edits) = tokio::try_join!(image, edits)?;
    if let Err(damage) = edits {
        return Ok(Err(damage));
    }
    let mut held = Held {
        format: FORMAT,
        timeline: base.map_or(run.backup.run().number, |base| base.timeline),
        storage: survey.storage.clone(),
        release: survey.release.clone(),
        is_ha: cluster.is_ha(),
        has_journalnodes: cluster.has_journalnodes(),
        checkpoint: kept.map_or(checkpoint, |base| base.checkpoint),
        image,
        first: base.map_or(next, |base| base.first),
        position: intake.position.clone(),
        lacks: survey.lacks.clone(),
    };
    if kept.is_none() {
        intake.assembly.put(held.image_name(), inflow).await?;
        if let Some(base) = base {
            intake.assembly.remove(base.image_name());
            held.first = trim(run, base, &mut intake).await?;
        }
    }
    let (edits, has_new_image) = (held.last() + 1 - next, kept.is_none());
    Ok(Ok(Taken { edits, has_new_image, intake, held, notes: Vec::new(), alarm: None }))
}

/// Why a new timeline begins.
enum Break {
    Note(String),
    Alarm(Alarm),
}

/// The parent's files, and as much of its tail as can be read. The cluster may still have the rest.
async fn absorb<'a>(run: &Run<'a>, point: repository::Run, base: &Held, notes: &mut Vec<String>) -> Result<Intake<'a>> {
    let (mut intake, tail) =
        tokio::try_join!(Intake::new(run.backup, base.position.clone(), true), run.repository.tail(point))?;
    let mut followed = tail::edits(&tail, base.last());
    while let Some(batch) = followed.next().await {
        match batch {
            Err(error) if error.kind == ErrorKind::Corrupt => {
                notes.push(format!("some followed edits are fetched again: {error}"));
                break;
            }
            batch => intake.push(&batch?).await?,
        }
    }
    Ok(intake)
}

async fn continuity(
    cluster: &Nameservice,
    survey: &Survey,
    base: &Held,
    position: &Position,
) -> Result<Result<(), Break>> {
    let checkpoint = survey.namenodes[0].image;
    if survey.storage.layout.0 > base.storage.layout.0 || survey.storage.ctime < base.storage.ctime {
        return Ok(Err(Break::Alarm(Alarm::of_a_rollback(position.last))));
    } else if survey.storage != base.storage {
        return Ok(Err(Break::Note("Hadoop has been upgraded, so a new timeline begins".into())));
    }
    let standing = match standing(cluster, &survey.storage, &survey.log, position, checkpoint).await? {
        // With no edit to compare, it is the only sign.
        _ if position.witness.is_none() && checkpoint < base.checkpoint && survey.silent.is_empty() => {
            Standing::Differs
        }
        standing => standing,
    };
    Ok(match standing {
        Standing::Fits => Ok(()),
        Standing::Unsure => {
            let cause = "the JournalNodes that answer lack edits that are stored; check that all are running";
            return Err(Error::new(ErrorKind::Unreachable, cause));
        }
        Standing::Lacks(gap) if *gap.end() > checkpoint => return Err(gap_after(checkpoint, &gap)),
        Standing::Lacks(gap) => Err(Break::Note(format!(
            "transactions {} to {} were purged before a backup took them, so no moment among them can be restored; back \
             up more often, or raise dfs.namenode.num.extra.edits.retained",
            gap.start(),
            gap.end()
        ))),
        Standing::Differs => Err(Break::Alarm(Alarm::of_a_rollback(position.last))),
    })
}

/// As [`Position::standing`], and the witness is fetched again and compared.
pub(super) async fn standing(
    cluster: &Nameservice,
    storage: &Storage,
    log: &Log,
    position: &Position,
    checkpoint: u64,
) -> Result<Standing> {
    let standing = position.standing(log, checkpoint);
    let is_listed = |start, last| log.segments.iter().any(|segment| segment.start == start && segment.end >= last);
    let Some(witness) = position.witness.filter(|it| standing != Standing::Differs && is_listed(it.start, it.last))
    else {
        return Ok(standing);
    };
    let (mut fetch, mut now) =
        (cluster.edits(storage, log, witness.start..=witness.last), Position::before(witness.start));
    loop {
        match fetch.next().await {
            Ok(Some(batch)) => now.pass(&batch),
            Ok(None) => return Ok(if now.witness == Some(witness) { standing } else { Standing::Differs }),
            // Nothing needs it any more, and it must not stop every backup until it is purged.
            Err(error) if error.kind == metadata::ErrorKind::Damaged && witness.last <= checkpoint => {
                return Ok(standing);
            }
            Err(error) => return Err(translate(error)),
        }
    }
}

/// A standby that tails the open segment can make an image in the middle of it.
fn first_needed(log: &Log, checkpoint: u64) -> u64 {
    let holder = log.segments.iter().find(|it| it.start <= checkpoint && (it.end > checkpoint || it.is_open));
    holder.map_or(checkpoint + 1, |segment| segment.start)
}

fn gap_after(checkpoint: u64, gap: &std::ops::RangeInclusive<u64>) -> Error {
    let cause = format!(
        "there is a gap in the edits after the image of transaction {checkpoint}: no server lists {} to {}. The NameNode \
         could not start again either; have it write an image now, with `hdfs dfsadmin -saveNamespace`",
        gap.start(),
        gap.end()
    );
    Error::new(ErrorKind::Corrupt, cause)
}

async fn fetch_edits(cluster: &Nameservice, survey: &Survey, meter: Meter<'_>, intake: &mut Intake<'_>) -> Result<()> {
    let mut fetch = cluster.edits(&survey.storage, &survey.log, intake.position.last + 1..=survey.log.end());
    while let Some(batch) = fetch.next().await.map_err(translate)? {
        meter.plan(batch.bytes().len() as u64);
        meter.pay(batch.bytes().len()).await;
        intake.push(&batch).await?;
    }
    Ok(())
}

async fn fetch_image(cluster: &Nameservice, survey: &Survey, meter: Meter<'_>, inflow: &mut Inflow) -> Result<Image> {
    let newest = survey.namenodes.partition_point(|it| it.image == survey.namenodes[0].image);
    let mut holders = survey.namenodes[..newest].iter().peekable();
    while let Some(namenode) = holders.next() {
        let fetched = async {
            let (download, md5) = cluster.image(namenode).await.map_err(translate)?;
            meter.image(download, Some(&md5), Some(inflow)).await
        };
        match fetched.await {
            Ok(image) if image.namespace.is_some_and(|it| it != survey.storage.namespace) => {
                let cause = format!("its image is not of {}; check the NameNode's web address", survey.storage);
                return Err(Error::new(ErrorKind::Invalid, cause).at(namenode.url.authority()));
            }
            Err(error) if holders.peek().is_some() => {
                tracing::warn!("another NameNode is asked, since this failed: {error}")
            }
            outcome => return outcome,
        }
        inflow.restart();
    }
    Err(Error::new(ErrorKind::Unreachable, "no NameNode answers"))
}

/// Leaves out the edits that come before every image that is kept, and returns the first that stays. A pinned point has
/// its own, and would otherwise keep the log growing for good.
async fn trim(run: &Run<'_>, base: &Held, intake: &mut Intake<'_>) -> Result<u64> {
    let points = run.repository.points_in(run.backup.run().lane).await?;
    let unpinned = points.iter().filter(|it| it.pin.is_none()).filter_map(|it| Held::of(it.record.as_ref().ok()?));
    let oldest =
        unpinned.filter(|it| it.timeline == base.timeline).map(|it| it.checkpoint).min().unwrap_or(base.checkpoint);
    let Some((_, parent)) = run.backup.parent.clone().filter(|_| oldest >= base.first) else { return Ok(base.first) };
    let tree = run.repository.view(Ok(parent), run.repository.top().to_string());
    let mut first = base.first;
    for txids in files_of(&tree).await?.into_iter().take_while(|txids| *txids.end() <= oldest) {
        intake.assembly.remove(file_of(&txids));
        first = txids.end() + 1;
    }
    Ok(first)
}
