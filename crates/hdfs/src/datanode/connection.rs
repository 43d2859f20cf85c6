//! The two halves of a DataNode connection. Neither waits for ever.

use std::io;
use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use prost::Message;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::Fault;

const PROTOCOL_VERSION: u16 = 28;
const LONGEST_MESSAGE: usize = 1 << 20;
/// Enough for a reply, or a few dozen acknowledgements.
pub(super) const LEAST_READ: usize = 512;

#[derive(Clone, Copy)]
pub(super) enum Operation {
    Write = 80,
    Read = 81,
    Digest = 85,
    GroupDigest = 90,
}

pub(super) struct Connection {
    pub incoming: Incoming,
    pub outgoing: Outgoing,
}

pub(super) struct Incoming {
    reader: Box<dyn AsyncRead + Send + Unpin>,
    buffer: BytesMut,
    /// How much to ask the socket for at once.
    pub read_ahead: usize,
    pub timeout: Duration,
}

pub(super) struct Outgoing {
    writer: Box<dyn AsyncWrite + Send + Unpin>,
    pub timeout: Duration,
}

impl Connection {
    pub fn new(
        reader: Box<dyn AsyncRead + Send + Unpin>,
        writer: Box<dyn AsyncWrite + Send + Unpin>,
        timeout: Duration,
    ) -> Connection {
        let incoming = Incoming { reader, buffer: BytesMut::new(), read_ahead: LEAST_READ, timeout };
        Connection { incoming, outgoing: Outgoing { writer, timeout } }
    }
}

impl Operation {
    pub fn request(self, message: &impl Message) -> Bytes {
        [&PROTOCOL_VERSION.to_be_bytes()[..], &[self as u8], &message.encode_length_delimited_to_vec()].concat().into()
    }
}

impl Incoming {
    pub async fn take(&mut self, length: usize) -> io::Result<Bytes> {
        self.fill(length).await?;
        Ok(self.buffer.split_to(length).freeze())
    }

    pub async fn message<M: Message + Default>(&mut self) -> Result<M, Fault> {
        let mut prefix = 1;
        self.fill(prefix).await?;
        while self.buffer[prefix - 1] & 0x80 != 0 && prefix < 5 {
            prefix += 1;
            self.fill(prefix).await?;
        }
        let length = prost::decode_length_delimiter(self.take(prefix).await?).map_err(Fault::garbled)?;
        if length > LONGEST_MESSAGE {
            return Err(Fault::garbled("its answer is not in the data transfer protocol"));
        }
        M::decode(self.take(length).await?).map_err(Fault::garbled)
    }

    /// Lets go of the buffer of an idle connection. False if it held bytes that nobody asked for.
    pub fn rest(&mut self) -> bool {
        self.read_ahead = LEAST_READ;
        std::mem::take(&mut self.buffer).is_empty()
    }

    async fn fill(&mut self, length: usize) -> io::Result<()> {
        if self.buffer.capacity() < length {
            self.buffer.reserve(length.max(self.read_ahead) - self.buffer.len());
        }
        while self.buffer.len() < length {
            if in_time(self.timeout, self.reader.read_buf(&mut self.buffer)).await? == 0 {
                return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "it closed the connection"));
            }
        }
        Ok(())
    }
}

impl Outgoing {
    pub async fn send(&mut self, mut bytes: impl Buf) -> io::Result<()> {
        while bytes.has_remaining() {
            if in_time(self.timeout, self.writer.write_buf(&mut bytes)).await? == 0 {
                return Err(io::ErrorKind::WriteZero.into());
            }
        }
        in_time(self.timeout, self.writer.flush()).await
    }
}

pub(super) async fn in_time<T>(limit: Duration, step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let silent = |_| io::Error::new(io::ErrorKind::TimedOut, format!("it was silent for {limit:?}"));
    tokio::time::timeout(limit, step).await.map_err(silent)?
}
