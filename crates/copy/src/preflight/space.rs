//! Notices early that a plan does not fit on the target.

use std::time::Duration;

use bytesize::ByteSize;
use store::{ErrorKind, Limit, Place, Resource, Result};

use crate::job::Job;
use crate::plan::Plan;

/// A smaller plan meets a limit soon enough by itself, and asking can be costly for a NameNode.
const LEAST_BYTES: u64 = 4 << 20;
const LEAST_NAMES: u64 = 100;
/// The directories above the target are asked about for a first copy, and for a plan as large as this.
const LARGE_BYTES: u64 = 10 << 30;
const LARGE_NAMES: u64 = 100_000;
const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub(crate) fn is_worth_asking(plan: &Plan) -> bool {
    plan.new_replicated_bytes.get() >= LEAST_BYTES || plan.new_names.get() >= LEAST_NAMES
}

/// Must come before the first write: a block that is being written counts as a full one.
pub(crate) async fn limits(job: &Job, plan: &Plan, directory: &Place) -> Result<Vec<Limit>> {
    if job.options.skip_space_check {
        return Ok(Vec::new());
    }
    let is_first_copy = plan.shared.get().files == 0 && job.options.target_amount.is_none();
    let is_large = plan.new_bytes.get() >= LARGE_BYTES || plan.new_names.get() >= LARGE_NAMES;
    tokio::time::timeout(LONGEST_WAIT, directory.store.limits(&directory.path, is_first_copy || is_large))
        .await
        .unwrap_or_else(|_| {
            tracing::warn!("{directory} did not tell its free space in time; going on without knowing it");
            Ok(Vec::new())
        })
}

pub(crate) fn check(job: &Job, plan: &Plan, limits: &[Limit]) -> Result<()> {
    for Limit { what, resource, free } in limits {
        let (needed, unit) = match resource {
            Resource::Names => (plan.new_names.get(), " files and directories"),
            Resource::Bytes => (plan.new_bytes.get(), ""),
            Resource::ReplicatedBytes => (plan.new_replicated_bytes.get(), " with replicas"),
        };
        if needed > *free {
            let show = |amount: u64| {
                if *resource == Resource::Names { amount.to_string() } else { ByteSize(amount).to_string() }
            };
            let cause = format!(
                "the copy needs space for at least {}{unit}, and {what} left only {}; make room, or add --no-space-check",
                show(needed),
                show(*free)
            );
            return Err(job.target.error(ErrorKind::Full, cause));
        }
    }
    Ok(())
}
