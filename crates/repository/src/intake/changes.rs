//! A snapshot diff as a tree of the names to look at, by their paths after the change.

use std::collections::BTreeMap;
use std::sync::Arc;

use copy::SnapshotDiff;
use serde::{Deserialize, Serialize};
use store::{Difference, Name, Path};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Changes {
    pub(super) children: BTreeMap<Name, Arc<Changes>>,
    /// Its path in the parent point.
    pub(super) renamed_from: Option<Path>,
    /// The diff says nothing of what is under it, but for what was renamed into it.
    pub(super) is_unknown: bool,
}

impl Changes {
    /// `doubted` are paths of the earlier tree that the parent point may not have as that had them.
    pub fn new(differences: Vec<Difference>, doubted: &[Path]) -> Changes {
        let (diff, mut changes) = (SnapshotDiff::forwards(differences.clone()), Changes::default());
        let is_doubted = std::collections::HashSet::<&Path>::from_iter(doubted);
        for difference in &differences {
            let change = changes.at(&diff.path_of(difference));
            match difference {
                Difference::Created(_) => change.is_unknown = true,
                Difference::Deleted(_) | Difference::Modified(_) => {}
                Difference::Renamed { from, .. } => {
                    change.renamed_from = Some(from.clone());
                    change.is_unknown |= from.ancestors().any(|above| is_doubted.contains(&above));
                    changes.at(&diff.path_of(&Difference::Deleted(from.clone())));
                }
            }
        }
        for path in doubted {
            // Open files are named just after their snapshot, so a rename may have come between.
            changes.at(path).is_unknown = true;
            changes.at(&diff.later_path(path)).is_unknown = true;
        }
        changes
    }

    pub(super) fn under(self: &Arc<Self>, path: &Path) -> Option<Arc<Changes>> {
        path.names().try_fold(self.clone(), |change, name| change.children.get(&name).cloned())
    }

    fn at(&mut self, path: &Path) -> &mut Changes {
        path.names().fold(self, |change, name| Arc::make_mut(change.children.entry(name).or_default()))
    }
}
