//! Which points hold a path.

use futures_util::future::try_join_all;
use store::{Detail, Entry, ErrorKind, Path, Result};

use crate::{Point, State};

const POINTS_AT_ONCE: usize = 32;

/// What each of the points has there.
pub async fn of(points: &[Point], path: &Path) -> Result<Vec<Option<Entry>>> {
    let mut entries = Vec::new();
    for batch in points.chunks(POINTS_AT_ONCE) {
        entries.extend(try_join_all(batch.iter().map(|point| find(point, path))).await?);
    }
    Ok(entries)
}

/// The last point that holds the path, and the first after it that shows it to be gone. `entries` are from [`of`].
pub fn vanishing<'a>(points: &'a [Point], entries: &[Option<Entry>], path: &Path) -> Option<(&'a Point, &'a Point)> {
    let is_a_backup = |point: &Point| point.is_of_the_source() || point.state == State::Followed;
    let last = points.iter().zip(entries).rposition(|(point, entry)| is_a_backup(point) && entry.is_some())?;
    Some((&points[last], points[last + 1..].iter().find(|point| point.is_of_the_source() && point.is_whole_at(path))?))
}

pub(crate) async fn find(point: &Point, path: &Path) -> Result<Option<Entry>> {
    let entry = point.tree.join(path).stat(Detail::Brief).await?;
    Ok(entry.filter(|entry| !point.filter.leaves_out_entry(path, copy::Whose::Source, entry.is_directory())))
}

/// Like [`find`], for what has to be there. The error names the last point that has it.
pub(crate) async fn require(points: &[Point], point: &Point, path: &Path) -> Result<Entry> {
    if let Some(entry) = find(point, path).await? {
        return Ok(entry);
    }
    let last = of(points, path).await?.iter().rposition(Option::is_some).map(|index| &points[index].name);
    let advice = last.map_or("nor is it in any other; check the path".into(), |name| format!("add --point {name}"));
    Err(absence(point, path, &advice))
}

/// Fails if none of the `chosen` points has the path, since reading nothing would pass for a success. A point that is
/// too damaged to tell may have it.
pub(crate) async fn require_in_any(points: &[Point], chosen: &[Point], path: &Path) -> Result<()> {
    let Some(newest) = chosen.last().filter(|_| !path.is_top()) else { return Ok(()) };
    for point in chosen.iter().rev() {
        match find(point, path).await {
            Ok(None) => {}
            Err(error) if error.kind != ErrorKind::Corrupt && !matches!(point.state, State::Unknown(_)) => {
                return Err(error);
            }
            _ => return Ok(()),
        }
    }
    match require(points, newest, path).await {
        // The damage is in another point, which was only asked for advice.
        Err(error) if error.kind == ErrorKind::Corrupt => Err(absence(newest, path, "check the path")),
        found => found.map(drop),
    }
}

fn absence(point: &Point, path: &Path, advice: &str) -> store::Error {
    point.tree.join(path).error(ErrorKind::Invalid, format!("it is not in this point; {advice}"))
}

/// A path from the top of the source, or its full path or URL in the source or in the target.
pub fn locate(typed: &str, points: &[Point], target: &str) -> Result<Path> {
    // Every path is under the top of a source that is a list.
    let in_target = typed.strip_prefix(target).filter(|rest| rest.starts_with('/') && target.contains("://"));
    let sources = points.iter().rev().filter(|point| in_target.is_none() || point.directories.is_empty());
    let tops = sources.filter_map(|point| point.source.as_deref()).chain([target]);
    let without_host =
        |url: &str| url.split_once("://").map(|(_, rest)| rest.find('/').map_or("/", |at| &rest[at..]).to_owned());
    let full = without_host(typed).or(typed.starts_with('/').then(|| typed.to_owned()));
    let invalid = |cause: &str| store::Error::new(ErrorKind::Invalid, cause).at(typed);
    let path =
        Path::parse(full.as_deref().unwrap_or(typed).as_bytes()).ok_or_else(|| invalid("write it without `..`"))?;
    let mut tops = tops.filter_map(|top| Path::parse(without_host(top)?.as_bytes()));
    match full.and_then(|_| tops.find_map(|top| path.below(&top))) {
        None if typed.contains("://") => {
            Err(invalid("it is not under the source; write its path from the source's top"))
        }
        below => Ok(below.unwrap_or(path)),
    }
}
