//! A file's bytes, made from the log as they are read. A store wants a file's length first, so they are made twice.

use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::sync::Arc;

use crc_fast::{CrcAlgorithm, Digest};

use crate::Compression;
use crate::event::Event;
use crate::format::Encoder;
use crate::log::{Label, Parcel, Reader, Segments};

/// Up to this, the bytes are kept in memory from the first time.
pub const SMALL: u64 = 256 << 10;

struct Rendering {
    reader: Reader,
    records: Arc<[u64]>,
    next: usize,
    /// Both begin with the first intact record.
    label: Option<Label>,
    encoder: Option<Encoder>,
    ready: io::Cursor<Vec<u8>>,
    events: u64,
    first_damaged: Option<u64>,
}

/// What the first time has shown.
pub struct Rendered {
    /// Nothing if no record of it is intact.
    pub path: Option<Vec<u8>>,
    pub events: u64,
    pub first_damaged: Option<u64>,
    pub bytes: Bytes,
}

/// The second time.
pub struct Bytes {
    pub length: u64,
    source: Box<dyn Read + Send>,
    crc: u64,
    so_far: Digest,
}

/// `scratch` takes a compressed file, if its disk has room, so that it need not be compressed again. This blocks.
pub fn render(segments: &Arc<Segments>, end: u64, parcel: Parcel, scratch: &Path) -> io::Result<Rendered> {
    let records = Arc::<[u64]>::from(parcel.records);
    let begin = || Rendering::new(Reader::new(segments.clone(), end), records.clone());
    let (mut first, mut length, mut crc) = (begin(), 0, Digest::new(CrcAlgorithm::Crc32Iscsi));
    let mut kept = Some(tempfile::spooled_tempfile_in(SMALL as usize, scratch));
    while first.make_more()? {
        let bytes = first.ready.get_ref();
        length += bytes.len() as u64;
        crc.update(bytes);
        let is_worth_keeping =
            length <= SMALL || first.label.as_ref().is_some_and(|it| it.style.1 != Compression::None);
        kept.take_if(|kept| !is_worth_keeping || kept.write_all(bytes).is_err());
    }
    let source: Box<dyn Read + Send> = match kept {
        Some(mut kept) => Box::new(kept.rewind().map(|()| kept)?),
        None => Box::new(begin()),
    };
    let bytes = Bytes { length, source, crc: crc.finalize(), so_far: Digest::new(CrcAlgorithm::Crc32Iscsi) };
    let Rendering { label, events, first_damaged, .. } = first;
    Ok(Rendered { path: label.map(|label| label.path), events, first_damaged, bytes })
}

impl Bytes {
    /// This blocks.
    pub fn fill(&mut self, bytes: &mut [u8]) -> io::Result<()> {
        self.source.read_exact(bytes).map(|()| self.so_far.update(bytes))
    }

    /// Once all are taken.
    pub fn are_as_at_first(&self) -> bool {
        self.so_far.finalize() == self.crc
    }
}

impl Rendering {
    fn new(reader: Reader, records: Arc<[u64]>) -> Rendering {
        let (next, label, encoder, ready, events, first_damaged) = Default::default();
        Rendering { reader, records, next, label, encoder, ready, events, first_damaged }
    }

    /// Replaces what is ready, unless all has been made. Two buffers take turns, so no thread allocates for a record.
    fn make_more(&mut self) -> io::Result<bool> {
        while let Some(&position) = self.records.get(self.next) {
            self.next += 1;
            let Some((mut payload, arrived)) = self.reader.events(position)? else {
                self.first_damaged.get_or_insert(position);
                continue;
            };
            let label = Label::take(&mut payload).ok_or_else(|| io::Error::other("the log is of a later format"))?;
            let encoder = match &mut self.encoder {
                Some(encoder) => encoder,
                none => none.insert(Encoder::new(label.style, &label.path)?),
            };
            self.label = Some(label);
            for event in Event::all(payload) {
                encoder.add(&event, arrived)?;
                self.events += 1;
            }
            if !encoder.out.is_empty() {
                std::mem::swap(self.ready.get_mut(), &mut encoder.out);
                self.ready.set_position(0);
                encoder.out.clear();
                return Ok(true);
            }
        }
        let Some(encoder) = self.encoder.take() else { return Ok(false) };
        self.ready = io::Cursor::new(encoder.finish()?);
        Ok(true)
    }
}

impl Read for Rendering {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while self.ready.position() == self.ready.get_ref().len() as u64 && self.make_more()? {}
        self.ready.read(into)
    }
}
