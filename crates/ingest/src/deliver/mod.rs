//! Carries events and files to one destination, for as long as it takes. No destination waits for another.

mod dock;
mod events;
mod files;
mod merge;
mod rendering;

use std::convert::Infallible;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use hadoop::Backoff;
use store::{Detail, ErrorKind, Name, Place, Result, Right};

pub use self::dock::Book;
use crate::Destination;
use crate::data::{Data, bug};
use crate::log::Log;
use crate::roster::Home;
use crate::spool::Queue;
use crate::status::{Board, Standing};

/// The destination's, once it has answered.
type Top = Arc<OnceLock<Place>>;

pub struct Courier {
    pub data: Arc<Data>,
    pub board: Arc<Board>,
    /// Its place on the board.
    pub number: usize,
    pub home: Home,
    pub destination: Destination,
}

impl Courier {
    pub async fn carry_events(self: Arc<Self>, log: Arc<Log>) -> Infallible {
        self.persist(|standing| &mut standing.events_error, |top| events::deliver(&self, top, &log).boxed()).await
    }

    pub async fn carry_files(self: Arc<Self>, queue: Arc<Queue>, shares_files: bool) -> Infallible {
        let deliver = |top| files::deliver(&self, top, &queue, shares_files).boxed();
        self.persist(|standing| &mut standing.files_error, deliver).await
    }

    /// Each try starts from what the local disk says, as it would after a crash. It clears `error` when it gets on.
    async fn persist<'a>(
        &self,
        error: fn(&mut Standing) -> &mut Option<String>,
        deliver: impl Fn(Top) -> BoxFuture<'a, Result<Infallible>>,
    ) -> Infallible {
        let fresh = Backoff::new(Duration::from_millis(100), Duration::from_secs(3), Duration::MAX);
        let (mut backoff, mut top) = (fresh.clone(), Top::default());
        loop {
            let Err(failure) = deliver(top.clone()).await;
            // The client knows which DataNodes to avoid. After any other failure a new configuration or login may help.
            if failure.kind != ErrorKind::Unavailable {
                top = Top::default();
            }
            if !self.board.of(self.number).is_failing() {
                tracing::warn!("{} takes nothing now, and is tried until it does: {failure}", self.destination.url);
            }
            if error(&mut self.board.of(self.number)).replace(failure.to_string()).is_none() {
                backoff = fresh.clone();
            }
            backoff.wait().await;
        }
    }

    fn is_well(&self, error: fn(&mut Standing) -> &mut Option<String>) {
        let mut standing = self.board.of(self.number);
        if error(&mut standing).take().is_some() && !standing.is_failing() {
            tracing::warn!("{} works again", self.destination.url);
        }
    }
}

async fn connect(destination: &Destination) -> Result<Place> {
    let connect = destination.connect.clone();
    tokio::task::spawn_blocking(move || connect()).await.map_err(bug)?
}

/// Tries whether a destination can be written to, and leaves nothing there.
pub async fn probe(destination: &Destination) -> Result<()> {
    let (top, name) = (connect(destination).await?, Name::own(format_args!(".howdah-check-{:08x}", fastrand::u32(..))));
    if let Some(objects) = top.store.objects() {
        return objects.try_right(&top.child(&name).path, Right::Add).await.map(drop);
    }
    for place in std::iter::successors(Some(top.clone()), Place::parent) {
        match place.stat(Detail::Brief).await? {
            Some(entry) if entry.is_directory() => {
                let (file, text) = (place.child(&name), b"howdah check writes this file and removes it at once.\n");
                let written = file.write(text.len() as u64, &text[..]).await;
                return written.and(file.remove(false).await);
            }
            Some(_) => return Err(place.error(ErrorKind::Invalid, "it is not a directory; name another destination")),
            None => {}
        }
    }
    Err(top.error(ErrorKind::NotFound, "nothing above it exists; check the path"))
}
