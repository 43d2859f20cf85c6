//! Empties a destination's queue: the copy engine stages a batch, and once that is published its links are dropped.

use std::convert::Infallible;
use std::sync::Arc;

use copy::{Asked, Attribute, CancellationToken, Keeping, Options};
use store::{Place, Result};

use super::dock::Dock;
use super::merge::Clash;
use super::{Courier, Top};
use crate::spool::Queue;

pub(super) async fn deliver(courier: &Courier, top: Top, queue: &Arc<Queue>) -> Result<Infallible> {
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
                upload(courier, store::on_this_host(queue.path(&batch).as_os_str())?, dock.stage().await?).await?;
                dock.promise(batch).await?;
            }
        }
    }
}

async fn upload(courier: &Courier, batch: Place, staging: Place) -> Result<()> {
    let keeping = Keeping::Only(Asked::new([Attribute::Mode], false, courier.destination.umask));
    let (options, stop) = (Options { keeping, skip_space_check: true, ..Options::default() }, CancellationToken::new());
    let _ends_with_this = stop.clone().drop_guard();
    let report = Box::pin(copy::run(batch, staging, options, Arc::default(), &stop)).await;
    let failure = report.take_failures().next().transpose()?;
    report.error.clone().or(failure.map(|failure| failure.error)).map_or(Ok(()), Err)
}
