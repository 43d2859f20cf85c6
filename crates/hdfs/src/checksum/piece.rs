//! A run of bytes and its CRCs. Whatever reshapes one computes the new CRCs first, and checks the old ones after.

use std::collections::VecDeque;

use bytes::Bytes;

use super::{Mismatch, Scheme};

/// Its first chunk begins at its first byte, and only its last may be short.
#[derive(Clone, Debug)]
pub struct Piece {
    data: Bytes,
    sums: Bytes,
    scheme: Scheme,
}

impl Piece {
    /// For bytes whose origin has no checksums.
    pub fn compute(data: Bytes, scheme: Scheme) -> Piece {
        let sums = scheme.sums(&data).collect::<Vec<_>>().into_flattened().into();
        Piece { data, sums, scheme }
    }

    pub fn verified(data: Bytes, sums: Bytes, scheme: Scheme) -> Result<Piece, Mismatch> {
        let piece = Piece { data, sums, scheme };
        piece.verify().map(|()| piece)
    }

    pub fn verify(&self) -> Result<(), Mismatch> {
        let stored = self.sums.as_chunks::<4>().0.iter().copied();
        let whole = self.sums.len() == self.scheme.sums_length(self.len());
        if whole && self.scheme.sums(&self.data).eq(stored) { Ok(()) } else { Err(Mismatch) }
    }

    pub fn data(&self) -> &Bytes {
        &self.data
    }

    pub fn sums(&self) -> &Bytes {
        &self.sums
    }

    pub fn scheme(&self) -> Scheme {
        self.scheme
    }

    pub fn len(&self) -> usize {
        self.data.len()
    }

    pub fn is_empty(&self) -> bool {
        self.data.is_empty()
    }

    /// Costs nothing at a chunk's boundary or past the end.
    pub fn split(mut self, at: usize) -> Result<(Piece, Piece), Mismatch> {
        let (at, scheme) = (at.min(self.len()), self.scheme);
        if at == self.len() || at.is_multiple_of(scheme.chunk) {
            let head = Piece { data: self.data.split_to(at), sums: self.sums.split_to(scheme.sums_length(at)), scheme };
            return Ok((head, self));
        }
        let halves = (Piece::compute(self.data.slice(..at), scheme), Piece::compute(self.data.slice(at..), scheme));
        self.verify().map(|()| halves)
    }

    /// The first piece of the queue, or the first `most` bytes of that.
    pub(crate) fn take_front(queue: &mut VecDeque<Piece>, most: usize) -> Result<Option<Piece>, Mismatch> {
        let Some(piece) = queue.pop_front() else { return Ok(None) };
        let (piece, rest) = piece.split(most)?;
        if !rest.is_empty() {
            queue.push_front(rest);
        }
        Ok(Some(piece))
    }

    pub fn converted(self, scheme: Scheme) -> Result<Piece, Mismatch> {
        if scheme == self.scheme {
            return Ok(self);
        }
        let converted = Piece::compute(self.data.clone(), scheme);
        self.verify().map(|()| converted)
    }

    /// `change` must be its own inverse, as a stream cipher is.
    pub fn transformed(self, change: impl Fn(&mut [u8])) -> Result<Piece, Mismatch> {
        let changed = |data: &[u8]| {
            let mut copy = data.to_vec();
            change(&mut copy);
            Bytes::from(copy)
        };
        let transformed = Piece::compute(changed(&self.data), self.scheme);
        // The old CRCs are checked against the result changed back, so that they vouch for the change too.
        Piece::verified(changed(&transformed.data), self.sums, self.scheme).map(|_| transformed)
    }

    pub fn joined(self, next: Piece, scheme: Scheme) -> Result<Piece, Mismatch> {
        let joined = Piece::compute([&self.data[..], &next.data[..]].concat().into(), scheme);
        // The old CRCs are checked against the copy, so that they vouch for the copying too.
        Piece::verified(joined.data.slice(..self.len()), self.sums.clone(), self.scheme)?;
        Piece::verified(joined.data.slice(self.len()..), next.sums, next.scheme)?;
        Ok(joined)
    }

    #[cfg(test)]
    pub(crate) fn with_flipped_bit(self, at: usize) -> Piece {
        let mut data = self.data.to_vec();
        data[at] ^= 1;
        Piece { data: data.into(), ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_transformed_piece_has_new_crcs_unless_it_was_damaged_before_or_meanwhile() {
        let piece = Piece::compute(vec![1; 1000].into(), Scheme::DEFAULT);
        let invert = |bytes: &mut [u8]| bytes.iter_mut().for_each(|byte| *byte = !*byte);
        let inverted = piece.clone().transformed(invert).unwrap();
        assert!(inverted.data()[..] == [0xfe; 1000] && inverted.verify().is_ok());
        assert!(piece.clone().with_flipped_bit(700).transformed(invert).is_err());
        assert!(piece.transformed(|bytes| bytes[700] = 0).is_err());
    }
}
