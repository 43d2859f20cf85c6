//! Reads a whole listing, and refuses one that is damaged or that says it is incomplete.

use std::collections::HashMap;
use std::io::Read;

use jiff::civil::DateTime;
use jiff::tz::{Disambiguation, TimeZone};

use super::line::{Fields, Line, ends_like_an_entry, owner_and_group};
use super::tree::{Row, Tree};
use crate::url::Url;
use crate::{Error, ErrorKind, Name, Path, Result, read_lines};

const MOST_NAMES: usize = 1000;

/// How to take the times in a listing, which name no zone.
pub struct Clock {
    pub zone: TimeZone,
    /// For the hour that comes twice when clocks go back.
    pub repeated_hour: Disambiguation,
}

pub(super) struct Reading {
    pub tree: Tree,
    /// What comes before the names in each path: `/`, a URL's beginning, or for relative paths any `../`.
    pub root: Option<Vec<u8>>,
    /// Hadoop ends every line, but an editor may not.
    pub is_ended: bool,
}

struct Reader<'a> {
    clock: &'a Clock,
    tree: Tree,
    root: Option<Vec<u8>>,
    /// The last entry's directory as it was written, and its number. Most entries share it.
    parent: Option<(Vec<u8>, usize)>,
    last_time: Option<(DateTime, i64)>,
    accounts: HashMap<Vec<u8>, u32>,
    last_accounts: (Vec<u8>, u32),
    /// The directories since a "Found N items", for as long as all that follows is in one directory.
    shallow: Option<(Option<usize>, Vec<Path>)>,
    is_in_log: bool,
    entries: u64,
    padded_entries: u64,
}

pub(super) fn read(text: impl Read, clock: &Clock) -> Result<Reading> {
    let mut reader = Reader {
        clock,
        tree: Tree::default(),
        root: None,
        parent: None,
        last_time: None,
        accounts: HashMap::new(),
        last_accounts: (Vec::new(), 0),
        shallow: None,
        is_in_log: false,
        entries: 0,
        padded_entries: 0,
    };
    let mut has_unknown_lines = false;
    let is_ended = read_lines(text, |line| reader.take(line).map(|is_known| has_unknown_lines |= !is_known))?;
    reader.end_shallow_part();
    let invalid = |cause: String| Error::new(ErrorKind::Invalid, cause);
    if reader.entries == 0 && has_unknown_lines {
        return Err(invalid("no line in it is an entry; save what `hadoop fs -ls -R DIR` prints".into()));
    }
    if reader.entries > 1 && reader.padded_entries == reader.entries {
        return Err(invalid("every line ends in a space, which could be part of a name; remove the padding".into()));
    }
    reader.tree.finish().map_err(invalid)?;
    Ok(Reading { tree: reader.tree, root: reader.root, is_ended })
}

impl Reader<'_> {
    /// Returns whether Hadoop is known to print such a line.
    fn take(&mut self, text: &[u8]) -> Result<bool, String> {
        let line = Line::parse(text)?;
        let was_in_log = std::mem::replace(&mut self.is_in_log, matches!(line, Line::Log | Line::StackTrace));
        let shown = || format!("{:.200}", String::from_utf8_lossy(text).replace(char::is_control, " "));
        match line {
            Line::Entry(fields) => self.add(fields)?,
            Line::Count => {
                self.end_shallow_part();
                self.shallow = Some((None, Vec::new()));
            }
            Line::Complaint(directory) => {
                let cause =
                    format!("the listing is incomplete, since Hadoop said \"{}\"; mend that and list again", shown());
                let directory = directory.and_then(|text| Path::parse(split_root(text).1)).ok_or(&cause)?;
                self.tree.denied.insert(directory, cause);
            }
            Line::Log => {}
            Line::StackTrace if was_in_log => {}
            // A title, or a banner.
            Line::Unknown if self.entries == 0 && !ends_like_an_entry(text) => return Ok(false),
            Line::StackTrace | Line::Unknown => {
                return Err(format!(
                    "\"{}\" is neither an entry nor a log line; if it is no error, nor the rest of a name with a line \
                     break in it, remove it",
                    shown()
                ));
            }
        }
        Ok(true)
    }

    fn add(&mut self, fields: Fields<'_>) -> Result<(), String> {
        let Fields { is_directory, mode, replication, size, path, .. } = fields;
        self.entries += 1;
        self.padded_entries += u64::from(path.last().is_some_and(u8::is_ascii_whitespace));
        let path = path.strip_suffix(b"/").unwrap_or(path);
        let (parent, name) = path.split_at(memchr::memrchr(b'/', path).map_or(0, |slash| slash + 1));
        // As `-ls -d .` and `-ls -d /` print.
        let Some(name) = Name::new(name).filter(|_| !parent.ends_with(b"://")) else { return Ok(()) };
        let parent = match &self.parent {
            Some((text, number)) if text == parent => *number,
            _ => self.enter(parent)?,
        };
        match &mut self.shallow {
            Some((only, directories)) if only.is_none_or(|only| only == parent) => {
                *only = Some(parent);
                directories.extend(is_directory.then(|| self.tree.path(parent).child(&name)));
            }
            _ => self.shallow = None,
        }
        let (accounts, seconds) = (self.accounts(fields.accounts), self.seconds(fields.time)?);
        let size = if is_directory { 0 } else { size };
        self.tree.add(parent, Row { name, is_directory, mode, replication, accounts, size, seconds });
        Ok(())
    }

    fn enter(&mut self, text: &[u8]) -> Result<usize, String> {
        let (root, rest) = split_root(text);
        let known = self.root.get_or_insert_with(|| root.to_vec());
        if known == b"/" && root.contains(&b':') {
            *known = root.to_vec();
        } else if known != root && !(root == b"/" && known.contains(&b':')) {
            let [known, root] = [known, root].map(String::from_utf8_lossy);
            return Err(format!("its path begins at {root:?}, and earlier ones at {known:?}; save each listing apart"));
        }
        if memchr::memchr_iter(b'/', rest).count() >= MOST_NAMES {
            return Err(format!("a path cannot be over {MOST_NAMES} names deep"));
        }
        let number = self.tree.number(&Path::parse(rest).ok_or("its path has `..` in it; list the full path")?);
        self.parent = Some((text.to_vec(), number));
        Ok(number)
    }

    fn end_shallow_part(&mut self) {
        self.tree.unentered.extend(self.shallow.take().into_iter().flat_map(|(_, directories)| directories));
    }

    fn accounts(&mut self, text: &[u8]) -> u32 {
        if self.last_accounts.0 != text {
            let number = self.accounts.get(text).copied().unwrap_or_else(|| {
                let number = self.tree.add_accounts(owner_and_group(text));
                self.accounts.insert(text.to_vec(), number);
                number
            });
            self.last_accounts = (text.to_vec(), number);
        }
        self.last_accounts.1
    }

    fn seconds(&mut self, time: DateTime) -> Result<i64, String> {
        if let Some((_, seconds)) = self.last_time.filter(|(last, _)| *last == time) {
            return Ok(seconds);
        }
        let moment = self.clock.zone.to_ambiguous_timestamp(time).disambiguate(self.clock.repeated_hour);
        Ok(self.last_time.insert((time, moment.map_err(|error| error.to_string())?.as_second())).1)
    }
}

/// Splits off what is no name: a URL's scheme and host, the first slash, or any `../`.
pub(super) fn split_root(path: &[u8]) -> (&[u8], &[u8]) {
    let length = match Url::split(path) {
        Some(url) if path.ends_with(url.path) => path.len() - url.path.len() + 1,
        Some(_) => path.len(),
        None if path.starts_with(b"/") => 1,
        None => 3 * path.chunks(3).take_while(|chunk| *chunk == b"../").count(),
    };
    path.split_at(length)
}
