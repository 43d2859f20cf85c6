//! What a mirror says of itself under `.howdah`. Each point's snapshot holds the records as they were then.

use std::io::Read;

use copy::{Amount, Tenure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use store::{Detail, ErrorKind, Name, Path, Place, Result};

use crate::origin::SourceRecord;
use crate::tree::names_in;

pub(crate) const RECORDS: &str = ".howdah";
pub(super) const STATE: &str = "state.json";
pub(super) const POINT: &str = "point.json";
pub(super) const CHECKSUMS: &str = "checksums";
/// One file for each pinned point, by its name.
pub(super) const PINS: &str = "pins";
/// One file for each verification that found damage.
pub(super) const DAMAGE: &str = "damage";
/// What has been followed since the last point.
pub(super) const FOLLOWING: &str = "following";
/// Of failed files. A record of more says only that there are more.
pub(super) const MOST_PATHS_RECORDED: usize = 10_000;
const VERSION: u32 = 1;
pub(super) const PRIVATE: u16 = 0o700;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct MirrorState {
    pub mirror: u32,
    /// Of `.howdah`. A copy of a mirror has another, and is another mirror.
    pub inode: u64,
    /// The source's snapshot that the last run began to copy.
    pub applying: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct PointRecord {
    pub name: String,
    /// The run's staging, from `.howdah`. A snapshot that someone takes later under the same name lacks it.
    pub staging: String,
    pub source: SourceRecord,
    pub exclude: Vec<String>,
    pub amount: Amount,
    pub failed: u64,
    /// The first of the paths that failed.
    pub lacks: Vec<String>,
    /// Whether the mirror differs from the source in more than those.
    pub is_behind: bool,
    /// When the whole trees were last compared, in milliseconds, and how many runs have gone by since.
    pub compared: (i64, u32),
    /// The mode and owner of the source's top, and of the mirror's, which may be closed to more people.
    pub tops: [(u16, String); 2],
    /// Whether this went back to where its source had come from.
    pub is_failback: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Pin {
    pub reason: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct DamageNote {
    pub paths: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    record: T,
}

#[derive(Deserialize)]
struct Anything {}

pub(crate) fn is_record(path: &Path) -> bool {
    path.names().next().is_some_and(|name| name.as_bytes() == RECORDS.as_bytes())
}

/// `top` is a mirror, or one of its points.
pub(super) fn place(top: &Place, name: &str) -> Place {
    top.child(&Name::own(RECORDS)).child(&Name::own(name))
}

pub(super) async fn read<T: DeserializeOwned>(place: &Place) -> Result<Option<T>> {
    let Some(entry) = place.stat(Detail::Brief).await? else { return Ok(None) };
    let bytes = place.read(&entry).await?;
    let damaged = |error| place.error(ErrorKind::Corrupt, format!("it is damaged: {error}"));
    if serde_json::from_slice::<Versioned<Anything>>(&bytes).map_err(damaged)?.version != VERSION {
        return Err(place.error(ErrorKind::Invalid, "it is from a later howdah; use that release"));
    }
    Ok(Some(serde_json::from_slice::<Versioned<T>>(&bytes).map_err(damaged)?.record))
}

/// All the records in a directory, which may be missing.
pub(super) async fn read_all<T: DeserializeOwned>(directory: &Place) -> Result<Vec<(Name, Result<T>)>> {
    let mut all = Vec::new();
    for name in names_in(directory).await? {
        all.extend(read(&directory.child(&name)).await.transpose().map(|record| (name, record)));
    }
    Ok(all)
}

/// With a tenure it goes through that run's staging, so a run that has lost its lock can write no record.
pub(super) async fn write(place: &Place, record: &impl Serialize, tenure: Option<&Tenure>) -> Result<()> {
    let bytes =
        serde_json::to_vec(&Versioned { version: VERSION, record }).map_err(|it| place.error(ErrorKind::Other, it))?;
    publish(place, bytes.len() as u64, &bytes[..], tenure).await
}

pub(super) async fn publish(place: &Place, size: u64, bytes: impl Read + Send, tenure: Option<&Tenure>) -> Result<()> {
    let directory = place.parent().unwrap_or_else(|| place.clone());
    let beside = || {
        directory
            .parent()
            .unwrap_or_else(|| place.clone())
            .child(&Name::own(format_args!("draft-{:x}", fastrand::u64(..))))
    };
    let draft = tenure.map_or_else(beside, Tenure::stage);
    let published = async {
        draft.write(size, bytes).await?;
        directory.make_directory(PRIVATE).await?;
        draft.rename(place, true).await
    };
    match published.await {
        Err(error) => draft.remove(false).await.and(Err(error)),
        published => published,
    }
}
