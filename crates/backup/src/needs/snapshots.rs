//! Whether a directory can have one more snapshot. None is taken, and none is allowed.

use store::{Cluster, ErrorKind, Path, Place, Result};

use super::finding::some_of;
use super::patience::in_time;
use super::side::Side;
use super::{Finding, Need, Verdict};
use crate::names::{Role, Snapshot};
use crate::snapshotted::{Snapshotted, how_to_allow, quoted};

pub(super) struct Snapshots {
    pub finding: Finding,
    /// The directory that has them or is going to, by its ordinary path. Nothing if there will be none.
    pub root: Option<Path>,
    pub wish: Option<Wish>,
}

/// A directory on which the first backup will allow snapshots.
#[derive(Clone)]
pub(super) struct Wish {
    cluster: String,
    directory: Place,
    is_needed: bool,
}

/// A backup does without snapshots that are not `needed`, if it lacks the right to take them.
pub(super) async fn check(side: &Side<'_>, is_needed: bool) -> Option<Snapshots> {
    let place = &side.place;
    let cluster = place.store.cluster().filter(|_| !place.store.is_frozen(&place.path))?;
    let checked = async {
        match Snapshotted::find(place).await? {
            Some(directory) => try_taking(cluster, &directory, is_needed).await,
            None => Ok(try_allowing(cluster, side, is_needed)),
        }
    };
    Some(in_time(place, checked).await.unwrap_or_else(|error| Need::Snapshots.error(error).into()))
}

impl From<Finding> for Snapshots {
    fn from(finding: Finding) -> Snapshots {
        Snapshots { finding, root: None, wish: None }
    }
}

fn lack(text: String, fix: String, is_needed: bool) -> Finding {
    match is_needed {
        true => Need::Snapshots.failed(text, fix),
        false => Need::Snapshots.note(format!("{text}, so a point will not be an image of one instant"), fix),
    }
}

async fn try_taking(cluster: &dyn Cluster, directory: &Snapshotted, is_needed: bool) -> Result<Snapshots> {
    let (root, user) = (&directory.root, cluster.user());
    let tried = async {
        let names = directory.names().await?;
        // The newest point is the least likely to be deleted meanwhile.
        let own = Snapshot::among(names.clone()).into_iter().rfind(|it| it.role == Role::Point).map(Snapshot::name);
        cluster.rehearse_snapshot(&root.path, own.as_ref().or(names.last())).await.map(|()| names.len() as u64)
    };
    let fewer = "delete snapshots, with `howdah prune` and a `keep` rule or with hdfs dfs -deleteSnapshot";
    let (count, limit) = match tried.await {
        Ok(count) => (count, cluster.snapshot_limit()?),
        Err(error) if error.kind == ErrorKind::Denied => {
            let fix = format!(
                "log in as its owner or a superuser, or run: hdfs dfs -chown {} {}",
                quoted(user),
                quoted(root)
            );
            return Ok(lack(format!("{user} may not take snapshots of {root}"), fix, is_needed).into());
        }
        Err(error) if error.kind == ErrorKind::Other => return Ok(Need::Snapshots.failed(error, fewer).into()),
        Err(error) => return Err(error),
    };
    let text = format!("{root} can have another snapshot, and has {count} of at most {limit}");
    let finding = Need::Snapshots.fine(text);
    let finding = if count * 10 >= limit * 8 { finding.judged(Verdict::Note).with_fix(fewer) } else { finding };
    Ok(Snapshots { finding, root: Some(cluster.ordinary(&root.path)), wish: None })
}

fn try_allowing(cluster: &dyn Cluster, side: &Side, is_needed: bool) -> Snapshots {
    let (place, path) = (&side.place, cluster.ordinary(&side.place.path));
    let Some(site) = side.site.filter(|site| site.is_superuser) else {
        return lack(format!("{place} does not allow snapshots"), how_to_allow(place), is_needed).into();
    };
    // The top of HDFS may allow them and not show it.
    if let Some(above) = site.snapshottable.iter().find(|it| path.below(it).is_some()) {
        let finding = Need::Snapshots.fine(format!("{} allows snapshots", place.at(above.clone())));
        return Snapshots { finding, root: Some(above.clone()), wish: None };
    }
    let inside = Vec::from_iter(site.snapshottable.iter().filter(|it| it.below(&path).is_some()));
    if !inside.is_empty() {
        let inside = some_of(inside.iter().map(|it| format!("/{it}")));
        let text = format!("{place} cannot allow snapshots, because these in it do: {inside}");
        let fix = "name those directories instead, or delete their snapshots and run hdfs dfsadmin -disallowSnapshot";
        return lack(text, fix.into(), is_needed).into();
    }
    let wish = Wish { cluster: place.store.address(&Path::default()), directory: place.at(path.clone()), is_needed };
    let finding = Need::Snapshots.fine(format!("the first backup will allow snapshots of {place}"));
    Snapshots { finding, root: Some(path), wish: Some(wish) }
}

impl Wish {
    /// Snapshottable directories cannot be nested, and one that is inside can go by the snapshots of the outer one.
    pub fn clash_among(&self, all: &[Wish]) -> Option<Finding> {
        let is_inside = |other: &&Wish| {
            other.cluster == self.cluster
                && other.directory.path.below(&self.directory.path).is_some_and(|it| !it.is_top())
        };
        let (outer, inner) = (&self.directory, &all.iter().find(is_inside)?.directory);
        let text = format!("{outer} cannot allow snapshots once a backup has allowed them on {inner}");
        Some(lack(text, how_to_allow(outer), self.is_needed))
    }
}
