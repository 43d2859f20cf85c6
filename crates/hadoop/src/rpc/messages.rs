//! The fields of Hadoop's RPC headers that are used here.

use bytes::Bytes;
use prost::Message;

pub(super) const PROTOBUF_ENGINE: i32 = 2;
pub(super) const CONTEXT_CALL_ID: i32 = -3;
pub(super) const PING_CALL_ID: i32 = -4;
pub(super) const SASL_CALL_ID: i32 = -33;

pub(super) const STATUS_SUCCESS: i32 = 0;
pub(super) const STATUS_ERROR: i32 = 1;
pub(super) const STATUS_FATAL: i32 = 2;
pub(super) const ERROR_APPLICATION: i32 = 1;
pub(super) const FATAL_INVALID_HEADER: i32 = 12;
pub(super) const FATAL_UNAUTHORIZED: i32 = 15;

#[derive(Message)]
pub(super) struct RequestHeader {
    #[prost(int32, required, tag = 1)]
    pub engine: i32,
    /// Always zero, "the final packet", but the server wants to see it.
    #[prost(int32, required, tag = 2)]
    pub operation: i32,
    #[prost(sint32, required, tag = 3)]
    pub call_id: i32,
    #[prost(bytes = "bytes", required, tag = 4)]
    pub client_id: Bytes,
    #[prost(sint32, required, tag = 5)]
    pub retry_count: i32,
}

impl RequestHeader {
    pub(super) fn new(client_id: Bytes, call_id: i32, retry_count: i32) -> RequestHeader {
        RequestHeader { engine: PROTOBUF_ENGINE, operation: 0, call_id, client_id, retry_count }
    }
}

/// Strings on the wire. As static bytes they cost no allocation.
#[derive(Message)]
pub(super) struct MethodHeader {
    #[prost(bytes = "bytes", required, tag = 1)]
    pub method: Bytes,
    #[prost(bytes = "bytes", required, tag = 2)]
    pub protocol: Bytes,
    #[prost(uint64, required, tag = 3)]
    pub version: u64,
}

#[derive(Message)]
pub(super) struct ResponseHeader {
    /// Optional, so that bytes which merely happen to decode are not taken for the answer to call 0.
    #[prost(uint32, optional, tag = 1)]
    pub call_id: Option<u32>,
    #[prost(int32, optional, tag = 2)]
    pub status: Option<i32>,
    #[prost(string, tag = 4)]
    pub exception_class: String,
    #[prost(string, tag = 5)]
    pub error_message: String,
    #[prost(int32, tag = 6)]
    pub error_detail: i32,
}

#[derive(Message)]
pub(super) struct ConnectionContext {
    #[prost(message, optional, tag = 2)]
    pub user: Option<UserInformation>,
    #[prost(string, required, tag = 3)]
    pub protocol: String,
}

#[derive(Message)]
pub(super) struct UserInformation {
    #[prost(string, optional, tag = 1)]
    pub effective_user: Option<String>,
    #[prost(string, optional, tag = 2)]
    pub real_user: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
pub(super) enum SaslState {
    Success = 0,
    Negotiate = 1,
    Initiate = 2,
    Challenge = 3,
    Response = 4,
    Wrap = 5,
}

#[derive(Message)]
#[prost(skip_debug)]
pub(super) struct SaslMessage {
    #[prost(int32, required, tag = 2)]
    pub state: i32,
    #[prost(bytes, optional, tag = 3)]
    pub token: Option<Vec<u8>>,
    #[prost(message, repeated, tag = 4)]
    pub methods: Vec<SaslMethod>,
}

/// A [`SaslMessage`] without its methods, of which each empty one would take sixty times its two bytes.
#[derive(Message)]
#[prost(skip_debug)]
pub(super) struct SaslStep {
    #[prost(int32, required, tag = 2)]
    pub state: i32,
    #[prost(bytes = "bytes", tag = 3)]
    pub token: Bytes,
}

impl SaslMessage {
    pub(super) fn new(state: SaslState, token: Option<Vec<u8>>) -> SaslMessage {
        SaslMessage { state: state as i32, token, methods: Vec::new() }
    }

    /// The server recognises its own offer only without the challenge.
    pub(super) fn initiate(offer: &SaslMethod, token: Option<Vec<u8>>) -> SaslMessage {
        let methods = vec![SaslMethod { challenge: None, ..offer.clone() }];
        SaslMessage { methods, ..SaslMessage::new(SaslState::Initiate, token) }
    }
}

#[derive(Clone, Message)]
pub(super) struct SaslMethod {
    #[prost(string, required, tag = 1)]
    pub method: String,
    #[prost(string, required, tag = 2)]
    pub mechanism: String,
    #[prost(string, optional, tag = 3)]
    pub protocol: Option<String>,
    #[prost(string, optional, tag = 4)]
    pub server_id: Option<String>,
    #[prost(bytes, optional, tag = 5)]
    pub challenge: Option<Vec<u8>>,
}
