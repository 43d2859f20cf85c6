//! Records a checksum for each file that a run has copied or looked at, and counts them.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};

use copy::{Amount, Failure, Outcome, Spool, Tenure, Visit};
use futures_util::future::join_all;
use parking_lot::{Mutex, MutexGuard};
use store::{Detail, Error, ErrorKind, Path, Place, Result};

use super::records;
use crate::checksums::{self, Checksums, HEADER, RECORD, Version};

const FILES_AT_ONCE: usize = 64;

pub(super) struct Ledger {
    /// The mirror's, and the source's if that has been a mirror.
    known: [Checksums; 2],
    book: Mutex<Book>,
    /// Files whose bytes did not all pass through this run.
    unknown: Spool<(Path, Version)>,
}

struct Book {
    out: BufWriter<File>,
    error: Option<Error>,
    totals: Totals,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    pub seen: Amount,
    /// New files, and the tails of old ones.
    pub added: Amount,
}

impl Ledger {
    pub fn new(known: [Checksums; 2]) -> Result<Ledger> {
        let mut out = BufWriter::new(tempfile::tempfile().map_err(temporary)?);
        out.write_all(HEADER).map_err(temporary)?;
        Ok(Ledger {
            known,
            book: Mutex::new(Book { out, error: None, totals: Totals::default() }),
            unknown: Spool::default(),
        })
    }

    fn book(&self) -> MutexGuard<'_, Book> {
        self.book.lock()
    }

    pub fn totals(&self) -> Totals {
        self.book().totals
    }

    /// Of the files that have a checksum, and a higher inode than this.
    pub fn amount_after(&self, inode: u64) -> Result<Amount> {
        let (out, mut record, mut amount) = (&mut self.book().out, [0; RECORD], Amount::default());
        out.seek(SeekFrom::Start(HEADER.len() as u64)).map_err(temporary)?;
        let mut records = BufReader::new(out.get_ref());
        loop {
            match records.read_exact(&mut record).map(|()| checksums::parse(&record).0) {
                Ok(version) if version.id > inode => amount = amount.plus(Amount { files: 1, bytes: version.size }),
                Ok(_) => {}
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(amount),
                Err(error) => return Err(temporary(error)),
            }
        }
    }

    pub fn record(&self, visit: Visit) {
        let added = match visit.outcome {
            Outcome::Copied(bytes) => Amount { files: visit.crc.is_some().into(), bytes },
            Outcome::Skipped => Amount::default(),
            Outcome::Directory | Outcome::Failed(_) => return,
        };
        let [copy, original] =
            [visit.target_id, visit.source_id].map(|id| Version::new(id, visit.size, visit.modified));
        let written = match visit.crc.or_else(|| self.known[0].get(copy)).or_else(|| self.known[1].get(original)) {
            Some(crc) => self.write(copy, crc),
            None => self.unknown.push(&(visit.path, copy)),
        };
        let book = &mut *self.book();
        let Totals { seen, added: before } = book.totals;
        book.totals = Totals { seen: seen.plus(Amount { files: 1, bytes: visit.size }), added: before.plus(added) };
        book.error = book.error.take().or(written.err());
    }

    fn write(&self, version: Version, crc: u32) -> Result<()> {
        self.book().out.write_all(&version.record(crc)).map_err(temporary)
    }

    /// Takes the missing checksums from the source, so that they vouch for the copy. Returns the files that gave none.
    pub async fn complete(&self, source: &Place, tenure: &Tenure) -> Result<Vec<Failure>> {
        let mut failures = Vec::new();
        loop {
            let batch = std::iter::from_fn(|| self.unknown.pop().transpose())
                .take(FILES_AT_ONCE)
                .collect::<Result<Vec<_>>>()?;
            if batch.is_empty() {
                return self.book().error.take().map_or(Ok(failures), Err);
            }
            tenure.check().await?;
            let crcs = join_all(batch.iter().map(|(path, version)| crc_of(source.join(path), version.size))).await;
            for ((path, version), crc) in batch.into_iter().zip(crcs) {
                match crc {
                    Ok(crc) => self.write(version, crc)?,
                    Err(error) if copy::ends_the_run(&error) => return Err(error),
                    Err(error) => failures.push(Failure { path, error }),
                }
            }
        }
    }

    pub async fn publish(&self, place: &Place, tenure: &Tenure) -> Result<()> {
        let rewound = |out: &mut BufWriter<File>| {
            let size = out.stream_position()?;
            out.rewind().and(out.get_ref().try_clone()).map(|file| (size, file))
        };
        let (size, file) = rewound(&mut self.book().out).map_err(temporary)?;
        if size == HEADER.len() as u64 { Ok(()) } else { records::publish(place, size, file, Some(tenure)).await }
    }
}

async fn crc_of(file: Place, length: u64) -> Result<u32> {
    Ok(copy::crc_of(&*file.open(&file.entry(Detail::Brief).await?).await?, length).await?.crc)
}

fn temporary(error: io::Error) -> Error {
    Error::new(ErrorKind::Full, format_args!("a temporary file failed: {error}; point TMPDIR to a directory with room"))
}
