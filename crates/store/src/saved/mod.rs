//! A saved `hadoop fs -ls -R`, as a store that has names and attributes but no bytes.

mod line;
mod read;
#[cfg(test)]
mod tests;
mod tree;

use std::io::Read;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::{StreamExt, stream};

use self::line::Line;
pub use self::read::Clock;
use self::read::{Reading, split_root};
use self::tree::Tree;
use crate::{
    Abilities, Detail, Entry, Error, ErrorKind, Extended, File, Kind, Pages, Path, Place, Result, Store, Time,
    read_lines,
};

const PAGE: usize = 250;

pub struct SavedListing {
    /// Its top directory.
    pub place: Place,
    /// Its last line has no line end.
    pub may_be_cut_short: bool,
}

struct Saved {
    tree: Arc<Tree>,
    /// What comes before a path in a message.
    prefix: String,
    top: Path,
}

impl SavedListing {
    /// `name` is how the user named it, and `top` the directory in it that was chosen, if any.
    pub fn read(text: impl Read, name: &str, top: Option<&[u8]>, clock: &Clock) -> Result<SavedListing> {
        let Reading { tree, root, is_ended } = read::read(text, clock).map_err(|error| error.at(name))?;
        let prefix = format!("{name}#{}", String::from_utf8_lossy(root.as_deref().unwrap_or(b"/")).escape_debug());
        let top = choose_top(&tree, top, &prefix).map_err(|cause| Error::new(ErrorKind::Invalid, cause).at(name))?;
        let store = Arc::new(Saved { tree: Arc::new(tree), prefix, top: top.clone() });
        Ok(SavedListing { place: Place { store, path: top }, may_be_cut_short: !is_ended })
    }

    /// Whether a file begins like one.
    pub fn resembles(text: impl Read) -> bool {
        let mut has_entry = false;
        let _ = read_lines(text.take(16 << 10), |line| {
            has_entry |= matches!(Line::parse(line), Ok(Line::Entry(_)));
            Ok(())
        });
        has_entry
    }
}

/// Hadoop does not print the directory that it was asked to list.
fn choose_top(tree: &Tree, chosen: Option<&[u8]>, prefix: &str) -> Result<Path, String> {
    let chosen = chosen.map(|text| Path::parse(split_root(text).1).ok_or("write the directory without `..`"));
    match (chosen.transpose()?, tree.top()) {
        (None, Some((top, true))) | (Some(top), None) => Ok(top),
        (None, Some((top, false))) => Err(format!(
            "some directories have no line of their own, as when listings are filtered or joined, so its top is \
             unclear; name it, as in {prefix}{top}"
        )),
        (None, None) => Err(format!(
            "it has no entries, as when the command failed; if the directory is empty, name it, as in {prefix}data"
        )),
        (Some(top), _) if top.is_top() || tree.row(&top).is_some_and(|row| row.is_directory) => Ok(top),
        (Some(top), Some((whole, _))) => {
            Err(format!("it has no directory {top:?}; all of it is under {prefix}{whole}"))
        }
    }
}

impl Saved {
    fn check_listed(&self, directory: &Path) -> Result<()> {
        let unentered = "the listing does not say what is in it; list again with -R";
        let cause = self.tree.denied.get(directory).map(String::as_str);
        match cause.or(self.tree.unentered.contains(directory).then_some(unentered)) {
            Some(cause) => Err(Error::new(ErrorKind::Denied, cause).at(self.url(directory))),
            None => Ok(()),
        }
    }
}

#[async_trait]
impl Store for Saved {
    fn url(&self, path: &Path) -> String {
        format!("{}{path}", self.prefix)
    }

    fn abilities(&self) -> Abilities {
        Abilities { time_precision: 60 * Time::SECOND, mode_bits: 0o1777, accounts: "hdfs" }
    }

    fn has_bytes(&self) -> bool {
        false
    }

    fn why_read_only(&self) -> &'static str {
        "a saved listing can only be compared"
    }

    fn check_path(&self, _: &Path) -> Result<()> {
        Ok(())
    }

    async fn stat(&self, path: &Path, _: Detail) -> Result<Option<Entry>> {
        if let Some(row) = self.tree.row(path) {
            return Ok(Some(self.tree.entry(row)));
        }
        path.parent().map_or(Ok(()), |parent| self.check_listed(&parent))?;
        Ok(self.top.below(path).map(|_| Entry { kind: Kind::Directory, ..Entry::default() }))
    }

    fn list(&self, path: &Path, _: Detail) -> Pages {
        if let Err(error) = self.check_listed(path) {
            return stream::iter([Err(error)]).boxed();
        }
        let (tree, path) = (self.tree.clone(), path.clone());
        let page = move |number| {
            let rows = tree.rows(&path).chunks(PAGE).nth(number)?;
            Some(Ok(rows.iter().map(|row| (row.name.clone(), tree.entry(row))).collect()))
        };
        stream::iter((0..).map_while(page)).boxed()
    }

    async fn extended(&self, _: &Path, _: &Entry) -> Result<Extended> {
        Ok(Extended::default())
    }

    async fn open(&self, path: &Path, _: &Entry) -> Result<Arc<dyn File>> {
        Err(Error::new(ErrorKind::Invalid, self.why_read_only()).at(self.url(path)))
    }
}
