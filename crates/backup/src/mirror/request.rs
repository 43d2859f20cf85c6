//! What a backup of files is asked to do, and how it ends. One to a repository has the same request and outcome.

use std::time::Duration;

use copy::{Bandwidth, Failure, Keeping, Options, Report};
use store::{Difference, Error, Place, Result};

use super::filter;
use crate::retention::Retention;
use crate::{Commands, Pruned};

pub struct Request {
    /// A directory, or several [`crate::together`].
    pub source: Place,
    pub target: Place,
    pub exclude: Vec<String>,
    pub commands: Commands,
    /// Keep what others have changed in a pinned snapshot, and go on.
    pub overwrite_target: bool,
    pub allow_mass_delete: bool,
    pub allow_decrypt: bool,
    pub pin: bool,
    /// How often the whole trees are compared though there is a diff.
    pub compare_every: Option<Duration>,
    pub bandwidth: Bandwidth,
    pub retention: Retention,
    pub dry_run: bool,
}

pub struct BackedUp {
    /// Nothing in a dry run, or if the copy ended early.
    pub point: Option<String>,
    pub is_complete: bool,
    /// The snapshot that was copied.
    pub from: Place,
    pub report: Report,
    /// Files that the mirror has, and of which the source gave no checksum.
    pub unrecorded: Vec<Failure>,
    /// Why the whole trees were compared, if they were.
    pub compared: Option<&'static str>,
    /// The snapshot with what the target held that was not howdah's.
    pub saved: Option<String>,
    pub alert: Option<String>,
    pub pruned: Result<Pruned>,
    /// How the `after` command ended.
    pub after: Result<()>,
}

pub struct Stopped {
    pub error: Error,
    /// What others have changed in the mirror, or the first of very much.
    pub changes: Vec<Difference>,
}

impl BackedUp {
    pub(crate) fn without_a_point(from: Place, report: Report) -> BackedUp {
        let (is_complete, pruned) = (report.is_complete(), Ok(Pruned::default()));
        let (point, unrecorded, compared, saved, alert) = Default::default();
        BackedUp { point, is_complete, from, report, unrecorded, compared, saved, alert, pruned, after: Ok(()) }
    }
}

impl From<Error> for Stopped {
    fn from(error: Error) -> Stopped {
        Stopped { error, changes: Vec::new() }
    }
}

pub(super) fn options(request: &Request) -> Result<Options> {
    Ok(Options {
        keeping: Keeping::AllWithPolicies,
        delete: true,
        allow_mass_delete: request.allow_mass_delete,
        // The points hold what is deleted.
        skip_trash: true,
        allow_decrypt: request.allow_decrypt,
        filter: filter(&request.exclude)?,
        bandwidth: request.bandwidth.clone(),
        ..Options::default()
    })
}
