//! Fuzzes a DataNode's answer to a read. A replica without checksums lets any bytes through to the code behind them.

use std::io::Cursor;
use std::time::Duration;

use bytes::Buf;
use hadoop::fuzz::{Target, block_on};
use prost::Message;

use super::ReplicaReader;
use super::connection::Connection;
use super::packet::Batch;
use crate::checksum::{Algorithm, Piece, Scheme};
use crate::messages::{BlockReplyHeader, ChecksumScheme, Node, PacketHeader, ReadBlock, ReadStart};

/// An input is the offset and the length that are asked for, in a byte each, and then the answer.
pub const PACKETS: Target = Target { name: "packets", seeds, read: |input| block_on(read(input)) };

fn seeds() -> Vec<Vec<u8>> {
    let answer = |scheme: ChecksumScheme, packets: &[u8]| {
        let reply = BlockReplyHeader { read_start: Some(ReadStart { scheme, offset: 0 }), ..Default::default() };
        [&[3, 20], &reply.encode_length_delimited_to_vec()[..], packets].concat()
    };
    let checked = [Algorithm::Crc32, Algorithm::Crc32c].map(|algorithm| {
        let (scheme, mut batch) = (Scheme { algorithm, chunk: 8 }, Batch::default());
        for offset in [0, 16] {
            let piece = Piece::compute(vec![7; 16].into(), scheme);
            batch.push_packet(PacketHeader { offset, ..Default::default() }, &[piece]);
        }
        answer(scheme.to_wire(), &batch.copy_to_bytes(batch.remaining()))
    });
    let header = PacketHeader { data_length: 30, ..Default::default() }.encode_to_vec();
    let unchecked = [&[0, 0, 0, 34, 0, header.len() as u8], &header[..], &[7; 30]].concat();
    [&checked[..], &[answer(ChecksumScheme::default(), &unchecked)]].concat()
}

async fn read(input: &[u8]) -> Option<()> {
    let (&[offset, length], answer) = input.split_first_chunk()?;
    let request = ReadBlock { offset: offset.into(), length: length.into(), ..Default::default() };
    let connection =
        Connection::new(Box::new(Cursor::new(answer.to_vec())), Box::new(tokio::io::sink()), Duration::MAX);
    let (mut reader, mut read) = (ReplicaReader::begin(connection, &Node::default(), &request).await.ok()?, 0);
    while !reader.is_finished() {
        let piece = reader.next().await.ok()?;
        piece.verify().unwrap();
        read += piece.len();
    }
    assert_eq!(read, usize::from(length));
    Some(())
}
