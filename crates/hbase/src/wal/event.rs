//! What a region notes in its log besides cells.

use prost::Message;

use super::Entry;

pub(super) const FAMILY: &[u8] = b"METAFAMILY";
const FLUSH_COMMITTED: i32 = 1;
const CLOSED: i32 = 1;
const OF_A_NEW_REGION: u64 = 2;

messages! {
    Store {
        1 family: String = (string),
        3 files: Vec<String> = (string, repeated),
    }

    Flush {
        1 action: i32 = (int32),
        4 sequence: u64 = (uint64),
        5 stores: Vec<Store> = (message, repeated),
    }

    Compaction {
        3 family: String = (string),
        4 inputs: Vec<String> = (string, repeated),
        5 outputs: Vec<String> = (string, repeated),
    }

    BulkLoad {
        3 stores: Vec<Store> = (message, repeated),
        4 sequence: i64 = (int64),
    }

    RegionEvent {
        1 kind: i32 = (int32),
        4 sequence: u64 = (uint64),
    }
}

pub enum Event {
    /// The files have all of their families' entries up to its sequence number.
    Flushed(Flush),
    Compacted(Compaction),
    Loaded(BulkLoad),
    /// With no past: its table, or it alone, has been created or truncated.
    Begun,
    Opened,
    Closed,
    Other,
}

impl Entry {
    /// Nothing if it has cells of the table.
    pub fn event(&self) -> Option<Event> {
        let cell = self.cells.iter().next().filter(|cell| cell.family == FAMILY)?;
        let event = match cell.qualifier {
            b"HBASE::FLUSH" => {
                Flush::decode(cell.value).ok().filter(|it| it.action == FLUSH_COMMITTED).map(Event::Flushed)
            }
            b"HBASE::COMPACTION" => Compaction::decode(cell.value).ok().map(Event::Compacted),
            b"HBASE::BULK_LOAD" => {
                let unknown = BulkLoad { sequence: -1, stores: Vec::new() };
                Some(Event::Loaded(BulkLoad::decode(cell.value).unwrap_or(unknown)))
            }
            name if name.starts_with(b"HBASE::REGION_EVENT") => {
                RegionEvent::decode(cell.value).ok().map(|it| match it.sequence {
                    _ if it.kind == CLOSED => Event::Closed,
                    ..=OF_A_NEW_REGION => Event::Begun,
                    _ => Event::Opened,
                })
            }
            _ => None,
        };
        Some(event.unwrap_or(Event::Other))
    }
}
