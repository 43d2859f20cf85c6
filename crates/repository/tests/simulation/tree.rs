//! What a source holds at one time. Its files draw on few contents, so that blobs die and are needed again.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use fastrand::Rng;
use futures_util::TryStreamExt;
use store::{Detail, Difference, Path, Place, Result, Time};

use crate::disk::Disk;
use crate::process::Process;

/// By path: the bytes, and a number that is new with each change.
#[derive(Clone, Default)]
pub struct Tree(BTreeMap<&'static str, (Bytes, u32)>);

const PATHS: [&str; 9] = ["a", "b", "d/a", "d/b", "d/c", "d/d", "d/e", "d/f", "d/g"];

fn path(text: &str) -> Path {
    Path::parse(text.as_bytes()).unwrap()
}

impl Tree {
    pub fn change(&mut self, random: &mut Rng) {
        for _ in 0..random.usize(..5) {
            let name = random.choice(PATHS).unwrap();
            let new = Vec::from_iter(
                std::iter::repeat_with({
                    let mut content = Rng::with_seed(random.u64(..12));
                    move || content.u8(..)
                })
                .take(150),
            );
            let bytes = match (random.u8(..6), self.0.remove(name)) {
                (0, _) => continue,
                (1, Some((old, _))) => [&old[..], &new].concat(),
                _ => new,
            };
            self.0.insert(name, (bytes.into(), random.u32(..)));
        }
    }

    pub fn as_source(&self) -> Place {
        let mut disk = Disk::new();
        ["source", "source/d"].iter().for_each(|directory| _ = disk.make_directory(&path(directory)).unwrap());
        for (name, (bytes, version)) in &self.0 {
            let inode = disk.create(&path(&format!("source/{name}")), Time((*version).into())).unwrap();
            *disk.file(inode).0 = bytes.clone();
        }
        Process::new(&Arc::new(Mutex::new(disk)), None, &Default::default()).place("source")
    }

    /// As a snapshot diff would tell it.
    pub fn differences_from(&self, earlier: &Tree) -> Vec<Difference> {
        let difference = |name: &str| match (earlier.0.get(name), self.0.get(name)) {
            (before, after) if before == after => None,
            (None, _) => Some(Difference::Created(path(name))),
            (_, None) => Some(Difference::Deleted(path(name))),
            _ => Some(Difference::Modified(path(name))),
        };
        PATHS.into_iter().filter_map(difference).collect()
    }

    /// Panics if what can be read is something else.
    pub async fn compare_with(&self, point: &Place) -> Result<()> {
        let (mut found, mut directories) = (BTreeMap::new(), vec![Path::default()]);
        while let Some(directory) = directories.pop() {
            let mut listing = point.join(&directory).list(Detail::Brief);
            while let Some((name, entry)) = listing.next().await? {
                let path = directory.child(&name);
                if entry.is_directory() {
                    directories.push(path);
                    continue;
                }
                let file = point.join(&path).open(&entry).await?;
                let bytes = file.read(0..entry.size).map_ok(|piece| piece.data().to_vec()).try_concat().await?;
                found.insert(path.to_string(), (Bytes::from(bytes), entry.modified.0 as u32));
            }
        }
        assert!(
            found.iter().map(|(name, file)| (&**name, file)).eq(self.0.iter().map(|(name, file)| (*name, file))),
            "{point} differs"
        );
        Ok(())
    }
}
