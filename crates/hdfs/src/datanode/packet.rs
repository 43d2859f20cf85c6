//! Packets: two lengths, a header, the CRCs, then the data.

use std::collections::VecDeque;
use std::io::IoSlice;

use bytes::{Buf, BufMut, Bytes};
use prost::Message;

use super::Fault;
use super::connection::Incoming;
use crate::checksum::Piece;
use crate::messages::PacketHeader;

/// Hadoop's own limit.
const LARGEST_PACKET: usize = 16 << 20;

pub(super) struct Packet {
    pub header: PacketHeader,
    pub sums: Bytes,
    pub data: Bytes,
}

impl Packet {
    pub async fn read(incoming: &mut Incoming) -> Result<Packet, Fault> {
        let mut lengths = incoming.take(6).await?;
        // The first length counts itself, and not the header.
        let payload = (lengths.get_u32() as usize).checked_sub(4).filter(|length| *length <= LARGEST_PACKET);
        let payload = payload.ok_or_else(|| Fault::garbled("it sent a packet of an impossible size"))?;
        let header = PacketHeader::decode(incoming.take(lengths.get_u16().into()).await?).map_err(Fault::garbled)?;
        let sums = usize::try_from(header.data_length).ok().and_then(|data| payload.checked_sub(data));
        let sums = sums.ok_or_else(|| Fault::garbled("it sent a packet whose lengths disagree"))?;
        let mut data = incoming.take(payload).await?;
        Ok(Packet { header, sums: data.split_to(sums), data })
    }
}

/// What is to be sent in one vectored write. Data is never copied into it.
#[derive(Default)]
pub(super) struct Batch(VecDeque<Bytes>);

impl Batch {
    pub fn push(&mut self, bytes: Bytes) {
        self.0.extend(Some(bytes).filter(|bytes| !bytes.is_empty()));
    }

    /// Fills in the header's data length.
    pub fn push_packet(&mut self, header: PacketHeader, pieces: &[Piece]) {
        let data: usize = pieces.iter().map(Piece::len).sum();
        let sums: usize = pieces.iter().map(|piece| piece.sums().len()).sum();
        let header = PacketHeader { data_length: data as i32, ..header }.encode_to_vec();
        let mut front = Vec::with_capacity(6 + header.len() + sums);
        front.put_u32((4 + sums + data) as u32);
        front.put_u16(header.len() as u16);
        front.extend(header);
        pieces.iter().for_each(|piece| front.put_slice(piece.sums()));
        self.push(front.into());
        pieces.iter().for_each(|piece| self.push(piece.data().clone()));
    }
}

impl Buf for Batch {
    fn remaining(&self) -> usize {
        self.0.iter().map(Bytes::len).sum()
    }

    fn chunk(&self) -> &[u8] {
        self.0.front().map_or(&[], |bytes| bytes)
    }

    fn chunks_vectored<'a>(&'a self, slices: &mut [IoSlice<'a>]) -> usize {
        slices.iter_mut().zip(&self.0).map(|(slice, bytes)| *slice = IoSlice::new(bytes)).count()
    }

    fn advance(&mut self, mut count: usize) {
        while let Some(sent) = self.0.pop_front_if(|bytes| bytes.len() <= count) {
            count -= sent.len();
        }
        if let Some(front) = self.0.front_mut() {
            front.advance(count);
        }
    }
}
