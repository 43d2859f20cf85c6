//! Random files and directories, as they are to be planted.

use std::collections::BTreeMap;

use fastrand::Rng;
use testkit::{ChecksumType, FileSpec};

pub const BLOCK: u64 = 4096;
/// Every time that is planted is before this one, in 2020, and every other is after it.
pub const END_OF_SET_UP: i64 = 1_600_000_000_000;
pub const NAMES: [&str; 18] = [
    "a", "b", "c", "a.txt", "work", "x.tmp", "_SUCCESS", ".dot", "s p", "1%20+#", "q?*", "a[1]", "{b,c}", "u\\v",
    "k=1;&", "é日本", "-n", "A",
];

/// By their paths in a world.
pub type Nodes = BTreeMap<String, Node>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Data {
    pub seed: u32,
    pub length: u64,
    pub block_size: u64,
    pub replication: u16,
    pub has_old_checksums: bool,
}

#[derive(Clone, Debug)]
pub struct Node {
    /// Nothing for a directory.
    pub data: Option<Data>,
    pub owner: &'static str,
    pub group: &'static str,
    pub mode: u16,
    pub acl: Option<&'static str>,
    pub xattr: Option<(&'static str, u8)>,
    pub modified: i64,
}

/// What may vary among the nodes of a tree.
#[derive(Clone, Copy, Default)]
pub struct Style {
    pub one_owner: Option<&'static str>,
    pub mixes_block_sizes: bool,
    pub mixes_checksums: bool,
    /// Whether directories have groups and default ACLs for new files to inherit.
    pub bequeaths: bool,
}

pub fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

pub fn chance(random: &mut Rng, percent: u8) -> bool {
    random.u8(..100) < percent
}

/// The rest of a path that is `top` or under it, with its leading slash.
pub fn below<'a>(path: &'a str, top: &str) -> Option<&'a str> {
    path.strip_prefix(top).filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

/// The path itself comes first.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| (!path.is_empty()).then(|| parent(path)))
}

impl Data {
    pub fn spec(self) -> FileSpec {
        let spec = FileSpec::new(self.length).seed(self.seed).block_size(self.block_size).replication(self.replication);
        if self.has_old_checksums { spec.checksum(ChecksumType::Crc32, 512) } else { spec }
    }
}

impl Node {
    pub fn is_directory(&self) -> bool {
        self.data.is_none()
    }
}

impl Style {
    pub fn data(self, random: &mut Rng) -> Data {
        let length = match random.u8(..10) {
            0 | 1 => 0,
            2 => pick(random, &[512, BLOCK, 2 * BLOCK]),
            3 | 4 => random.u64(BLOCK..3 * BLOCK),
            _ => random.u64(8..2000),
        };
        Data {
            seed: random.u32(..),
            length,
            block_size: if self.mixes_block_sizes { pick(random, &[BLOCK, BLOCK, 2 * BLOCK, 3072]) } else { BLOCK },
            // With three, Java's client would look for more DataNodes before it appends.
            replication: pick(random, &[1, 1, 2]),
            has_old_checksums: self.mixes_checksums && random.bool(),
        }
    }

    pub fn file(self, random: &mut Rng) -> Node {
        let data = self.data(random);
        self.node(Some(data), random)
    }

    pub fn node(self, data: Option<Data>, random: &mut Rng) -> Node {
        let is_bare = data.is_none() && !self.bequeaths;
        let modes: &[u16] = if data.is_some() { &[0o644, 0o600, 0o664, 0o755] } else { &[0o755, 0o700, 0o775, 0o1777] };
        let acls = ["user:carol:r--", "group:audit:rw-,user:dave:---", "default:user:carol:r-x,group:audit:r-x"];
        let acls = &acls[..if data.is_some() || is_bare { 2 } else { 3 }];
        Node {
            data,
            owner: self.one_owner.unwrap_or_else(|| pick(random, &["admin", "alice", "bob"])),
            group: if is_bare { "staff" } else { pick(random, &["staff", "users"]) },
            mode: pick(random, modes),
            acl: chance(random, 25).then(|| pick(random, acls)),
            xattr: chance(random, 25).then(|| (pick(random, &["user.one", "user.two"]), random.u8(..3))),
            modified: random.i64(1_400_000_000..1_500_000_000) * 1000,
        }
    }

    /// A directory with at most `count` nodes under it. Those directly in it have the names `first`.
    pub fn tree(self, top: &str, count: usize, first: &[&str], random: &mut Rng) -> Nodes {
        let mut nodes = Nodes::from([(top.to_owned(), self.node(None, random))]);
        let mut directories = vec![top.to_owned()];
        for _ in 0..count {
            let directory = &directories[random.usize(..directories.len())];
            let path = format!("{directory}/{}", pick(random, if directory == top { first } else { &NAMES }));
            nodes.entry(path).or_insert_with_key(|path| {
                let node = if chance(random, 35) { self.node(None, random) } else { self.file(random) };
                directories.extend(node.is_directory().then(|| path.clone()));
                node
            });
        }
        nodes
    }
}
