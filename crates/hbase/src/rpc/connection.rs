//! Calls and replies on one socket, signed or encrypted if that was agreed.

use std::io;
use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use hadoop::{Address, LARGEST_MESSAGE, Layer};
use prost::Message;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::{at_most, lost, read_frame};
use crate::messages::{Number, RequestHeader, ResponseHeader};
use crate::{Error, Result};

const LARGEST_REPLY: usize = 1 << 30;
/// That of a reply which is about the connection, and ends it.
const NO_CALL: u32 = u32::MAX;

pub(super) struct Connection {
    address: Address,
    socket: TcpStream,
    layer: Option<Layer>,
    /// The connection's header goes with its first call. A server that refuses it closes the socket, and a later write
    /// would fail before the reason is read.
    unsent: Vec<u8>,
    unwrapped: BytesMut,
    calls: u32,
}

impl Connection {
    pub fn new(address: Address, socket: TcpStream, layer: Option<Layer>, unsent: Vec<u8>) -> Connection {
        Connection { address, socket, layer, unsent, unwrapped: BytesMut::new(), calls: 0 }
    }

    /// After the inner error, which is the server's exception, the connection can still be used.
    pub async fn call<T: Message + Default>(
        &mut self,
        method: &str,
        request: &impl Message,
        cells: &[u8],
        limit: Duration,
    ) -> Result<Result<(T, Bytes)>> {
        self.calls = (self.calls + 1) % i32::MAX as u32;
        let header = RequestHeader {
            call_id: self.calls,
            method: method.into(),
            has_parameter: true,
            cell_block_length: (!cells.is_empty()).then_some(Number { number: cells.len() as u64 }),
            timeout_millis: limit.as_millis().min(i32::MAX as u128) as u32,
        };
        let messages = [header.encode_length_delimited_to_vec(), request.encode_length_delimited_to_vec()].concat();
        let length = ((messages.len() + cells.len()) as u32).to_be_bytes();
        let head = [&std::mem::take(&mut self.unsent)[..], &length, &messages].concat();
        let exchange = async {
            self.send(&head).await?;
            self.send(cells).await?;
            self.receive().await
        };
        let reply = exchange.await.map_err(|cause| lost(&self.address, cause))?;
        self.interpret(reply)
    }

    fn interpret<T: Message + Default>(&self, mut reply: Bytes) -> Result<Result<(T, Bytes)>> {
        let senseless = |problem: &dyn ToString| Error::protocol(&self.address, problem.to_string());
        let header = ResponseHeader::decode_length_delimited(&mut reply).map_err(|it| senseless(&it))?;
        match (header.call_id, header.exception.map(|it| Error::thrown(&it.class, &it.trace, it.is_final))) {
            (NO_CALL, Some(refusal)) => {
                let advice = "on a secure cluster, set HBASE_CONF_DIR and log in to Kerberos";
                Err(Error::Login { address: self.address.clone(), problem: format!("{refusal}; {advice}") })
            }
            (id, _) if id != self.calls => Err(senseless(&"a reply is to another call")),
            (_, Some(thrown)) => Ok(Err(thrown)),
            (_, None) => {
                let result = T::decode_length_delimited(&mut reply).map_err(|it| senseless(&it))?;
                match header.cell_block_length.map_or(0, |it| it.number) == reply.len() as u64 {
                    true => Ok(Ok((result, reply))),
                    false => Err(senseless(&"a cell block has the wrong length")),
                }
            }
        }
    }

    async fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Some(layer) = &self.layer else { return self.socket.write_all(bytes).await };
        for piece in bytes.chunks(LARGEST_MESSAGE) {
            self.socket.write_all(&super::framed(&[&layer.wrap(piece).map_err(io::Error::other)?])).await?;
        }
        Ok(())
    }

    async fn receive(&mut self) -> io::Result<Bytes> {
        let Some(layer) = &self.layer else { return read_frame(&mut self.socket, LARGEST_REPLY).await };
        loop {
            let length = self.unwrapped.first_chunk().map(|length| u32::from_be_bytes(*length) as usize);
            let length = length.map(|length| at_most(LARGEST_REPLY, length)).transpose()?;
            if let Some(length) = length.filter(|length| 4 + length <= self.unwrapped.len()) {
                self.unwrapped.advance(4);
                let rest = self.unwrapped[length..].into();
                return Ok(std::mem::replace(&mut self.unwrapped, rest).split_to(length).freeze());
            }
            let wrapped = read_frame(&mut self.socket, LARGEST_REPLY).await?;
            self.unwrapped.extend_from_slice(&layer.unwrap(&wrapped).map_err(io::Error::other)?);
        }
    }
}
