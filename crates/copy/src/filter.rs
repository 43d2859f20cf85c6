//! Which paths a run leaves alone, on both sides. Patterns are globs, read as in a `.gitignore`.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};
use store::{Error, ErrorKind, Name, Path, Result};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Filter {
    exclude: Patterns,
    include: Patterns,
    /// Takes the place of the patterns.
    #[serde(skip)]
    pub(crate) test: Option<Arc<dyn PathTest>>,
    /// Left out as if patterns named just these.
    trees: Arc<HashSet<Path>>,
    /// No pattern applies in this tree.
    exempt: Option<Path>,
    /// The way from where the patterns start to the top of the run.
    prefix: Path,
}

pub trait PathTest: Send + Sync {
    /// Says whether one path is left alone, and nothing of what is under it.
    fn leaves_out(&self, path: &Path, whose: Whose) -> bool;

    /// Why it has left out a path that it could not judge.
    fn failure(&self) -> Option<Error>;

    /// What a worker makes the same test from.
    fn pack(&self) -> Vec<u8>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Whose {
    Source,
    /// Only the target has it.
    Target,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(into = "Vec<String>", try_from = "Vec<String>")]
struct Patterns {
    typed: Vec<String>,
    for_files: GlobSet,
    for_directories: GlobSet,
    has_paths: bool,
}

/// What a filter says of one path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Standing {
    Excluded,
    /// A directory that no pattern includes. Something in it may be.
    Passed,
    Included,
}

impl Filter {
    pub fn new(exclude: &[String], include: &[String]) -> Result<Filter> {
        Ok(Filter { exclude: Patterns::new(exclude)?, include: Patterns::new(include)?, ..Filter::default() })
    }

    pub fn leaving_out(test: Arc<dyn PathTest>) -> Filter {
        Filter { test: Some(test), ..Filter::default() }
    }

    pub fn and_at_the_top(self, name: Name) -> Filter {
        self.and_trees([Path::default().child(&name)])
    }

    pub fn and_trees(mut self, trees: impl IntoIterator<Item = Path>) -> Filter {
        Arc::make_mut(&mut self.trees).extend(trees);
        self
    }

    pub fn with_no_patterns_in(self, name: Name) -> Filter {
        Filter { exempt: Some(Path::default().child(&name)), ..self }
    }

    /// For a run whose top is at this path of the tree that the patterns are for.
    pub fn under(&self, path: &Path) -> Filter {
        Filter { prefix: self.prefix.join(path), ..self.clone() }
    }

    /// Whether renaming a directory can change what is left out under it.
    pub fn depends_on_place(&self) -> bool {
        self.exclude.has_paths
    }

    /// For a path of any kind.
    pub(crate) fn leaves_out(&self, path: &Path, whose: Whose) -> bool {
        self.leaves_out_entry(path, whose, true)
    }

    pub fn leaves_out_entry(&self, path: &Path, whose: Whose, is_directory: bool) -> bool {
        self.test.as_ref().is_some_and(|test| test.leaves_out(path, whose))
            || !path.is_top() && self.excludes(path, is_directory)
            || path.parent().is_some_and(|parent| self.excludes_directory(&parent))
    }

    fn excludes(&self, path: &Path, is_directory: bool) -> bool {
        let is_exempt = |path: &Path| self.exempt.as_ref().is_some_and(|tree| path.below(tree).is_some());
        let matches =
            |path: &Path| self.trees.contains(path) || self.exclude.matches(path, is_directory) && !is_exempt(path);
        if self.prefix.is_top() { matches(path) } else { matches(&self.prefix.join(path)) }
    }

    /// Whether it leaves out a directory and, as far as can be told without listing it, all that is in it.
    pub(crate) fn leaves_out_all_of(&self, directory: &Path) -> bool {
        holds_for_all_of(directory, |path| self.leaves_out(path, Whose::Source))
    }

    pub(crate) fn top(&self) -> Standing {
        if self.include.for_directories.is_empty() { Standing::Included } else { Standing::Passed }
    }

    pub(crate) fn judge(&self, (path, whose): (&Path, Whose), is_directory: bool, parent: Standing) -> Standing {
        let is_included = || match &self.test {
            Some(test) => !test.leaves_out(path, whose),
            None => parent == Standing::Included || self.include.matches(path, is_directory),
        };
        if parent == Standing::Excluded || self.excludes(path, is_directory) {
            Standing::Excluded
        } else if is_included() {
            Standing::Included
        } else if is_directory {
            Standing::Passed
        } else {
            Standing::Excluded
        }
    }

    pub(crate) fn excludes_directory(&self, path: &Path) -> bool {
        path.upwards().any(|path| !path.is_top() && self.excludes(&path, true))
    }
}

impl From<Patterns> for Vec<String> {
    fn from(patterns: Patterns) -> Vec<String> {
        patterns.typed
    }
}

impl TryFrom<Vec<String>> for Patterns {
    type Error = Error;

    fn try_from(typed: Vec<String>) -> Result<Patterns> {
        Patterns::new(&typed)
    }
}

impl Patterns {
    fn new(patterns: &[String]) -> Result<Patterns> {
        let invalid = |cause: &dyn std::fmt::Display| Error::new(ErrorKind::Invalid, format!("bad pattern: {cause}"));
        let (mut for_files, mut for_directories) = (GlobSetBuilder::new(), GlobSetBuilder::new());
        for pattern in patterns {
            let body = pattern.trim_end_matches('/');
            let from_top = body.trim_start_matches("./").trim_start_matches('/');
            if from_top.is_empty() || pattern.contains("://") {
                return Err(invalid(&format_args!(
                    "{pattern:?} can match nothing; write a name, or a path below the source"
                )));
            }
            let glob = if body.contains('/') { from_top.to_owned() } else { format!("**/{body}") };
            let glob = GlobBuilder::new(&glob).literal_separator(true).empty_alternates(true).build();
            let glob = glob.map_err(|error| invalid(&format_args!("{pattern:?}: {}", error.kind())))?;
            if !pattern.ends_with('/') {
                for_files.add(glob.clone());
            }
            for_directories.add(glob);
        }
        let build = |set: GlobSetBuilder| set.build().map_err(|error| invalid(&error));
        Ok(Patterns {
            typed: patterns.into(),
            for_files: build(for_files)?,
            for_directories: build(for_directories)?,
            has_paths: patterns.iter().any(|it| it.trim_end_matches('/').contains('/')),
        })
    }

    fn matches(&self, path: &Path, is_directory: bool) -> bool {
        let set = if is_directory { &self.for_directories } else { &self.for_files };
        !set.is_empty() && set.is_match(OsStr::from_bytes(path.as_bytes()))
    }
}

/// Whether a test of paths holds for a directory and for whatever is in it, going by a name that no rule can foresee.
pub fn holds_for_all_of(directory: &Path, test: impl Fn(&Path) -> bool) -> bool {
    test(directory) && test(&directory.child(&Name::own(uuid::Uuid::new_v4())))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn takes(exclude: &[&str], include: &[&str], file: &str) -> bool {
        let owned = |patterns: &[&str]| patterns.iter().map(|pattern| pattern.to_string()).collect::<Vec<_>>();
        let filter = Filter::new(&owned(exclude), &owned(include)).unwrap();
        let file = Path::parse(file.as_bytes()).unwrap();
        let directories: Vec<_> = file.ancestors().filter(|path| !path.is_top()).collect();
        let parent =
            directories.iter().rfold(filter.top(), |parent, path| filter.judge((path, Whose::Source), true, parent));
        filter.judge((&file, Whose::Source), false, parent) == Standing::Included
    }

    #[test]
    fn a_name_matches_at_any_depth_and_a_path_from_the_top() {
        assert!(!takes(&["tmp"], &[], "a/tmp/x") && !takes(&["*.log"], &[], "a/b/c.log"));
        assert!(!takes(&["/tmp"], &[], "tmp/x") && takes(&["/tmp"], &[], "a/tmp/x"));
        assert!(!takes(&["./a/*.log"], &[], "a/c.log") && takes(&["a/*.log"], &[], "a/b/c.log"));
        assert!(!takes(&["a/**/*.log"], &[], "a/b/c.log"));
        assert!(!takes(&["tmp/"], &[], "a/tmp/x") && takes(&["tmp/"], &[], "a/tmp"));
        assert!(!takes(&["*.log"], &[], "new\nline/a\n.log"));
    }

    #[test]
    fn includes_narrow_the_run_and_excludes_win() {
        assert!(takes(&[], &["*.orc"], "a/b.orc") && !takes(&[], &["*.orc"], "a/b.txt"));
        assert!(takes(&[], &["a/b"], "a/b/c/d") && !takes(&[], &["a/b"], "a/c"));
        assert!(!takes(&["old"], &["*.orc"], "old/b.orc"));
    }

    #[test]
    fn a_pattern_that_can_match_nothing_is_refused() {
        for pattern in ["", "/", "a[", "hdfs://a/b"] {
            assert!(Filter::new(&[pattern.into()], &[]).is_err(), "{pattern:?}");
        }
    }
}
