//! A copy's attributes in an object store, where they are a label of limited size.

use store::{Described, Entry, Kind, Objects, Time};

use crate::Keeping;
use crate::access::{Kept, permitted};

/// As much of `wanted` as fits. Whoever restores it without its ACL must not let anyone new in.
pub(super) fn fitted(objects: &dyn Objects, wanted: &Described) -> Described {
    let mut label = wanted.clone();
    if !objects.holds(&label) {
        label.extended.xattrs.clear();
    }
    if !objects.holds(&label) {
        (label.entry.mode, label.extended.acl) = permitted(wanted, Kept { owner: true, group: true, acl: false });
        label.entry.has_acl = false;
    }
    label
}

/// What a new object has where its source's attributes are not kept.
pub(super) fn blank(keeping: Keeping, source: &Entry) -> Described {
    let mode = keeping.first_mode(source.mode, if source.kind == Kind::Directory { 0o777 } else { 0o666 });
    Described::plain(Entry { kind: source.kind, mode, modified: Time::now(), ..Entry::default() })
}
