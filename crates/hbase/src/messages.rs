//! The fields of HBase's protobuf messages that this client uses.

use bytes::Bytes;
use prost::Message;

/// A message as HBase stores one in ZooKeeper or in a cell.
pub(crate) fn with_magic<T: Message + Default>(stored: &[u8]) -> Option<T> {
    T::decode(stored.strip_prefix(b"PBUF")?).ok()
}

messages! {
    Nothing {}

    Number {
        1 number: u64 = (uint64, required),
    }

    Word {
        1 word: String = (string, required),
    }

    Pair {
        1 name: Vec<u8> = (bytes, required),
        2 value: Vec<u8> = (bytes, required),
    }

    User {
        1 effective: String = (string, required),
        2 real: Option<String> = (string, optional),
    }

    ConnectionHeader {
        1 user: Option<User> = (message, optional),
        2 service: String = (string),
        3 codec: String = (string),
    }

    RequestHeader {
        1 call_id: u32 = (uint32, required),
        3 method: String = (string),
        4 has_parameter: bool = (bool),
        5 cell_block_length: Option<Number> = (message, optional),
        7 timeout_millis: u32 = (uint32),
    }

    ResponseHeader {
        1 call_id: u32 = (uint32),
        2 exception: Option<Exception> = (message, optional),
        3 cell_block_length: Option<Number> = (message, optional),
    }

    Exception {
        1 class: String = (string),
        2 trace: String = (string),
        5 is_final: bool = (bool),
    }

    /// The master's node in ZooKeeper, or that of `hbase:meta`.
    ServerNode {
        1 server: ServerName = (message, required),
    }

    ServerName {
        1 host: String = (string),
        2 port: u32 = (uint32),
    }

    TableName {
        1 namespace: String = (string, required),
        2 qualifier: String = (string, required),
    }

    RegionInfo {
        3 start: Vec<u8> = (bytes),
        4 end: Vec<u8> = (bytes),
        5 is_offline: bool = (bool),
        6 is_split: bool = (bool),
        7 replica: i32 = (int32),
    }

    RegionSpecifier {
        1 kind: i32 = (int32, required),
        2 name: Vec<u8> = (bytes, required),
    }

    TimeRange {
        1 from: i64 = (int64, required),
        2 to: i64 = (int64, required),
    }

    Scan {
        2 attributes: Vec<Pair> = (message, repeated),
        3 start_row: Vec<u8> = (bytes),
        4 stop_row: Vec<u8> = (bytes),
        6 times: TimeRange = (message, required),
        7 versions: u32 = (uint32, required),
        8 caches_blocks: bool = (bool, required),
        9 cells_in_a_result: u32 = (uint32),
        10 reply_size: u64 = (uint64),
        18 allows_partial_rows: bool = (bool),
        24 wants_cursor: bool = (bool),
    }

    ScanRequest {
        1 region: Option<RegionSpecifier> = (message, optional),
        2 scan: Option<Scan> = (message, optional),
        3 scanner: Option<u64> = (uint64, optional),
        4 results: u32 = (uint32, required),
        5 closes: bool = (bool),
        6 sequence: Option<u64> = (uint64, optional),
        7 takes_partial_rows: bool = (bool),
        8 takes_heartbeats: bool = (bool),
    }

    ScanResponse {
        1 cells_by_result: Vec<u32> = (uint32, repeated),
        2 scanner: Option<u64> = (uint64, optional),
        8 has_more_in_region: Option<bool> = (bool, optional),
        12 cursor: Option<Cursor> = (message, optional),
    }

    /// How far a scan has come that has no cells to give.
    Cursor {
        1 row: Vec<u8> = (bytes),
    }

    Mutation {
        1 row: Vec<u8> = (bytes, required),
        2 kind: i32 = (int32),
        6 durability: i32 = (int32),
        8 cells: i32 = (int32),
    }

    Action {
        1 index: u32 = (uint32, required),
        2 mutation: Mutation = (message, required),
    }

    RegionAction {
        1 region: RegionSpecifier = (message, required),
        3 actions: Vec<Action> = (message, repeated),
    }

    MultiRequest {
        1 regions: Vec<RegionAction> = (message, repeated),
    }

    ActionResult {
        3 exception: Option<Pair> = (message, optional),
    }

    RegionResult {
        1 actions: Vec<ActionResult> = (message, repeated),
        2 exception: Option<Pair> = (message, optional),
    }

    MultiResponse {
        1 regions: Vec<RegionResult> = (message, repeated),
    }

    FamilySchema {
        1 name: Vec<u8> = (bytes, required),
        2 attributes: Vec<Pair> = (message, repeated),
        3 configuration: Vec<Pair> = (message, repeated),
    }

    TableSchema {
        1 name: TableName = (message, required),
        2 attributes: Vec<Pair> = (message, repeated),
        3 families: Vec<FamilySchema> = (message, repeated),
        4 configuration: Vec<Pair> = (message, repeated),
    }

    DescribeRequest {
        1 names: Vec<TableName> = (message, repeated),
        2 regex: Option<String> = (string, optional),
    }

    TableSchemas {
        1 schemas: Vec<TableSchema> = (message, repeated),
    }

    CreateTableRequest {
        1 schema: TableSchema = (message, required),
        2 splits: Vec<Vec<u8>> = (bytes, repeated),
        3 nonce_group: u64 = (uint64),
        4 nonce: u64 = (uint64),
    }

    ModifyRequest {
        1 table: TableName = (message, required),
        2 schema: TableSchema = (message, required),
        3 nonce_group: u64 = (uint64),
        4 nonce: u64 = (uint64),
    }

    /// For the calls that take a table, or a namespace.
    ChangeRequest {
        1 subject: Vec<u8> = (bytes, required),
        2 nonce_group: u64 = (uint64),
        3 nonce: u64 = (uint64),
    }

    ProcedureResult {
        1 state: i32 = (int32),
        5 failure: Option<ProcedureFailure> = (message, optional),
    }

    ProcedureFailure {
        2 exception: Exception = (message, required),
    }

    Capabilities {
        1 capabilities: Vec<i32> = (int32, repeated),
    }

    CoprocessorCall {
        1 row: Vec<u8> = (bytes, required),
        2 service: String = (string, required),
        3 method: String = (string, required),
        4 request: PermissionCheck = (message, required),
    }

    CoprocessorRequest {
        1 region: RegionSpecifier = (message, required),
        2 call: CoprocessorCall = (message, required),
    }

    PermissionCheck {
        1 permission: Permission = (message, required),
    }

    Permission {
        1 kind: i32 = (int32, required),
        4 on_table: TablePermission = (message, required),
    }

    TablePermission {
        1 table: TableName = (message, required),
        2 family: Vec<u8> = (bytes, required),
        4 action: i32 = (int32, required),
    }

    /// A cell in one of Export's files.
    StoredCell {
        1 row: Bytes = (bytes = "bytes"),
        2 family: Bytes = (bytes = "bytes"),
        3 qualifier: Bytes = (bytes = "bytes"),
        4 timestamp: i64 = (int64),
        5 kind: i32 = (int32),
        6 value: Bytes = (bytes = "bytes"),
        7 tags: Bytes = (bytes = "bytes"),
    }
}
