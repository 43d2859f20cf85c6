//! Finds the deletes and renames that took a path away.

use std::collections::HashSet;

use futures_util::TryStreamExt;
use jiff::Timestamp;
use metadata::edits::{Edit, Removal};
use store::Result;

use super::History;
use super::history::Timeline;
use crate::Point;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relation {
    /// Something in it.
    Inside,
    /// It, or a directory above it.
    Whole,
}

pub struct Found<'a> {
    pub time: Option<Timestamp>,
    /// Nothing in Hadoop 1.
    pub txid: Option<u64>,
    pub path: String,
    /// If it was renamed.
    pub to: Option<String>,
    pub relation: Relation,
    /// What restores the moment before, if anything does: a point alone in Hadoop 1, and otherwise the transaction
    /// before, with a point if there are several timelines.
    pub before: Option<(Option<u64>, Option<&'a Point>)>,
}

/// Both are absolute, and have no slash at the end.
fn relation(asked: &str, touched: &str) -> Option<Relation> {
    let is_within = |inner: &str, outer: &str| {
        inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    is_within(asked, touched)
        .then_some(Relation::Whole)
        .or_else(|| is_within(touched, asked).then_some(Relation::Inside))
}

impl History {
    /// Oldest first. A rename onto the path counts too, since it may have replaced something.
    pub async fn search(&self, path: &store::Path, found: &mut (dyn FnMut(Found) -> Result<()> + Send)) -> Result<()> {
        let asked =
            String::from_iter(path.names().map(|name| format!("/{}", String::from_utf8_lossy(name.as_bytes()))));
        let mut seen = HashSet::new();
        for (index, timeline) in self.timelines.iter().enumerate() {
            let mut edits = timeline.edits(1..=timeline.end.0);
            while let Some(batch) = edits.try_next().await? {
                for edit in batch.edits() {
                    let Some(Removal { path, to }) = edit.removal() else { continue };
                    let onto = to.as_ref().and_then(|to| relation(&asked, to)).filter(|it| *it == Relation::Whole);
                    let Some(relation) = relation(&asked, &path).max(onto) else { continue };
                    // Timelines share what came before they parted.
                    if self.timelines.len() == 1 || seen.insert((edit.txid, edit.checksum())) {
                        let time = edit.time().and_then(|millis| Timestamp::from_millisecond(millis).ok());
                        let txid = (!edit.layout.is_of_hadoop1()).then_some(edit.txid);
                        let before =
                            (relation == Relation::Whole).then(|| self.before(index, timeline, &edit)).flatten();
                        found(Found { time, txid, path, to, relation, before })?;
                    }
                }
            }
            timeline.damage.clone().map_or(Ok(()), Err)?;
        }
        Ok(())
    }

    fn before<'a>(
        &'a self,
        index: usize,
        timeline: &'a Timeline,
        edit: &Edit,
    ) -> Option<(Option<u64>, Option<&'a Point>)> {
        if !edit.layout.is_of_hadoop1() && timeline.base_for(edit.txid - 1).is_some() {
            return Some((Some(edit.txid - 1), (self.timelines.len() > 1).then_some(&timeline.newest().0)));
        }
        let own = timeline.points.iter().rfind(|(_, held)| held.last() < edit.txid);
        let (point, _) =
            own.or_else(|| Some(self.timelines[..index].last().filter(|_| edit.layout.is_of_hadoop1())?.newest()))?;
        Some((None, Some(point)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_names_match() {
        assert!(relation("/a/b", "/a") == Some(Relation::Whole) && relation("/a/b", "/a/b") == Some(Relation::Whole));
        assert!(relation("/a/b", "/a/b/c") == Some(Relation::Inside) && relation("", "/a") == Some(Relation::Inside));
        assert!(relation("/a/b", "/a/bc").is_none() && relation("/ab", "/a").is_none());
    }
}
