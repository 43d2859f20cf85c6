//! Reads chunks against what the index says of them.

use futures_util::{StreamExt, TryStreamExt, stream};
use store::{Error, ErrorKind, Result};

use crate::run::{blocking, workers};
use crate::unpack::Packed;
use crate::{Archive, Chunk, Lack, Run};

/// Whether it is about one file, so that the others are still worth reading.
pub(crate) fn is_damage(error: &Error) -> bool {
    matches!(error.kind, ErrorKind::Corrupt | ErrorKind::NotFound | ErrorKind::Unsupported)
}

/// Damage becomes the inner error.
pub(crate) fn sorted<T>(outcome: Result<T>) -> Result<Result<T>> {
    match outcome {
        Err(error) if !is_damage(&error) => Err(error),
        outcome => Ok(outcome),
    }
}

impl Archive {
    pub(crate) fn packed(&self, chunk: &Chunk) -> Result<Vec<Packed>> {
        chunk
            .files
            .iter()
            .map(|file| Ok(Packed { place: self.place(&file.path)?, recorded: Some(file.clone()) }))
            .collect()
    }

    /// Every cell is decoded. Returns an error for each file that is damaged or missing, or went missing earlier.
    pub async fn verify(&self, chunks: &[Chunk], run: &Run) -> Result<Vec<Error>> {
        let files = chunks.iter().map(|chunk| self.packed(chunk)).collect::<Result<Vec<_>>>()?.concat();
        let checks = stream::iter(files).map(|file| {
            let run = run.clone();
            blocking(move || {
                let found = sorted(file.describe(&run))?;
                let is_as_recorded = |found: &crate::File| file.recorded.iter().all(|it| it.contents == found.contents);
                Ok(found.map_or_else(Some, |it| (!is_as_recorded(&it)).then(|| file.damaged("it has other cells"))))
            })
        });
        let damage: Vec<_> = checks.buffered(workers()).try_collect().await?;
        let lost =
            chunks.iter().filter_map(|chunk| {
                let lack = chunk.lack.as_ref().filter(|lack| matches!(lack, Lack::Lost { .. }))?;
                Some(self.top.error(
                    ErrorKind::NotFound,
                    format!("the chunk {} is incomplete: {lack}", self.grid.name(&chunk.span)),
                ))
            });
        Ok(damage.into_iter().flatten().chain(lost).collect())
    }
}
