//! Where DistCp puts things: which source has each name at the top of the target.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use copy::{Source, Whose};
use store::{Detail, Entry, Name, Path, Place};

use crate::Arguments;
use crate::exit::{Code, Result};
use crate::file_systems::Uri;
use crate::filters::Filters;
use crate::sources::Found;

#[derive(Clone)]
pub(crate) struct Target {
    pub uri: Uri,
    pub place: Place,
    pub entry: Option<Entry>,
}

pub(crate) struct Layout {
    pub source: Source,
    /// The source that the target itself is a copy of, or else the first.
    pub top: Found,
    pub gathered: Option<Arc<BTreeMap<Name, Uri>>>,
    /// Whether the top is counted, and gets its source's attributes.
    pub copies_top: bool,
}

impl Layout {
    pub fn of_one(top: Found, copies_top: bool) -> Layout {
        Layout { source: top.place.clone().into(), top, gathered: None, copies_top }
    }

    pub async fn of(arguments: &Arguments, sources: &[Found], target: &Target, filters: &Filters) -> Result<Layout> {
        let wants_top = !arguments.syncs() || arguments.has("updateRoot");
        let is_into_directory = target.entry.as_ref().is_some_and(Entry::is_directory);
        let is_merged = |it: &Found| it.entry.is_directory() && (arguments.syncs() || it.uri.path.is_top());
        match sources {
            [one] if !one.entry.is_directory() && !is_into_directory => return Ok(Layout::of_one(one.clone(), true)),
            _ if target.entry.is_some() && !is_into_directory => {
                let cause = format!("{} is a file, so only one file can be copied to it; name a directory", target.uri);
                return Err(Code::Invalid.because(cause));
            }
            [one] if is_merged(one) || target.entry.is_none() => {
                return Ok(Layout::of_one(one.clone(), wants_top && !filters.leave_out(&one.uri)));
            }
            _ => {}
        }
        let mut gathering =
            Gathering { filters, target: &target.uri, children: BTreeMap::new(), unseen: HashSet::new() };
        for source in sources {
            match is_merged(source) {
                true => gathering.add_contents(source).await?,
                false => gathering.add_whole(source)?,
            }
        }
        let mut tops = sources.iter().filter(|it| wants_top && is_merged(it) && !filters.leave_out(&it.uri));
        let top = match (tops.next(), tops.next()) {
            (Some(first), Some(second)) => return Err(duplicate(&first.uri, &second.uri, &target.uri)),
            (top, _) => top,
        };
        let (uris, places) =
            gathering.children.into_iter().map(|(name, it)| ((name.clone(), it.0), (name, it.1))).unzip();
        let (copies_top, top) = (top.is_some(), top.unwrap_or(&sources[0]).clone());
        let directory = top.place.parent().filter(|_| !top.entry.is_directory()).unwrap_or(top.place.clone());
        Ok(Layout { source: Source::gathered(directory, places), top, gathered: Some(Arc::new(uris)), copies_top })
    }

    /// Whether the target is, or is going to be, a file.
    pub fn is_one_file(&self) -> bool {
        self.gathered.is_none() && !self.top.entry.is_directory()
    }

    /// Whether any path is to be copied. It stops at the first, and leaves a failure for the copy to meet.
    pub async fn has_anything(&self, is_left_out: impl Fn(&Path, Whose) -> bool) -> bool {
        if self.copies_top {
            return !is_left_out(&Path::default(), Whose::Source);
        }
        let mut directories = vec![Path::default()];
        while let Some(directory) = directories.pop() {
            let mut listing = self.source.list(&directory, Detail::Brief, |_: &Name| ());
            while let Some(child) = listing.next().await.transpose() {
                let Ok((name, entry)) = child else { return true };
                let path = directory.child(&name);
                if !is_left_out(&path, Whose::Source) {
                    return true;
                }
                directories.extend(entry.is_directory().then_some(path));
            }
        }
        false
    }

    /// One of the sources at its top that the other lacks.
    pub fn source_not_in(&self, other: &Layout) -> Option<&Uri> {
        match (&self.gathered, &other.gathered) {
            (Some(own), Some(others)) => own.iter().find(|(name, uri)| others.get(name) != Some(uri)).map(|it| it.1),
            (None, None) if self.top.uri == other.top.uri => None,
            _ => Some(&self.top.uri),
        }
    }

    /// What comes, or would come, to this path of the target.
    pub fn source_uri(&self, path: &Path) -> Option<Uri> {
        source_uri(&self.top.uri, self.gathered.as_deref(), path)
    }
}

pub(crate) fn source_uri(top: &Uri, gathered: Option<&BTreeMap<Name, Uri>>, path: &Path) -> Option<Uri> {
    let mut names = path.names();
    match gathered.zip(names.next()) {
        Some((children, first)) => Some(children.get(&first)?.join(&names.collect())),
        None => Some(top.join(path)),
    }
}

struct Gathering<'a> {
    filters: &'a Filters,
    target: &'a Uri,
    children: BTreeMap<Name, (Uri, Place)>,
    /// The children that are filtered out, with all that is in them.
    unseen: HashSet<Name>,
}

impl Gathering<'_> {
    async fn add_contents(&mut self, directory: &Found) -> Result<()> {
        let mut listing = directory.place.list(Detail::Brief);
        while let Some((name, entry)) = listing.next().await? {
            let uri = directory.uri.child(&name);
            if !copy::is_run_directory(&name) && !uri.is_hidden() {
                self.add(&name, Found { uri, place: directory.place.child(&name), entry })?;
            }
        }
        Ok(())
    }

    fn add_whole(&mut self, source: &Found) -> Result<()> {
        let Some(name) = source.uri.path.name() else { return Ok(()) };
        if source.uri.path.parent().and_then(|parent| parent.name()) == Some(Name::own(".snapshot")) {
            tracing::warn!(
                "{} lands in {}, under the snapshot's name, as with DistCp; add -update to put its contents in {}",
                source.uri,
                self.target.child(&name),
                self.target
            );
        }
        self.add(&name, source.clone())
    }

    /// What is filtered out clashes with nothing. It keeps its name only so that its old copy is not deleted.
    fn add(&mut self, name: &Name, Found { uri, place, entry }: Found) -> Result<()> {
        let is_left_out = |below: &Path| self.filters.leave_out(&uri.join(below));
        let is_unseen = match entry.is_directory() {
            true => copy::holds_for_all_of(&Path::default(), is_left_out),
            false => is_left_out(&Path::default()),
        };
        match self.children.get(name) {
            Some(_) if is_unseen => Ok(()),
            Some((other, _)) if !self.unseen.remove(name) => Err(duplicate(other, &uri, &self.target.child(name))),
            _ => {
                self.unseen.extend(is_unseen.then(|| name.clone()));

                self.children.insert(name.clone(), (uri, place));
                Ok(())
            }
        }
    }
}

fn duplicate(first: &Uri, second: &Uri, target: &Uri) -> crate::Stop {
    Code::Duplicate.because(format_args!("{first} and {second} would both become {target}; copy them in separate runs"))
}
