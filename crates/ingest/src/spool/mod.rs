//! Takes files from the spool directory, in batches, and puts each batch in every destination's queue.
//!
//! 1. Files are renamed into `claimed/BATCH`.
//! 2. Each queue gets `.BATCH`, a tree of hard links, which it does not look at.
//! 3. `claimed/BATCH` becomes `claimed/BATCH.linked`. Before this a crash repeats step 2, and after it never.
//! 4. Each `.BATCH` becomes `BATCH`, and the claim is removed.

mod look;
mod privacy;
mod queue;
mod secure;
mod tree;
mod writers;

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use copy::CancellationToken;
use nix::errno::Errno;
use store::{Error, ErrorKind, Result};

use self::look::{Look, is_temporary};
pub use self::privacy::files_to_close;
pub use self::queue::Queue;
use self::secure::secure;
use self::tree::sync_tree;
pub use self::tree::{Amount, link_tree, measure};
use crate::data::Data;
use crate::disk::{names_in, remove_tree, sync_directory};
use crate::status::Board;
use crate::{Pattern, Spool, event};

const BETWEEN_LOOKS: Duration = Duration::from_millis(300);
/// A spool that takes long to look through is looked at for at most a tenth of the time.
const REST_AFTER_A_LOOK: u32 = 9;
const LINKED: &str = ".linked";

pub struct Claimer {
    pub data: Arc<Data>,
    /// Without one it only finishes the claims of an earlier run.
    pub spool: Option<Spool>,
    pub pattern: Pattern,
    pub queues: Vec<Arc<Queue>>,
    pub board: Arc<Board>,
}

impl Spool {
    pub(crate) fn check(&self, data: &Path) -> Result<()> {
        let invalid = |cause: String| Error::new(ErrorKind::Invalid, cause).at(self.directory.display());
        let spool = (self.directory.canonicalize()).and_then(|spool| fs::read_dir(&spool).map(|_| spool));
        let spool =
            spool.map_err(|error| invalid(format!("{error}; name a spool directory that this user can empty")))?;
        let real = store::on_this_host(data.as_os_str())?.path;
        if self.would_take_from(&real)? {
            return Err(invalid(format!("the data directory {} is in it; put that beside it", data.display())));
        }
        let nearest = data.ancestors().find(|it| it.exists()).unwrap_or(Path::new("."));
        let devices = [&*spool, nearest].map(|it| it.metadata().map(|it| it.dev()).ok());
        // Two mounts of one file system are two as well. The kernel says so before it looks for the name.
        let absent = format!(".howdah-{:016x}", fastrand::u64(..));
        let probe = fs::rename(spool.join(&absent), nearest.join(&absent));
        if devices[0] != devices[1] || probe.is_err_and(|error| error.raw_os_error() == Some(Errno::EXDEV as i32)) {
            return Err(invalid(format!(
                "the queues in {} are on another file system, and a file can neither be claimed by a rename nor \
                 hard-linked across file systems; put the data directory on the spool's",
                data.display()
            )));
        }
        Ok(())
    }

    /// Whether the files under a local path would be taken for the spool's.
    pub fn would_take_from(&self, path: &store::Path) -> Result<bool> {
        let below = path.below(&store::on_this_host(self.directory.as_os_str())?.path);
        Ok(below.is_some_and(|below| !below.names().any(|name| is_temporary(name.as_bytes()))))
    }
}

impl Claimer {
    pub async fn run(self, stop: CancellationToken) {
        let claimer = Arc::new(self);
        while !stop.is_cancelled() {
            let own = claimer.clone();
            let (pause, error) = match claimer.data.work(move || own.round()).await {
                Ok(outcome) => outcome,
                Err(error) => (BETWEEN_LOOKS, Some(error.to_string())),
            };
            let before = std::mem::replace(&mut *claimer.board.spool_error.lock(), error.clone());
            if let Some(error) = error.filter(|error| before.as_ref() != Some(error)) {
                claimer.board.warn(format_args!("a file stays in the spool: {error}"));
            }
            stop.run_until_cancelled(tokio::time::sleep(pause)).await;
        }
    }

    /// Returns how long to pause, and why some file cannot be taken.
    fn round(&self) -> io::Result<(Duration, Option<String>)> {
        let mut trouble = self.queue_claims()?;
        let Some(spool) = &self.spool else { return Ok((BETWEEN_LOOKS, trouble)) };
        let (began, now) = (Instant::now(), event::now());
        let batch = self.data.claimed().join(format!("{now:013}-{:08x}", fastrand::u32(..)));
        let look = Look::through(spool, &batch, self.pattern.render(now, |_| b"").as_ref());
        let rest = if look.claimed.files > 0 { Duration::ZERO } else { began.elapsed() * REST_AFTER_A_LOOK };
        if look.claimed.files > 0 {
            sync_tree(&batch)?;
            sync_directory(&self.data.claimed())?;
            trouble = self.queue_claims()?;
        }
        Ok((
            if look.claimed.fills_a_batch() { Duration::ZERO } else { rest.max(BETWEEN_LOOKS) },
            trouble.or(look.trouble),
        ))
    }

    /// Returns why one has to wait.
    fn queue_claims(&self) -> io::Result<Option<String>> {
        let (claimed, mut trouble) = (self.data.claimed(), None);
        for name in names_in(&claimed)?.iter().filter(|name| !name.starts_with('.')) {
            let batch = name.strip_suffix(LINKED).unwrap_or(name);
            let linked = claimed.join(format!("{batch}{LINKED}"));
            if batch == name {
                if let Err(error) = secure(&claimed.join(batch), &claimed.join(".scratch")) {
                    trouble = Some(error.to_string());
                    continue;
                }
                self.queues.iter().try_for_each(|queue| queue.link(&claimed.join(batch), batch))?;
                fs::rename(claimed.join(batch), &linked)?;
            }
            sync_directory(&claimed)?;
            self.queues.iter().try_for_each(|queue| queue.reveal(batch))?;
            remove_tree(&linked)?;
        }
        Ok(trouble)
    }
}
