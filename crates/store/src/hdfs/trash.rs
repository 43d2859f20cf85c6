//! Deletes as `hadoop fs -rm` does: into the user's trash, if the cluster or the configuration has one.

use hdfs::{Namespace, Result};

use super::errors::is_under_a_file;
use crate::Time;

pub(super) const NAME: &str = ".Trash";

pub(super) async fn discard(client: &impl Namespace, path: &str) -> Result<()> {
    if !client.has_trash().await? {
        return client.delete(path, true).await.map(drop);
    }
    let current = format!("{}/Current", root(client, path).await?);
    let now = Time::now().in_units(Time::MILLISECOND);
    let is_taken = |error: &hdfs::Error| error.is("FileAlreadyExistsException") || is_under_a_file(error);
    // Something deleted earlier can hold the name, or a file can hold the name of a directory above it.
    for destination in [format!("{current}{path}"), format!("{current}{path}{now}")] {
        match move_to(client, path, &destination).await {
            Err(error) if is_taken(&error) => {}
            outcome => return outcome,
        }
    }
    move_to(client, path, &format!("{current}/{now}{path}")).await
}

/// Nothing can be renamed out of an encryption zone, so each has its own trash.
async fn root(client: &impl Namespace, path: &str) -> Result<String> {
    let user = client.identity().user().split(['/', '@']).next().unwrap_or_default();
    Ok(match client.zone_root(parent(path)).await? {
        Some(zone) => format!("{}/{NAME}/{user}", zone.trim_end_matches('/')),
        None => format!("/user/{user}/{NAME}"),
    })
}

async fn move_to(client: &impl Namespace, path: &str, destination: &str) -> Result<()> {
    client.make_directory(parent(destination), 0o700, true).await?;
    client.rename_to_trash(path, destination).await
}

fn parent(path: &str) -> &str {
    &path[..path.rfind('/').unwrap_or(0).max(1)]
}
