//! What pages hold, as Protocol Buffers. The numbers are for ever; new fields can be added.

use copy::Amount;
use prost::Message;
use serde::{Deserialize, Serialize};
use store::{AclClass, AclEntry, Entry, Extended, Kind, Layout, Name, Result, Time};

use super::malformed;
use crate::ids::BlobId;

const ACL_CLASSES: [AclClass; 4] = [AclClass::User, AclClass::Group, AclClass::Mask, AclClass::Other];
const KINDS: [Kind; 3] = [Kind::File, Kind::Directory, Kind::Symlink];

/// A leaf has nodes, and any other page links. A point's root has one node, which is the top, with no name.
#[derive(Clone, Message)]
pub(crate) struct Page {
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<Node>,
    #[prost(message, repeated, tag = "2")]
    pub links: Vec<Link>,
    /// In a root: the directories above the source, the highest first. They may keep out whom its top lets in.
    #[prost(message, repeated, tag = "3")]
    pub above: Vec<Node>,
}

#[derive(Clone, PartialEq, Message, Serialize, Deserialize)]
pub(crate) struct Link {
    #[prost(bytes, tag = "1")]
    pub blob: Vec<u8>,
    /// Of the files under it, or of its part of one file.
    #[prost(uint64, tag = "2")]
    pub bytes: u64,
    #[prost(uint64, tag = "3")]
    pub files: u64,
    /// Zero for a directory's leaf, and for a file's chunk.
    #[prost(uint32, tag = "4")]
    pub height: u32,
    /// In a directory: the first name that it leads to.
    #[prost(bytes, tag = "5")]
    pub first: Vec<u8>,
}

#[derive(Clone, PartialEq, Message, Serialize, Deserialize)]
pub(crate) struct Node {
    #[prost(bytes, tag = "1")]
    pub name: Vec<u8>,
    #[prost(uint32, tag = "2")]
    kind: u32,
    #[prost(message, repeated, tag = "3")]
    pub content: Vec<Link>,
    /// The CRC32C of a file's bytes, by which a store can tell that it has the same without sending them.
    #[prost(fixed32, tag = "4")]
    pub crc: u32,
    /// Nothing for an empty directory.
    #[prost(message, tag = "5")]
    pub entries: Option<Link>,
    #[prost(uint32, tag = "6")]
    mode: u32,
    #[prost(string, tag = "7")]
    owner: String,
    #[prost(string, tag = "8")]
    group: String,
    #[prost(message, tag = "9")]
    modified: Option<Moment>,
    #[prost(message, tag = "10")]
    accessed: Option<Moment>,
    #[prost(message, tag = "11")]
    changed: Option<Moment>,
    #[prost(uint64, tag = "12")]
    pub inode: u64,
    #[prost(string, optional, tag = "13")]
    version: Option<String>,
    #[prost(uint64, tag = "14")]
    block_size: u64,
    #[prost(uint32, tag = "15")]
    replication: u32,
    #[prost(string, optional, tag = "16")]
    erasure_policy: Option<String>,
    #[prost(uint32, tag = "17")]
    storage_policy: u32,
    #[prost(bool, tag = "18")]
    is_encrypted: bool,
    #[prost(message, repeated, tag = "19")]
    acl: Vec<Grant>,
    #[prost(message, repeated, tag = "20")]
    xattrs: Vec<XAttr>,
}

#[derive(Clone, Copy, PartialEq, Message, Serialize, Deserialize)]
struct Moment {
    #[prost(sint64, tag = "1")]
    seconds: i64,
    #[prost(uint32, tag = "2")]
    nanoseconds: u32,
}

#[derive(Clone, PartialEq, Message, Serialize, Deserialize)]
struct Grant {
    #[prost(bool, tag = "1")]
    is_default: bool,
    #[prost(uint32, tag = "2")]
    class: u32,
    #[prost(string, optional, tag = "3")]
    name: Option<String>,
    #[prost(uint32, tag = "4")]
    permissions: u32,
}

#[derive(Clone, PartialEq, Message, Serialize, Deserialize)]
struct XAttr {
    #[prost(bytes, tag = "1")]
    name: Vec<u8>,
    #[prost(bytes, tag = "2")]
    value: Vec<u8>,
}

impl Moment {
    fn of(time: Time) -> Moment {
        Moment { seconds: time.in_units(Time::SECOND) as i64, nanoseconds: time.0.rem_euclid(Time::SECOND) as u32 }
    }

    fn time(self) -> Time {
        Time(i128::from(self.seconds) * Time::SECOND + i128::from(self.nanoseconds))
    }
}

fn number_of<T: PartialEq>(all: &[T], one: T) -> u32 {
    all.iter().position(|it| *it == one).unwrap_or(all.len()) as u32
}

impl Link {
    pub fn to_chunk(id: BlobId, length: usize) -> Link {
        Link { blob: id.0.into(), bytes: length as u64, ..Link::default() }
    }

    pub fn id(&self) -> BlobId {
        BlobId::starting(&self.blob)
    }

    pub fn amount(&self) -> Amount {
        Amount { files: self.files, bytes: self.bytes }
    }
}

impl Node {
    /// With nothing in it.
    pub fn new(name: &[u8], entry: &Entry, extended: Extended) -> Node {
        let grant = |AclEntry { is_default, class, name, permissions }| Grant {
            is_default,
            class: number_of(&ACL_CLASSES, class),
            name,
            permissions: permissions.into(),
        };
        Node {
            name: name.into(),
            kind: number_of(&KINDS, entry.kind),
            content: Vec::new(),
            crc: 0,
            entries: None,
            mode: entry.mode.into(),
            owner: entry.owner.clone(),
            group: entry.group.clone(),
            modified: Some(Moment::of(entry.modified)),
            accessed: entry.accessed.map(Moment::of),
            changed: entry.changed.filter(|_| !entry.is_directory()).map(Moment::of),
            inode: entry.id,
            version: entry.version.as_deref().map(Into::into),
            block_size: entry.layout.map_or(0, |layout| layout.block_size),
            replication: entry.layout.map_or(0, |layout| layout.replication.into()),
            erasure_policy: entry.erasure_policy.as_deref().map(Into::into),
            storage_policy: entry.storage_policy.into(),
            is_encrypted: entry.is_encrypted,
            acl: extended.acl.into_iter().map(grant).collect(),
            xattrs: extended.xattrs.into_iter().map(|(name, value)| XAttr { name, value }).collect(),
        }
    }

    /// Reading a file changes its access time, which alone is not worth a new page.
    pub fn with_access_time_of(self, old: &Node) -> Node {
        Node { accessed: if self.modified == old.modified { old.accessed } else { self.accessed }, ..self }
    }

    /// In its bytes, and in the attributes that a copy has too.
    pub fn is_like(&self, other: &Node) -> bool {
        let Node { name, entries, version, changed, accessed, inode, .. } = self.clone();
        *self == Node { name, entries, version, changed, accessed, inode, ..other.clone() }
    }

    pub fn name(&self) -> Result<Name> {
        Name::new(self.name.clone()).ok_or_else(malformed)
    }

    pub fn kind(&self) -> Kind {
        KINDS.get(self.kind as usize).copied().unwrap_or(Kind::Special)
    }

    pub fn is_directory(&self) -> bool {
        self.kind() == Kind::Directory
    }

    pub fn size(&self) -> u64 {
        self.content.iter().fold(0, |size, link| link.bytes.saturating_add(size))
    }

    pub fn amount(&self) -> Amount {
        match self.is_directory() {
            true => self.entries.as_ref().map(Link::amount).unwrap_or_default(),
            false => Amount { files: 1, bytes: self.size() },
        }
    }

    pub fn entry(&self) -> Entry {
        let layout = Layout { block_size: self.block_size, replication: self.replication as u16 };
        Entry {
            kind: self.kind(),
            size: self.size(),
            modified: self.modified.map(Moment::time).unwrap_or_default(),
            accessed: self.accessed.map(Moment::time),
            changed: self.changed.map(Moment::time),
            mode: self.mode as u16,
            owner: self.owner.clone(),
            group: self.group.clone(),
            has_acl: !self.acl.is_empty(),
            layout: (self.block_size > 0 || self.replication > 0).then_some(layout),
            id: self.inode,
            version: self.version.as_deref().map(Into::into),
            is_encrypted: self.is_encrypted,
            erasure_policy: self.erasure_policy.as_deref().map(Into::into),
            storage_policy: self.storage_policy as u8,
            ..Entry::default()
        }
    }

    pub fn extended(&self) -> Result<Extended> {
        let entry = |grant: &Grant| {
            let (class, name) = (*ACL_CLASSES.get(grant.class as usize).ok_or_else(malformed)?, grant.name.clone());
            Ok(AclEntry { is_default: grant.is_default, class, name, permissions: grant.permissions as u16 })
        };
        let xattrs = self.xattrs.iter().map(|it| (it.name.clone(), it.value.clone())).collect();
        Ok(Extended { acl: self.acl.iter().map(entry).collect::<Result<_>>()?, xattrs })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_attribute_keeps_its_number_for_ever() {
        let entry = Entry {
            modified: Time(-1),
            accessed: Some(Time(2 * Time::SECOND)),
            changed: Some(Time(3)),
            mode: 0o1640,
            owner: "o".into(),
            group: "g".into(),
            has_acl: true,
            layout: Some(Layout { block_size: 5, replication: 3 }),
            id: 9,
            version: Some("v".into()),
            is_encrypted: true,
            erasure_policy: Some("e".into()),
            storage_policy: 7,
            ..Entry::default()
        };
        let acl = vec![AclEntry { is_default: true, class: AclClass::Group, name: Some("n".into()), permissions: 5 }];
        let extended = Extended { acl, xattrs: [(b"x".into(), vec![0])].into() };
        let stored = "0a0161 30a007 3a016f 420167 4a08080110ff93ebdc03 52020804 5a021003 6009 6a0176 7005 7803 82010165 880107 \
                      900101 9a0109080110011a016e2005 a201060a0178120100";
        let node = Node::decode(&hex::decode(stored.replace(' ', "")).unwrap()[..]).unwrap();
        assert_eq!(node, Node::new(b"a", &entry, extended.clone()));
        assert_eq!((format!("{:?}", node.entry()), node.extended().unwrap()), (format!("{entry:?}"), extended));
    }
}
