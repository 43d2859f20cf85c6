//! What is in a directory: its names, or all the files under it.

use copy::{Amount, Filter, Whose};
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use store::{Detail, Entry, ErrorKind, Listing, Name, Path, Place, Result};

/// Subdirectories whose first pages are fetched together.
const READ_AHEAD: usize = 16;

struct Walk {
    top: Place,
    filter: Filter,
    open: Vec<(Path, Listing)>,
    pending: Vec<Path>,
}

/// Those at and under `path`, by their paths from `top`, in no order.
pub(crate) fn files(top: &Place, path: &Path, filter: &Filter) -> BoxStream<'static, Result<(Path, Entry)>> {
    let (path, mut walk) =
        (path.clone(), Walk { top: top.clone(), filter: filter.clone(), open: vec![], pending: vec![] });
    let begun = stream::once(async move {
        let entry = walk.top.join(&path).entry(Detail::Brief).await?;
        walk.pending.extend(entry.is_directory().then(|| path.clone()));
        let own = stream::iter((!entry.is_directory()).then_some(Ok((path, entry))));
        Ok::<_, store::Error>(own.chain(stream::try_unfold(walk, Walk::next)))
    });
    begun.try_flatten().boxed()
}

pub(crate) async fn amount(top: &Place, path: &Path, filter: &Filter) -> Result<Amount> {
    files(top, path, filter).try_fold(Amount::default(), async |all, (_, entry)| Ok(all.plus(Amount::of(&entry)))).await
}

/// None if the directory is missing.
pub(crate) async fn names_in(directory: &Place) -> Result<Vec<Name>> {
    let (mut listing, mut names) = (directory.list(Detail::Brief), Vec::new());
    loop {
        match listing.next().await {
            Ok(Some((name, _))) => names.push(name),
            Err(error) if error.kind != ErrorKind::NotFound => return Err(error),
            _ => return Ok(names),
        }
    }
}

impl Walk {
    async fn next(mut self) -> Result<Option<((Path, Entry), Walk)>> {
        loop {
            let Some((directory, listing)) = self.open.last_mut() else {
                if self.pending.is_empty() {
                    return Ok(None);
                }
                self.open_more().await?;
                continue;
            };
            let Some((name, entry)) = listing.next().await? else {
                self.open.pop();
                continue;
            };
            let path = directory.child(&name);
            if copy::is_run_directory(&name) || self.filter.leaves_out_entry(&path, Whose::Source, entry.is_directory())
            {
                continue;
            }
            if !entry.is_directory() {
                return Ok(Some(((path, entry), self)));
            }
            self.pending.push(path);
        }
    }

    async fn open_more(&mut self) -> Result<()> {
        let batch = self.pending.split_off(self.pending.len().saturating_sub(READ_AHEAD));
        self.open = batch.into_iter().map(|path| (path.clone(), self.top.join(&path).list(Detail::Brief))).collect();
        futures_util::future::try_join_all(self.open.iter_mut().map(|(_, listing)| listing.peek())).await.map(drop)
    }
}
