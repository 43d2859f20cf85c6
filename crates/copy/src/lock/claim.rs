//! Takes a run directory's next number, once whoever had the last one is gone.

use std::time::Duration;

use store::{Detail, Entry, ErrorKind, Name, Place, Result, Setting, Time};
use tokio::time::{Instant, sleep};

use super::EXPIRY;
use super::owner::{Liveness, Owner};
use crate::job::Job;

pub(super) const PRIVATE: u16 = 0o700;
/// More than any two clocks differ by.
const LONGEST_SILENCE: i128 = 24 * 3600 * Time::SECOND;
const MOST_TRIES: usize = 5;

/// A numbered directory, and the name of the one directory in it. In an object store, a numbered file and its owner.
#[derive(PartialEq)]
pub(super) struct Record {
    pub number: u64,
    owner: Option<Name>,
}

pub(super) struct Claim {
    /// What its owner renews.
    pub record: Place,
    pub staging: Place,
    /// The user who owns what the run creates.
    pub user: String,
}

impl Record {
    fn renewed_at(&self, run: &Place, owner: &Name) -> Place {
        let numbered = run.child(&Name::own(self.number));
        if run.store.objects().is_some() { numbered } else { numbered.child(owner) }
    }
}

pub(super) async fn claim(job: &Job, run: &Place, me: &Owner) -> Result<Claim> {
    for _ in 0..MOST_TRIES {
        match try_claim(job, run, me).await {
            Ok(Some(claimed)) => return Ok(claimed),
            // Another run began or ended meanwhile.
            Ok(None) => {}
            Err(error)
                if matches!(error.kind, ErrorKind::NotFound | ErrorKind::Exists | ErrorKind::Changed)
                    && !is_taken_by_a_file(run).await => {}
            Err(error) => {
                let _ = run.remove_if_empty().await;
                return Err(error);
            }
        }
    }
    Err(run.refusal("other runs keep taking this target; run one at a time"))
}

async fn is_taken_by_a_file(run: &Place) -> bool {
    run.stat(Detail::Brief).await.is_ok_and(|entry| entry.is_some_and(|entry| !entry.is_directory()))
}

async fn try_claim(job: &Job, run: &Place, me: &Owner) -> Result<Option<Claim>> {
    let objects = run.store.objects();
    if objects.is_none() {
        run.make_directory(PRIVATE).await?;
    }
    let (earlier, leftovers) = match survey(run, None).await {
        Err(error) if error.kind == ErrorKind::NotFound && objects.is_some() => Default::default(),
        found => found?,
    };
    if !are_howdahs(&earlier, &leftovers) {
        return Err(
            run.error(ErrorKind::Unsupported, "howdah reserves this name, and something else is in it; rename it")
        );
    }
    for record in &earlier {
        job.unless_stopped(await_death(run, record, me)).await?;
    }
    let number = earlier.iter().map(|record| record.number + 1).max().unwrap_or(1);
    if let Some(objects) = objects {
        return super::objects::try_claim(objects, run, me, number, (&earlier, &leftovers)).await;
    }
    let (draft, numbered) = (run.child(&me.name()), run.child(&Name::own(number)));
    let published = async {
        draft.make_directory(PRIVATE).await?;
        let entry = make_staging(job, &draft.child(&me.name())).await?;
        draft.rename(&numbered, false).await.map(|()| entry)
    };
    let entry = match published.await {
        Ok(entry) => entry,
        Err(error) => return draft.remove(true).await.and(Err(error)),
    };
    let staging = numbered.child(&me.name());
    // Numbers begin again after a release, so a rival can hold a lower one.
    if !survey(run, Some(number)).await?.0.iter().all(|record| earlier.contains(record)) {
        staging.remove(true).await?;
        return numbered.remove_if_empty().await.map(|()| None);
    }
    for name in earlier.iter().map(|record| Name::own(record.number)).chain(leftovers) {
        fence(&run.child(&name), &staging.child(&Name::own("fenced"))).await?;
    }
    Ok(Some(Claim { record: staging.clone(), staging, user: entry.owner }))
}

/// Whether a directory with a lock's name is one, and not someone's data.
pub(crate) async fn is_genuine(run: &Place) -> Result<bool> {
    match survey(run, None).await {
        // A lock is closed to other users.
        Err(error) if matches!(error.kind, ErrorKind::NotFound | ErrorKind::Denied) => Ok(true),
        found => found.map(|(records, drafts)| are_howdahs(&records, &drafts)),
    }
}

/// Whether its owners are known, without waiting, to be gone.
pub(crate) async fn is_abandoned(run: &Place) -> Result<bool> {
    let (me, (records, _)) = (Owner::this_process(), survey(run, None).await?);
    let is_stale = async |place: &Place| {
        Ok::<_, store::Error>(Time::now().0 - place.entry(Detail::Brief).await?.modified.0 > LONGEST_SILENCE)
    };
    for record in &records {
        let Some(name) = &record.owner else { continue };
        match Owner::parse(name).map_or(Liveness::Unknown, |owner| owner.liveness_of_run(&me)) {
            Liveness::Dead => {}
            Liveness::Unknown if is_stale(&record.renewed_at(run, name)).await? => {}
            _ => return Ok(false),
        }
    }
    // One without a record may be in the making.
    Ok(!records.is_empty() || is_stale(run).await?)
}

fn are_howdahs(records: &[Record], drafts: &[Name]) -> bool {
    let mut owners = records.iter().filter_map(|record| record.owner.as_ref()).chain(drafts);
    owners.all(|name| matches!(name.as_bytes(), [b'v', b'1'..=b'9', b'_', ..]))
}

/// Nothing staged may inherit a default ACL, if it is to have all of its source's attributes.
async fn make_staging(job: &Job, staging: &Place) -> Result<Entry> {
    let entry = staging.make_directory(PRIVATE).await?;
    if entry.has_acl && job.options.keeping.asked().is_none() {
        staging.set(Setting::NoDefaultAcl).await?;
    }
    Ok(entry)
}

/// The records other than `own`, and the drafts of claims that never became one.
pub(super) async fn survey(run: &Place, own: Option<u64>) -> Result<(Vec<Record>, Vec<Name>)> {
    let (mut listing, mut records, mut drafts) = (run.list(Detail::Brief), Vec::new(), Vec::new());
    while let Some((name, entry)) = listing.next().await? {
        match name.to_string().parse::<u32>().map(u64::from) {
            Ok(number) if Some(number) == own => {}
            Ok(number) if run.store.objects().is_some() => match run.child(&name).extended(&entry).await {
                Err(error) if error.kind == ErrorKind::NotFound => {}
                readable => match readable.map(|_| Name::new(entry.owner))? {
                    None => drafts.push(name),
                    owner => records.push(Record { number, owner }),
                },
            },
            Ok(_) if !entry.is_directory() => drafts.push(name),
            Ok(number) => match run.child(&name).list(Detail::Brief).next().await {
                Err(error) if error.kind == ErrorKind::NotFound => {}
                first => records.push(Record { number, owner: first?.map(|(name, _)| name) }),
            },
            Err(_) => drafts.push(name),
        }
    }
    Ok((records, drafts))
}

async fn await_death(run: &Place, record: &Record, me: &Owner) -> Result<()> {
    let Some(name) = &record.owner else { return Ok(()) };
    let owner = Owner::parse(name);
    let shown = owner.as_ref().map_or(name.to_string(), Owner::to_string);
    let refusal = Err(run.refusal(format!("another run ({shown}) has this target; let it end")));
    match owner.map_or(Liveness::Unknown, |owner| owner.liveness_of_run(me)) {
        Liveness::Dead => return Ok(()),
        Liveness::Alive => return refusal,
        Liveness::Unknown => tracing::warn!("{run} belongs to {shown}; waiting up to {EXPIRY:?} for a sign of life"),
    }
    // Only a change counts. The time itself is from another host's clock.
    let renewed = record.renewed_at(run, name);
    let renewal = async || Ok::<_, store::Error>(renewed.stat(Detail::Brief).await?.map(|entry| entry.modified));
    let (first, since) = (renewal().await?, Instant::now());
    while since.elapsed() < EXPIRY {
        sleep(Duration::from_secs(1)).await;
        match renewal().await? {
            None => break,
            now if now != first => return refusal,
            _ => {}
        }
    }
    Ok(())
}

/// An owner that was only paused finds its staging gone, and can publish nothing more.
pub(super) async fn fence(old: &Place, graveyard: &Place) -> Result<()> {
    match old.rename(graveyard, false).await {
        Err(error) if error.kind == ErrorKind::NotFound => Ok(()),
        renamed => renamed.and(graveyard.remove(true).await),
    }
}
