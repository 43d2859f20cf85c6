//! Recuts pieces to fit the chunks of the file that they are written to.

use std::collections::VecDeque;

use super::{Mismatch, Piece, Scheme};

/// Pieces that already fit pass through untouched, with the CRCs that they came with.
pub(crate) struct Aligner {
    scheme: Scheme,
    /// What the file's last chunk lacks. A DataNode takes that only in a packet of its own.
    lacking: usize,
    /// Less than a chunk, waiting for more.
    held: Option<Piece>,
}

impl Aligner {
    /// `offset` is where in its block the first byte will be.
    pub fn new(scheme: Scheme, offset: u64) -> Aligner {
        let lacking = (offset.next_multiple_of(scheme.chunk as u64) - offset) as usize;
        Aligner { scheme, lacking, held: None }
    }

    pub fn push(&mut self, piece: Piece, aligned: &mut VecDeque<Piece>) -> Result<(), Mismatch> {
        let mut piece = match self.held.take() {
            Some(held) => held.joined(piece, self.scheme)?,
            None => piece.converted(self.scheme)?,
        };
        if (1..=piece.len()).contains(&self.lacking) {
            let (head, rest) = piece.split(std::mem::take(&mut self.lacking))?;
            aligned.push_back(head);
            piece = rest;
        }
        let whole_chunks = piece.len() - piece.len() % self.scheme.chunk;
        let (head, rest) = piece.split(whole_chunks)?;
        aligned.extend(Some(head).filter(|head| !head.is_empty()));
        self.held = Some(rest).filter(|rest| !rest.is_empty());
        Ok(())
    }

    pub fn finish(&mut self) -> Option<Piece> {
        self.held.take()
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Algorithm, WholeCrc};
    use super::*;

    fn any_scheme(random: &mut fastrand::Rng) -> Scheme {
        let algorithm = if random.bool() { Algorithm::Crc32 } else { Algorithm::Crc32c };
        Scheme { algorithm, chunk: [1, 7, 512, 1024][random.usize(..4)] }
    }

    fn any_pieces(random: &mut fastrand::Rng) -> Vec<Piece> {
        let piece = |random: &mut fastrand::Rng| {
            let length = if random.bool() { 512 * random.usize(1..4) } else { random.usize(1..2000) };
            Piece::compute((0..length).map(|_| random.u8(..)).collect(), any_scheme(random))
        };
        (0..random.usize(1..6)).map(|_| piece(random)).collect()
    }

    fn align(pieces: Vec<Piece>, scheme: Scheme, offset: u64) -> Result<VecDeque<Piece>, Mismatch> {
        let (mut aligner, mut aligned) = (Aligner::new(scheme, offset), VecDeque::new());
        pieces.into_iter().try_for_each(|piece| aligner.push(piece, &mut aligned))?;
        aligned.extend(aligner.finish());
        Ok(aligned)
    }

    fn bytes<'a>(pieces: impl IntoIterator<Item = &'a Piece>) -> Vec<u8> {
        pieces.into_iter().flat_map(|piece| piece.data().to_vec()).collect()
    }

    #[test]
    fn any_pieces_come_out_whole_and_on_the_targets_chunks() {
        for seed in 0..500 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let (pieces, scheme, start) = (any_pieces(random), any_scheme(random), random.usize(..3000));
            let aligned = align(pieces.clone(), scheme, start as u64).unwrap();
            assert_eq!(bytes(&aligned), bytes(&pieces), "seed {seed}");
            let mut offset = start;
            for (index, piece) in aligned.iter().enumerate() {
                assert!(piece.scheme() == scheme && piece.verify().is_ok(), "seed {seed}");
                let into_chunk = offset % scheme.chunk;
                assert!(into_chunk == 0 || index == 0 && into_chunk + piece.len() <= scheme.chunk, "seed {seed}");
                offset += piece.len();
            }
        }
    }

    #[test]
    fn a_flipped_bit_never_gets_a_fresh_checksum() {
        for seed in 0..500 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let mut pieces = any_pieces(random);
            let victim = random.usize(..pieces.len());
            pieces[victim] = pieces[victim].clone().with_flipped_bit(random.usize(..pieces[victim].len()));
            let aligned = align(pieces, any_scheme(random), random.u64(..3000));
            assert!(aligned.and_then(|pieces| pieces.iter().try_for_each(Piece::verify)).is_err(), "seed {seed}");
        }
    }

    #[test]
    fn a_whole_crc_does_not_depend_on_the_cuts() {
        let whole = |data: &[u8]| WholeCrc { crc: crc_fast::crc32_iscsi(data), length: data.len() as u64 };
        assert_eq!(whole(b"123456789").crc, 0xe306_9283);
        for cut in 0..=9 {
            let (head, tail) = b"123456789".split_at(cut);
            assert_eq!(WholeCrc::default().followed_by(whole(head)).followed_by(whole(tail)), whole(b"123456789"));
        }
    }
}
