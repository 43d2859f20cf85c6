//! The receiving half of a protected connection.

use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt, ReadBuf};

use crate::AesCtr;
use crate::sasl::Layer;

const LENGTH_BYTES: usize = 4;
const READ_SIZE: usize = 128 << 10;
/// A DataNode wraps at most a packet at a time, and its packets are at most 16 MiB.
const LARGEST_WRAPPED: usize = 17 << 20;

/// A bare AES-CTR stream, decrypted where it lands.
pub(super) struct Decrypting<R> {
    socket: R,
    cipher: AesCtr,
    offset: u64,
}

impl<R> Decrypting<R> {
    pub(super) fn new(socket: R, cipher: AesCtr) -> Decrypting<R> {
        Decrypting { socket, cipher, offset: 0 }
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for Decrypting<R> {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, out: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let (this, before) = (self.get_mut(), out.filled().len());
        ready!(Pin::new(&mut this.socket).poll_read(context, out))?;
        let arrived = &mut out.filled_mut()[before..];
        this.cipher.apply(this.offset, arrived);
        this.offset += arrived.len() as u64;
        Poll::Ready(Ok(()))
    }
}

/// SASL messages, each after its length.
pub(super) struct Unwrapping<R> {
    socket: R,
    layer: Layer,
    arrived: BytesMut,
    unwrapped: Bytes,
}

impl<R> Unwrapping<R> {
    pub(super) fn new(socket: R, layer: Layer) -> Unwrapping<R> {
        Unwrapping { socket, layer, arrived: BytesMut::new(), unwrapped: Bytes::new() }
    }

    /// Returns whether a whole message had arrived.
    fn unwrap_next(&mut self) -> io::Result<bool> {
        let Some((length, rest)) = self.arrived.split_first_chunk::<LENGTH_BYTES>() else { return Ok(false) };
        let length = u32::from_be_bytes(*length) as usize;
        if length > LARGEST_WRAPPED {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "a SASL message is impossibly long"));
        }
        let Some(wrapped) = rest.get(..length) else { return Ok(false) };
        self.unwrapped = self.layer.unwrap(wrapped).map_err(io::Error::other)?.into();
        self.arrived.advance(LENGTH_BYTES + length);
        Ok(true)
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for Unwrapping<R> {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, out: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        while this.unwrapped.is_empty() {
            if this.unwrap_next()? {
                continue;
            }
            this.arrived.reserve(READ_SIZE);
            if ready!(pin!(this.socket.read_buf(&mut this.arrived)).poll(context))? == 0 {
                let is_cut_off = !this.arrived.is_empty();
                return Poll::Ready(if is_cut_off { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(()) });
            }
        }
        out.put_slice(&this.unwrapped.split_to(out.remaining().min(this.unwrapped.len())));
        Poll::Ready(Ok(()))
    }
}
