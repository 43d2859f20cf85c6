//! The quorum journal protocol's messages.

use bytes::Bytes;
use ha_rules::journal::{SegmentState, Stamp};
use metadata::Storage;
use metadata::edits::Layout;

/// Hadoop's word for no transaction.
pub(crate) const NO_TXID: u64 = -12345_i64 as u64;

hadoop::messages! {
    JournalId {
        1 name: String = (string, required),
    }
    JournalOnly {
        1 journal: JournalId = (message, required),
        2 nameservice: Option<String> = (string, optional),
    }
    Caller {
        1 journal: JournalId = (message, required),
        2 epoch: u64 = (uint64, required),
        3 serial: u64 = (uint64, required),
        4 committed: Option<u64> = (uint64, optional),
        5 nameservice: Option<String> = (string, optional),
    }
    StorageInfo {
        1 layout: u32 = (uint32, required),
        2 namespace: u32 = (uint32, required),
        3 cluster: String = (string, required),
        4 ctime: u64 = (uint64, required),
    }
    NamespaceInfo {
        4 storage: StorageInfo = (message, required),
    }
    Format {
        1 journal: JournalId = (message, required),
        2 namespace: NamespaceInfo = (message, required),
        3 nameservice: Option<String> = (string, optional),
        4 force: Option<bool> = (bool, optional),
    }
    NewEpoch {
        1 journal: JournalId = (message, required),
        2 namespace: NamespaceInfo = (message, required),
        3 epoch: u64 = (uint64, required),
        4 nameservice: Option<String> = (string, optional),
    }
    Append {
        1 caller: Caller = (message, required),
        2 first: u64 = (uint64, required),
        3 count: u32 = (uint32, required),
        4 records: Bytes = (bytes = "bytes", required),
        5 segment: u64 = (uint64, required),
    }
    /// For a heartbeat, a purge, and the first step of a recovery.
    AtTxId {
        1 caller: Caller = (message, required),
        2 txid: u64 = (uint64),
    }
    Start {
        1 caller: Caller = (message, required),
        2 start: u64 = (uint64, required),
        3 layout: Option<i32> = (sint32, optional),
    }
    Finalize {
        1 caller: Caller = (message, required),
        2 start: u64 = (uint64, required),
        3 end: u64 = (uint64, required),
    }
    Accept {
        1 caller: Caller = (message, required),
        2 chosen: SegmentState = (message, required),
        3 source: String = (string, required),
    }
    List {
        1 journal: JournalId = (message, required),
        2 since: u64 = (uint64, required),
        4 with_the_unfinished: bool = (bool),
        5 nameservice: Option<String> = (string, optional),
    }
    Tail {
        1 journal: JournalId = (message, required),
        2 since: u64 = (uint64, required),
        3 most: u32 = (uint32, required),
        4 nameservice: Option<String> = (string, optional),
    }
    Upgrade {
        1 journal: JournalId = (message, required),
        2 storage: StorageInfo = (message, required),
    }
    CanRollBack {
        1 journal: JournalId = (message, required),
        3 previous: StorageInfo = (message, required),
        4 layout: i32 = (int32, required),
        5 nameservice: Option<String> = (string, optional),
    }
    Discard {
        1 journal: JournalId = (message, required),
        2 first: u64 = (uint64, required),
        3 nameservice: Option<String> = (string, optional),
    }

    /// A number or a flag, which are alike on the wire.
    Value {
        1 value: Option<u64> = (uint64, optional),
    }
    JournalState {
        1 promised: u64 = (uint64, required),
        2 web_port: u32 = (uint32, required),
        3 web_url: String = (string),
    }
    Manifest {
        1 segments: Vec<SegmentState> = (message, repeated),
        2 committed: u64 = (uint64, required),
    }
    Listing {
        1 manifest: Manifest = (message, required),
        2 web_port: u32 = (uint32, required),
        3 web_url: String = (string),
    }
    Edits {
        1 count: u32 = (uint32, required),
        2 log: Vec<u8> = (bytes),
    }
    Promise {
        1 segment: Option<SegmentState> = (message, optional),
        2 accepted_in: Option<u64> = (uint64, optional),
        3 writer: u64 = (uint64, required),
        4 committed: Option<u64> = (uint64, optional),
    }
}

impl Caller {
    pub fn stamp(&self) -> Stamp {
        Stamp { epoch: self.epoch, serial: self.serial, committed: self.committed.filter(|it| it.cast_signed() >= 0) }
    }
}

impl From<StorageInfo> for Storage {
    fn from(StorageInfo { layout, namespace, cluster, ctime }: StorageInfo) -> Storage {
        Storage {
            layout: Layout(layout.cast_signed()),
            namespace,
            cluster,
            block_pool: String::new(),
            ctime: Some(ctime),
        }
    }
}
