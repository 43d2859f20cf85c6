//! Renames all that is in a staging directory into a destination, and replaces nothing.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use copy::{CancellationToken, Tenure};
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use hadoop::Backoff;
use jiff::Timestamp;
use store::{Detail, Entry, ErrorKind, Kind, Name, Path, Place, Result};

use crate::names::tagged;

const AT_ONCE: usize = 32;

/// What it means that a file's name is taken.
pub enum Clash {
    /// No two files have one name, so it is this file, from a delivery that nothing is known of any more.
    Delivered,
    /// It is another file. This one, which is queued under that local directory, gets its time into its name.
    Another(PathBuf),
}

/// Something in staging, and the directory that it is to go into.
struct Move {
    path: Path,
    into: Place,
}

struct Merge<'a> {
    staging: &'a Place,
    clash: &'a Clash,
}

pub async fn merge(staging: &Place, top: &Place, clash: &Clash) -> Result<()> {
    if top.store.objects().is_none() {
        return Merge { staging, clash }.run(top).await;
    }
    // A rename is a look and then a copy there, so the hosts that share a directory take turns.
    let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(2), Duration::from_secs(60));
    let tenure = loop {
        match Tenure::take(top, &CancellationToken::new()).await {
            Err(error) if error.kind == ErrorKind::Refused && backoff.wait().await => {}
            taken => break taken?,
        }
    };
    let merged = tenure.stop().run_until_cancelled(Merge { staging, clash }.run(top)).await;
    let merged = merged.unwrap_or_else(|| Err(tenure.loss().unwrap_or_else(store::Error::interrupted)));
    merged.and(tenure.release().await)
}

impl Merge<'_> {
    async fn run(self, top: &Place) -> Result<()> {
        let mut level = vec![Move { path: Path::default(), into: top.clone() }];
        while !level.is_empty() {
            let listings = Vec::from_iter(level.iter().map(|directory| self.list(directory).boxed()));
            let found: Vec<_> = stream::iter(listings).buffered(AT_ONCE).try_concat().await?;
            let moves = Vec::from_iter(found.iter().map(|(thing, entry)| self.publish(thing, entry).boxed()));
            let below: Vec<_> = stream::iter(moves).buffer_unordered(AT_ONCE).try_collect().await?;
            for Move { path, into } in level {
                into.sync_directory().await?;
                self.staging.join(&path).sync_directory().await?;
            }
            level = below.into_iter().flatten().collect();
        }
        Ok(())
    }

    async fn list(&self, Move { path, into }: &Move) -> Result<Vec<(Move, Entry)>> {
        let (mut listing, mut found) = (self.staging.join(path).list(Detail::Brief), Vec::new());
        while let Some((name, entry)) = listing.next().await? {
            found.push((Move { path: path.child(&name), into: into.clone() }, entry));
        }
        Ok(found)
    }

    /// Returns a directory whose contents have to be moved one by one.
    async fn publish(&self, Move { path, into }: &Move, entry: &Entry) -> Result<Option<Move>> {
        let (staged, mut taken) = (self.staging.join(path), 0);
        loop {
            let place = into.child(&self.name(path, entry, taken));
            let there = if entry.is_directory() { place.stat(Detail::Brief).await? } else { None };
            let moves_whole = !entry.is_directory() || place.store.objects().is_none();
            let there = match there {
                None if moves_whole => match staged.rename(&place, false).await {
                    Ok(()) => return Ok(None),
                    Err(error) if error.kind == ErrorKind::Exists => Some(place.entry(Detail::Brief).await?),
                    Err(error) => return Err(error),
                },
                there => there,
            };
            if entry.is_directory() && there.as_ref().is_none_or(Entry::is_directory) {
                return Ok(Some(Move { path: path.clone(), into: place }));
            }
            if let Some(there) = there
                && self.is_its_copy(&staged, entry, &there).await?
            {
                return staged.remove(false).await.map(|()| None);
            }
            taken += 1;
        }
    }

    async fn is_its_copy(&self, staged: &Place, entry: &Entry, there: &Entry) -> Result<bool> {
        if (entry.kind, there.kind, there.size) != (Kind::File, Kind::File, entry.size) {
            return Ok(false);
        }
        Ok(match self.clash {
            Clash::Delivered => true,
            // A rename was cut off between its copy and its delete. The label has the nanosecond of the upload.
            _ if staged.store.objects().is_some() => staged.entry(Detail::Brief).await?.modified == there.modified,
            _ => false,
        })
    }

    /// The name to try after so many were taken. The queues hold links to one file, so each destination tries the same.
    fn name(&self, path: &Path, entry: &Entry, taken: u64) -> Name {
        let own = path.name().unwrap_or_else(|| Name::own("file"));
        let time = match self.clash {
            _ if taken == 0 => return own,
            Clash::Another(queue) if !entry.is_directory() => {
                let modified = queue.join(OsStr::from_bytes(path.as_bytes())).metadata().and_then(|it| it.modified());
                modified.ok().and_then(|time| Timestamp::try_from(time).ok())
            }
            _ => None,
        };
        let time = time.map(|time| format!("{}{:03}Z", time.strftime("%Y%m%dT%H%M%S"), time.subsec_millisecond()));
        let tag = match time {
            Some(time) if taken == 1 => time,
            Some(time) => format!("{time}-{taken}"),
            None => taken.to_string(),
        };
        Name::own(tagged(&own.to_string(), &tag))
    }
}
