//! The sending half of a protected connection.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::AsyncWrite;

use crate::AesCtr;
use crate::sasl::{LARGEST_MESSAGE, Layer};

/// Small enough to stay in the processor's cache between the copy, the cipher and the socket.
const LARGEST_BATCH: usize = 256 << 10;

pub(super) enum Seal {
    Encrypt { cipher: AesCtr, offset: u64 },
    Wrap(Layer),
}

impl Seal {
    fn apply(&mut self, batch: &mut Vec<u8>) -> io::Result<()> {
        match self {
            Seal::Encrypt { cipher, offset } => {
                cipher.apply(*offset, batch);
                *offset += batch.len() as u64;
            }
            Seal::Wrap(layer) => {
                for message in std::mem::take(batch).chunks(LARGEST_MESSAGE) {
                    let wrapped = layer.wrap(message).map_err(io::Error::other)?;
                    batch.extend_from_slice(&(wrapped.len() as u32).to_be_bytes());
                    batch.extend_from_slice(&wrapped);
                }
            }
        }
        Ok(())
    }
}

pub(super) struct Sealing<W> {
    socket: W,
    seal: Seal,
    batch: Vec<u8>,
    sent: usize,
}

impl<W: AsyncWrite + Unpin> Sealing<W> {
    pub(super) fn new(socket: W, seal: Seal) -> Sealing<W> {
        Sealing { socket, seal, batch: Vec::new(), sent: 0 }
    }

    fn poll_send(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        while self.sent < self.batch.len() {
            match ready!(Pin::new(&mut self.socket).poll_write(context, &self.batch[self.sent..]))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count => self.sent += count,
            }
        }
        self.batch.clear();
        self.sent = 0;
        Poll::Ready(Ok(()))
    }
}

impl<W: AsyncWrite + Unpin> AsyncWrite for Sealing<W> {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        ready!(this.poll_send(context))?;
        for slice in slices {
            this.batch.extend_from_slice(&slice[..slice.len().min(LARGEST_BATCH - this.batch.len())]);
        }
        let taken = this.batch.len();
        this.seal.apply(&mut this.batch)?;
        // What the socket has no room for goes with the next write or flush.
        let _ = this.poll_send(context)?;
        Poll::Ready(Ok(taken))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_send(context))?;
        Pin::new(&mut self.socket).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_send(context))?;
        Pin::new(&mut self.socket).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};

    use super::super::reader::{Decrypting, Unwrapping};
    use super::*;
    use crate::SaslError;
    use crate::sasl::{Mechanism, Protection};

    struct Reversing;

    impl Mechanism for Reversing {
        fn respond(&mut self, _: &[u8]) -> Result<Vec<u8>, SaslError> {
            Ok(Vec::new())
        }
        fn protection(&self) -> Option<Protection> {
            Some(Protection::Integrity)
        }
        fn wrap(&mut self, message: &[u8]) -> Result<Vec<u8>, SaslError> {
            Ok(message.iter().rev().copied().collect())
        }
        fn unwrap(&mut self, wrapped: &[u8]) -> Result<Vec<u8>, SaslError> {
            self.wrap(wrapped)
        }
    }

    async fn assert_passes_a_narrow_pipe<R: AsyncRead + Unpin>(seal: Seal, reader: impl FnOnce(DuplexStream) -> R) {
        let (near, far) = duplex(1001);
        let sent: Vec<u8> = (0..LARGEST_BATCH + 5000).map(|index| (index % 251) as u8).collect();
        let (mut writer, mut reader, mut received) = (Sealing::new(near, seal), reader(far), Vec::new());
        let write = async {
            writer.write_all(&sent[..7]).await?;
            writer.write_all(&sent[7..]).await?;
            writer.shutdown().await
        };
        tokio::try_join!(write, reader.read_to_end(&mut received)).unwrap();
        assert!(received == sent);
    }

    #[tokio::test]
    async fn encrypted_bytes_survive_partial_writes_and_reads() {
        let cipher = AesCtr::new(&[1; 16], &[2; 16]).unwrap();
        let seal = Seal::Encrypt { cipher: cipher.clone(), offset: 0 };
        assert_passes_a_narrow_pipe(seal, |socket| Decrypting::new(socket, cipher)).await;
    }

    #[tokio::test]
    async fn wrapped_bytes_survive_partial_writes_and_reads() {
        let layer = Layer::after(Box::new(Reversing)).unwrap().unwrap();
        assert_passes_a_narrow_pipe(Seal::Wrap(layer.clone()), |socket| Unwrapping::new(socket, layer)).await;
    }
}
