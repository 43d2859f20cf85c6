//! Proves a moment by restoring it to a scratch directory, and having a NameNode load that if one is installed.

use std::time::{Duration, Instant};

use copy::Bandwidth;
use store::{Place, Result};

use super::restore::{self, Written};
use super::{History, Moment, trial};
use crate::drill::in_scratch;
use crate::{Archive, Watch};

pub use super::trial::Trial;

pub struct Drilled {
    pub written: Written,
    /// Of the restore alone.
    pub elapsed: Duration,
    pub trial: Trial,
}

pub async fn run(
    archive: &dyn Archive,
    history: &History,
    moment: &Moment,
    (scratch, bandwidth): (&Place, &Bandwidth),
    watch: &Watch,
) -> Result<Drilled> {
    restore::local(scratch)?;
    in_scratch(scratch, &moment.base, watch, |tree| async move {
        let (home, began) = (restore::local(&tree)?, Instant::now());
        let written =
            restore::write(archive, history, moment, (&home.join("name"), Default::default()), bandwidth, watch)
                .await?;
        let (elapsed, trial) =
            (began.elapsed(), trial::run(&home, &moment.held, written.bytes, &watch.interrupt).await?);
        Ok(Drilled { written, elapsed, trial })
    })
    .await
}
