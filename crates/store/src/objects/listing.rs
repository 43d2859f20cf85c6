//! Lists a directory in the order of names, which is no service's order of keys.

use std::cmp::Ordering;
use std::io;
use std::iter::Peekable;

use futures_util::{StreamExt, TryFutureExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::bucket::{AT_ONCE, Bucket, prefix_of};
use super::service::{Head, Pager};
use super::sorter::{Sorted, Sorter};
use crate::{Entry, Error, ErrorKind, Kind, Name, Pages, Path, Result};

const MOST_NAMES_HELD: usize = 20_000;
const NAMES_IN_A_PAGE: usize = 500;

/// A key or a prefix, without the directory's own part.
#[derive(Serialize, Deserialize)]
struct Item {
    name: String,
    /// Nothing for a prefix.
    head: Option<Head>,
    is_labelled: bool,
}

impl Item {
    /// What cannot be a name is shown with a last byte that no key has, so that nothing can be done to it.
    fn name_bytes(&self) -> impl Iterator<Item = u8> {
        self.name.bytes().chain(self.is_misnamed().then_some(0xff))
    }

    fn is_misnamed(&self) -> bool {
        matches!(&*self.name, "" | "." | "..")
    }
}

impl Ord for Item {
    fn cmp(&self, other: &Item) -> Ordering {
        self.name_bytes().map(u8::cast_signed).cmp(other.name_bytes().map(u8::cast_signed))
    }
}

impl PartialOrd for Item {
    fn partial_cmp(&self, other: &Item) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Item {
    fn eq(&self, other: &Item) -> bool {
        self.name == other.name
    }
}

impl Eq for Item {}

pub(super) fn list(bucket: Bucket, path: Path) -> Pages {
    let url = bucket.url(&path);
    let pages = async move {
        let key = bucket.key(&path)?.to_owned();
        let items = scan(&bucket, &key).await?.peekable();
        Ok(stream::try_unfold((bucket, prefix_of(&key), items), |(bucket, prefix, mut items)| async move {
            let names = next_names(&mut items).map_err(spill_failed)?;
            let entries = stream::iter(names).map(|items| describe(&bucket, &prefix, items)).buffered(AT_ONCE);
            let page: Vec<_> = entries.try_collect().await?;
            Ok((!page.is_empty()).then_some((page, (bucket, prefix, items))))
        }))
    };
    pages.try_flatten_stream().map_err(move |error: Error| error.at(&url)).boxed()
}

async fn scan(bucket: &Bucket, key: &str) -> Result<Sorted<Item>> {
    let prefix = prefix_of(key);
    let mut pages = Pager::shallow(&*bucket.service, &prefix);
    let (mut sorter, mut exists) = (Sorter::new(MOST_NAMES_HELD), key.is_empty());
    while let Some(page) = pages.next().await? {
        let objects = page.objects.into_iter().map(|(key, head)| (key, Some(head)));
        for (key, head) in objects.chain(page.prefixes.into_iter().map(|prefix| (prefix, None))) {
            exists = true;
            let name = key.strip_prefix(&prefix).map(|name| name.strip_suffix('/').unwrap_or(name));
            let name = name.filter(|name| !name.contains('/')).ok_or_else(|| super::reply::malformed("the prefix"))?;
            // The directory's own marker is passed over, unless it holds bytes, which no path can name.
            if key != prefix || head.as_ref().is_some_and(|head| head.size > 0) {
                let head = head.filter(|_| !key.ends_with('/'));
                sorter.push(Item { name: name.into(), head, is_labelled: page.is_labelled }).map_err(spill_failed)?;
            }
        }
    }
    if !exists && bucket.marker(key).await?.is_none() {
        return Err(Error::new(ErrorKind::NotFound, "no such directory"));
    }
    Ok(sorter.finish())
}

/// A page of names, each with all its items.
fn next_names(items: &mut Peekable<Sorted<Item>>) -> io::Result<Vec<Vec<Item>>> {
    let mut names = Vec::new();
    while names.len() < NAMES_IN_A_PAGE
        && let Some(first) = items.next()
    {
        let mut same = vec![first?];
        while let Some(next) = items.next_if(|next| next.as_ref().is_ok_and(|next| *next == same[0])) {
            same.push(next?);
        }
        names.push(same);
    }
    Ok(names)
}

async fn describe(bucket: &Bucket, prefix: &str, items: Vec<Item>) -> Result<(Name, Entry)> {
    let first = &items[0];
    let name = Name::new(first.name_bytes().collect::<Vec<_>>()).expect("it has no slash, and is not dots alone");
    let key = format!("{prefix}{}", first.name);
    let listed = items.iter().find_map(|item| item.head.clone());
    let is_file = listed.as_ref().is_some_and(|head| !head.is_marker);
    if first.is_misnamed() || is_file && items.iter().any(|item| item.head.is_none()) {
        return Ok((name, bucket.unlabelled(&key, Kind::Misnamed, listed.as_ref())));
    }
    let kind = if is_file { Kind::File } else { Kind::Directory };
    let head = match &listed {
        Some(head) if first.is_labelled => Ok(Some(head.clone())),
        _ if is_file => bucket.head(&key).await.map(Some),
        _ => bucket.marker(&key).await,
    };
    match head.and_then(|head| bucket.entry(&key, kind, head)) {
        Err(error) if matches!(error.kind, ErrorKind::Unreachable | ErrorKind::Unavailable) => Err(error),
        // One object's trouble is not its directory's. This entry has no hint, so using it meets the trouble again.
        Err(_) => Ok((name, bucket.unlabelled(&key, kind, listed.as_ref()))),
        Ok(entry) => Ok((name, entry)),
    }
}

fn spill_failed(error: io::Error) -> Error {
    Error::new(ErrorKind::Other, format!("its names cannot be sorted in a temporary file: {error}; check TMPDIR"))
}
