//! Reads records at any position, and finds the next one after damage.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use super::Segments;
use super::record::{HEAD, Head, Kind};

const LEAST_READ: usize = 4 << 10;

/// It holds a segment open, which keeps the disk from being freed, so it should not live long.
pub struct Reader<S = Arc<Segments>> {
    segments: S,
    /// Nothing after it is read, since that may yet be taken back.
    end: u64,
    open: Option<(u64, File)>,
    buffer: Vec<u8>,
    buffered: std::ops::Range<u64>,
}

impl<S: std::ops::Deref<Target = Segments>> Reader<S> {
    pub fn new(segments: S, end: u64) -> Self {
        Reader { segments, end, open: None, buffer: Vec::new(), buffered: 0..0 }
    }

    /// The first intact one at or after a position.
    pub(super) fn next_head(&mut self, mut position: u64) -> io::Result<Option<Head>> {
        let salt = self.segments.salt;
        while position < self.end {
            match self.bytes(position, HEAD)?.and_then(<[u8]>::first_chunk) {
                Some(bytes) if let Some(head) = Head::decode(bytes, position, salt) => return Ok(Some(head)),
                Some(_) => position += 1,
                None => position = self.segments.around(position).1,
            }
        }
        Ok(None)
    }

    /// Nothing if it is damaged.
    pub(super) fn payload(&mut self, head: &Head) -> io::Result<Option<&[u8]>> {
        let payload = self.bytes(head.start.position + HEAD as u64, head.length as usize)?;
        Ok(payload.filter(|payload| crc_fast::crc32_iscsi(payload) == head.payload_crc))
    }

    /// The payload of a record of events, and when they arrived. Nothing if it is damaged.
    pub fn events(&mut self, position: u64) -> io::Result<Option<(&[u8], i64)>> {
        let salt = self.segments.salt;
        let head = self.bytes(position, HEAD)?.and_then(|bytes| Head::decode(bytes.first_chunk()?, position, salt));
        let Some(head @ Head { kind: Kind::Events { arrived, .. }, .. }) = head else { return Ok(None) };
        Ok(self.payload(&head)?.map(|payload| (payload, arrived)))
    }

    /// Nothing if the segment does not have them all.
    fn bytes(&mut self, position: u64, length: usize) -> io::Result<Option<&[u8]>> {
        let is_buffered =
            |buffered: &std::ops::Range<u64>| buffered.start <= position && position + length as u64 <= buffered.end;
        if !is_buffered(&self.buffered) {
            self.fill(position, length.max(LEAST_READ))?;
        }
        Ok(is_buffered(&self.buffered).then(|| &self.buffer[(position - self.buffered.start) as usize..][..length]))
    }

    fn fill(&mut self, position: u64, length: usize) -> io::Result<()> {
        self.buffered = position..position;
        let (Some(start), next) = self.segments.around(position) else { return Ok(()) };
        let file = match &mut self.open {
            Some((open, file)) if *open == start.position => file,
            other => match File::open(self.segments.path(start)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
                file => &mut other.insert((start.position, file?)).1,
            },
        };
        let length = (length as u64).min(next.min(self.end).saturating_sub(position)) as usize;
        self.buffer.resize(self.buffer.len().max(length), 0);
        let mut filled = 0;
        while filled < length {
            match file.read_at(&mut self.buffer[filled..length], position - start.position + filled as u64)? {
                0 => break,
                read => filled += read,
            }
        }
        self.buffered.end += filled as u64;
        Ok(())
    }
}
