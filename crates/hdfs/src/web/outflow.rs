//! The bytes of an upload, and the checksum that they should end up with, worked out from the CRCs that they came with.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};

use crate::checksum::{Aligner, Blocks, Piece, Recorder, Scheme, Tally};
use crate::{Error, WriteError};

pub(super) struct Outflow {
    aligner: Aligner,
    aligned: VecDeque<Piece>,
    recorder: Recorder,
    pub tally: Tally,
    /// Of the bytes that have yet to come in.
    left: u64,
}

impl Outflow {
    pub fn new(blocks: Arc<Blocks>, scheme: Scheme, length: u64) -> Outflow {
        let tally = Tally::new(blocks, scheme);
        let (aligner, recorder) = (Aligner::new(scheme, 0), tally.recorder(0..length));
        Outflow { aligner, aligned: VecDeque::new(), recorder, tally, left: length }
    }

    /// The last bytes are held until the input has ended well, since a server closes the file when it has them.
    pub async fn next<E>(
        &mut self,
        pieces: &mut (impl Stream<Item = Result<Piece, E>> + Unpin),
    ) -> Result<Option<Bytes>, WriteError<E>> {
        while self.aligned.is_empty() || self.left == 0 {
            let wrong_length = || WriteError::from(Error::Changed);
            let Some(piece) = pieces.try_next().await.map_err(WriteError::Input)? else {
                self.aligned.extend(self.aligner.finish());
                if self.left > 0 { return Err(wrong_length()) } else { break }
            };
            self.left = self.left.checked_sub(piece.len() as u64).ok_or_else(wrong_length)?;
            self.aligner.push(piece, &mut self.aligned)?;
        }
        if self.aligned.is_empty() {
            return Ok(None);
        }
        let Some(piece) = Piece::take_front(&mut self.aligned, self.recorder.next_length(u64::MAX))? else {
            return Ok(None);
        };
        self.recorder.record(&piece).map_or(Ok(()), |fragment| self.tally.add(fragment))?;
        Ok(Some(piece.data().clone()))
    }
}
