//! ZooKeeper's records and frames.

use std::io;

use bytes::{Buf, Bytes, BytesMut, TryGetError};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

pub(super) const CREATE: i32 = 1;
pub(super) const DELETE: i32 = 2;
pub(super) const EXISTS: i32 = 3;
pub(super) const GET_DATA: i32 = 4;
pub(super) const SET_DATA: i32 = 5;
pub(super) const SET_ACL: i32 = 7;
pub(super) const PING: i32 = 11;
pub(super) const CHECK: i32 = 13;
pub(super) const MULTI: i32 = 14;
pub(super) const AUTH: i32 = 100;
pub(super) const SASL: i32 = 102;
pub(super) const CLOSE: i32 = -11;

const LARGEST_FRAME: usize = 4 << 20;

#[derive(Clone, Default)]
pub(super) struct Record(Vec<u8>);

impl Record {
    pub fn int(self, number: i32) -> Record {
        self.raw(&number.to_be_bytes())
    }

    pub fn long(self, number: i64) -> Record {
        self.raw(&number.to_be_bytes())
    }

    pub fn flag(self, flag: bool) -> Record {
        self.raw(&[flag.into()])
    }

    pub fn bytes(self, bytes: impl AsRef<[u8]>) -> Record {
        self.int(bytes.as_ref().len() as i32).raw(bytes.as_ref())
    }

    pub fn then(self, other: &Record) -> Record {
        self.raw(&other.0)
    }

    fn raw(mut self, bytes: &[u8]) -> Record {
        self.0.extend(bytes);
        self
    }
}

/// A length of -1 stands for none.
pub(super) fn take_bytes(reply: &mut Bytes) -> Result<Bytes, TryGetError> {
    let (requested, available) = (reply.try_get_i32()?.max(0) as usize, reply.len());
    if requested <= available { Ok(reply.split_to(requested)) } else { Err(TryGetError { requested, available }) }
}

pub(super) struct Link {
    socket: TcpStream,
    inbox: BytesMut,
}

impl Link {
    pub fn new(socket: TcpStream) -> Link {
        Link { socket, inbox: BytesMut::new() }
    }

    pub async fn send(&mut self, record: Record) -> io::Result<()> {
        self.socket.write_all(&Record::default().bytes(record.0).0).await
    }

    /// It may be dropped at any point.
    pub async fn receive(&mut self) -> io::Result<Bytes> {
        loop {
            match self
                .inbox
                .split_first_chunk()
                .map(|(length, rest)| (u32::from_be_bytes(*length) as usize, rest.len()))
            {
                Some((length, _)) if length > LARGEST_FRAME => {
                    return Err(io::Error::other("it does not speak as ZooKeeper"));
                }
                Some((length, arrived)) if arrived >= length => {
                    self.inbox.advance(size_of::<u32>());
                    return Ok(self.inbox.split_to(length).freeze());
                }
                _ if self.socket.read_buf(&mut self.inbox).await? == 0 => return Err(io::Error::other("it hung up")),
                _ => {}
            }
        }
    }
}
