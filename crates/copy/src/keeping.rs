//! Which of its source's attributes a copy gets.

use serde::{Deserialize, Serialize};
use store::{Described, RAW_XATTRS};

use crate::Attribute;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub enum Keeping {
    /// As many as the target and the user can. What cannot be kept is reported, and makes the copy more private.
    #[default]
    All,
    /// Also erasure coding and storage policies, which are otherwise those of the place where the copy is put.
    AllWithPolicies,
    /// One that cannot be kept is a failure. The others are those of any new file in that place.
    Only(Asked),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Asked {
    attributes: u16,
    /// Whether the top of a tree gets them too.
    pub for_the_top: bool,
    pub umask: u16,
}

impl Asked {
    pub fn new(attributes: impl IntoIterator<Item = Attribute>, for_the_top: bool, umask: u16) -> Asked {
        Asked { attributes: attributes.into_iter().fold(0, |all, it| all | 1 << it as u16), for_the_top, umask }
    }
}

impl Keeping {
    pub fn has(self, attribute: Attribute) -> bool {
        self.asked().is_none_or(|asked| asked.attributes >> attribute as u16 & 1 == 1)
    }

    /// Whether a copy that lacks it has failed.
    pub(crate) fn demands(self, attribute: Attribute) -> bool {
        self.asked().is_some() && self.has(attribute)
    }

    /// Whether the copy is to be given this policy, and not left to inherit one.
    pub(crate) fn sets(self, policy: Attribute) -> bool {
        matches!(self, Keeping::AllWithPolicies) || self.demands(policy)
    }

    pub(crate) fn asked(self) -> Option<Asked> {
        if let Keeping::Only(asked) = self { Some(asked) } else { None }
    }

    pub(crate) fn without(self, attribute: Attribute) -> Keeping {
        let without = |asked: Asked| Asked { attributes: asked.attributes & !(1 << attribute as u16), ..asked };
        self.asked().map(without).map_or(self, Keeping::Only)
    }

    /// For a directory that is only there to hold what is copied.
    pub(crate) fn in_passing(self) -> Keeping {
        self.asked().map_or(self, |asked| Keeping::Only(Asked { attributes: 0, ..asked }))
    }

    pub(crate) fn for_the_top(self) -> Keeping {
        if self.asked().is_some_and(|asked| !asked.for_the_top) { self.in_passing() } else { self }
    }

    /// The mode to make something with: `kept` if it is going to get its source's, or else what the umask leaves of `open`.
    pub(crate) fn first_mode(self, kept: u16, open: u16) -> u16 {
        self.asked().filter(|_| !self.has(Attribute::Mode)).map_or(kept, |asked| open & !asked.umask)
    }

    /// What a copy that is now `current` is to become. Xattrs that only it has stay, unless all is kept.
    pub(crate) fn wanted(self, mut source: Described, current: &Described) -> Described {
        if self.asked().is_none() {
            return source;
        }
        let (wanted, own) = (&mut source.entry, &current.entry);
        if !self.has(Attribute::Owner) || wanted.owner.is_empty() {
            wanted.owner.clone_from(&own.owner);
        }
        if !self.has(Attribute::Group) || wanted.group.is_empty() {
            wanted.group.clone_from(&own.group);
        }
        // Hadoop knows no setuid or setgid bit.
        wanted.mode = if self.has(Attribute::Mode) { wanted.mode & 0o1777 } else { own.mode };
        if !self.has(Attribute::Time) {
            (wanted.modified, wanted.accessed) = (own.modified, own.accessed);
        }
        wanted.layout = wanted.layout.zip(own.layout).map(|(source, own)| store::Layout {
            block_size: if self.has(Attribute::BlockSize) { source.block_size } else { own.block_size },
            replication: if self.has(Attribute::Replication) { source.replication } else { own.replication },
        });
        if !self.has(Attribute::ErasurePolicy) {
            wanted.erasure_policy.clone_from(&own.erasure_policy);
        }
        if !self.has(Attribute::Acl) {
            wanted.has_acl = own.has_acl;
            source.extended.acl.clone_from(&current.extended.acl);
        }
        let xattrs = &mut source.extended.xattrs;
        xattrs.retain(|name, _| self.has(Attribute::XAttrs) || name.starts_with(RAW_XATTRS));
        for (name, value) in &current.extended.xattrs {
            xattrs.entry(name.clone()).or_insert_with(|| value.clone());
        }
        source
    }
}
