//! A bulk load, as entries. The log only names its files, so their cells are read from those.

use copy::Bandwidth;
use futures_util::TryStreamExt;
use hbase::manifest::FileId;
use hbase::wal::{BulkLoad, Entry};
use hbase::{HFileReader, TableName, Tag, Trailer};
use store::{Error, ErrorKind, Place, Result};

use super::reading::{bytes_of, unreadable};
use super::{Record, Sink};
use crate::tables::other;
use crate::tables::shelf::{Shelf, with_retries};

/// In one look. More would keep the logs waiting, and a snapshot stores it better.
const MOST_BYTES: u64 = 4 << 30;

pub(super) struct Loads {
    shelf: Shelf,
    bandwidth: Bandwidth,
    bytes: u64,
}

fn unsupported(cause: &str) -> Error {
    Error::new(ErrorKind::Unsupported, cause)
}

impl Loads {
    pub fn new(root: &Place, bandwidth: &Bandwidth) -> Loads {
        Loads { shelf: Shelf::Root(root.clone()), bandwidth: bandwidth.clone(), bytes: 0 }
    }

    pub fn begin_a_look(&mut self) {
        self.bytes = 0;
    }

    /// Each block becomes a part of the entry that announced the load. Reading it again gives the same parts.
    pub async fn read(
        &mut self,
        (stream, entry, load): (&str, &Entry, BulkLoad),
        pending: &mut Record,
        sink: &mut Sink<'_, '_>,
    ) -> Result<()> {
        // Its cells then give way to those that were there, which no write does.
        if load.sequence < 0 {
            return Err(unsupported("they got no sequence number"));
        }
        let (TableName { namespace, qualifier }, mut files) = (entry.table.clone().try_into().map_err(other)?, vec![]);
        for store in &load.stores {
            for name in &store.files {
                let [namespace, qualifier, region, family, name] =
                    [&namespace, &qualifier, &entry.region, &store.family, name].map(String::clone);
                let id = FileId { namespace, qualifier, region, family, name, is_mob: false };
                let size = self.shelf.size(&id, None).await?;
                self.bytes += size;
                files.push((id, size));
            }
        }
        if self.bytes > MOST_BYTES {
            return Err(unsupported("they are over 4 GiB"));
        }
        let mut part = 0;
        for (id, size) in files {
            let (place, file) = with_retries(|| self.shelf.open(&id, size)).await?;
            let failed = |stop| unreadable(&place, stop);
            let trailer = Trailer::parse(&bytes_of(&*file, size.saturating_sub(Trailer::SIZE)..size).await?);
            let trailer = trailer.map_err(failed)?;
            let info = bytes_of(&*file, trailer.info_offset().min(size)..size).await?;
            let mut reader = HFileReader::new(trailer, &info, size).map_err(failed)?;
            let mut pieces = self.bandwidth.pace(file.read(0..size));
            while let Some(piece) = pieces.try_next().await? {
                for cells in reader.feed(piece.data()) {
                    let cells = cells.map_err(failed)?;
                    if cells.size() == 0 {
                        continue;
                    }
                    if cells.iter().any(|cell| cell.family != id.family.as_bytes()) {
                        return Err(unsupported("they were written for another family"));
                    }
                    // So 2.1 compacts MOB files, and the new one is in no point yet.
                    if cells.iter().any(|cell| cell.tag(Tag::MobReference).is_some()) {
                        return Err(unsupported("they refer to MOB files"));
                    }
                    part += 1;
                    pending.push(stream, &Entry { part, cells, ..entry.clone() });
                    sink.relieve(pending).await?;
                }
            }
            reader.finish().map_err(failed)?;
        }
        Ok(())
    }
}
