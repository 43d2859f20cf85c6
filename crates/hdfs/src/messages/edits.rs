//! The edit log as inotify shows it.

messages! {
    Txid {
        1 txid: i64 = (int64, required),
    }

    EditsReply {
        1 edits: EditList = (message, required),
    }

    /// `first` and `last` are -1 if nothing was read. They count the edits that give no event too.
    EditList {
        2 first: i64 = (int64, required),
        3 last: i64 = (int64, required),
        4 synced: i64 = (int64, required),
        5 edits: Vec<Edit> = (message, repeated),
    }

    Edit {
        1 txid: i64 = (int64, required),
        2 events: Vec<PackedEvent> = (message, repeated),
    }

    PackedEvent {
        1 kind: i32 = (int32, required),
        2 contents: Vec<u8> = (bytes, required),
    }

    CreateEvent {
        1 kind: i32 = (int32, required),
        2 path: String = (string, required),
    }

    MetadataEvent {
        1 path: String = (string, required),
        3 modified: Option<i64> = (int64, optional),
    }

    RenameEvent {
        1 from: String = (string, required),
        2 to: String = (string, required),
    }
}
