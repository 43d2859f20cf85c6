//! Computes some cells of a stripe from others: parity from data, or lost data from what is left.

use std::collections::VecDeque;

use rusty_erasure::{Coder, Matrix, gf};

use crate::checksum::{Piece, Scheme};
use crate::{Error, Result};

/// This much of each cell is coded and checksummed at a time, while it is in the processor's cache.
const SLICE: usize = 64 << 10;
static ZEROS: [u8; SLICE] = [0; SLICE];

/// The same range of each block of a group, for those blocks that are at hand.
pub(super) type Cells = [Option<Vec<Piece>>];

pub(super) struct Code(Coder);

impl Code {
    /// Nothing for a codec that is not one of Hadoop's own, or numbers that it cannot take.
    pub fn new(codec: &str, data: usize, parity: usize) -> Option<Code> {
        let parity_rows = match codec.to_lowercase().as_str() {
            _ if data == 0 || parity == 0 => return None,
            "rs" => Matrix::cauchy(data, parity).ok()?.parity_bytes().to_vec(),
            "rs-legacy" => legacy_rows(data, parity),
            "xor" if parity == 1 => vec![1; data],
            _ => return None,
        };
        let identity = (0..data * data).map(|at| u8::from(at / data == at % data));
        let matrix = Matrix::from_bytes(data + parity, data, identity.chain(parity_rows).collect()).ok()?;
        rusty_erasure::coder(matrix).ok().map(Code)
    }

    /// The cells at `wanted`, each as long as the longest known one. Shorter ones count as padded with zeros.
    ///
    /// The new CRCs are computed before those of the known cells are checked.
    pub fn derive(&self, known: &Cells, wanted: &[usize]) -> Result<Vec<Vec<Piece>>> {
        let impossible = |_| Error::Unexpected("gave a policy under which the blocks at hand do not yield the others");
        let plan = self.0.decode_plan(&known.iter().map(Option::is_some).collect::<Vec<_>>(), wanted);
        let plan = plan.map_err(impossible)?;
        let mut unread: Vec<_> = known.iter().map(|cell| cell.clone().map(VecDeque::from)).collect();
        let mut derived = vec![Vec::new(); wanted.len()];
        while let Some((length, scheme)) = next_slice(&unread) {
            let mut slices = Vec::with_capacity(unread.len());
            for cell in &mut unread {
                slices.push(cell.as_mut().map(|cell| Piece::take_front(cell, length)).transpose()?);
            }
            let inputs: Vec<_> = slices
                .iter()
                .map(|slice| Some(slice.as_ref()?.as_ref().map_or(&ZEROS[..length], |piece| piece.data())))
                .collect();
            let mut outputs = vec![vec![0; length]; wanted.len()];
            let mut buffers: Vec<_> = outputs.iter_mut().map(Vec::as_mut_slice).collect();
            self.0.recover_with(&plan, &inputs, &mut buffers).map_err(impossible)?;
            for (cell, output) in derived.iter_mut().zip(outputs) {
                cell.push(Piece::compute(output.into(), scheme));
            }
            slices.iter().flatten().flatten().try_for_each(Piece::verify)?;
        }
        Ok(derived)
    }
}

/// As much as every cell that has not ended holds in one piece.
fn next_slice(unread: &[Option<VecDeque<Piece>>]) -> Option<(usize, Scheme)> {
    let shortest = unread.iter().flatten().filter_map(VecDeque::front).min_by_key(|piece| piece.len())?;
    Some((shortest.len().min(SLICE), shortest.scheme()))
}

/// `rs-legacy` is a cyclic code. Data block `j` is the coefficient of x^(parity + j), and the parity is the remainder
/// after division by (x + 1)(x + 2)(x + 4)..., with one factor for each parity block.
fn legacy_rows(data: usize, parity: usize) -> Vec<u8> {
    let times_x = |polynomial: &[u8]| [&[0], polynomial].concat();
    let plus = |sum: Vec<u8>, factor: u8, other: &[u8]| -> Vec<u8> {
        let other = other.iter().chain(std::iter::repeat(&0));
        sum.iter().zip(other).map(|(a, b)| a ^ gf::mul(factor, *b)).collect()
    };
    let roots = std::iter::successors(Some(1), |root| Some(gf::mul(*root, 2))).take(parity);
    let divisor = roots.fold(vec![1], |product, root| plus(times_x(&product), root, &product));
    let remainders = std::iter::successors(Some(divisor[..parity].to_vec()), |last| {
        Some(plus(times_x(last), last[parity - 1], &divisor)[..parity].to_vec())
    });
    let columns: Vec<_> = remainders.take(data).collect();
    (0..parity).flat_map(|row| columns.iter().map(move |column| column[row])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(cell: &[Piece]) -> Vec<u8> {
        cell.iter().flat_map(|piece| piece.data().to_vec()).collect()
    }

    /// A code, and the data cells of a stripe that may end early, in pieces of any length.
    fn any_stripe(random: &mut fastrand::Rng) -> (Code, Vec<Option<Vec<Piece>>>, usize) {
        let codec = ["rs", "rs-legacy", "xor"][random.usize(..3)];
        let (data, parity) = (random.usize(1..11), if codec == "xor" { 1 } else { random.usize(1..5) });
        let content: Vec<_> = (0..random.usize(1..=data * 700)).map(|_| random.u8(..)).collect();
        let mut cells = vec![Some(Vec::new()); data];
        for (cell, content) in cells.iter_mut().zip(content.chunks(700)) {
            let piece = |bytes: &[u8]| Piece::compute(bytes.to_vec().into(), Scheme::DEFAULT);
            *cell = Some(content.chunks(random.usize(200..800)).map(piece).collect());
        }
        cells.resize(data + parity, None);
        (Code::new(codec, data, parity).unwrap(), cells, data)
    }

    #[test]
    fn as_many_cells_as_there_is_parity_can_be_lost() {
        for seed in 0..200 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let (code, mut cells, data) = any_stripe(random);
            let parity = code.derive(&cells, &Vec::from_iter(data..cells.len())).unwrap();
            cells.splice(data.., parity.into_iter().map(Some));
            let mut lost = Vec::from_iter(0..cells.len());
            random.shuffle(&mut lost);
            lost.truncate(cells.len() - data);
            let originals: Vec<_> = lost.iter().map(|index| bytes(&cells[*index].take().unwrap())).collect();
            for (mut original, rebuilt) in originals.into_iter().zip(code.derive(&cells, &lost).unwrap()) {
                original.resize(original.len().max(bytes(&rebuilt).len()), 0);
                assert!(bytes(&rebuilt) == original && rebuilt.iter().all(|it| it.verify().is_ok()), "seed {seed}");
            }
        }
    }

    #[test]
    fn a_flipped_bit_never_reaches_the_parity() {
        for seed in 0..100 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let (code, mut cells, data) = any_stripe(random);
            let mut pieces: Vec<_> = cells.iter_mut().flatten().flatten().collect();
            let victim = pieces.swap_remove(random.usize(..pieces.len()));
            *victim = victim.clone().with_flipped_bit(random.usize(..victim.len()));
            assert!(matches!(code.derive(&cells, &[data]), Err(Error::Damaged(_))), "seed {seed}");
        }
    }
}
