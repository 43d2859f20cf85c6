//! Snapshot diffs: of one directory among many, and between two trees that a person names.

use std::collections::HashMap;

use store::{Detail, Difference, Path, Place, Result};

use crate::snapshotted::Snapshotted;

/// What leads from `a` to `b`, if they are one directory in two snapshots. howdah's own records are left out.
pub async fn between_snapshots(a: &Place, b: &Place) -> Result<Option<Vec<Difference>>> {
    let both = Snapshotted::of_snapshot(a).zip(Snapshotted::of_snapshot(b));
    let Some(((directory, from), (_, to))) = both.filter(|(a, b)| a.0.is_same_as(&b.0)) else { return Ok(None) };
    if !tokio::try_join!(a.entry(Detail::Brief), b.entry(Detail::Brief))
        .map(|(a, b)| a.is_directory() && b.is_directory())?
    {
        return Ok(None);
    }
    let differences = directory.differences(&from, Some(&to)).await?;
    let Some(differences) = differences else { return Ok(None) };
    let (records, mut rest): (Vec<_>, Vec<_>) =
        differences.into_iter().partition(|it| crate::mirror::is_record(it.path()));
    // The top is modified by the records too.
    if !records.is_empty()
        && rest.iter().all(|it| it.path().is_top())
        && crate::mirror::have_the_same_attributes(a, b).await?
    {
        rest.clear();
    }
    Ok(Some(rest))
}

/// A rename across the directory's edge becomes a creation or a deletion.
pub(crate) fn within(differences: &[Difference], directory: &Path) -> Option<Vec<Difference>> {
    if directory.is_top() {
        return Some(differences.to_vec());
    }
    let old_names: HashMap<_, _> =
        differences.iter().filter_map(|it| it.rename().map(|(from, to)| (to, from))).collect();
    let by_old_names = |path: &Path| {
        let renamed = path.ancestors().find_map(|new| Some(old_names.get(&new)?.join(&path.below(&new)?)));
        renamed.unwrap_or_else(|| path.clone())
    };
    let (inside, holds_it) = (|path: &Path| path.below(directory), |path: &Path| directory.below(path).is_some());
    let mut kept = Vec::new();
    for difference in differences {
        kept.extend(match difference {
            Difference::Modified(path) => inside(path).map(Difference::Modified),
            _ if holds_it(difference.path()) || difference.rename().is_some_and(|(_, to)| holds_it(to)) => return None,
            Difference::Created(path) => inside(path).map(Difference::Created),
            Difference::Deleted(path) => inside(path).map(Difference::Deleted),
            Difference::Renamed { from, to } => match (inside(from), inside(to)) {
                (Some(from), Some(to)) => Some(Difference::Renamed { from, to }),
                (Some(from), None) => Some(Difference::Deleted(from)),
                (None, new) => new.and(inside(&by_old_names(to))).map(Difference::Created),
            },
        });
    }
    Some(kept)
}

/// The same, by paths from above the directory.
pub(crate) fn under(directory: &Path, difference: &Difference) -> Difference {
    match difference {
        Difference::Created(path) => Difference::Created(directory.join(path)),
        Difference::Deleted(path) => Difference::Deleted(directory.join(path)),
        Difference::Modified(path) => Difference::Modified(directory.join(path)),
        Difference::Renamed { from, to } => Difference::Renamed { from: directory.join(from), to: directory.join(to) },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(text: &str) -> Path {
        Path::parse(text.as_bytes()).unwrap()
    }

    fn renamed(from: &str, to: &str) -> Difference {
        Difference::Renamed { from: path(from), to: path(to) }
    }

    #[test]
    fn a_diff_is_cut_down_to_one_directory_unless_that_was_replaced() {
        let all = vec![
            Difference::Modified(path("")),
            Difference::Modified(path("in")),
            Difference::Created(path("inner")),
            renamed("in/a", "in/b"),
            renamed("in/left", "out/left"),
            renamed("out/came", "in/b/came"),
        ];
        let (left, came) = (Difference::Deleted(path("left")), Difference::Created(path("a/came")));
        assert_eq!(within(&all, &path("in")).unwrap(), [Difference::Modified(path("")), renamed("a", "b"), left, came]);
        for change in [renamed("top", "old"), renamed("new", "top/in"), Difference::Deleted(path("top/in"))] {
            assert_eq!(within(&[change], &path("top/in")), None);
        }
    }
}
