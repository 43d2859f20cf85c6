//! Framing: a 4-byte length, then messages that each carry a varint length.

use std::io;

use bytes::{Buf, Bytes, BytesMut};
use prost::Message;
use tokio::io::{AsyncRead, AsyncReadExt};

use super::messages::ResponseHeader;

const LENGTH_BYTES: usize = 4;
const READ_SIZE: usize = 64 << 10;

pub(super) fn append_message(out: &mut Vec<u8>, message: &impl Message) {
    message.encode_length_delimited(out).expect("a Vec grows to fit");
}

/// `body` is messages that already carry their lengths.
pub(super) fn append_frame(out: &mut Vec<u8>, header: &impl Message, body: &[u8]) {
    let start = out.len();
    out.extend_from_slice(&[0; LENGTH_BYTES]);
    append_message(out, header);
    out.extend_from_slice(body);
    let length = (out.len() - start - LENGTH_BYTES) as u32;
    out[start..start + LENGTH_BYTES].copy_from_slice(&length.to_be_bytes());
}

pub(super) struct Reply {
    pub header: ResponseHeader,
    pub body: Bytes,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum FrameError {
    #[error("the server closed the connection")]
    Closed,
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("this is an HTTP port, not Hadoop RPC; a NameNode's RPC port is often 8020 or 9000")]
    Http,
    #[error("this is a TLS port, not Hadoop RPC; a NameNode's RPC port is often 8020 or 9000")]
    Tls,
    #[error("what it sent is not the RPC of Hadoop 2 or later")]
    NotRpc,
    #[error("a reply of {length} bytes is over the limit; raise ipc.maximum.response.length")]
    TooLarge { call_id: u32, length: usize },
}

/// Bytes that have arrived, and the replies in them.
pub(super) struct Inbox {
    bytes: BytesMut,
    largest_reply: usize,
}

impl Inbox {
    pub(super) fn new(largest_reply: usize) -> Inbox {
        Inbox { bytes: BytesMut::new(), largest_reply }
    }

    pub(super) async fn fill(&mut self, socket: &mut (impl AsyncRead + Unpin)) -> Result<(), FrameError> {
        if self.bytes.capacity() - self.bytes.len() < READ_SIZE / 8 {
            self.bytes.reserve(READ_SIZE);
        }
        match socket.read_buf(&mut self.bytes).await? {
            0 => Err(FrameError::Closed),
            _ => Ok(()),
        }
    }

    pub(super) fn add(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// The next reply, if the whole of it is here.
    pub(super) fn take_reply(&mut self) -> Result<Option<Reply>, FrameError> {
        let Some((prefix, arrived)) = self.bytes.split_first_chunk::<LENGTH_BYTES>() else { return Ok(None) };
        let length = match prefix {
            b"HTTP" => return Err(FrameError::Http),
            [0x15, 0x03, 0..=4, 0] => return Err(FrameError::Tls),
            _ => u32::from_be_bytes(*prefix) as usize,
        };
        if length > self.largest_reply {
            // Hadoop starts a header with the call id, after the header's length of one or more bytes.
            let mut start = arrived.iter().skip_while(|&&byte| byte >= 0x80).skip(1);
            let may_be_rpc = length <= i32::MAX as usize && start.next().is_none_or(|&key| key == 0x08);
            return match decode_header(&mut &*arrived) {
                Some((call_id, _)) => Err(FrameError::TooLarge { call_id, length }),
                None if may_be_rpc && arrived.len() < READ_SIZE => Ok(None),
                None => Err(FrameError::NotRpc),
            };
        }
        if arrived.len() < length {
            return Ok(None);
        }
        self.bytes.advance(LENGTH_BYTES);
        let mut body = self.bytes.split_to(length).freeze();
        let (_, header) = decode_header(&mut body).ok_or(FrameError::NotRpc)?;
        Ok(Some(Reply { header, body }))
    }
}

fn decode_header(bytes: &mut impl Buf) -> Option<(u32, ResponseHeader)> {
    let header = ResponseHeader::decode_length_delimited(bytes).ok().filter(|header| header.status.is_some())?;
    Some((header.call_id?, header))
}
