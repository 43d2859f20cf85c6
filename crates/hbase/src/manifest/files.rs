//! Store files' names and paths, and the links and references that lead to them.

use crate::TableName;

/// Where a file's bytes were first written. They are there still, or at the same path in the archive.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct FileId {
    pub namespace: String,
    pub qualifier: String,
    pub region: String,
    pub family: String,
    pub name: String,
    /// Cells name such a file's table, so it can have no other path.
    pub is_mob: bool,
}

/// By its name in a region's directory, which may be that of a link or a reference.
pub struct LiveFile {
    pub region: String,
    pub family: String,
    pub name: String,
}

impl FileId {
    /// Below the root directory, its `archive` or its `mobdir`.
    pub fn path(&self) -> String {
        format!("data/{}/{}/{}/{}/{}", self.namespace, self.qualifier, self.region, self.family, self.name)
    }

    /// As a file of the table `home`, which need not exist.
    pub fn moved_to(&self, home: &TableName) -> FileId {
        let TableName { namespace, qualifier } = home.clone();
        if self.is_mob { self.clone() } else { FileId { namespace, qualifier, ..self.clone() } }
    }

    pub fn table(&self) -> TableName {
        TableName { namespace: self.namespace.clone(), qualifier: self.qualifier.clone() }
    }

    pub fn link(&self) -> String {
        format!("{}={}-{}", self.table().to_string().replace(':', "="), self.region, self.name)
    }
}

/// A reference is the name of a file or a link, a dot, and the region that had it. Only a link has other dots.
pub fn split_reference(name: &str) -> (&str, Option<&str>) {
    name.rsplit_once('.').filter(|(_, parent)| !parent.contains('=')).map_or((name, None), |(it, of)| (it, Some(of)))
}

/// The name of the file that has the bytes.
pub fn plain_name(name: &str) -> &str {
    let (name, _) = split_reference(name);
    name.rsplit_once('=').and_then(|(_, link)| link.split_once('-')).map_or(name, |(_, name)| name)
}
