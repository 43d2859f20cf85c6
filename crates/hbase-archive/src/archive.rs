//! An archive's place, and the versions of its index.
//!
//! Each version is whole, numbered, and written only if its number is free. The highest counts.

use std::collections::BTreeMap;
use std::io::Read;

use copy::Tenure;
use flate2::Compression;
use flate2::bufread::{GzDecoder, GzEncoder};
use futures_util::{StreamExt, TryStreamExt, stream};
use hbase::TableName;
use jiff::tz::TimeZone;
use serde::Deserialize;
use store::{Detail, Error, ErrorKind, LONGEST_OBJECT, Listed, Name, Path, Place, Result};
use xxhash_rust::xxh3::xxh3_64;

use crate::index::FORMAT;
use crate::run::other;
use crate::unpack::{Packed, is_hidden};
use crate::{Chunk, Grid, Index};

const INDEX: &str = "_index";
const SUFFIX: &str = ".json.gz";
const VERSIONS_KEPT: u64 = 3;
const LARGEST_TEXT: u64 = 1 << 30;
const LISTINGS_AT_ONCE: usize = 32;

pub struct Archive {
    pub top: Place,
    pub index: Index,
    pub grid: Grid,
    /// Of the stored index, with the hash of its text. Zero if there is none.
    version: (u64, u64),
}

impl Archive {
    /// HDFS takes no colon in a name. HBase itself writes `=` for it in the names of links.
    pub fn top_in(destination: &Place, table: &TableName) -> Place {
        let top = destination.child(&Name::own(table));
        let other = || destination.child(&Name::own(table.to_string().replace(':', "=")));
        if top.store.check_path(&top.path).is_ok() { top } else { other() }
    }

    pub(crate) fn new(top: Place, index: Index) -> Result<Archive> {
        let unknown =
            |_| top.error(ErrorKind::Invalid, format!("its zone {:?} is not known here; install tzdata", index.zone));
        let grid = Grid { zone: TimeZone::get(&index.zone).map_err(unknown)?, length: index.chunk };
        Ok(Archive { top, index, grid, version: (0, 0) })
    }

    /// The same archive, with an index that is not saved yet.
    pub(crate) fn with(self, index: Index) -> Result<Archive> {
        Ok(Archive { version: self.version, ..Archive::new(self.top, index)? })
    }

    /// Nothing if there is no index.
    pub async fn find(top: &Place) -> Result<Option<Archive>> {
        let directory = top.child(&Name::own(INDEX));
        if !directory.stat(Detail::Brief).await?.is_some_and(|entry| entry.is_directory()) {
            return Ok(None);
        }
        let Some(number) = versions(&directory).await?.into_iter().max() else { return Ok(None) };
        let (stored, mut text) = (directory.depot()?.read(&name_of(number), None).await?, Vec::new());
        let place = directory.child(&Name::own(name_of(number)));
        let damaged = |cause: &dyn std::fmt::Display| {
            let advice = "delete this file, and the next export indexes the chunks that the one before lacks";
            place.error(ErrorKind::Corrupt, format_args!("the index is damaged ({cause}); {advice}"))
        };
        GzDecoder::new(&stored[..]).take(LARGEST_TEXT).read_to_end(&mut text).map_err(|it| damaged(&it))?;
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        if serde_json::from_slice::<Versioned>(&text).map_err(|it| damaged(&it))?.format != FORMAT {
            return Err(place.error(ErrorKind::Invalid, "it is of a later format; use the newest howdah"));
        }
        let index: Index = serde_json::from_slice(&text).map_err(|it| damaged(&it))?;
        if !index.is_in_order() {
            return Err(damaged(&"its chunks are out of order"));
        }
        Ok(Some(Archive { version: (number, xxh3_64(&text)), ..Archive::new(top.clone(), index)? }))
    }

    /// Writes nothing if nothing has changed.
    pub(crate) async fn save(&mut self, tenure: &Tenure) -> Result<()> {
        let (text, mut stored) = (serde_json::to_vec(&self.index).map_err(other)?, Vec::new());
        let (number, hash) = (self.version.0 + 1, xxh3_64(&text));
        if hash == self.version.1 {
            return Ok(());
        }
        GzEncoder::new(&text[..], Compression::new(3)).read_to_end(&mut stored).map_err(other)?;
        if stored.len() as u64 > LONGEST_OBJECT || text.len() as u64 > LARGEST_TEXT {
            return Err(self.top.error(ErrorKind::Full, "its index is full; prune it, or begin another archive"));
        }
        let directory = self.top.child(&Name::own(INDEX));
        tenure.check().await?;
        if number == 1 {
            make_directory(&directory).await?;
        }
        let depot = directory.depot()?;
        depot.add(&name_of(number), stored.into()).await.map_err(|error| match error.kind {
            ErrorKind::Exists => self.top.refusal("another run has changed its index; run one at a time"),
            _ => error,
        })?;
        self.version = (number, hash);
        // One that cannot be deleted does no harm.
        for old in versions(&directory).await?.into_iter().filter(|old| old + VERSIONS_KEPT <= number) {
            let _ = depot.remove(&name_of(old)).await;
        }
        Ok(())
    }

    pub fn place(&self, path: &str) -> Result<Place> {
        let escapes = || Error::new(ErrorKind::Corrupt, format!("its index names {path:?}, which is outside it"));
        Ok(self.top.join(&Path::parse(path.as_bytes()).ok_or_else(|| escapes().at(&self.top))?))
    }

    pub(crate) fn packed(&self, chunk: &Chunk) -> Result<Vec<Packed>> {
        chunk
            .files
            .iter()
            .map(|file| Ok(Packed { place: self.place(&file.path)?, recorded: Some(file.clone()) }))
            .collect()
    }

    /// The files at its top and in its days' directories, by their paths.
    pub(crate) async fn files(&self) -> Result<BTreeMap<String, Listed>> {
        let depot = &self.top.depot()?;
        let listed = depot.list("").await?.into_iter().filter(|it| !is_hidden(it.name.as_bytes()));
        let (files, days): (Vec<_>, Vec<_>) = listed.partition(|it| it.size.is_some());
        let in_days = stream::iter(days).map(|day| async move {
            let files = depot.list(&day.name).await?.into_iter().filter(|it| it.size.is_some());
            Ok::<_, Error>(Vec::from_iter(files.map(|file| (format!("{}/{}", day.name, file.name), file))))
        });
        let in_days: Vec<_> = in_days.buffer_unordered(LISTINGS_AT_ONCE).try_concat().await?;
        Ok(files.into_iter().map(|file| (file.name.clone(), file)).chain(in_days).collect())
    }
}

/// With its parents, on a store that has directories.
pub(crate) async fn make_directory(directory: &Place) -> Result<()> {
    if directory.store.objects().is_none() {
        for parent in directory.make_with_parents(0o700, 0o755).await?.iter().filter_map(Place::parent) {
            parent.sync_directory().await?;
        }
    }
    Ok(())
}

fn name_of(number: u64) -> String {
    format!("{number:08}{SUFFIX}")
}

async fn versions(directory: &Place) -> Result<Vec<u64>> {
    let listed = directory.depot()?.list("").await?;
    Ok(listed.iter().filter_map(|it| it.name.strip_suffix(SUFFIX)?.parse::<u32>().ok()).map(u64::from).collect())
}
