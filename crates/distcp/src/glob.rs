//! Hadoop's globs: `*`, `?`, `[a-c]` and `{a,b/c}`, with `\` to escape.

use futures_util::{StreamExt, TryStreamExt, stream};
use hadoop_native::glob::GlobPattern;
use store::{Detail, Entry, Error, ErrorKind, Result};

use crate::file_systems::{FileSystems, Uri, step};

pub(crate) const LOOKUPS_AT_ONCE: usize = 32;
const MOST_ALTERNATIVES: usize = 10_000;

/// What exists and matches.
pub(crate) async fn expand(systems: &FileSystems, glob: &str) -> Result<Vec<(Uri, Entry)>> {
    let invalid = |cause: String| Error::new(ErrorKind::Invalid, cause).at(glob);
    let (start, rest) = systems.start_of(glob)?;
    let too_many = || invalid(format!("it has over {MOST_ALTERNATIVES} alternatives; list the paths in a file for -f"));
    let mut candidates = Vec::new();
    for alternative in unfold_braces(rest).ok_or_else(too_many)? {
        let mut uris = vec![start.clone()];
        for name in alternative.split('/') {
            let pattern = GlobPattern::new(name);
            let pattern = pattern.map_err(|error| invalid(format!("{error}; put \\ before a literal [, {{ or \\")))?;
            uris = match pattern.has_wildcard() {
                true => {
                    let listed = stream::iter(uris).map(|uri| matching(systems, uri, &pattern));
                    listed.buffered(LOOKUPS_AT_ONCE).try_concat().await?
                }
                false => uris.into_iter().map(|uri| step(uri, &unescaped(name))).collect(),
            };
        }
        candidates.extend(uris);
    }
    let found = stream::iter(candidates).map(|uri| async move { Ok(stat(systems, &uri).await?.map(|it| (uri, it))) });
    found.buffered(LOOKUPS_AT_ONCE).try_filter_map(|found| async { Ok(found) }).try_collect().await
}

async fn stat(systems: &FileSystems, uri: &Uri) -> Result<Option<Entry>> {
    let place = systems.place(uri)?;
    if place.store.check_path(&place.path).is_ok() { place.stat(Detail::Brief).await } else { Ok(None) }
}

async fn matching(systems: &FileSystems, directory: Uri, pattern: &GlobPattern) -> Result<Vec<Uri>> {
    if !stat(systems, &directory).await?.is_some_and(|entry| entry.is_directory()) {
        return Ok(Vec::new());
    }
    let (mut listing, mut matches) = (systems.place(&directory)?.list(Detail::Brief), Vec::new());
    while let Some((name, _)) = listing.next().await? {
        if pattern.matches(&String::from_utf8_lossy(name.as_bytes())) && !copy::is_run_directory(&name) {
            matches.extend(Some(directory.child(&name)).filter(|uri| !uri.is_hidden()));
        }
    }
    Ok(matches)
}

fn unescaped(name: &str) -> String {
    let mut characters = name.chars();
    std::iter::from_fn(|| characters.next().and_then(|it| if it == '\\' { characters.next() } else { Some(it) }))
        .collect()
}

/// Writes out the groups that span names, so that each name can be matched alone. Nothing if that gives too many.
fn unfold_braces(glob: &str) -> Option<Vec<String>> {
    let (mut pending, mut unfolded) = (vec![glob.to_owned()], Vec::new());
    while let Some(glob) = pending.pop() {
        let Some(marks) = spanning_group(&glob) else {
            unfolded.push(glob);
            continue;
        };
        let (before, after) = (&glob[..marks[0]], &glob[marks[marks.len() - 1] + 1..]);
        pending.extend(marks.windows(2).rev().map(|ends| [before, &glob[ends[0] + 1..ends[1]], after].concat()));
        if pending.len() + unfolded.len() > MOST_ALTERNATIVES {
            return None;
        }
    }
    Some(unfolded)
}

/// Where the braces and the commas are of the first outer group with a slash in it.
fn spanning_group(glob: &str) -> Option<Vec<usize>> {
    let (mut marks, mut depth, mut bytes) = (Vec::new(), 0, glob.bytes().enumerate());
    while let Some((at, byte)) = bytes.next() {
        match (byte, depth) {
            (b'\\', _) => _ = bytes.next(),
            (b'{', 0) => (marks, depth) = (vec![at], 1),
            (b'{', _) => depth += 1,
            (b',', 1) => marks.push(at),
            (b'}', 1) if glob[marks[0]..at].contains('/') => return Some([marks, vec![at]].concat()),
            (b'}', 1..) => depth -= 1,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_groups_that_span_names_are_written_out() {
        assert_eq!(
            unfold_braces("/{a,b}/{c/d,e,{f,g/h}}x").unwrap(),
            ["/{a,b}/c/dx", "/{a,b}/ex", "/{a,b}/fx", "/{a,b}/g/hx"]
        );
        assert_eq!(unfold_braces(r"\{a/b,c}").unwrap(), [r"\{a/b,c}"]);
        assert_eq!(unfold_braces(&"{a/,b/}".repeat(40)), None);
    }
}
