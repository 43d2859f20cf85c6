//! A sorted table of entries that each begin with a blob's id. All but the smallest are kept in a temporary file.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use store::{Error, ErrorKind, Result};

use crate::ids::{BlobId, number};

/// The entries that are fetched together.
const SEGMENT: usize = 1024;
/// The entries that a search reads from the temporary file.
const STRIDE: usize = 32;
const MOST_IN_MEMORY: u64 = 1 << 20;

#[derive(Default)]
pub(crate) struct Table<const WIDTH: usize> {
    /// The prefix of each segment's first id.
    pub firsts: Vec<u64>,
    /// Those of a stored table are there once they have been needed.
    segments: Vec<OnceLock<Segment<WIDTH>>>,
    pub entries: u64,
    bytes_kept: AtomicU64,
    file: OnceLock<File>,
}

enum Segment<const WIDTH: usize> {
    InMemory(Vec<[u8; WIDTH]>),
    InFile { offset: u64, entries: usize, firsts: Vec<u64> },
}

fn prefix(entry: &[u8]) -> u64 {
    number(&entry[..8])
}

/// Which of the runs that begin with `firsts` can have an id.
fn candidates(firsts: &[u64], id: &BlobId) -> Range<usize> {
    let prefix = prefix(&id.0);
    firsts.partition_point(|it| *it < prefix).saturating_sub(1)..firsts.partition_point(|it| *it <= prefix)
}

fn broken(cause: std::io::Error) -> Error {
    let cause = format!("a temporary file failed: {cause}; point TMPDIR to a directory with room");
    Error::new(ErrorKind::Full, cause).at(std::env::temp_dir().display())
}

impl<const WIDTH: usize> Table<WIDTH> {
    pub fn unfetched(firsts: Vec<u64>, entries: u64) -> Self {
        Table { segments: firsts.iter().map(|_| OnceLock::new()).collect(), firsts, entries, ..Table::default() }
    }

    pub fn of_sorted(entries: impl Iterator<Item = Result<[u8; WIDTH]>>) -> Result<Self> {
        let (mut table, mut entries) = (Table::default(), entries.fuse());
        loop {
            let segment = entries.by_ref().take(SEGMENT).collect::<Result<Vec<_>>>()?;
            let Some(first) = segment.first() else { return Ok(table) };
            table.firsts.push(prefix(first));
            table.segments.push(OnceLock::new());
            table.entries += segment.len() as u64;
            table.keep(table.segments.len() - 1, segment)?;
        }
    }

    /// The entries of all that are `wanted`, each once. Every segment must be there.
    pub fn merge(tables: &[Arc<Self>], wanted: impl Fn(&[u8; WIDTH]) -> bool) -> Result<Self> {
        let (mut sources, mut heads) = (Vec::from_iter(tables.iter().map(|it| it.iter())), BinaryHeap::new());
        for (index, source) in sources.iter_mut().enumerate() {
            heads.extend(source.next().transpose()?.map(|entry| Reverse((entry, index))));
        }
        let mut last = None;
        let mut next = || {
            while let Some(Reverse((entry, index))) = heads.pop() {
                heads.extend(sources[index].next().transpose()?.map(|entry| Reverse((entry, index))));
                if last.replace(entry) != Some(entry) && wanted(&entry) {
                    return Ok(Some(entry));
                }
            }
            Ok(None)
        };
        Table::of_sorted(std::iter::from_fn(|| next().transpose()))
    }

    pub fn keep(&self, index: usize, entries: Vec<[u8; WIDTH]>) -> Result<()> {
        let offset = self.bytes_kept.fetch_add((entries.len() * WIDTH) as u64, Relaxed);
        let segment = match offset.checked_sub(MOST_IN_MEMORY) {
            None => Segment::InMemory(entries),
            Some(offset) => {
                self.file()?.write_all_at(entries.as_flattened(), offset).map_err(broken)?;
                let firsts = entries.iter().step_by(STRIDE).map(|entry| prefix(entry)).collect();
                Segment::InFile { offset, entries: entries.len(), firsts }
            }
        };
        self.segments[index].get_or_init(|| segment);
        Ok(())
    }

    fn file(&self) -> Result<&File> {
        match self.file.get() {
            Some(file) => Ok(file),
            None => tempfile::tempfile().map(|new| self.file.get_or_init(|| new)).map_err(broken),
        }
    }

    pub fn lacks(&self, segment: usize) -> bool {
        self.segments[segment].get().is_none()
    }

    pub fn segments_for(&self, id: &BlobId) -> Range<usize> {
        candidates(&self.firsts, id)
    }

    /// Its segments for that id must be there.
    pub fn find(&self, id: &BlobId, found: &mut Vec<[u8; WIDTH]>) -> Result<()> {
        let mut search = |entries: &[[u8; WIDTH]]| {
            let from = entries.partition_point(|entry| entry[..32] < id.0[..]);
            found.extend(entries[from..].iter().take_while(|entry| entry[..32] == id.0));
        };
        for index in self.segments_for(id) {
            match self.fetched(index)? {
                Segment::InMemory(entries) => search(entries),
                Segment::InFile { offset, entries, firsts } => {
                    let strides = candidates(firsts, id);
                    search(&self.read(*offset, strides.start * STRIDE..(strides.end * STRIDE).min(*entries))?)
                }
            }
        }
        Ok(())
    }

    pub fn segment(&self, index: usize) -> Result<Vec<[u8; WIDTH]>> {
        match self.fetched(index)? {
            Segment::InMemory(entries) => Ok(entries.clone()),
            Segment::InFile { offset, entries, .. } => self.read(*offset, 0..*entries),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Result<[u8; WIDTH]>> + Send {
        (0..self.segments.len()).flat_map(|index| {
            let (entries, error) = self.segment(index).map_or_else(|error| (vec![], Some(error)), |it| (it, None));
            entries.into_iter().map(Ok).chain(error.map(Err))
        })
    }

    fn fetched(&self, index: usize) -> Result<&Segment<WIDTH>> {
        self.segments[index]
            .get()
            .ok_or_else(|| Error::new(ErrorKind::Invalid, "howdah has a bug: a table is not fetched"))
    }

    fn read(&self, offset: u64, range: Range<usize>) -> Result<Vec<[u8; WIDTH]>> {
        let mut entries = vec![[0; WIDTH]; range.len()];
        let read = self.file()?.read_exact_at(entries.as_flattened_mut(), offset + (range.start * WIDTH) as u64);
        read.map(|()| entries).map_err(broken)
    }
}
