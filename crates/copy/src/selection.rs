//! A list of paths to copy, as a tree.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use store::{Name, Path, Place, Result, read_lines};

/// HDFS's own limit.
const MOST_NAMES: usize = 1000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    /// This path is in the list itself.
    is_listed: bool,
    /// At the top: it names what may have changed, so a path that neither side has is no mistake.
    pub(crate) is_of_changes: bool,
    pub(crate) children: BTreeMap<Name, Arc<Selection>>,
}

impl Selection {
    /// Reads one path a line: relative to `source`, or else its absolute path or URL. `typed` is how the user wrote that.
    pub fn read(list: impl Read, source: &Place, typed: &[u8]) -> Result<Selection> {
        let (mut selection, top) = (Selection::default(), source.store.url(&Path::default()));
        read_lines(list, |line| below(source, &top, typed, line).map(|path| selection.add(&path)))?;
        Ok(selection)
    }

    /// Each of `trees` with all that is under it, and each of `alone` without.
    pub fn of_changes<'a>(
        trees: impl IntoIterator<Item = &'a Path>,
        alone: impl IntoIterator<Item = &'a Path>,
    ) -> Selection {
        let mut selection = Selection { is_of_changes: true, ..Selection::default() };
        trees.into_iter().for_each(|path| selection.add(path));
        alone.into_iter().for_each(|path| _ = selection.node(path));
        selection
    }

    /// Nothing if everything under it is selected.
    pub(crate) fn narrowing(self: &Arc<Self>) -> Option<Arc<Selection>> {
        (!self.is_listed).then(|| self.clone())
    }

    /// The narrowing of a directory below this one.
    pub(crate) fn narrowing_at(self: &Arc<Self>, path: &Path) -> Option<Arc<Selection>> {
        path.names().try_fold(self.narrowing()?, |only, name| only.children.get(&name)?.narrowing())
    }

    fn add(&mut self, path: &Path) {
        self.node(path).is_listed = true;
    }

    fn node(&mut self, path: &Path) -> &mut Selection {
        path.names().fold(self, |node, name| Arc::make_mut(node.children.entry(name).or_default()))
    }
}

fn below(source: &Place, top_url: &str, typed: &[u8], line: &[u8]) -> Result<Path, String> {
    // A symlink, or the default file system, gives the source a second full name.
    let is_full = typed.starts_with(b"/") || typed.windows(2).any(|window| window == b":/");
    let rest = line.strip_prefix(typed.strip_suffix(b"/").unwrap_or(typed)).filter(|_| is_full);
    let respelt =
        rest.filter(|rest| rest.first().is_none_or(|first| *first == b'/')).map(|rest| [b"./", rest].concat());
    let line = respelt.as_deref().or(line.strip_prefix(b"file://").filter(|_| top_url == "/")).unwrap_or(line);
    let absolute = line.strip_prefix(top_url.as_bytes()).or(line.strip_prefix(b"/"));
    let path = Path::parse(absolute.unwrap_or(line)).ok_or("a path cannot have `..` in it")?;
    if path.names().count() > MOST_NAMES {
        return Err(format!("a path cannot be over {MOST_NAMES} names deep"));
    }
    let below = match absolute {
        Some(_) => path.below(&source.path),
        None => Some(path).filter(|_| !line.windows(3).any(|window| window == b"://")),
    };
    let shown = String::from_utf8_lossy(line);
    below.ok_or_else(|| format!("{shown:?} is not under {source}; write paths relative to it, with no slash in front"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(list: &[u8]) -> Result<Selection> {
        let credentials = (hadoop::Config::default(), hadoop::Identity::simple("me"));
        Selection::read(list, &store::resolve("hdfs://nn:1/data".as_ref(), &credentials).unwrap(), b"hdfs:///data/")
    }

    #[test]
    fn a_list_as_people_save_it_reads_like_a_clean_one() {
        let clean = read("a/b\né f\n".as_bytes()).unwrap();
        let utf16: Vec<u8> = "\u{feff}a/b\r\né f\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        let texts = [
            "hdfs:///data/a/b\né f",
            "\u{feff}a/b\r\n\r\n  \r\né f",
            "./a//b/\ré f\ré f",
            "/data/a/b\nhdfs://nn:1/data/é f\n",
        ];
        for list in texts.map(str::as_bytes).into_iter().chain([&utf16[..]]) {
            assert_eq!(read(list).unwrap(), clean, "{}", list.escape_ascii());
        }
    }

    #[test]
    fn a_line_that_leaves_the_source_is_refused_by_number() {
        for line in ["../x", "/other/x", "/database", "hdfs://other:1/data/x", "a\0b", &"x".repeat(40_000)] {
            assert!(read(format!("ok\n{line}\n").as_bytes()).unwrap_err().cause.starts_with("line 2: "));
        }
    }
}
