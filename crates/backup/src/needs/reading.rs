//! Whether one directory of a source can be read: its names, and real bytes from it.

use copy::Filter;
use futures_util::TryStreamExt;
use futures_util::future::{ready, try_join_all};
use store::{Detail, Error, ErrorKind, Place, Result};

use super::patience::in_time;
use super::side::Side;
use super::survey::Survey;
use super::{Finding, Need};

const FILES_READ: usize = 3;
const BYTES_READ: u64 = 4096;

pub(super) async fn check(side: &Side<'_>, filter: &Filter) -> (Vec<Finding>, Survey) {
    let (top, failed) = (&side.place, |error| failure(side, error));
    let entry = match in_time(top, top.entry(Detail::Brief)).await {
        Ok(entry) => entry,
        Err(error) => return (vec![failed(error)], Survey::default()),
    };
    let mut survey = Survey::take(top, &entry, filter, side.is_superuser()).await;
    survey.samples.sort_by_key(|(size, _)| *size);
    let samples = Vec::from_iter(survey.samples.iter().map(|(_, path)| top.join(path)));
    let mut findings = Vec::from_iter(survey.failures.iter().cloned().map(failed));
    findings.extend(side.call_datanodes_of(&samples).await);
    if findings.iter().any(Finding::is_failure) || !side.moves_bytes() {
        return (findings, survey);
    }
    let read = in_time(top, try_join_all(samples.iter().take(FILES_READ).map(read_some))).await;
    findings.push(read.map_or_else(failed, |read| success(side, &survey, read.contains(&true))));
    (findings, survey)
}

fn failure(side: &Side, error: Error) -> Finding {
    Need::Read.error_unless_denied(error, format!("let {} read it, or exclude it", side.user()))
}

fn success(side: &Side, survey: &Survey, has_read: bool) -> Finding {
    let (top, names) = (&side.place, survey.names);
    match (survey.is_whole || side.is_superuser(), has_read) {
        (true, true) => Need::Read.fine(format!("{} may read all of {top}, and bytes were read from it", side.user())),
        (true, false) if survey.is_whole => {
            Need::Read.note(format!("{top} has no bytes, so none were read"), "check the path and the exclusions")
        }
        (false, true) => Need::Read.note(
            format!("the first {names} names in {top} can be read, and the rest were not tried"),
            "run a backup, which names all that it cannot read",
        ),
        _ => Need::Read.failed(
            format!("{top} gave {names} names in the time allowed, and no file to read"),
            "check that it is not hung or overloaded",
        ),
    }
}

/// False if it has gone or changed since it was listed.
async fn read_some(place: &Place) -> Result<bool> {
    let read = async {
        let file = place.open(&place.entry(Detail::ForReading).await?).await?;
        file.read(0..file.length().min(BYTES_READ)).try_for_each(|_| ready(Ok(()))).await
    };
    match read.await {
        Err(error) if matches!(error.kind, ErrorKind::NotFound | ErrorKind::Changed) => Ok(false),
        read => read.map(|()| true),
    }
}
