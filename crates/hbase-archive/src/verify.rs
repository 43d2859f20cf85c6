//! Reads chunks against what the index says of them.

use futures_util::{StreamExt, TryStreamExt, stream};
use store::{Error, ErrorKind, Result};

use crate::run::{blocking, workers};
use crate::unpack::with_damage_apart;
use crate::{Archive, Chunk, Lack, Run};

impl Archive {
    /// Every cell is decoded. Returns an error for each file that is damaged or missing, or went missing earlier.
    pub async fn verify(&self, chunks: &[Chunk], run: &Run) -> Result<Vec<Error>> {
        let files = chunks.iter().map(|chunk| self.packed(chunk)).collect::<Result<Vec<_>>>()?.concat();
        let checks = stream::iter(files).map(|file| {
            let run = run.clone();
            blocking(move || {
                let found = with_damage_apart(file.describe(&run))?;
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
