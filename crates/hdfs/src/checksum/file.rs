//! HDFS's checksum of a whole file, worked out from pieces that come in any order.
//!
//! It is the MD5 of the blocks' digests, each of which is the MD5 of a block's CRCs.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use md5::{Digest, Md5};

use super::{Mismatch, Piece, Scheme};

type Md5Sum = [u8; 16];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FileChecksum {
    pub scheme: Scheme,
    pub md5: Md5Sum,
}

/// How a file is cut into blocks, or into block groups.
#[derive(Debug)]
pub(crate) struct Blocks {
    /// Rising.
    ends: Vec<u64>,
    /// The size of a cell, and the number of data blocks in a group.
    stripes: Option<(u64, usize)>,
}

/// The CRCs of a block's bytes from one offset to another.
#[derive(Default)]
pub(crate) struct Fragment {
    start: u64,
    end: u64,
    runs: Vec<Run>,
}

enum Run {
    Sums(Vec<u8>),
    /// Bytes of a chunk that has others in another piece.
    Loose(Vec<u8>),
}

/// Turns consecutive pieces into fragments.
pub(crate) struct Recorder {
    blocks: Arc<Blocks>,
    scheme: Scheme,
    end: u64,
    fragment: Fragment,
}

/// Joins fragments. It holds the CRCs of unfinished blocks only.
pub(crate) struct Tally {
    blocks: Arc<Blocks>,
    scheme: Scheme,
    unfinished: HashMap<usize, BTreeMap<u64, Fragment>>,
    digests: BTreeMap<usize, Md5Sum>,
    /// By start. A fragment that comes again must be as it was.
    fingerprints: HashMap<u64, u64>,
}

impl Blocks {
    /// Leaves out what lies beyond `length`, as a block of a file in a snapshot can.
    pub fn new(sizes: impl IntoIterator<Item = u64>, length: u64, stripes: Option<(u64, usize)>) -> Option<Blocks> {
        let (mut sizes, mut ends, mut end) = (sizes.into_iter().filter(|size| *size > 0), Vec::new(), 0u64);
        while end < length {
            end = end.saturating_add(sizes.next()?).min(length);
            ends.push(end);
        }
        Some(Blocks { ends, stripes })
    }

    /// As they are for a file that was written in one go.
    pub fn regular(block_size: u64, length: u64, stripes: Option<(u64, usize)>) -> Option<Blocks> {
        const MOST_BLOCKS: usize = 1 << 24;
        let size = block_size.saturating_mul(stripes.map_or(1, |(_, data)| data as u64));
        Blocks::new(std::iter::repeat_n(size, MOST_BLOCKS), length, stripes)
    }

    /// The index, start and end of the block that holds a byte.
    fn around(&self, offset: u64) -> (usize, u64, u64) {
        let index = self.ends.partition_point(|end| *end <= offset);
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        (index, start, self.ends.get(index).copied().unwrap_or(u64::MAX))
    }
}

impl Recorder {
    /// The length of the next piece, if it is to be about `most` bytes and its CRCs are to be those of the block.
    pub fn next_length(&self, most: u64) -> usize {
        let (position, chunk) = (self.fragment.end, self.scheme.chunk as u64);
        let (_, start, end) = self.blocks.around(position);
        let limit = end.min(self.end) - position;
        let length = match (position - start) % chunk {
            0 if limit <= most && end <= self.end || limit < chunk => limit,
            0 => (limit.min(most) / chunk).max(1) * chunk,
            into => limit.min(chunk - into),
        };
        length as usize
    }

    /// `piece` is in the tally's scheme, and within one block. Returns a fragment at the end of a block or the range.
    pub fn record(&mut self, piece: &Piece) -> Option<Fragment> {
        let (fragment, chunk) = (&mut self.fragment, self.scheme.chunk);
        let (_, start, end) = self.blocks.around(fragment.end);
        let begins_a_chunk = (fragment.end - start).is_multiple_of(chunk as u64);
        fragment.end += piece.len() as u64;
        let is_aligned = begins_a_chunk && (piece.len().is_multiple_of(chunk) || fragment.end == end);
        match fragment.runs.last_mut() {
            Some(Run::Sums(sums)) if is_aligned => sums.extend_from_slice(piece.sums()),
            _ if is_aligned => fragment.runs.push(Run::Sums(piece.sums().to_vec())),
            _ => fragment.runs.push(Run::Loose(piece.data().to_vec())),
        }
        let next = Fragment { start: fragment.end, end: fragment.end, runs: Vec::new() };
        (fragment.end == end.min(self.end)).then(|| std::mem::replace(fragment, next))
    }
}

impl Tally {
    pub fn new(blocks: Arc<Blocks>, scheme: Scheme) -> Tally {
        let (unfinished, digests, fingerprints) = Default::default();
        Tally { blocks, scheme, unfinished, digests, fingerprints }
    }

    pub fn recorder(&self, range: std::ops::Range<u64>) -> Recorder {
        let fragment = Fragment { start: range.start, end: range.start, runs: Vec::new() };
        Recorder { blocks: self.blocks.clone(), scheme: self.scheme, end: range.end, fragment }
    }

    /// Fragments do not overlap, except that the same one may come again.
    pub fn add(&mut self, fragment: Fragment) -> Result<(), Mismatch> {
        let mut fingerprint = crc_fast::Digest::new(crc_fast::CrcAlgorithm::Crc64Nvme);
        fragment.runs.iter().for_each(|(Run::Sums(bytes) | Run::Loose(bytes))| fingerprint.update(bytes));
        if let Some(earlier) = self.fingerprints.get(&fragment.start) {
            return if *earlier == fingerprint.finalize() { Ok(()) } else { Err(Mismatch) };
        }
        self.fingerprints.insert(fragment.start, fingerprint.finalize());
        let (index, start, end) = self.blocks.around(fragment.start);
        let fragments = self.unfinished.entry(index).or_default();
        fragments.insert(fragment.start, fragment);
        if fragments.values().map(|it| it.end - it.start).sum::<u64>() >= end - start {
            let runs = self.unfinished.remove(&index).into_iter().flatten().flat_map(|(_, it)| it.runs);
            self.digests.insert(index, self.digest(&self.sums(runs)));
        }
        Ok(())
    }

    /// Nothing until every byte has come.
    pub fn total(&self) -> Option<FileChecksum> {
        let is_whole = self.digests.len() == self.blocks.ends.len();
        is_whole.then(|| FileChecksum { scheme: self.scheme, md5: md5_of_digests(self.digests.values().copied()) })
    }

    fn sums(&self, runs: impl Iterator<Item = Run>) -> Vec<u8> {
        let (mut all, mut loose) = (Vec::new(), Vec::new());
        for run in runs.chain([Run::Sums(Vec::new())]) {
            match run {
                Run::Loose(bytes) => loose.extend(bytes),
                Run::Sums(sums) => {
                    all.extend(self.scheme.sums(&std::mem::take(&mut loose)).flatten());
                    all.extend(sums);
                }
            }
        }
        all
    }

    /// A group's is the MD5 of the digests of those data blocks that hold anything.
    fn digest(&self, sums: &[u8]) -> Md5Sum {
        let Some((cell, data)) = self.blocks.stripes else { return Md5::digest(sums).into() };
        let cells = sums.chunks(self.scheme.sums_length(cell as usize).max(1));
        let block = |index| cells.clone().skip(index).step_by(data).fold(Md5::new(), Md5::chain_update).finalize();
        md5_of_digests((0..data.min(cells.len())).map(|index| block(index).into()))
    }
}

/// Hadoop digests the whole of the buffer that holds them, which doubles from 32 bytes.
fn md5_of_digests(digests: impl Iterator<Item = Md5Sum>) -> Md5Sum {
    let mut buffer: Vec<u8> = digests.flatten().collect();
    buffer.resize(buffer.len().next_power_of_two().max(32), 0);
    Md5::digest(buffer).into()
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;

    use super::super::Algorithm;
    use super::*;

    fn add(tally: &mut Tally, data: &Bytes, range: std::ops::Range<u64>, most: u64) -> Result<(), Mismatch> {
        let (mut recorder, mut position) = (tally.recorder(range.clone()), range.start as usize);
        while position < range.end as usize {
            let piece = Piece::compute(data.slice(position..position + recorder.next_length(most)), tally.scheme);
            position += piece.len();
            recorder.record(&piece).map_or(Ok(()), |fragment| tally.add(fragment))?;
        }
        Ok(())
    }

    #[test]
    fn the_total_is_the_same_for_any_parts_in_any_order_and_a_flipped_bit_changes_it() {
        for seed in 0..300 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let scheme = Scheme { algorithm: Algorithm::Crc32c, chunk: [7, 512][random.usize(..2)] };
            let sizes: Vec<u64> = (0..random.usize(1..6)).map(|_| random.u64(1..3000)).collect();
            let length = sizes.iter().sum();
            let data: Bytes = (0..length).map(|_| random.u8(..)).collect();
            let mut rest = &data[..];
            let md5 = md5_of_digests(sizes.iter().map(|size| {
                let block = rest.split_off(..*size as usize).unwrap();
                Md5::digest(scheme.sums(block).flatten().collect::<Vec<_>>()).into()
            }));
            let (blocks, step) = (Arc::new(Blocks::new(sizes, length, None).unwrap()), random.u64(1..2000));
            let mut parts: Vec<_> = (0..length).step_by(step as usize).map(|at| at..length.min(at + step)).collect();
            random.shuffle(&mut parts);
            let (mut flipped, most) = (data.to_vec(), random.u64(1..2000));
            flipped[random.u64(parts[0].clone()) as usize] ^= 1;
            let flipped = Bytes::from(flipped);
            for (first, second, is_right) in [(&data, &flipped, true), (&flipped, &data, false)] {
                let mut tally = Tally::new(blocks.clone(), scheme);
                for part in &parts {
                    assert_eq!(tally.total(), None, "seed {seed}");
                    add(&mut tally, first, part.clone(), most).unwrap();
                }
                assert_eq!(tally.total() == Some(FileChecksum { scheme, md5 }), is_right, "seed {seed}");
                assert!(add(&mut tally, first, parts[0].clone(), most).is_ok(), "seed {seed}");
                assert!(add(&mut tally, second, parts[0].clone(), most).is_err(), "seed {seed}");
            }
        }
    }
}
