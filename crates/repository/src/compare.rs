//! What leads from one point to another, as a snapshot diff tells it. Pages that both have are not read.

use std::collections::{BTreeMap, HashSet};

use store::{Difference, Name, Path, Result};

use crate::Repository;
use crate::ids::BlobId;
use crate::tree::{Link, Node};

/// A node, with its path by the names of the earlier tree and by those of the later.
struct Found {
    node: Node,
    earlier: Path,
    later: Path,
}

impl Repository {
    /// What has gone from one name and come under another, with its inode, was renamed.
    pub async fn differences(&self, earlier: BlobId, later: BlobId) -> Result<Vec<Difference>> {
        let (old, new) = tokio::try_join!(self.pages.top(earlier), self.pages.top(later))?;
        let mut pairs = vec![(old, Found { node: new, earlier: Path::default(), later: Path::default() })];
        let (mut all, mut gone, mut come) = (Vec::new(), BTreeMap::<u64, Vec<Found>>::new(), Vec::new());
        while !pairs.is_empty() {
            while let Some((old, new)) = pairs.pop() {
                all.extend((!old.is_like(&new.node)).then(|| Difference::Modified(new.earlier.clone())));
                for (name, [before, after]) in self.unshared(&old, &new.node).await? {
                    let found = |node| Found { node, earlier: new.earlier.child(&name), later: new.later.child(&name) };
                    match (before, after) {
                        (Some(before), Some(after)) if before.kind() == after.kind() => {
                            pairs.push((before, found(after)))
                        }
                        (before, after) => {
                            before.into_iter().for_each(|node| gone.entry(node.inode).or_default().push(found(node)));
                            come.extend(after.map(found));
                        }
                    }
                }
            }
            for new in std::mem::take(&mut come) {
                let is_it =
                    |old: &mut Found| old.node.kind() == new.node.kind() && old.node.content == new.node.content;
                let Some(old) = gone.get_mut(&new.node.inode).and_then(|found| found.pop_if(is_it)) else {
                    come.push(new);
                    continue;
                };
                all.push(Difference::Renamed { from: old.earlier.clone(), to: new.later.clone() });
                pairs.push((old.node, Found { earlier: old.earlier, ..new }));
            }
        }
        all.extend(gone.into_values().flatten().map(|it| Difference::Deleted(it.earlier)));
        all.extend(come.into_iter().map(|it| Difference::Created(it.earlier)));
        Ok(all)
    }

    /// The names in two directories whose nodes are not the same in both.
    async fn unshared(&self, old: &Node, new: &Node) -> Result<BTreeMap<Name, [Option<Node>; 2]>> {
        let mut names = BTreeMap::<Name, [Option<Node>; 2]>::new();
        if old.entries == new.entries {
            return Ok(names);
        }
        let leaves = |node: &Node| self.pages.lowest(node.entries.iter().cloned().collect());
        let sides = <[_; 2]>::from(tokio::try_join!(leaves(old), leaves(new))?);
        for side in 0..2 {
            let shared = HashSet::<BlobId>::from_iter(sides[1 - side].iter().map(Link::id));
            for leaf in sides[side].iter().filter(|leaf| !shared.contains(&leaf.id())) {
                for node in &self.pages.get(leaf.id()).await?.nodes {
                    names.entry(node.name()?).or_default()[side] = Some(node.clone());
                }
            }
        }
        names.retain(|_, [before, after]| before != after);
        Ok(names)
    }
}
