//! What has happened in a namespace, from the NameNode's edit log. Both calls are for a superuser.
//!
//! Storage and erasure policies give no events, and on Hadoop 2.7 neither does `truncate`.

use prost::Message;

use crate::messages::*;
use crate::{Client, Error, Result};

const CREATE: i32 = 0;
const CLOSE: i32 = 1;
const RENAME: i32 = 3;
const METADATA: i32 = 4;
const UNLINK: i32 = 5;
const TRUNCATE: i32 = 6;
const FILE: i32 = 0;
const UNCHANGED_TIME: i64 = -1;

#[derive(Debug, PartialEq, Eq)]
pub enum Event {
    /// A directory or a symlink.
    Made(String),
    /// A file was closed, joined or cut short.
    Written(String),
    Attributes(String),
    Renamed {
        from: String,
        to: String,
    },
    Deleted(String),
}

impl Client {
    /// It may not be synced yet. Nothing while the NameNode is becoming active.
    pub async fn last_txid(&self) -> Result<Option<i64>> {
        Ok(Some(self.call::<_, Txid>("getCurrentEditLogTxid", Empty {}).await?.txid).filter(|txid| *txid >= 0))
    }

    /// Up to 1,000 events, unless the NameNode is set otherwise. If `txid` was purged, they begin later.
    ///
    /// It costs nothing while there is no such edit. Otherwise the NameNode reads the segment that has it from its start.
    pub async fn edits_from(&self, txid: i64) -> Result<EditList> {
        Ok(self.call::<_, EditsReply>("getEditsFromTxid", Txid { txid }).await?.edits)
    }
}

impl Edit {
    /// Tells it from another edit that a NameNode with another history has under the same txid.
    pub fn fingerprint(&self) -> u32 {
        crc_fast::crc32_iscsi(&self.encode_to_vec())
    }
}

impl PackedEvent {
    /// Nothing for the opening of a file, which its close will follow, or for the time of a read.
    pub fn unpack(&self) -> Result<Option<Event>> {
        Ok(match self.kind {
            CREATE => Some(self.read::<CreateEvent>()?).filter(|it| it.kind != FILE).map(|it| Event::Made(it.path)),
            CLOSE | TRUNCATE => Some(Event::Written(self.read::<Named>()?.name)),
            RENAME => self.read().map(|RenameEvent { from, to }| Some(Event::Renamed { from, to }))?,
            METADATA => {
                let MetadataEvent { path, modified } = self.read()?;
                (modified != Some(UNCHANGED_TIME)).then_some(Event::Attributes(path))
            }
            UNLINK => Some(Event::Deleted(self.read::<Named>()?.name)),
            _ => None,
        })
    }

    fn read<M: Message + Default>(&self) -> Result<M> {
        M::decode(&self.contents[..]).map_err(|_| Error::Unexpected("sent an event that cannot be read"))
    }
}
