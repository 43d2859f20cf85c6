//! The RPC of Hadoop 1 and of Hadoop 2.0, without Kerberos: one call on a connection of its own.

use std::io;
use std::time::Duration;

use hadoop::{Address, Config, Dialer, Identity, rpc, writable};
use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use crate::Result;

/// They differ only in how Kerberos ends its exchange.
pub(crate) const VERSIONS_OF_HADOOP_2_0: [u8; 2] = [7, 8];
const SIMPLE_LOGIN: u8 = 80;
const LONGEST_REPLY: u64 = 16 << 20;

pub(crate) struct OldRpc {
    address: Address,
    user: String,
    pub dialer: Dialer,
    patience: Duration,
}

hadoop::messages! {
    User {
        1 name: String = (string),
    }
    Context {
        2 user: User = (message, required),
        3 protocol: String = (string),
    }
    Call {
        1 method: String = (string),
        2 request: Vec<u8> = (bytes, required),
        3 protocol: String = (string),
        4 version: u64 = (uint64),
    }
    Answer {
        2 status: Option<u32> = (uint32, optional),
    }
}

fn framed(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

fn take_framed<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_be_bytes(bytes.split_off(..4)?.try_into().ok()?);
    bytes.split_off(..length as usize)
}

fn utf8(text: &str) -> Vec<u8> {
    [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat()
}

fn exception(mut reply: &[u8]) -> Option<rpc::Error> {
    let mut text = || take_framed(&mut reply).map(String::from_utf8_lossy);
    Some(rpc::Error::Remote { class: text()?.into(), message: text()?.lines().next().unwrap_or_default().into() })
}

impl OldRpc {
    pub fn new(address: Address, identity: &Identity, config: &Config) -> Result<OldRpc> {
        let patience = config.timeout("ipc.client.rpc-timeout.ms", Duration::from_secs(120))?;
        Ok(OldRpc { address, user: identity.user().into(), dialer: Dialer::new(config)?, patience })
    }

    /// No reply says how long it is, so `read` is given what has come until it makes something of it.
    async fn exchange<T>(
        &self,
        request: &[u8],
        read: impl Fn(&[u8]) -> Option<Result<T, rpc::Error>>,
    ) -> Result<T, rpc::Error> {
        let exchanged = async {
            let mut socket = self.dialer.connect(&self.address.host, self.address.port).await?;
            socket.write_all(request).await?;
            let (mut socket, mut reply) = (socket.take(LONGEST_REPLY), Vec::with_capacity(4096));
            while socket.read_buf(&mut reply).await? > 0 {
                if let Some(outcome) = read(&reply) {
                    return Ok(outcome);
                }
            }
            Err(io::Error::other("it closed the connection with no answer"))
        };
        let exchanged = timeout(self.patience, exchanged).await.unwrap_or_else(|late| Err(late.into()));
        exchanged
            .map_err(|cause| rpc::Error::Unreachable { causes: vec![(self.address.clone(), cause.to_string())] })?
    }

    pub async fn call_hadoop_2_0<R: Message + Default>(
        &self,
        rpc_version: u8,
        service: rpc::Service,
        method: &str,
        request: &impl Message,
    ) -> Result<R, rpc::Error> {
        let (protocol, version) = (service.protocol.to_owned(), service.version);
        let context = Context { user: User { name: self.user.clone() }, protocol: protocol.clone() };
        let call = Call { method: method.into(), request: request.encode_to_vec(), protocol, version };
        // Protocol Buffers, the final payload, call 0.
        let call = [&[6, 8, 2, 16, 0, 24, 0], &call.encode_length_delimited_to_vec()[..]].concat();
        let all =
            [b"hrpc", &[rpc_version, SIMPLE_LOGIN, 0][..], &framed(&context.encode_to_vec()), &framed(&call)].concat();
        self.exchange(&all, |mut reply| match Answer::decode_length_delimited(&mut reply).ok()?.status? {
            0 => R::decode(take_framed(&mut reply)?).ok().map(Ok),
            _ => exception(reply).map(Err),
        })
        .await
    }

    /// For a method without arguments, whose answer has a number after these bytes.
    pub async fn ask_hadoop_1(&self, protocol: &str, method: &str, after: &[u8]) -> Result<u64> {
        let mut header = Vec::new();
        writable::put_bytes(&mut header, format!("org.apache.hadoop.hdfs.server.protocol.{protocol}").as_bytes());
        header.extend([&[1], &utf8(&self.user)[..], &[0]].concat());
        let call = [&[0; 4], &utf8(method)[..], &[0; 4]].concat();
        let all = [b"hrpc\x04", &[SIMPLE_LOGIN][..], &framed(&header), &framed(&call)].concat();
        let read = |reply: &[u8]| match reply.get(4..)?.split_first_chunk()? {
            ([0, 0, 0, 0], value) => {
                let number = value[memchr::memmem::find(value, after)? + after.len()..].first_chunk()?;
                Some(Ok(u64::from_be_bytes(*number)))
            }
            (_, rest) => exception(rest).map(Err),
        };
        Ok(self.exchange(&all, read).await?)
    }
}
