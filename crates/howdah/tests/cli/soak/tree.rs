//! A round's source and target, and what the target may hold at any instant.

use fastrand::Rng;
use testkit::{Aspect, Entry, FileSpec, Judge, Tree};

const BLOCK: u64 = 64 << 10;
/// Long enough to be written in two parts and joined.
const MULTI_PART: u64 = 33 << 20;
/// Holds every file, so that the judge can read them without reading howdah's staging.
const DATA: &str = "data";

pub struct Trees {
    judge: Judge,
    root: String,
    /// One file is replaced by another of this same length.
    same_length: u64,
}

impl Trees {
    pub fn plant(judge: Judge, root: String, random: &mut Rng) -> Trees {
        let trees = Trees { judge, root, same_length: draw_length(random) };
        let names = ["kept", "grows", "old/grows", "gone/deleted"];
        let mut files = Vec::from(names.map(|name| (name, file(draw_length(random), random))));
        files.push(("old/replaced", file(trees.same_length, random)));
        trees.write(files);
        trees
    }

    pub fn source(&self) -> String {
        format!("{}/source", self.root)
    }

    pub fn target(&self) -> String {
        format!("{}/target", self.root)
    }

    /// Returns how many bytes a copy has to move.
    pub fn change(&self, random: &mut Rng) -> u64 {
        let mut bytes = 0;
        let mut length = |random: &mut Rng| {
            let length = draw_length(random);
            bytes += length;
            length
        };
        for name in ["grows", "old/grows"] {
            self.judge.append(&self.in_source(name), length(random));
        }
        let mut files = Vec::from(["old/new", "new/file"].map(|name| (name, file(length(random), random))));
        let large = if random.u8(..50) == 0 { MULTI_PART } else { random.u64(2 * BLOCK..3 * BLOCK) };
        let large_file = file(large, random).block_size(if large == MULTI_PART { 8 << 20 } else { BLOCK });
        files.extend([("old/replaced", file(self.same_length, random)), ("large", large_file)]);
        self.write(files);
        self.judge.delete(&self.in_source(if random.bool() { "gone" } else { "gone/deleted" }));
        bytes + self.same_length + large
    }

    pub fn describe_source(&self) -> Tree {
        self.judge.describe(&self.source())
    }

    /// Anything of howdah's own would be a name that the source lacks.
    pub fn assert_target_is(&self, source: &Tree) {
        source.assert_same(&self.judge.describe(&self.target()), &[Aspect::HDFS, &[Aspect::Open]].concat());
    }

    pub fn assert_target_lists_as(&self, source: &Tree) {
        source.assert_same(&self.judge.list(&self.target()), &[Aspect::FileTime, Aspect::DirectoryTime]);
    }

    /// Each name holds its old version or its new one, or a cut-off append that cannot be taken for the new one.
    pub fn assert_no_wrong_byte(&self, old: &Tree, new: &Tree) {
        let held = self.judge.describe(&format!("{}/{DATA}", self.target()));
        for (name, entry) in held.files() {
            let key = format!("{DATA}/{name}");
            let has_its_bytes = |it: &Entry| (it.length, &it.digest) == (entry.length, &entry.digest);
            if new.get(&key).is_some_and(has_its_bytes) {
                continue;
            }
            assert!(new.get(&key).is_none_or(|it| it.modified != entry.modified), "{name} looks new, and is not");
            if old.get(&key).is_some_and(has_its_bytes) {
                continue;
            }
            assert!(name.ends_with("grows") && entry.length > old[&key].length, "{name} is neither old nor new");
            let bytes = self.judge.read(&format!("{}/{key}", self.target()));
            assert!(self.judge.read(&self.in_source(name)).starts_with(&bytes), "{name} has a wrong byte");
        }
        for (key, _) in old.files().filter(|(key, _)| new.contains_key(*key)) {
            assert!(held.contains_key(&key[DATA.len() + 1..]), "{key} was lost");
        }
    }

    pub fn remove(self) {
        self.judge.delete(&self.root);
    }

    fn write(&self, files: Vec<(&str, FileSpec)>) {
        self.judge.write_all(files.into_iter().map(|(name, file)| (self.in_source(name), file)));
    }

    fn in_source(&self, name: &str) -> String {
        format!("{}/{DATA}/{name}", self.source())
    }
}

fn draw_length(random: &mut Rng) -> u64 {
    match random.u8(..6) {
        0 => BLOCK,
        1 => random.u64(BLOCK..2 * BLOCK),
        2 | 3 => random.u64(1..2000),
        _ => random.u64(1..BLOCK),
    }
}

fn file(length: u64, random: &mut Rng) -> FileSpec {
    FileSpec::new(length).seed(random.u32(..)).block_size(BLOCK).replication(random.u16(2..=3))
}
