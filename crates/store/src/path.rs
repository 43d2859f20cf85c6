//! Names and paths. They are bytes, and none can lead out of the tree that it is joined to.

use std::cmp::Ordering;
use std::fmt::{self, Write};

use serde::{Deserialize, Serialize};

/// Ordered as HDFS lists them: by bytes, taken as signed.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "Vec<u8>")]
pub struct Name(Box<[u8]>);

/// Names joined by slashes, from the top of a store or of a tree. The top itself is empty.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Path(#[serde(with = "serde_bytes")] Vec<u8>);

impl Name {
    pub fn new(bytes: impl Into<Vec<u8>>) -> Option<Name> {
        let bytes = bytes.into();
        (!matches!(&bytes[..], b"" | b"." | b"..") && !bytes.contains(&b'/')).then(|| Name(bytes.into()))
    }

    /// For a name that the program itself composes.
    pub fn own(text: impl fmt::Display) -> Name {
        Name::new(text.to_string()).expect("a name that howdah composes is valid")
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl TryFrom<Vec<u8>> for Name {
    type Error = &'static str;

    fn try_from(bytes: Vec<u8>) -> Result<Name, &'static str> {
        Name::new(bytes).ok_or("it is no name")
    }
}

impl Ord for Name {
    fn cmp(&self, other: &Name) -> Ordering {
        self.0.iter().map(|byte| *byte as i8).cmp(other.0.iter().map(|byte| *byte as i8))
    }
}

impl PartialOrd for Name {
    fn partial_cmp(&self, other: &Name) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Path {
    /// Ignores `.` and repeated slashes. Nothing if it has `..`.
    pub fn parse(text: &[u8]) -> Option<Path> {
        let names = text.split(|byte| *byte == b'/').filter(|name| !matches!(*name, b"" | b"."));
        names.map(Name::new).collect()
    }

    pub fn is_top(&self) -> bool {
        self.0.is_empty()
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn names(&self) -> impl DoubleEndedIterator<Item = Name> {
        self.0.split(|byte| *byte == b'/').filter_map(Name::new)
    }

    pub fn name(&self) -> Option<Name> {
        self.names().next_back()
    }

    pub(crate) fn has_name(&self, name: &str) -> bool {
        self.0.split(|byte| *byte == b'/').any(|own| own == name.as_bytes())
    }

    pub fn parent(&self) -> Option<Path> {
        let end = self.0.iter().rposition(|byte| *byte == b'/').unwrap_or(0);
        (!self.is_top()).then(|| Path(self.0[..end].to_vec()))
    }

    /// From the parent up to the top.
    pub fn ancestors(&self) -> impl Iterator<Item = Path> + use<> {
        std::iter::successors(self.parent(), Path::parent)
    }

    /// Itself, and then its ancestors.
    pub fn upwards(&self) -> impl Iterator<Item = Path> + use<> {
        std::iter::successors(Some(self.clone()), Path::parent)
    }

    pub fn child(&self, name: &Name) -> Path {
        self.extended(&name.0)
    }

    pub fn join(&self, below: &Path) -> Path {
        self.extended(&below.0)
    }

    /// The way from `ancestor` to here, which is empty if they are the same.
    pub fn below(&self, ancestor: &Path) -> Option<Path> {
        match self.0.strip_prefix(&ancestor.0[..])? {
            rest if rest.is_empty() || ancestor.is_top() => Some(Path(rest.to_vec())),
            rest => Some(Path(rest.strip_prefix(b"/")?.to_vec())),
        }
    }

    fn extended(&self, more: &[u8]) -> Path {
        let separator: &[u8] = if self.is_top() || more.is_empty() { b"" } else { b"/" };
        Path([&self.0, separator, more].concat())
    }
}

impl FromIterator<Name> for Path {
    fn from_iter<I: IntoIterator<Item = Name>>(names: I) -> Path {
        names.into_iter().fold(Path::default(), |path, name| path.child(&name))
    }
}

/// Safe for a terminal or a line of a log: control characters and stray bytes are escaped.
fn show(bytes: &[u8], f: &mut fmt::Formatter<'_>) -> fmt::Result {
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            if character.is_control() { write!(f, "{}", character.escape_default()) } else { f.write_char(character) }?;
        }
        write!(f, "{}", chunk.invalid().escape_ascii())?;
    }
    Ok(())
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        show(&self.0, f)
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        show(&self.0, f)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{self}\"")
    }
}

impl fmt::Debug for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{self}\"")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(text: &str) -> Path {
        Path::parse(text.as_bytes()).unwrap()
    }

    #[test]
    fn no_name_leads_out_of_its_tree() {
        for bad in ["", ".", "..", "a/b", "/"] {
            assert_eq!(Name::new(bad), None, "{bad:?}");
        }
        assert_eq!(Path::parse(b"a/../b"), None);
        assert_eq!(path("//a/./b/").as_bytes(), b"a/b");
    }

    #[test]
    fn a_path_is_below_whole_names_only() {
        assert_eq!(path("a/b/c").below(&path("a")), Some(path("b/c")));
        assert_eq!(path("a").below(&path("a")), Some(path("")));
        assert_eq!(path("a").below(&path("")), Some(path("a")));
        assert_eq!(path("ab").below(&path("a")), None);
        assert_eq!(path("a/b").ancestors().collect::<Vec<_>>(), [path("a"), path("")]);
        assert_eq!(path("a").upwards().collect::<Vec<_>>(), [path("a"), path("")]);
    }

    #[test]
    fn names_sort_as_hdfs_lists_them_and_show_without_control_characters() {
        assert!(Name::own("é") < Name::own("A") && Name::own("a") < Name::own("aé"));
        assert_eq!(Name::new(b"a\n\x1b\xff\xc3\xa9".to_vec()).unwrap().to_string(), "a\\n\\u{1b}\\xffé");
    }
}
