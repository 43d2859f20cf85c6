//! Restores a name directory as it was at some moment.

use std::path::{Path, PathBuf};

use store::{Error, ErrorKind, Place, Result};

use super::block_ids::LastBlocks;
use super::files::{bytes_of, paced};
use super::later::later;
use super::name_directory::{self, Contents};
use super::{History, Moment, steps};
use crate::archive::reading;
use crate::{Archive, Watch};

pub use super::later::Later;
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
        edits: paced(timeline.edits(held.checkpoint + 1..=*txid), bandwidth),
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
