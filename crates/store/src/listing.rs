//! A directory's entries, one page in memory at a time. The order is checked, because merging relies on it.

use futures_util::{StreamExt, TryStreamExt, stream};

use crate::{Detail, Entry, ErrorKind, Name, Pages, Place, Result};

const STATS_AT_ONCE: usize = 64;

pub struct Listing {
    /// Nothing once the last page has come.
    pages: Option<(Place, Pages)>,
    page: std::vec::IntoIter<(Name, Entry)>,
    highest: Option<Name>,
}

impl Listing {
    pub fn new(directory: Place, pages: Pages) -> Listing {
        Listing { pages: Some((directory, pages)), ..Listing::empty() }
    }

    /// Of just these names, in order, whatever places they stand for. Those that do not exist are `missing`.
    pub fn of_places(
        directory: Place,
        places: impl Iterator<Item = (Name, Place)> + Send + 'static,
        missing: impl Fn(&Name) + Send + 'static,
    ) -> Listing {
        let stats = stream::iter(places).map(|(name, place)| async move {
            let can_exist = place.store.check_path(&place.path).is_ok();
            Ok((name, if can_exist { place.stat(Detail::ForReading).await? } else { None }))
        });
        let pages = stats.buffered(STATS_AT_ONCE).map_ok(move |(name, entry): (Name, Option<Entry>)| match entry {
            Some(entry) => vec![(name, entry)],
            None => {
                missing(&name);
                Vec::new()
            }
        });
        Listing::new(directory, pages.boxed())
    }

    pub fn empty() -> Listing {
        Listing { pages: None, page: Vec::new().into_iter(), highest: None }
    }

    pub async fn peek(&mut self) -> Result<Option<&(Name, Entry)>> {
        while self.page.len() == 0 && self.load().await? {}
        Ok(self.page.as_slice().first())
    }

    pub async fn next(&mut self) -> Result<Option<(Name, Entry)>> {
        self.peek().await?;
        Ok(self.page.next())
    }

    /// All that is left, unless that is more than `most` entries.
    pub async fn rest_if_at_most(&mut self, most: usize) -> Result<Option<&[(Name, Entry)]>> {
        while self.page.len() <= most && self.load().await? {}
        Ok(Some(self.page.as_slice()).filter(|rest| rest.len() <= most))
    }

    async fn load(&mut self) -> Result<bool> {
        let Some((directory, pages)) = &mut self.pages else { return Ok(false) };
        let Some(mut page) = pages.try_next().await? else {
            self.pages = None;
            return Ok(false);
        };
        if !self.highest.iter().chain(page.iter().map(|(name, _)| name)).is_sorted_by(|a, b| a < b) {
            return Err(directory.error(ErrorKind::Other, "it is listed out of order, so it cannot be compared"));
        }
        self.highest = page.last().map(|(name, _)| name.clone()).or(self.highest.take());
        page.splice(..0, std::mem::take(&mut self.page));
        self.page = page.into_iter();
        Ok(true)
    }
}
