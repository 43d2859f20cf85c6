//! `howdah diff` of two tables.

use backup::tables::Site;
use backup::tables::diff::{self, RowDifference};
use copy::Progress;
use futures_util::TryStreamExt;
use serde_json::{Value, json};
use store::Result;

use crate::exit::{Exit, invalid};
use crate::stdout::say;
use crate::watch::watch;
use crate::{log, words};

pub async fn run(sides: [Site; 2], as_json: bool) -> Result<Exit> {
    if sides.iter().any(Site::is_a_namespace) {
        return Err(invalid("name one table on each side"));
    }
    let compared = watch(|watch| async move {
        copy::unless_interrupted(&watch.interrupt, compare(sides, as_json, &watch.progress)).await
    });
    let (same, count, rows) = compared.await??;
    let exit = if count == 0 { Exit::Done } else { Exit::Failed };
    if as_json {
        say(json!({ "exit_code": exit as u8, "same": same, "differences": rows }))?;
    } else {
        let (differences, same) = (words::count(count, "difference", "differences"), words::count(same, "row", "rows"));
        log::line(format_args!("{differences}; {same} the same"));
    }
    Ok(exit)
}

/// How many rows are the same, and how many differ. It prints those as they come, or keeps them for a report.
async fn compare(sides: [Site; 2], as_json: bool, progress: &Progress) -> Result<(u64, u64, Vec<Value>)> {
    let (mut stretches, mut same, mut count, mut kept) = (diff::run(sides).await?, 0, 0, Vec::new());
    while let Some(stretch) = stretches.try_next().await? {
        progress.bytes_done.add(stretch.bytes);
        (same, count) = (same + stretch.same_rows, count + stretch.differences.len() as u64);
        let rows = stretch.differences.iter().map(|(row, how)| (hbase::escape(row), label(*how)));
        if as_json {
            kept.extend(rows.map(|(row, how)| json!({ "row": row, "difference": how })));
        } else if !stretch.differences.is_empty() {
            say(Vec::from_iter(rows.map(|(row, how)| format!("{how:<12}{row}"))).join("\n"))?;
        }
    }
    Ok((same, count, kept))
}

fn label(difference: RowDifference) -> &'static str {
    match difference {
        RowDifference::OnlyInFirst => "only-in-a",
        RowDifference::OnlyInSecond => "only-in-b",
        RowDifference::Cells => "content",
    }
}
