//! Turns the bytes of a log, as they arrive, into batches of checked records.

use bytes::{Buf, BytesMut};

use super::frames::{END, Frame, LONGEST_RECORD, frame};
use super::{Batch, Edit, Layout};
use crate::{Error, ErrorKind, Result};

pub struct Reader {
    unread: BytesMut,
    layout: Option<Layout>,
    next: u64,
    last: Option<u64>,
    /// A record that was partial is not looked at again before there is this much.
    wanted: usize,
    is_padded: bool,
}

impl Reader {
    /// What follows `last` is not looked at: after a crash it may be half a record. Without a `last`, the log may be
    /// one that is being written, and half a record at its end is left out.
    pub fn new(first: u64, last: Option<u64>) -> Reader {
        Reader { unread: BytesMut::new(), layout: None, next: first, last, wanted: 0, is_padded: false }
    }

    pub fn is_done(&self) -> bool {
        self.is_padded || self.last.is_some_and(|last| self.next > last)
    }

    /// Whether the records are followed by the filling that a NameNode writes ahead.
    pub fn is_padded(&self) -> bool {
        self.is_padded
    }

    /// Takes the next bytes, or nothing at their end.
    pub fn feed(&mut self, bytes: Option<&[u8]>) -> Result<Option<Batch>> {
        let are_all = bytes.is_none();
        self.unread.extend_from_slice(bytes.filter(|_| !self.is_done()).unwrap_or_default());
        if self.is_done() || self.unread.len() < self.wanted && !are_all {
            return Ok(None);
        }
        let Some(layout) = self.read_header(are_all)? else { return Ok(None) };
        let (first, mut offsets, mut at) = (self.next, vec![0], 0);
        while !self.is_done() {
            let rest = &self.unread[at..];
            self.is_padded = rest.first() == Some(&END);
            match if self.is_padded { Frame::Partial } else { frame(layout, rest, are_all) } {
                Frame::Whole(length) => {
                    let written = Edit { txid: self.next, layout, bytes: &rest[..length] }.written_txid();
                    if written != self.next {
                        return Err(damage(format!("transaction {written} stands where {} should", self.next)));
                    }
                    (at, self.next) = (at + length, self.next.saturating_add(1));
                    offsets.push(at);
                }
                Frame::Partial if rest.len() <= LONGEST_RECORD => break,
                _ if layout.is_of_hadoop1() => return Err(damage(format!("edit {} cannot be read", self.next))),
                _ => return Err(damage(format!("transaction {} does not match its CRC", self.next))),
            }
        }
        if let Some(last) = self.last.filter(|last| self.next <= *last && (are_all || self.is_padded)) {
            return Err(damage(format!("it ends before transaction {}, and should reach {last}", self.next)));
        }
        let bytes = self.unread.split_to(at).freeze();
        self.wanted = (2 * self.unread.len()).min(LONGEST_RECORD);
        Ok((at > 0).then_some(Batch { layout, first, bytes, offsets }))
    }

    fn read_header(&mut self, are_all: bool) -> Result<Option<Layout>> {
        if self.layout.is_none() {
            let no_log = || damage("it is no edit log".into());
            let layout = self.unread.first_chunk().map(|it| Layout::of(*it).ok_or_else(no_log)).transpose()?;
            self.layout = layout.filter(|layout| self.unread.len() >= layout.header().len());
            match self.layout.map(Layout::header) {
                Some(header) if self.unread.starts_with(&header) => self.unread.advance(header.len()),
                None if !are_all => {}
                _ => return Err(no_log()),
            }
        }
        Ok(self.layout)
    }
}

fn damage(cause: String) -> Error {
    ErrorKind::Damaged.saying(cause)
}

#[cfg(test)]
mod tests {
    use super::super::frames::record;
    use super::*;

    fn read(log: &[u8], last: u64, random: &mut fastrand::Rng) -> Result<Vec<Vec<u8>>> {
        let (mut reader, mut batches) = (Reader::new(7, Some(last)), Vec::new());
        for part in log.chunks(random.usize(1..200)).map(Some).chain([None]) {
            batches.extend(reader.feed(part)?);
        }
        Ok(batches.iter().flat_map(Batch::edits).map(|edit| edit.bytes.to_vec()).collect())
    }

    #[test]
    fn records_come_out_whole_however_they_arrive_and_no_flipped_bit_cut_or_gap_passes() {
        for seed in 0..300 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let (layout, last) = (Layout([-40, -47, -63, -67][random.usize(..4)]), random.u64(8..30));
            let body = |random: &mut fastrand::Rng| {
                Vec::from_iter((0..random.u8(..60)).map(|_| [0, 9, END][random.usize(..3)]))
            };
            let records = Vec::from_iter((7..=last).map(|txid| record(layout, random.u8(..50), txid, &body(random))));
            let (log, padding) = ([layout.header(), records.concat()].concat(), vec![END; random.usize(..2) * 500]);
            assert_eq!(read(&[&log[..], &padding].concat(), last, random).unwrap(), records, "seed {seed}");

            let mut flipped = log.clone();
            flipped[random.usize(4..log.len())] ^= 1 << random.u8(..8);
            let with_a_gap = [layout.header(), records[0].clone(), records[2..].concat()].concat();
            for broken in [flipped, log[..random.usize(..log.len())].to_vec(), with_a_gap] {
                let error = read(&[broken, padding.clone()].concat(), last, random).expect_err(&format!("seed {seed}"));
                assert_eq!(error.kind, ErrorKind::Damaged);
            }
        }
    }

    #[test]
    fn a_web_page_is_no_log() {
        let error = read(b"<html><body>Error 410</body></html>", 9, &mut fastrand::Rng::with_seed(0)).unwrap_err();
        assert_eq!(error.text, "it is no edit log");
    }
}
