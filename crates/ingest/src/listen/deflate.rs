//! A connection inside zlib streams, as Flume's `compression-type = deflate` makes it.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use flate2::{Decompress, FlushDecompress, Status};
use tokio::io::{AsyncBufRead, AsyncRead, AsyncWrite, BufReader, ReadBuf};

use super::Stream;

/// Of a zlib stream with the usual window. A TLS handshake, and a call's serial number, begin otherwise.
pub const FIRST_BYTE: u8 = 0x78;

/// Replies are a few bytes each, so they go as stored blocks, which takes no compressor's memory.
pub struct Deflated {
    inner: BufReader<Stream>,
    inflater: Decompress,
    unsent: Vec<u8>,
}

impl Deflated {
    pub fn new(inner: BufReader<Stream>) -> Deflated {
        Deflated { inner, inflater: Decompress::new(true), unsent: vec![FIRST_BYTE, 0x01] }
    }

    fn poll_send(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        while !self.unsent.is_empty() {
            match ready!(Pin::new(&mut self.inner).poll_write(context, &self.unsent))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                sent => _ = self.unsent.drain(..sent),
            }
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncRead for Deflated {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context, into: &mut ReadBuf) -> Poll<io::Result<()>> {
        let Deflated { inner, inflater, .. } = self.get_mut();
        loop {
            // The inflater may hold bytes though no more have come.
            let (input, is_pending) = match Pin::new(&mut *inner).poll_fill_buf(context)? {
                Poll::Ready(input) => (input, false),
                Poll::Pending => (&[][..], true),
            };
            let (read_before, made_before, had_input) = (inflater.total_in(), inflater.total_out(), !input.is_empty());
            let status = inflater.decompress(input, into.initialize_unfilled(), FlushDecompress::None);
            let status = status.map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))?;
            let (read, made) = (inflater.total_in() - read_before, inflater.total_out() - made_before);
            Pin::new(&mut *inner).consume(read as usize);
            into.advance(made as usize);
            match (made, read) {
                (0, 0) if is_pending && status != Status::StreamEnd => return Poll::Pending,
                (0, 1..) if had_input && status != Status::StreamEnd => {}
                _ => return Poll::Ready(Ok(())),
            }
        }
    }
}

impl AsyncWrite for Deflated {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        ready!(self.poll_send(context))?;
        let length = u16::try_from(bytes.len()).unwrap_or(u16::MAX);
        self.unsent.push(0);
        self.unsent.extend([length, !length].map(u16::to_le_bytes).as_flattened());
        self.unsent.extend(&bytes[..length.into()]);
        let _ = self.poll_send(context)?;
        Poll::Ready(Ok(length.into()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        ready!(self.poll_send(context))?;
        Pin::new(&mut self.inner).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        ready!(self.poll_send(context))?;
        Pin::new(&mut self.inner).poll_shutdown(context)
    }
}
