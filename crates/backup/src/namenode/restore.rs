//! Restores a name directory as it was at some moment.

use std::fmt;
use std::path::{Path, PathBuf};

use futures_util::StreamExt;
use jiff::Timestamp;
use metadata::edits::Deed;
use store::{Error, ErrorKind, Place, Result};

use super::history::bytes_of;
use super::name_directory::{self, Contents, LastBlocks};
use super::{History, Moment, steps};
use crate::archive::reading;
use crate::{Archive, Watch};

pub use super::name_directory::Written;

pub struct Request {
    pub moment: Moment,
    pub to: Place,
    pub discard_later: bool,
    pub bandwidth: copy::Bandwidth,
    pub dry_run: bool,
}

pub struct Restored {
    /// Nothing in a dry run.
    pub written: Option<Written>,
    /// Nothing unless the log was cut.
    pub discarded: Option<Later>,
    pub steps: Vec<String>,
}

/// What is known to have happened after a moment.
#[derive(Default)]
pub struct Later {
    pub changes: u64,
    pub files: u64,
    pub directories: u64,
    pub deletes: u64,
    pub renames: u64,
    pub blocks: u64,
    pub until: Option<Timestamp>,
    /// There is more, which the repository lacks or cannot read.
    pub is_partial: bool,
    last_blocks: LastBlocks,
}

pub async fn run(archive: &dyn Archive, history: &History, request: &Request, watch: &Watch) -> Result<Restored> {
    let (Request { moment, discard_later, .. }, directory) = (request, local(&request.to)?);
    name_directory::check_is_empty(&directory)?;
    let later = copy::unless_interrupted(&watch.interrupt, later(history, moment)).await?;
    let is_cut = later.changes > 0 || later.is_partial;
    if is_cut && !discard_later {
        return Err(request.to.refusal(format!(
            "this would roll the whole cluster back, and discard {later}.\nTo bring back some files, look first in the trash \
             (/user/NAME/.Trash), in snapshots (`hdfs lsSnapshottableDir`) and in backups of the files. {}\nTo go on all \
             the same, add --discard-later",
            steps::NO_BLOCKS
        )));
    }
    let written = match request.dry_run {
        true => None,
        false => {
            Some(write(archive, history, moment, (&directory, later.last_blocks), &request.bandwidth, watch).await?)
        }
    };
    Ok(Restored { written, discarded: is_cut.then_some(later), steps: steps::after(&moment.held, &directory) })
}

pub(super) fn local(place: &Place) -> Result<PathBuf> {
    use std::os::unix::ffi::OsStrExt;
    let cause = "a name directory is restored on this host; name a local path";
    let path = Path::new("/").join(std::ffi::OsStr::from_bytes(place.path.as_bytes()));
    place.store.is_local().then_some(path).ok_or_else(|| place.error(ErrorKind::Invalid, cause))
}

pub(super) async fn write(
    archive: &dyn Archive,
    history: &History,
    Moment { timeline, base, held, txid, .. }: &Moment,
    (directory, later_blocks): (&Path, LastBlocks),
    bandwidth: &copy::Bandwidth,
    watch: &Watch,
) -> Result<Written> {
    let timeline = &history.timelines[*timeline];
    let contents = Contents {
        held: held.clone(),
        image: bandwidth.pace(bytes_of(base.tree.child(&held.image_name()))),
        edits: timeline.edits(held.checkpoint + 1..=*txid),
        last: *txid,
        later_blocks,
    };
    let (directory, watch) = (directory.to_owned(), watch.clone());
    let written = async {
        let written = tokio::task::spawn_blocking(move || name_directory::write(&directory, contents, &watch)).await;
        written.map_err(|panic| Error::new(ErrorKind::Other, panic))?
    };
    reading(archive, base, reading(archive, &timeline.newest().0, written)).await
}

/// Damage among the later edits must not stand in the way of a restore to before them.
async fn later(history: &History, moment: &Moment) -> Result<Later> {
    let own = &history.timelines[moment.timeline];
    let newer = history.timelines.len() > moment.timeline + 1
        || history.unknown.iter().any(|it| it.number > moment.base.number);
    let mut later = Later { is_partial: newer || own.damage.is_some(), ..Later::default() };
    for (index, timeline) in history.timelines.iter().enumerate().skip(moment.timeline) {
        let mut next = if index == moment.timeline || moment.held.has_txids() { moment.txid + 1 } else { 1 };
        // Timelines may share their first edits, which count once.
        let (mut edits, counted) = (timeline.edits(next..=timeline.end.0), later.until);
        let mut is_new = counted.is_none();
        while let Some(batch) = edits.next().await {
            let batch = match batch {
                Err(error) if matches!(error.kind, ErrorKind::Corrupt | ErrorKind::NotFound) => break,
                batch => batch?,
            };
            later.is_partial |= std::mem::replace(&mut next, batch.txids().end() + 1) != *batch.txids().start();
            for edit in batch.edits() {
                is_new |= edit.time() > counted.map(Timestamp::as_millisecond);
                if is_new {
                    later.count(edit.deed(), edit.time());
                }
            }
        }
        later.is_partial |= next <= timeline.end.0;
        timeline.newest().1.image.blocks.iter().for_each(|block| later.last_blocks.see(*block));
    }
    Ok(later)
}

impl Later {
    fn count(&mut self, deed: Deed, millis: Option<i64>) {
        match deed {
            Deed::BeginSegment | Deed::EndSegment => return,
            Deed::Create => self.files += 1,
            Deed::MakeDirectory => self.directories += 1,
            Deed::Delete => self.deletes += 1,
            Deed::Rename => self.renames += 1,
            Deed::AllocateBlock(block) => {
                self.blocks += 1;
                self.last_blocks.see(block);
            }
            Deed::Other => {}
        }
        self.changes += 1;
        self.until = self.until.max(millis.and_then(|millis| Timestamp::from_millisecond(millis).ok()));
    }
}

impl fmt::Display for Later {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Later { changes, files, directories, deletes, renames, blocks, .. } = self;
        write!(f, "{}{changes} later edits", if self.is_partial { "at least " } else { "" })?;
        self.until.iter().try_for_each(|time| write!(f, ", up to {time:.0}"))?;
        write!(
            f,
            " (new files: {files}, new directories: {directories}, new blocks: {blocks}, deletes: {deletes}, renames: {renames})"
        )
    }
}
