//! The quotas above a directory, and the DataNodes' free space.

use super::{HdfsStore, Protocol};
use crate::{Limit, Path, Resource, Result};

/// To say that a directory has no quota, a NameNode counts all that is in it. Past this size, that is too much to ask.
const MOST_NAMES_TO_COUNT: u64 = 1_000_000;

pub(super) async fn limits(store: &HdfsStore<impl Protocol>, path: &Path, with_ancestors: bool) -> Result<Vec<Limit>> {
    let free = store.client.free_space().await.map_err(store.failed(path))?;
    let disks = |free| Limit { what: "the DataNodes' disks".into(), resource: Resource::Bytes, free };
    let mut limits = Vec::from_iter(free.map(disks));
    for directory in path.upwards().take(if with_ancestors { usize::MAX } else { 1 }) {
        let usage = match store.client.quota_usage(&store.absolute(&directory)?).await {
            Err(error) if error.is("AccessControlException") => continue,
            usage => usage.map_err(store.failed(&directory))?,
        };
        let quotas = [
            ("name", Resource::Names, usage.name_quota, usage.names),
            ("space", Resource::ReplicatedBytes, usage.space_quota, usage.space),
        ];
        for (noun, resource, quota, used) in quotas {
            if let Ok(quota) = u64::try_from(quota) {
                let what = format!("the {noun} quota of /{directory}");
                limits.push(Limit { what, resource, free: quota.saturating_sub(used) });
            }
        }
        if usage.names > MOST_NAMES_TO_COUNT {
            break;
        }
    }
    Ok(limits)
}
