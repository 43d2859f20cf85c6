//! What a repository calls its sources, and which of them a command is about.

use store::{ErrorKind, Place, Result};

use super::Stored;
use crate::{Point, point};

/// Which of a repository's sources a command is about.
#[derive(Clone)]
pub enum Whose {
    All,
    Named(String),
    /// The same, for a source that may have no points yet.
    Awaited(String),
    /// By its name, by the end of its points' names, or else by its path on whatever host.
    Like {
        typed: String,
        name: String,
    },
}

/// Two hosts that back up one path are two sources.
pub fn source_name(source: &Place) -> String {
    match source.to_string() {
        path if path.starts_with('/') => format!("file://{}{path}", copy::Owner::this_process().host()),
        url => url,
    }
}

/// A list of directories goes by its job's name, so that its points stay together when it changes.
pub fn name_of_several(job: &str, top: &str) -> String {
    format!("{job} in {top}")
}

impl Stored {
    pub(super) fn choose(&self, all: Vec<Point>) -> Result<Vec<Point>> {
        let those = |test: &dyn Fn(&Point, &str) -> bool| {
            let chosen = all.iter().filter(|point| test(point, point.source.as_deref().unwrap_or_default()));
            Some(Vec::from_iter(chosen.cloned())).filter(|chosen| !chosen.is_empty())
        };
        let path_of = |name: &str| Some(name.strip_prefix("file://")?.split_once('/')?.1.to_owned());
        let (name, chosen) = match &self.whose {
            _ if all.is_empty() => return Ok(all),
            Whose::All => return Ok(all),
            Whose::Awaited(name) => return Ok(those(&|_, source| source == name).unwrap_or_default()),
            Whose::Named(name) => (name, those(&|_, source| source == name)),
            Whose::Like { typed, name } => {
                let exact = those(&|point, source| source == typed || source == name || point.family() == typed);
                (
                    typed,
                    exact.or_else(|| those(&|_, source| path_of(source).is_some_and(|it| Some(it) == path_of(name)))),
                )
            }
        };
        let cause = || format!("it has no points of {name}; choose a source with --source:{}", point::sources(&all));
        chosen.ok_or_else(|| self.repository.top().error(ErrorKind::Invalid, cause()))
    }
}
