//! The input of a write, encrypted if it goes into a zone, recut to the file's chunks and handed out by the packet.

use std::collections::VecDeque;
use std::time::Duration;

use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt};
use tokio::time::{Instant, timeout_at};

use crate::checksum::{Aligner, Mismatch, Piece, Scheme};
use crate::encryption::Keystream;

/// An input that fails just ends. Its error waits in [`Feed::failure`].
pub(crate) struct Feed<'a, E> {
    input: Option<BoxStream<'a, Result<Piece, E>>>,
    keystream: Option<Keystream>,
    aligner: Aligner,
    ready: VecDeque<Piece>,
    pub scheme: Scheme,
    pub failure: Option<E>,
}

impl<'a, E> Feed<'a, E> {
    /// `choose` picks the file's scheme, given the input's. `offset` is where in its block the first byte goes.
    pub async fn new(
        input: impl Stream<Item = Result<Piece, E>> + Send + 'a,
        offset: u64,
        choose: impl FnOnce(Scheme) -> Scheme,
        keystream: Option<Keystream>,
    ) -> Result<Feed<'a, E>, Mismatch> {
        let mut input = Box::pin(input);
        let first = input.next().await;
        let scheme = choose(first.iter().flatten().next().map_or(Scheme::DEFAULT, Piece::scheme));
        let aligner = Aligner::new(scheme, offset);
        let mut feed = Feed { input: Some(input), keystream, aligner, ready: VecDeque::new(), scheme, failure: None };
        feed.accept(first)?;
        Ok(feed)
    }

    /// Waits until it knows.
    pub async fn has_more(&mut self) -> Result<bool, Mismatch> {
        while let Some(input) = self.input.as_mut().filter(|_| self.ready.is_empty()) {
            let next = input.next().await;
            self.accept(next)?;
        }
        Ok(!self.ready.is_empty())
    }

    pub fn is_spent(&self) -> bool {
        self.input.is_none() && self.ready.is_empty()
    }

    /// `most` bytes, or fewer if the input ends or `patience` does.
    pub async fn take(&mut self, mut most: usize, patience: Duration) -> Result<Vec<Piece>, Mismatch> {
        let deadline = Instant::now() + patience;
        let mut pieces = Vec::new();
        while most > 0 && timeout_at(deadline, self.has_more()).await.unwrap_or(Ok(false))? {
            let Some(piece) = Piece::take_front(&mut self.ready, most)? else { break };
            most -= piece.len();
            pieces.push(piece);
        }
        Ok(pieces)
    }

    fn accept(&mut self, next: Option<Result<Piece, E>>) -> Result<(), Mismatch> {
        match next {
            Some(Ok(mut piece)) => {
                if let Some(keystream) = &mut self.keystream {
                    piece = keystream.apply(piece)?;
                }
                return self.aligner.push(piece, &mut self.ready);
            }
            Some(Err(failure)) => self.failure = Some(failure),
            None => {}
        }
        self.input = None;
        self.ready.extend(self.aligner.finish());
        Ok(())
    }
}
