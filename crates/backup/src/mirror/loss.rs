//! How much of one point the next has lost.

use copy::{Amount, Filter};
use futures_util::future::try_join_all;
use store::{Difference, Path, Place, Result};

use crate::tree;

const TREES_AT_ONCE: usize = 32;

/// howdah replaces a file by a rename, so on a mirror what was overwritten shows as deleted too.
pub(super) async fn measure(before: &Place, differences: &[Difference], filter: &Filter) -> Result<Amount> {
    let (deleted, mut lost) = (deleted(differences), Amount::default());
    for batch in deleted.chunks(TREES_AT_ONCE) {
        let amounts = try_join_all(batch.iter().map(|path| tree::amount(before, path, filter))).await?;
        lost = amounts.into_iter().fold(lost, Amount::plus);
    }
    Ok(lost)
}

pub(super) fn deleted(differences: &[Difference]) -> Vec<&Path> {
    let deleted = differences.iter().filter(|it| matches!(it, Difference::Deleted(path) if is_data(path)));
    deleted.map(Difference::path).collect()
}

pub(super) fn is_data(path: &Path) -> bool {
    !super::is_record(path) && !path.names().any(|name| copy::is_run_directory(&name))
}
