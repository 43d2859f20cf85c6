//! What a verification is asked, and what it finds.

use copy::{Amount, Bandwidth};
use futures_util::TryStreamExt;
use futures_util::stream::BoxStream;
use store::{Entry, Error, Path, Result};

use crate::Point;

pub struct Request {
    pub points: Vec<Point>,
    pub path: Path,
    /// This many files of each point, taken at random.
    pub sample: Option<usize>,
    /// All that is stored was asked for, and not some points or files.
    pub is_of_everything: bool,
    pub bandwidth: Bandwidth,
}

#[derive(Default)]
pub struct Verified {
    pub read: Amount,
    /// Files that were read with no recorded checksum to check them by.
    pub unrecorded: u64,
    pub damage: Vec<Damage>,
}

pub struct Damage {
    pub error: Error,
    /// Each point that it harms, with the file's path there.
    pub harms: Vec<(String, Path)>,
}

pub(crate) type Files = BoxStream<'static, Result<(Path, Entry)>>;

/// Also returns how much there was to choose from.
pub(crate) async fn sample(mut files: Files, count: usize) -> Result<(Vec<(Path, Entry)>, Amount)> {
    let (mut chosen, mut all) = (Vec::new(), Amount::default());
    while let Some(file) = files.try_next().await? {
        all = all.plus(Amount::of(&file.1));
        if chosen.len() < count {
            chosen.push(file);
        } else if let Some(slot) = chosen.get_mut(fastrand::u64(..all.files) as usize) {
            *slot = file;
        }
    }
    Ok((chosen, all))
}
