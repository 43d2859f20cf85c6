//! Snapshots, their diffs, and the files that are open when one is taken.

messages! {
    /// An empty name stands for the directory as it is now.
    DiffRequest {
        1 directory: String = (string, required),
        2 from: String = (string, required),
        3 to: String = (string, required),
        4 cursor: Option<DiffCursor> = (message, optional),
    }

    RenameSnapshotRequest {
        1 directory: String = (string, required),
        2 from: String = (string, required),
        3 to: String = (string, required),
    }

    OpenFilesRequest {
        /// The inode after which the page begins.
        1 after: i64 = (int64, required),
        2 kinds: Vec<i32> = (int32, repeated, packed = "false"),
        3 prefix: String = (string, required),
    }

    OpenFilesReply {
        1 files: Vec<HeldFile> = (message, repeated),
        2 has_more: bool = (bool, required),
    }

    HeldFile {
        1 id: i64 = (int64, required),
        2 path: String = (string, required),
    }

    DiffCursor {
        1 path: Vec<u8> = (bytes, required),
        2 index: i32 = (int32, required, default = "-1"),
    }

    DiffReply {
        1 report: DiffReport = (message, required),
    }

    DiffReport {
        4 entries: Vec<DiffEntry> = (message, repeated),
    }

    DiffEntry {
        1 path: Vec<u8> = (bytes, required),
        /// One of `+ - M R`.
        2 mark: String = (string, required),
        3 new_path: Option<Vec<u8>> = (bytes, optional),
    }

    DiffPageReply {
        1 page: DiffPage = (message, required),
    }

    DiffPage {
        1 modified: Vec<ChangedInode> = (message, repeated),
        2 created: Vec<ChangedInode> = (message, repeated),
        3 deleted: Vec<ChangedInode> = (message, repeated),
        4 is_from_earlier: bool = (bool, required),
        5 cursor: Option<DiffCursor> = (message, optional),
    }

    ChangedInode {
        1 path: Vec<u8> = (bytes, required),
        /// Of one that was deleted: whether it lives on under another name.
        3 is_reference: bool = (bool, required),
        4 new_path: Option<Vec<u8>> = (bytes, optional),
        5 id: Option<u64> = (uint64, optional),
    }
}
