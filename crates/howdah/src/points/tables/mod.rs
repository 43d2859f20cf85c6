//! What `backup`, `points`, `restore` and `drill` say and do for HBase tables.

pub mod backup;
pub mod drill;
pub mod restore;

use ::backup::tables::restore::Wish;
use ::backup::tables::{Log, Reach};
use ::backup::{Archive, Point};
use serde_json::{Value, json};
use store::Result;

use super::Which;
use crate::exit::invalid;
use crate::words::local;

impl Which {
    pub fn wish(&self) -> Result<Wish> {
        match self.point.as_ref().filter(|name| !name.eq_ignore_ascii_case("latest")) {
            Some(_) => Ok(Wish::Point),
            None => Ok(self.time()?.map_or(Wish::Newest, Wish::At)),
        }
    }
}

/// Each is a setting for other sources, with whether it has been given.
pub fn refuse(settings: &[(&str, bool)]) -> Result<()> {
    let given = settings.iter().find(|(_, is_given)| *is_given);
    given.map_or(Ok(()), |(name, _)| Err(invalid(format!("`{name}` is not for HBase tables; leave it out"))))
}

/// Nothing for a point of another kind.
async fn reaches<'a>(archive: &dyn Archive, point: &'a Point) -> Result<Vec<(&'a String, Reach)>> {
    let Some(held) = &point.tables else { return Ok(Vec::new()) };
    let log = Log::of(archive, point, held).await?;
    Ok(held.tables.keys().map(|table| (table, log.reach(table))).collect())
}

pub async fn tables_json(archive: &dyn Archive, point: &Point) -> Result<Value> {
    let table = |(name, reach): (&String, Reach)| json!({ "name": name, "log_until": reach.time.to_string(), "gap": reach.gap });
    Ok(reaches(archive, point).await?.into_iter().map(table).collect())
}

/// The lines that go under a point: how far its log leads, and what then cannot be replayed.
pub async fn log_lines(archive: &dyn Archive, point: &Point, next: Option<&Point>) -> Result<Vec<String>> {
    let (mut lines, mut all) = (Vec::new(), reaches(archive, point).await?);
    let count = all.len();
    all.sort_by(|(_, a), (_, b)| (a.time, &a.gap).cmp(&(b.time, &b.gap)));
    for alike in all.chunk_by(|(_, a), (_, b)| (a.time, &a.gap) == (b.time, &b.gap)) {
        let names = Vec::from_iter(alike.iter().map(|(name, _)| name.as_str())).join(", ");
        let (whose, Reach { time, gap }) =
            (if alike.len() < count { format!(" of {names}") } else { String::new() }, &alike[0].1);
        let then = match (next, gap) {
            (Some(next), _) if next.time <= *time => String::new(),
            (_, Some(why)) => format!("; GAP after that: {}", why.escape_debug()),
            (Some(_), None) => "; GAP after that: no log is kept up to the next point".into(),
            (None, None) => String::new(),
        };
        lines.push(format!("  any moment{whose} up to {}{then}", local(*time)));
    }
    Ok(lines)
}
