//! A path of one test's own, in the store under test or on the cluster that it is tested against.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use super::{Attributes, Holds, NewFile, Seen, Subject};
use crate::clusters::NEAR;
use crate::command::{Howdah, howdah};
use crate::spot::SMALL;

static REFERENCE: LazyLock<Subject> = LazyLock::new(|| Subject::on(&NEAR, "conformance-reference"));

#[derive(Clone)]
pub struct Site {
    subject: &'static Subject,
    /// From the subject's own directory.
    below: String,
}

pub fn from_subject(subject: &'static Subject) -> (Site, Site) {
    (Site::fresh(subject), Site::fresh(&REFERENCE))
}

pub fn to_subject(subject: &'static Subject) -> (Site, Site) {
    (Site::fresh(&REFERENCE), Site::fresh(subject))
}

pub fn copy(source: &Site, target: &Site) -> Howdah {
    run("copy", source, target)
}

pub fn diff(a: &Site, b: &Site) -> Howdah {
    run("diff", a, b)
}

fn run(command: &str, source: &Site, target: &Site) -> Howdah {
    let run = howdah([command, &source.url(), &target.url()]);
    (target.subject.prepare)((source.subject.prepare)(run, "--source-"), "--target-")
}

pub fn fresh_number() -> u32 {
    static MADE: AtomicU32 = AtomicU32::new(1);
    MADE.fetch_add(1, Ordering::Relaxed)
}

impl Site {
    /// It does not exist yet, and is alone in its parent.
    fn fresh(subject: &'static Subject) -> Site {
        let parent = Site { subject, below: format!("site-{}", fresh_number()) };
        parent.mkdir();
        parent.join("tree")
    }

    /// Another fresh one in the same store.
    pub fn fresh_beside(&self) -> Site {
        Site::fresh(self.subject)
    }

    /// For a command that has one configuration for both sides.
    pub fn reached_by(&self, run: Howdah) -> Howdah {
        (self.subject.prepare)(run, "")
    }

    pub fn join(&self, name: &str) -> Site {
        Site { subject: self.subject, below: format!("{}/{name}", self.below) }
    }

    pub fn parent(&self) -> Site {
        Site { subject: self.subject, below: self.below.rsplit_once('/').expect("it has a parent").0.to_owned() }
    }

    pub fn url(&self) -> String {
        format!("{}/{}", self.subject.url, self.below)
    }

    fn path(&self) -> String {
        format!("{}/{}", self.subject.path, self.below)
    }

    pub fn holds(&self) -> &Holds {
        &self.subject.holds
    }

    pub fn ls(&self) -> Howdah {
        (self.subject.prepare)(howdah(["ls", &self.url()]), "--")
    }

    /// Writes small files, each with bytes of its own.
    pub fn write(&self, names: &[&str]) {
        self.write_sized(names.iter().map(|name| (name, SMALL)));
    }

    pub fn write_sized(&self, files: impl IntoIterator<Item = (impl AsRef<str>, u64)>) {
        let file = |name: &str, length| NewFile { path: self.join(name).path(), length, seed: fresh_number() };
        self.subject
            .witness
            .write(&Vec::from_iter(files.into_iter().map(|(name, length)| file(name.as_ref(), length))));
    }

    /// Makes this path itself a file.
    pub fn fill(&self, length: u64, seed: u32) {
        self.subject.witness.write(&[NewFile { path: self.path(), length, seed }]);
    }

    pub fn mkdir(&self) {
        self.subject.witness.mkdir(&self.path());
    }

    pub fn remove(&self) {
        self.subject.witness.remove(&self.path());
    }

    pub fn exists(&self) -> bool {
        self.subject.witness.exists(&self.path())
    }

    pub fn unfinished(&self) -> usize {
        self.subject.witness.unfinished(&self.path())
    }

    pub fn describe(&self) -> BTreeMap<String, Seen> {
        self.subject.witness.describe(&self.path())
    }

    /// Every path under it, in order.
    pub fn names(&self) -> Vec<String> {
        self.describe().into_keys().filter(|name| !name.is_empty()).collect()
    }

    pub fn set_attributes(&self, changes: &[(&str, Attributes)]) {
        if !self.holds().attributes_as_labels {
            return changes
                .iter()
                .for_each(|(name, new)| self.subject.witness.set_attributes(&self.join(name).path(), new));
        }
        let twin = self.twin();
        twin.set_attributes(changes);
        copy(&twin, self).run().exits(0);
    }

    /// What a copy should have, after these were set.
    pub fn taken<'a>(&self, set: &[(&'a str, Attributes)]) -> Vec<(&'a str, Attributes)> {
        if !self.holds().alters_attributes {
            return set.to_vec();
        }
        let (tree, step) = (self.describe(), self.holds().time_step);
        let found = |name: &str| tree[name].attributes.clone().expect("the witness sees attributes");
        let rounded = |it: Attributes| Attributes { modified: it.modified - it.modified % step, ..it };
        set.iter().map(|(name, _)| (*name, rounded(found(name)))).collect()
    }

    /// A copy on HDFS, where the judge can see what the labels say.
    fn twin(&self) -> Site {
        let twin = Site::fresh(&REFERENCE);
        copy(self, &twin).run().exits(0);
        twin
    }

    #[track_caller]
    pub fn assert_attributes(&self, expected: &[(&str, Attributes)]) {
        let tree = if self.holds().attributes_as_labels { self.twin().describe() } else { self.describe() };
        for (name, expected) in expected {
            let mut found = tree[*name].attributes.clone().expect("the witness sees attributes");
            found.owner = found.owner.filter(|_| expected.owner.is_some());
            assert_eq!(&found, expected, "{name}");
        }
    }

    /// It has the source's names, kinds and bytes, and nothing else is in it or beside it.
    #[track_caller]
    pub fn assert_copy_of(&self, source: &Site) {
        let contents = |site: &Site| -> BTreeMap<_, _> {
            let bare = |(name, seen)| (name, Seen { attributes: None, ..seen });
            site.parent().describe().into_iter().map(bare).collect()
        };
        let (expected, found) = (contents(source), contents(self));
        for name in expected.keys().chain(found.keys()) {
            assert_eq!(found.get(name), expected.get(name), "{name:?} in the copy, and in the source");
        }
    }
}

/// Attributes that both sites can hold. Every Linux host has the user and the group `daemon`.
pub fn attributes([source, target]: [&Site; 2], mode: u16, modified: i64) -> Attributes {
    let (source, target) = (source.holds(), target.holds());
    let owner = (source.owners && target.owners).then(|| ("daemon".to_owned(), "daemon".to_owned()));
    Attributes { owner, mode, modified: modified - modified % source.time_step.max(target.time_step) }
}
