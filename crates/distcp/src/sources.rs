//! The sources that the arguments or a list name, each once.

use std::collections::HashSet;

use futures_util::{StreamExt, TryStreamExt, stream};
use store::{Entry, Place};

use crate::Arguments;
use crate::exit::{Code, Result};
use crate::file_systems::{FileSystems, Uri};
use crate::glob::{self, LOOKUPS_AT_ONCE};

#[derive(Clone)]
pub(crate) struct Found {
    pub uri: Uri,
    pub place: Place,
    pub entry: Entry,
}

/// Never empty.
pub(crate) async fn globs(arguments: &Arguments, systems: &FileSystems) -> Result<Vec<String>> {
    let globs = match arguments.value("f") {
        Some(list) => systems.lines(&systems.uri(list)?).await?.into_iter().map(|(_, line)| line).collect(),
        None => arguments.sources.clone(),
    };
    if globs.is_empty() {
        return Err(Code::Invalid.because("the list for -f names no source; write one path a line"));
    }
    Ok(globs)
}

/// Each glob must match something.
pub(crate) async fn find(globs: &[String], systems: &FileSystems) -> Result<Vec<Found>> {
    let mut expanded = stream::iter(globs.to_vec())
        .map(|glob| async move { glob::expand(systems, &glob).await.map(|matches| (glob, matches)) })
        .buffered(LOOKUPS_AT_ONCE);
    let (mut seen, mut found) = (HashSet::new(), Vec::new());
    while let Some((glob, matches)) = expanded.try_next().await? {
        if matches.is_empty() {
            let (root, hint) = (systems.start_of(&glob)?.0.root, "put \\ before a literal *, ?, [ or {");
            return Err(
                Code::Invalid.because(format_args!("{glob:?} doesn't exist on {root}; check the path, and {hint}"))
            );
        }
        for (uri, entry) in matches.into_iter().filter(|(uri, _)| seen.insert(uri.clone())) {
            found.push(Found { place: systems.place(&uri)?, uri, entry });
        }
    }
    Ok(found)
}
