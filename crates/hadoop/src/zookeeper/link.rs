//! One connection to one server.

use std::io;
use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{Record, take_bytes};

const LARGEST_FRAME: usize = 4 << 20;

pub struct Link<S = TcpStream> {
    socket: S,
    inbox: BytesMut,
}

/// What a client asks for, or a server has given it.
#[derive(Clone)]
pub struct Grant {
    pub session: i64,
    pub password: Bytes,
    /// How long the session may be silent.
    pub timeout: Duration,
}

pub struct Reply {
    /// That of the call.
    pub id: i32,
    /// The last one that the server has seen.
    pub change: i64,
    pub code: i32,
    pub body: Bytes,
}

impl Grant {
    /// Asks for a new session.
    pub fn new(timeout: Duration) -> Grant {
        Grant { session: 0, password: vec![0; 16].into(), timeout }
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> Link<S> {
    pub fn new(socket: S) -> Link<S> {
        Link { socket, inbox: BytesMut::new() }
    }

    /// Nothing if the session has expired. A server that has not come as far as `last_change` hangs up.
    pub async fn greet(&mut self, wanted: &Grant, last_change: i64) -> io::Result<Option<Grant>> {
        let (version, millis) = (0, wanted.timeout.as_millis().try_into().unwrap_or(i32::MAX));
        let greeting = Record::default().int(version).long(last_change).int(millis);
        self.send(greeting.long(wanted.session).bytes(&wanted.password)).await?;
        let mut reply = self.frame().await?;
        let (_version, millis @ 1.., session) = (reply.try_get_i32()?, reply.try_get_i32()?, reply.try_get_i64()?)
        else {
            return Ok(None);
        };
        Ok(Some(Grant { session, password: take_bytes(&mut reply)?, timeout: Duration::from_millis(millis as u64) }))
    }

    /// For when no other call is under way and no watch is set.
    pub async fn call(&mut self, id: i32, operation: i32, body: &Record) -> io::Result<Reply> {
        self.send(Record::call(id, operation, body)).await?;
        self.receive().await
    }

    pub async fn send(&mut self, record: Record) -> io::Result<()> {
        self.socket.write_all(&Record::default().bytes(record.0).0).await
    }

    /// It may be dropped at any point.
    pub async fn receive(&mut self) -> io::Result<Reply> {
        let mut body = self.frame().await?;
        Ok(Reply { id: body.try_get_i32()?, change: body.try_get_i64()?, code: body.try_get_i32()?, body })
    }

    async fn frame(&mut self) -> io::Result<Bytes> {
        loop {
            let begun = self.inbox.split_first_chunk();
            match begun.map(|(length, rest)| (u32::from_be_bytes(*length) as usize, rest.len())) {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_frame_over_the_limit_is_refused_by_its_length_alone() {
        for (length, cause) in [(LARGEST_FRAME, "it hung up"), (LARGEST_FRAME + 1, "it does not speak as ZooKeeper")] {
            let length = (length as u32).to_be_bytes();
            let mut link = Link::new(tokio::io::join(&length[..], tokio::io::sink()));
            assert_eq!(link.frame().await.unwrap_err().to_string(), cause);
        }
    }
}
