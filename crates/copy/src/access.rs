//! Who may read a copy: never anyone who may not read its source.

use std::collections::BTreeMap;

use store::{AclClass, AclEntry, Described};

const SETUID: u16 = 0o4000;
const SETGID: u16 = 0o2000;
const READ_OR_ENTER: u16 = 0o055;
/// HDFS allows 32, with those for the owner, the group, the mask and others.
const MOST_NAMED_ENTRIES: usize = 28;

/// Which of the things that give a mode its meaning the copy shares with its source.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Kept {
    pub owner: bool,
    pub group: bool,
    pub acl: bool,
}

impl Kept {
    pub fn by(copy: &Described, source: &Described) -> Kept {
        let (owner, group) = (copy.entry.owner == source.entry.owner, copy.entry.group == source.entry.group);
        Kept { owner, group, acl: copy.extended.acl == source.extended.acl }
    }
}

/// The mode and ACL that come nearest to the source's without letting anyone new in.
pub(crate) fn permitted(source: &Described, kept: Kept) -> (u16, Vec<AclEntry>) {
    let (mode, mut acl) = (source.entry.mode, source.extended.acl.clone());
    let (mask, mut other) = (mode >> 3 & 7, mode & 7);
    let mut group = acl.iter().find(|entry| is_owning_group(entry)).map_or(7, |entry| entry.permissions) & mask;
    // A named entry can grant less than its users would get without it.
    let named = acl.iter().filter(|entry| !entry.is_default && entry.name.is_some());
    let least_named = named.fold(7, |least, entry| least & entry.permissions & mask);
    if !kept.acl {
        (group, other) = (group & least_named, other & least_named);
        acl.clear();
    }
    if !kept.group {
        // The old group's members are now others, and the new group's could be anyone.
        other &= group;
        group = other & least_named;
    }
    let middle = match acl.iter_mut().find(|entry| is_owning_group(entry)) {
        Some(entry) if !kept.group => {
            entry.permissions = group;
            mask
        }
        Some(_) => mask,
        None => group,
    };
    let unkept_ids = if kept.owner { 0 } else { SETUID } | if kept.group { 0 } else { SETGID };
    (mode & 0o7700 & !unkept_ids | middle << 3 | other, acl)
}

/// The mode that lets nobody new in, whoever the copy's owner and group are.
pub(crate) fn safe_under_any_name(source: &Described) -> u16 {
    permitted(source, Kept { owner: false, group: false, acl: false }).0
}

fn is_owning_group(entry: &AclEntry) -> bool {
    !entry.is_default && entry.class == AclClass::Group && entry.name.is_none()
}

/// Whether someone besides its owner may read `copy` and not `source`.
pub fn exposes(copy: &Described, source: &Described) -> bool {
    let (mode, acl) = permitted(source, Kept { acl: !copy.extended.acl.is_empty(), ..Kept::by(copy, source) });
    let access = |acl: &[AclEntry]| acl.iter().filter(|entry| !entry.is_default).cloned().collect::<Vec<_>>();
    let allowed = if access(&acl) == access(&copy.extended.acl) { mode } else { 0 };
    copy.entry.mode & READ_OR_ENTER & !(allowed | safe_under_any_name(source)) != 0
}

/// Whether the owner of `copy` has another's place, and may not be able to read `source`.
pub fn exposes_to_its_owner(copy: &Described, source: &Described) -> bool {
    let (owner, other) = (&copy.entry.owner, &source.entry.owner);
    !owner.is_empty() && !other.is_empty() && owner != other && safe_under_any_name(source) & 0o005 != 0o005
}

/// What each user and group that it names may do, the owning group too.
fn grants(inode: &Described) -> BTreeMap<(AclClass, &str), u16> {
    let (group, mask, mut grants) = (&*inode.entry.group, inode.entry.mode >> 3 & 7, BTreeMap::new());
    for entry in inode.extended.acl.iter().filter(|entry| !entry.is_default) {
        *grants.entry((entry.class, entry.name.as_deref().unwrap_or(group))).or_default() |= entry.permissions & mask;
    }
    grants.entry((AclClass::Group, group)).or_insert(mask);
    grants
}

/// `copy`, with only the rights that `source` gives too.
pub(crate) fn narrowed(copy: &Described, source: &Described) -> Described {
    let sides = [copy, source].map(|side| (grants(side), safe_under_any_name(side) & 7));
    let in_both = |whom| sides.iter().fold(7, |all, (grants, least)| all & grants.get(whom).unwrap_or(least));
    let mut acl = Vec::from_iter(sides.iter().flat_map(|(grants, _)| grants.keys()).map(|whom| {
        let name = (*whom != (AclClass::Group, &*copy.entry.group)).then(|| whom.1.into());
        AclEntry { is_default: false, class: whom.0, name, permissions: in_both(whom) }
    }));
    acl.sort();
    acl.dedup();
    let has_acl = [copy, source].iter().any(|side| side.extended.acl.iter().any(|entry| !entry.is_default));
    let keeps_acl = has_acl && (1..=MOST_NAMED_ENTRIES).contains(&(acl.len() - 1));
    let (mask, mut narrowed) = (acl.iter().fold(0, |mask, entry| mask | entry.permissions), copy.clone());
    narrowed.entry.mode = copy.entry.mode & 0o7700 | mask << 3 | copy.entry.mode & source.entry.mode & 7;
    narrowed.extended.acl = acl;
    (narrowed.entry.mode, narrowed.extended.acl) =
        permitted(&narrowed, Kept { owner: true, group: true, acl: keeps_acl });
    narrowed.extended.acl.extend(copy.extended.acl.iter().filter(|entry| entry.is_default).cloned());
    narrowed
}

/// The directories above the two tops.
#[derive(Clone, Default)]
pub(crate) struct Ancestors {
    pub above_source: Vec<Described>,
    pub above_target: Vec<Described>,
    /// The mode and owner that take the place of the top's own.
    pub top: Option<(u16, String)>,
}

impl Ancestors {
    /// Closes a copy's top to those whom a directory above the source keeps out, unless one above the target does.
    pub fn shield(&self, top: &Described) -> Described {
        let mut shielded = top.clone();
        if let Some(own) = self.top.clone() {
            (shielded.entry.mode, shielded.entry.owner) = own;
        }

        for barrier in self.above_source.iter().filter(|it| !lets_all_pass(it)) {
            if self.above_target.iter().any(|ancestor| is_as_strict(ancestor, barrier, top)) {
                continue;
            }
            let plain = barrier.extended.acl.iter().all(|entry| entry.is_default);
            let group_passes = plain && barrier.entry.mode & 0o010 != 0 && barrier.entry.group == top.entry.group;
            let has_named = top.extended.acl.iter().any(|entry| !entry.is_default);
            shielded.entry.mode &= if group_passes && !has_named { !0o007 } else { !0o077 };
            if barrier.entry.mode & 0o011 == 0 && barrier.entry.owner != top.entry.owner {
                // Not even the owner can reach the source. The copy then stays with the user who makes it.
                shielded.entry.owner.clear();
            }
        }
        shielded
    }
}

fn lets_all_pass(directory: &Described) -> bool {
    safe_under_any_name(directory) & 0o001 != 0
}

fn is_as_strict(ancestor: &Described, barrier: &Described, top: &Described) -> bool {
    let passage = |directory: &Described| {
        let mut directory = directory.clone();
        directory.entry.mode &= 0o011;
        directory
    };
    // Its owner can always pass, and would be let in as anyone else if not the owner on the source's side.
    let owner_is_known = ancestor.entry.owner == barrier.entry.owner || top.entry.mode & READ_OR_ENTER == 0;
    owner_is_known && !exposes(&passage(ancestor), &passage(barrier))
}

#[cfg(test)]
mod tests {
    use store::{Entry, Extended};

    use super::*;

    const USERS: [&str; 4] = ["ann", "bob", "cy", "di"];
    const GROUPS: [&str; 3] = ["red", "green", "blue"];

    /// The POSIX rule, as HDFS applies it too.
    fn may(inode: &Described, user: &str, groups: &[&str], bit: u16) -> bool {
        let (entry, acl) = (&inode.entry, &inode.extended.acl);
        if entry.owner == user {
            return entry.mode >> 6 & bit != 0;
        }
        let mask = entry.mode >> 3 & bit;
        if let Some(own) = acl.iter().find(|it| it.class == AclClass::User && it.name.as_deref() == Some(user)) {
            return own.permissions & mask != 0;
        }
        let of_group = |it: &&AclEntry| {
            it.class == AclClass::Group && groups.contains(&it.name.as_deref().unwrap_or(&entry.group))
        };
        let mut granted: Vec<_> = acl.iter().filter(of_group).map(|it| it.permissions).collect();
        if acl.is_empty() && groups.contains(&&*entry.group) {
            granted.push(7);
        }
        if granted.is_empty() { entry.mode & bit != 0 } else { granted.iter().any(|it| it & mask != 0) }
    }

    fn any_inode(random: &mut fastrand::Rng) -> Described {
        let mut acl = Vec::new();
        if random.bool() {
            let (user, group) = (USERS[random.usize(..4)], GROUPS[random.usize(..3)]);
            for (class, name) in [(AclClass::User, Some(user)), (AclClass::Group, None), (AclClass::Group, Some(group))]
            {
                acl.push(AclEntry {
                    is_default: false,
                    class,
                    name: name.map(Into::into),
                    permissions: random.u16(..8),
                });
            }
        }
        let (owner, group) = (USERS[random.usize(..2)].into(), GROUPS[random.usize(..3)].into());
        let entry = Entry { mode: 0o700 | random.u16(..0o100), owner, group, ..Entry::default() };
        Described { entry, extended: Extended { acl, ..Extended::default() } }
    }

    /// Every user but the owners, who can change a mode anyway, in every mix of groups.
    fn strangers() -> impl Iterator<Item = (&'static str, Vec<&'static str>)> {
        let mix = |bits: usize| (0..3).filter(|index| bits >> index & 1 == 1).map(|index| GROUPS[index]).collect();
        USERS[2..].iter().flat_map(move |user| (0..8).map(move |bits| (*user, mix(bits))))
    }

    fn lets_in_more(copy: &Described, source: &Described) -> bool {
        strangers().any(|(user, groups)| {
            [4, 1].iter().any(|bit| may(copy, user, &groups, *bit) && !may(source, user, &groups, *bit))
        })
    }

    #[test]
    fn whatever_cannot_be_kept_nobody_new_gets_in() {
        for seed in 0..3000 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let (source, mut copy) = (any_inode(random), any_inode(random));
            let kept = Kept { acl: random.bool(), ..Kept::by(&copy, &source) };
            assert!(exposes(&copy, &source) || !lets_in_more(&copy, &source), "seed {seed}");
            (copy.entry.mode, copy.extended.acl) = permitted(&source, kept);
            assert!(!lets_in_more(&copy, &source) && !exposes(&copy, &source), "seed {seed}");
            assert_eq!(
                permitted(&source, Kept::by(&source, &source)),
                (source.entry.mode, source.extended.acl.clone())
            );
        }
    }

    #[test]
    fn what_is_narrowed_lets_in_nobody_whom_either_side_keeps_out() {
        for seed in 0..3000 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let (copy, source) = (any_inode(random), any_inode(random));
            let both = narrowed(&copy, &source);
            assert!(!lets_in_more(&both, &copy) && !lets_in_more(&both, &source), "seed {seed}");
            assert!(!lets_in_more(&copy, &narrowed(&copy, &copy)), "seed {seed}");
        }
    }

    #[test]
    fn whoever_cannot_reach_the_source_cannot_reach_the_copy() {
        for seed in 0..3000 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let (top, above_source, above_target) = (any_inode(random), [any_inode(random)], [any_inode(random)]);
            let shield = |above_target: &[Described]| {
                Ancestors { above_source: above_source.to_vec(), above_target: above_target.to_vec(), top: None }
                    .shield(&top)
            };
            let copy = shield(&above_target);
            for (user, groups) in strangers() {
                let reads = |above: &Described, top| may(above, user, &groups, 1) && may(top, user, &groups, 4);
                assert!(reads(&above_source[0], &top) || !reads(&above_target[0], &copy), "seed {seed}");
            }
            assert_eq!(shield(&above_source).entry.mode, top.entry.mode, "seed {seed}");
        }
    }
}
