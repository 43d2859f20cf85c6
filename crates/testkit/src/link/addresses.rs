//! Changing DataNodes' addresses in Hadoop RPC, so that the client sees the link's and the NameNode the real ones.

use std::io;

use tokio::io::{AsyncRead, AsyncReadExt};

/// How a `DatanodeIDProto` begins: the IP address, then the tag of the host name. Both are of one length.
pub(super) const REAL: &[u8] = b"\x0a\x09127.0.0.1\x12";
pub(super) const LINKED: &[u8] = b"\x0a\x09127.0.0.2\x12";

/// Reads a whole frame, so that no address is split between two reads. A client's 7-byte greeting counts as one.
pub(super) async fn read_frame(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut head = [0; 4];
    stream.read_exact(&mut head).await?;
    let rest = if &head == b"hrpc" { 3 } else { u32::from_be_bytes(head) };
    let mut frame = head.to_vec();
    stream.take(rest.into()).read_to_end(&mut frame).await?;
    Ok(frame)
}

pub(super) fn replace(frame: &mut [u8], from: &[u8], to: &[u8]) {
    for start in memchr::memmem::find_iter(frame, from).collect::<Vec<_>>() {
        frame[start..start + to.len()].copy_from_slice(to);
    }
}
