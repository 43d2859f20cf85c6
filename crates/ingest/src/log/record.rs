//! The log's records: a head of a fixed length, and for events a payload.

use crate::log::End;
use crate::{Style, avro};

pub const HEAD: usize = 52;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A file is known by the position of its first record. The payload is its [`Label`], and then events.
    Events { file: u64, arrived: i64 },
    /// It also closes every file before `oldest_open`, which makes up for a record like it that is damaged.
    Close { file: u64, oldest_open: u64 },
    /// All before it was on disk when it was written. That tells damage from a torn tail.
    Synced,
}

#[derive(Clone, Copy, Debug)]
pub struct Head {
    pub kind: Kind,
    /// Where it begins, and how many events came before it.
    pub start: End,
    pub count: u32,
    pub length: u32,
    pub payload_crc: u32,
}

/// Each record of a file has it, so that any one of them is enough to deliver that one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    /// Under a destination's top.
    pub path: Vec<u8>,
    pub style: Style,
}

/// Records that have their places in the log, and have yet to be written.
pub struct Draft {
    pub bytes: Vec<u8>,
    pub end: End,
    /// The end of the last record that closed a file.
    pub closed: u64,
    salt: u32,
}

impl Head {
    pub fn end(&self) -> End {
        let End { position, events } = self.start;
        End { position: position + HEAD as u64 + u64::from(self.length), events: events + u64::from(self.count) }
    }

    /// Nothing unless it is intact, and was written at this position.
    pub fn decode(bytes: &[u8; HEAD], position: u64, salt: u32) -> Option<Head> {
        let long = |at: usize| u64::from_le_bytes(std::array::from_fn(|index| bytes[at + index]));
        let short = |at: usize| u32::from_le_bytes(std::array::from_fn(|index| bytes[at + index]));
        if long(0) != position || short(48) != crc_fast::crc32_iscsi(&bytes[..48]) ^ salt {
            return None;
        }
        let kind = match short(32) {
            1 => Kind::Events { file: long(16), arrived: long(24) as i64 },
            2 => Kind::Close { file: long(16), oldest_open: long(24) },
            3 => Kind::Synced,
            _ => return None,
        };
        let start = End { position, events: long(8) };
        Some(Head { kind, start, count: short(36), length: short(40), payload_crc: short(44) })
    }

    fn encode(&self, salt: u32) -> Vec<u8> {
        let (kind, file, other) = match self.kind {
            Kind::Events { file, arrived } => (1, file, arrived as u64),
            Kind::Close { file, oldest_open } => (2, file, oldest_open),
            Kind::Synced => (3, 0, 0),
        };
        let mut bytes = Vec::with_capacity(HEAD);
        bytes.extend([self.start.position, self.start.events, file, other].map(u64::to_le_bytes).as_flattened());
        bytes.extend([kind, self.count, self.length, self.payload_crc].map(u32::to_le_bytes).as_flattened());
        bytes.extend((crc_fast::crc32_iscsi(&bytes) ^ salt).to_le_bytes());
        bytes
    }
}

impl Label {
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = self.style.to_bytes().to_vec();
        avro::put_bytes(&mut bytes, &self.path);
        bytes
    }

    pub fn take(payload: &mut &[u8]) -> Option<Label> {
        let style = Style::from_bytes(payload.split_off(..2)?.try_into().ok()?)?;
        Some(Label { style, path: avro::take_bytes(payload)?.into() })
    }
}

impl Draft {
    pub fn new(end: End, salt: u32) -> Draft {
        Draft { bytes: Vec::new(), end, closed: 0, salt }
    }

    pub fn put(&mut self, kind: Kind, count: u32, payload: &[&[u8]]) {
        let at = self.bytes.len();
        self.bytes.resize(at + HEAD, 0);
        payload.iter().for_each(|part| self.bytes.extend_from_slice(part));
        let (room, payload) = self.bytes[at..].split_at_mut(HEAD);
        let (length, payload_crc) = (payload.len() as u32, crc_fast::crc32_iscsi(payload));
        let head = Head { kind, start: self.end, count, length, payload_crc };
        room.copy_from_slice(&head.encode(self.salt));
        self.end = head.end();
        if matches!(kind, Kind::Close { .. }) {
            self.closed = self.end.position;
        }
    }
}
