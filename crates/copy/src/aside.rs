//! What a run has moved out of the way of something of another kind. It is deleted with the rest, at the end.

use std::collections::HashMap;

use parking_lot::Mutex;
use store::{Name, Path};

use crate::Counter;

const MARK: &str = ".howdah-aside-";
pub const ASIDE_PATTERN: &str = "*.howdah-aside-*";
/// Four bytes for each of these, and the rest of the name, fit in 255.
const MOST_CHARACTERS_KEPT: usize = 50;

#[derive(Default)]
pub(crate) struct MovedAside {
    pub count: Counter,
    /// By directory. A walk of listed paths would not come upon them by itself.
    names: Mutex<HashMap<Path, Vec<Name>>>,
}

pub fn is_aside(name: &Name) -> bool {
    name.to_string().contains(MARK)
}

pub(crate) fn name_for(old: &str) -> Name {
    Name::own(format_args!("{old:.MOST_CHARACTERS_KEPT$}{MARK}{:08x}", uuid::Uuid::new_v4().as_fields().0))
}

impl MovedAside {
    /// Returns the name that `path` is to get.
    pub fn add(&self, path: &Path) -> Name {
        let name = name_for(&path.name().map(|name| name.to_string()).unwrap_or_default());
        self.names.lock().entry(path.parent().unwrap_or_default()).or_default().push(name.clone());
        self.count.add(1);
        name
    }

    /// For a worker that lists the directory.
    pub fn learn(&self, directory: &Path, names: Vec<Name>) {
        self.names.lock().insert(directory.clone(), names);
    }

    pub fn names_in(&self, directory: &Path) -> Vec<Name> {
        self.names.lock().get(directory).cloned().unwrap_or_default()
    }
}
