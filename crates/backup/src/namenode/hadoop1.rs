//! Takes an image and its edits from Hadoop 1, which names neither and has no checksum of either.
//!
//! So each is fetched twice. Edits belong to an image if that is the same before and after them, or if they begin with
//! edits that are known to.

use metadata::Hadoop1;
use metadata::image::Image;
use store::{Error, ErrorKind, Result};

use super::intake::Intake;
use super::meter::Meter;
use super::position::Position;
use super::run::{Run, Taken};
use super::{FORMAT, Held, translate};

const STALLED: &str = "the backup has stopped advancing: a checkpoint has begun and not ended, and until it does new edits \
                       go to edits.new, which the NameNode does not serve; check the SecondaryNameNode";
const PERHAPS_STALLED: &str = "the backup may have stopped advancing: the edits have not been written to since a \
                               checkpoint began or ended, and a secure NameNode does not tell which; run again after a write";

/// The edits as they were at one request.
struct Seen {
    position: Position,
    /// Whether they begin with those that were known.
    go_on: bool,
    /// Edits without one can be made again, byte for byte, after a checkpoint.
    knows_a_time: bool,
    bytes: u64,
    /// A NameNode fills the file ahead as it writes, and cuts that off when it turns to `edits.new`.
    is_being_written: bool,
}

pub(super) async fn take<'a>(run: &Run<'a>, namenode: &Hadoop1) -> Result<Taken<'a>> {
    let (mut notes, meter) = (Vec::new(), run.meter);
    let base = run.base(&mut notes).map(|(_, base)| base);
    if let Some(base) = base {
        let mut intake = Intake::new(run.backup, base.position.clone(), true).await?;
        let seen = look(namenode, Some(meter), &base.position, Some(&mut intake)).await?;
        // Before the image is looked at again, since it waits for a checkpoint that is being put in place.
        let storage = namenode.storage(&base.image).await.map_err(translate)?;
        if seen.go_on && (seen.knows_a_time || describe(namenode, meter).await? == base.image) {
            let lacks = confirm(namenode, meter, &seen).await?;
            let (edits, position) = (seen.position.last - base.last(), seen.position);
            let held = Held { storage, position, lacks, ..base.clone() };
            return Ok(Taken { intake, held, has_new_image: false, edits, notes, alarm: None });
        }
    }
    let mut intake = Intake::new(run.backup, Position::before(1), false).await?;
    let mut inflow = intake.assembly.inflow();
    let image = meter.image(namenode.image().await.map_err(translate)?, None, Some(&mut inflow)).await?;
    let seen = look(namenode, Some(meter), &Position::before(1), Some(&mut intake)).await?;
    let storage = namenode.storage(&image).await.map_err(translate)?;
    run.parent.iter().try_for_each(|(_, parent)| parent.check_is_of(&storage))?;
    let lacks = confirm(namenode, meter, &seen).await?;
    if describe(namenode, meter).await? != image {
        return Err(differ("image"));
    }
    let held = Held {
        format: FORMAT,
        timeline: run.backup.run().number,
        storage,
        release: "1".into(),
        is_ha: false,
        has_journalnodes: false,
        checkpoint: 0,
        image,
        first: 1,
        position: seen.position,
        lacks,
    };
    intake.assembly.put(held.image_name(), inflow).await?;
    Ok(Taken { intake, edits: held.last(), held, has_new_image: true, notes, alarm: None })
}

/// Whether there may be a new image, and how many edits are new.
pub(super) async fn rehearse(namenode: &Hadoop1, parent: Option<&Held>) -> Result<(bool, u64)> {
    let known = parent.map_or(Position::before(1), |parent| parent.position.clone());
    let seen = look(namenode, None, &known, None).await?;
    Ok((!seen.go_on || !seen.knows_a_time, seen.position.last - if seen.go_on { known.last } else { 0 }))
}

async fn describe(namenode: &Hadoop1, meter: Meter<'_>) -> Result<Image> {
    meter.image(namenode.image().await.map_err(translate)?, None, None).await
}

/// Gives the `intake` the edits that follow those that are `known`, if they do.
async fn look(
    namenode: &Hadoop1,
    meter: Option<Meter<'_>>,
    known: &Position,
    mut intake: Option<&mut Intake<'_>>,
) -> Result<Seen> {
    let (mut incoming, mut position) = (namenode.edits().await.map_err(translate)?, Position::before(1));
    let (mut go_on, mut knows_a_time) = (known.last == 0, false);
    while let Some(batch) = incoming.next().await.map_err(translate)? {
        if let Some(meter) = meter {
            meter.plan(batch.bytes().len() as u64);
            meter.pay(batch.bytes().len()).await;
        }
        if let Some(old) = batch.clone().within(&(1..=known.last)) {
            position.pass(&old);
            go_on = position.witness == known.witness;
            knows_a_time |= old.edits().any(|edit| edit.time().is_some());
        }
        let Some(new) = batch.within(&(known.last + 1..=u64::MAX)) else { continue };
        position.pass(&new);
        if let Some(intake) = intake.as_mut().filter(|_| go_on) {
            intake.push(&new).await?;
        }
    }
    Ok(Seen { position, go_on, knows_a_time, bytes: incoming.received, is_being_written: incoming.reader.is_padded() })
}

/// Fetches the edits again, and says why newer ones may be out of reach.
async fn confirm(namenode: &Hadoop1, meter: Meter<'_>, seen: &Seen) -> Result<Option<String>> {
    let open = match seen.is_being_written {
        true => None,
        false => Some(namenode.length_of_the_open_log().await.map_err(translate)?),
    };
    let again = look(namenode, Some(meter), &seen.position, None).await?;
    match open {
        _ if !again.go_on => Err(differ("edits")),
        None => Ok(None),
        Some(_) if again.bytes != seen.bytes => Err(differ("edits")),
        Some(Some(length)) => Ok((length != seen.bytes).then(|| STALLED.into())),
        Some(None) => Ok(Some(PERHAPS_STALLED.into())),
    }
}

fn differ(thing: &str) -> Error {
    let cause = format!(
        "two downloads of the {thing} differ, so a checkpoint came between them, or one was cut off or damaged; run again"
    );
    Error::new(ErrorKind::Changed, cause)
}
