//! Whether a job's repository opens, and can be written.

use repository::{Access, Repository};
use store::Place;

use super::patience::in_time;
use super::side::Side;
use super::turns::Turns;
use super::writing::{self, Demands, Written};
use super::{Finding, Need};

pub(super) async fn write_repository(
    demands: Demands<'_>,
    target: &Side<'_>,
    sources: &[Side<'_>],
    turns: &Turns,
) -> Written {
    if !target.moves_bytes() {
        return Written::default();
    }
    let opened = open_repository(&target.place, &demands.settings.access, turns).await;
    let _turn = turns.at(&target.place).await;
    // What is not a repository, or not this job's, is someone else's directory.
    let mut written =
        if opened.is_failure() { Written::default() } else { writing::check(demands, target, sources, false).await };
    written.findings.insert(0, opened);
    written
}

async fn open_repository(top: &Place, access: &Access, turns: &Turns) -> Finding {
    let _turn = turns.to_open(access).await;
    let opened = async {
        let kind = if access.secret.is_some() { "an encrypted repository" } else { "a repository" };
        Ok(Need::Repository.fine(match Repository::open(top, access).await? {
            Some(_) => format!("{top} is {kind}, and opens"),
            None => Repository::check_room(top).await.map(|_| format!("the first backup will make {top} {kind}"))?,
        }))
    };
    in_time(top, opened).await.unwrap_or_else(|error| {
        Need::Repository
            .error_unless_denied(error, "allow listing and reading it, in S3 as s3:ListBucket and s3:GetObject")
    })
}
