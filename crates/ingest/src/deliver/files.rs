//! Empties a destination's queue: the copy engine stages a batch, and once that is published its links are dropped.

use std::convert::Infallible;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;

use copy::{Asked, Attribute, CancellationToken, Keeping, Options};
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use store::{Described, Detail, ErrorKind, Path, Place, Result, Setting};

use super::dock::Dock;
use super::merge::Clash;
use super::{Courier, Top};
use crate::spool::{Queue, files_to_close, measure};

const AT_ONCE: usize = 32;

pub(super) async fn deliver(courier: &Courier, top: Top, queue: &Arc<Queue>, shares_files: bool) -> Result<Infallible> {
    let mut dock = Dock::<String>::open(courier, top, courier.home.files()).await?;
    let own = queue.clone();
    courier.data.work(move || own.waiting()).await?;
    loop {
        dock.publish(&Clash::Another(queue.path(dock.book.promised.as_deref().unwrap_or_default()))).await?;
        let (own, done) = (queue.clone(), dock.book.done.clone());
        let (has_delivered, next) = courier.data.work(move || Ok((own.remove(&done)?, own.gather()?))).await?;
        if has_delivered || next.is_none() {
            courier.is_well(|standing| &mut standing.files_error);
        }
        match next {
            None => queue.arrival().await,
            Some(batch) => {
                let (path, staging) = (queue.path(&batch), dock.stage().await?);
                upload(courier, store::on_this_host(path.as_os_str())?, staging.clone(), shares_files).await?;
                if !shares_files {
                    close_private_files(courier, path.clone(), &staging).await?;
                }
                // In a bucket an upload succeeds though someone has just removed all that came before it.
                if staging.store.objects().is_some()
                    && count_files(&staging).await? != courier.data.work(move || measure(&path)).await?.files
                {
                    return Err(staging.error(ErrorKind::Changed, "files were taken from it; leave hidden names alone"));
                }
                dock.promise(batch).await?;
            }
        }
    }
}

/// Nobody else can enter staging meanwhile. A private directory would not do, since one of its name may be there already.
async fn close_private_files(courier: &Courier, batch: PathBuf, staging: &Place) -> Result<()> {
    let files = courier.data.work(move || files_to_close(&batch)).await?;
    let closings = Vec::from_iter(files.into_iter().map(|(path, mode)| close(staging, path, mode).boxed()));
    stream::iter(closings).buffer_unordered(AT_ONCE).try_collect().await
}

async fn close(staging: &Place, path: PathBuf, mode: u16) -> Result<()> {
    let unnamed = || staging.error(ErrorKind::Other, format_args!("{path:?} is no path in it"));
    let file = staging.join(&Path::parse(path.as_os_str().as_bytes()).ok_or_else(unnamed)?);
    let Some(objects) = file.store.objects() else { return file.set(Setting::Mode(mode)).await };
    let mut label = Described::stat(&file).await?;
    let current = label.entry.clone();
    label.entry.mode = mode;
    objects.label(&file.path, &current, &label).await.map(drop)
}

async fn count_files(top: &Place) -> Result<u64> {
    let (mut directories, mut files) = (vec![top.clone()], 0);
    while let Some(directory) = directories.pop() {
        let mut listing = directory.list(Detail::Brief);
        while let Some((name, entry)) = listing.next().await? {
            match entry.is_directory() {
                true => directories.push(directory.child(&name)),
                false => files += 1,
            }
        }
    }
    Ok(files)
}

async fn upload(courier: &Courier, batch: Place, staging: Place, shares_files: bool) -> Result<()> {
    let kept = (!shares_files).then_some(Attribute::Mode);
    let keeping = Keeping::Only(Asked::new(kept, false, courier.destination.umask));
    let (options, stop) = (Options { keeping, skip_space_check: true, ..Options::default() }, CancellationToken::new());
    let _ends_with_this = stop.clone().drop_guard();
    let report = Box::pin(copy::run(batch, staging, options, Arc::default(), &stop)).await;
    let failure = report.take_failures().next().transpose()?;
    report.error.clone().or(failure.map(|failure| failure.error)).map_or(Ok(()), Err)
}
