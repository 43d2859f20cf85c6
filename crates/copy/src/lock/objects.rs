//! The lock in an object store: the record `.howdah-run/NUMBER`, written only if absent, whose label names its owner.
//!
//! Beside it, `.howdah-run/OWNER` holds the notes of the owner's uploads. Taking over aborts them. What a paused owner
//! can still send in one request is conditional on the version that it saw, so it replaces nothing newer.

use store::{Detail, Entry, ErrorKind, Name, Objects, Place, Result};

use super::claim::{Claim, Record, survey};
use super::owner::Owner;

/// Nothing if a rival came meanwhile. The owners of `earlier` are gone, and `leftovers` are their notes.
pub(super) async fn try_claim(
    objects: &dyn Objects,
    run: &Place,
    me: &Owner,
    number: u64,
    (earlier, leftovers): (&[Record], &[Name]),
) -> Result<Option<Claim>> {
    let (record, staging) = (run.child(&Name::own(number)), run.child(&me.name()));
    objects.write_record(&record.path, &me.name().to_string(), None).await?;
    let takeover = async {
        // Numbers begin again after a release, so a rival can hold a lower one.
        if !survey(run, Some(number)).await?.0.iter().all(|other| earlier.contains(other)) {
            return Ok(false);
        }
        for other in earlier {
            run.child(&Name::own(other.number)).remove(false).await?;
        }
        for notes in leftovers {
            objects.abort_noted(&run.child(notes).path).await?;
        }
        Ok(true)
    };
    match takeover.await {
        Ok(true) => objects.note_uploads_in(&staging.path),
        failed => return record.remove(false).await.and(failed.map(|_| None)),
    }
    Ok(Some(Claim { record, staging, user: String::new() }))
}

/// Fails with `NotFound` or `Changed` if the lock is no longer this owner's.
pub(super) async fn renew(objects: &dyn Objects, record: &Place, staging: &Place) -> Result<()> {
    let lost = || record.error(ErrorKind::NotFound, "it is another run's");
    let own = own_record(record, staging).await?.ok_or_else(lost)?;
    objects.write_record(&record.path, &own.owner, Some(&own)).await?;
    // Some services take a replacement for a record that is gone, so a successor is looked for too.
    let (run, number) = record.parent().zip(record.path.name()).ok_or_else(lost)?;
    let number = number.to_string().parse().ok();
    let (others, _) = survey(&run, number).await?;
    if others.iter().any(|other| Some(other.number) > number) { Err(lost()) } else { Ok(()) }
}

pub(super) async fn release(objects: &dyn Objects, record: &Place, staging: &Place) -> Result<()> {
    objects.abort_noted(&staging.path).await?;
    if own_record(record, staging).await?.is_some() { record.remove(false).await } else { Ok(()) }
}

async fn own_record(record: &Place, staging: &Place) -> Result<Option<Entry>> {
    Ok(record.stat(Detail::Brief).await?.filter(|entry| Name::new(entry.owner.as_str()) == staging.path.name()))
}
