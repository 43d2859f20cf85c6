//! The lines of a listing, as `hadoop fs -ls` prints them or as JSON.

use std::ffi::OsStr;
use std::io::{self, IsTerminal, Write};
use std::os::unix::ffi::OsStrExt;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::json;
use store::{Entry, Kind, Path, Time};

pub struct Table<W> {
    out: W,
    as_json: bool,
    /// Control characters in names could command a terminal. A file or pipe gets the true bytes.
    escapes: bool,
    zone: TimeZone,
    /// What is listed, as it was typed.
    top: Vec<u8>,
    rows: usize,
    /// Of the replication, owner, group and size. They only grow.
    widths: [usize; 4],
}

impl<W: Write> Table<W> {
    pub fn new(out: W, as_json: bool) -> Table<W> {
        let escapes = io::stdout().is_terminal();
        Table { out, as_json, escapes, zone: TimeZone::system(), top: Vec::new(), rows: 0, widths: [3, 0, 0, 10] }
    }

    pub fn begin(&mut self, url: &OsStr) {
        self.top = url.as_bytes().to_vec();
        while self.top.len() > 1 && !self.top.ends_with(b":///") && self.top.pop_if(|last| *last == b'/').is_some() {}
    }

    pub fn fit<'a>(&mut self, entries: impl IntoIterator<Item = &'a Entry>) {
        let digits = |number: u64| number.checked_ilog10().unwrap_or(0) as usize + 1;
        for entry in entries {
            let widths = [
                digits(replication(entry).into()),
                entry.owner.chars().count(),
                entry.group.chars().count(),
                digits(entry.size),
            ];
            self.widths = std::array::from_fn(|column| self.widths[column].max(widths[column]));
        }
    }

    pub fn count(&mut self, count: usize) -> io::Result<()> {
        if self.as_json || count == 0 { Ok(()) } else { writeln!(self.out, "Found {count} items") }
    }

    pub fn row(&mut self, below: &Path, entry: &Entry) -> io::Result<()> {
        let slash = if below.is_top() || self.top.ends_with(b"/") { "" } else { "/" };
        let time = Timestamp::from_millisecond(entry.modified.in_units(Time::MILLISECOND) as i64).unwrap_or_default();
        self.rows += 1;
        if self.as_json {
            let row = json!({
                "path": format!("{}{slash}{}", String::from_utf8_lossy(&self.top), crate::json::path(below)),
                "kind": entry.kind.noun(),
                "size": entry.size,
                "mode": format!("{:04o}", entry.mode),
                "owner": entry.owner,
                "group": entry.group,
                "modified": time.to_string(),
                "has_acl": entry.has_acl,
                "replication": entry.layout.map(|layout| layout.replication),
                "block_size": entry.layout.map(|layout| layout.block_size),
            });
            return write!(self.out, "{}\n{row}", if self.rows == 1 { "[" } else { "," });
        }
        let [replicas_width, owner_width, group_width, size_width] = self.widths;
        let replicas = if entry.kind == Kind::File { replication(entry).to_string() } else { "-".into() };
        let (Entry { owner, group, size, .. }, time) = (entry, self.zone.to_datetime(time).strftime("%Y-%m-%d %H:%M"));
        write!(self.out, "{}{replicas:>replicas_width$} ", permissions(entry))?;
        write!(self.out, "{owner:<owner_width$} {group:<group_width$} {size:>size_width$} {time} ")?;
        self.out.write_all(&self.top)?;
        self.out.write_all(slash.as_bytes())?;
        if self.escapes { write!(self.out, "{below}") } else { self.out.write_all(below.as_bytes()) }?;
        writeln!(self.out)
    }

    pub fn end(mut self) -> io::Result<()> {
        if self.as_json {
            writeln!(self.out, "{}", if self.rows == 0 { "[]" } else { "]" })?;
        }
        self.out.flush()
    }
}

fn replication(entry: &Entry) -> u16 {
    entry.layout.map_or(1, |layout| layout.replication)
}

fn permissions(entry: &Entry) -> String {
    let kind = match entry.kind {
        Kind::Directory => 'd',
        Kind::Symlink => 'l',
        Kind::File | Kind::Special | Kind::Misnamed => '-',
    };
    let bits = "rwxrwxrwx".chars().enumerate().map(|(index, letter)| match (entry.mode >> (8 - index) & 1, index) {
        (1, 8) if entry.mode & 0o1000 != 0 => 't',
        (0, 8) if entry.mode & 0o1000 != 0 => 'T',
        (1, _) => letter,
        _ => '-',
    });
    [kind].into_iter().chain(bits).chain([if entry.has_acl { '+' } else { ' ' }]).collect()
}
