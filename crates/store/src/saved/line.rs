//! One line of what `hadoop fs -ls -R` or `-lsr` prints, on either of its streams.

use jiff::civil::DateTime;

const TIME: &[u8; 16] = b"0000-00-00 00:00";
const LEVELS: [&str; 7] = ["TRACE", "DEBUG", "INFO", "WARN", "WARNING", "ERROR", "FATAL"];
const CHATTER: [&str; 7] = ["SLF4J", "log4j:", "Picked up ", "DEPRECATED", "Instead use ", "Warning:", "OpenJDK "];
const COMMANDS: [&str; 3] = ["hadoop fs ", "hadoop dfs ", "hdfs dfs "];
const STACK_TRACE: [&str; 5] = ["at ", "... ", "Caused by", "java.", "org.apache."];
const COMPLAINTS: [&str; 8] =
    ["ls:", "lsr:", "-ls:", "-lsr:", "could not get get listing", "Exception in thread", "Killed", "Bad connection"];

pub(super) enum Line<'a> {
    Entry(Fields<'a>),
    /// "Found 3 items", which Hadoop prints only without `-R`.
    Count,
    /// The shell could not list something: this directory, if it says which.
    Complaint(Option<&'a [u8]>),
    Log,
    StackTrace,
    Unknown,
}

pub(super) struct Fields<'a> {
    pub is_directory: bool,
    pub mode: u16,
    pub replication: u16,
    /// The owner and the group, as padded.
    pub accounts: &'a [u8],
    pub size: u64,
    pub time: DateTime,
    pub path: &'a [u8],
}

impl Line<'_> {
    pub fn parse(line: &[u8]) -> Result<Line<'_>, &'static str> {
        let line = line.trim_ascii_start();
        let is_rule = || line.iter().all(|byte| b"- ".contains(byte));
        let Some(mode) = line.first_chunk().and_then(mode_of).filter(|_| !is_rule()) else { return Ok(classify(line)) };
        let damaged = "this entry is cut short or altered; save the listing again, just as Hadoop prints it";
        let (columns, time, path) = split_at_time(&line[10..]).ok_or(damaged)?;
        let columns = columns.strip_prefix(b"+").unwrap_or(columns).trim_ascii();
        let (replication, rest) = split_first_word(columns);
        let (accounts, size) = split_last_word(rest);
        if matches!(size, [b'K' | b'M' | b'G' | b'T' | b'P' | b'E']) {
            return Err("its size is rounded, so files of different sizes could look equal; list again without -h");
        }
        Ok(Line::Entry(Fields {
            is_directory: line[0] == b'd',
            mode,
            replication: if replication == b"-" { 0 } else { number(replication).ok_or(damaged)? },
            accounts,
            size: number(size).ok_or(damaged)?,
            time,
            path,
        }))
    }
}

/// Either may be empty on an object store, and a group from Active Directory may have spaces.
pub(super) fn owner_and_group(accounts: &[u8]) -> [String; 2] {
    let (owner, mut group) = split_first_word(accounts);
    // `-e` adds a column.
    let (before, last) = split_last_word(group);
    if !before.is_empty() && (last == b"Replicated" || matches!(last, [b'A'..=b'Z', .., b'0'..=b'9', b'k'])) {
        group = before;
    }
    [owner, group].map(|name| String::from_utf8_lossy(name).into_owned())
}

/// Whether a line that is no entry still ends like one, as the remains of one would.
pub(super) fn ends_like_an_entry(line: &[u8]) -> bool {
    split_at_time(line).is_some_and(|(_, _, path)| path.contains(&b'/'))
}

fn mode_of(text: &[u8; 10]) -> Option<u16> {
    let mut mode = b"-d".contains(&text[0]).then_some(0)?;
    for (index, (&letter, &usual)) in text[1..].iter().zip(b"rwxrwxrwx").enumerate() {
        mode |= match letter {
            b'-' => 0,
            b't' if index == 8 => 0o1001,
            b'T' if index == 8 => 0o1000,
            _ => (letter == usual).then_some(0o400 >> index)?,
        };
    }
    Some(mode)
}

/// Splits at the first time, since a name may hold another.
fn split_at_time(text: &[u8]) -> Option<(&[u8], DateTime, &[u8])> {
    memchr::memchr_iter(b':', text).find_map(|colon| {
        let (before, rest) = text.split_at(colon.checked_sub(13)?);
        let (time, [b' ' | b'\t', path @ ..]) = rest.split_first_chunk::<16>()? else { return None };
        time.iter()
            .zip(TIME)
            .all(|(have, want)| have == want || *want == b'0' && have.is_ascii_digit())
            .then_some(())?;
        let two = |at: usize| ((time[at] - b'0') * 10 + (time[at + 1] - b'0')) as i8;
        let time = DateTime::new(number(&time[..4])?, two(5), two(8), two(11), two(14), 0, 0).ok()?;
        // Only a relative path can begin with a space.
        let path = Some(path.trim_ascii_start()).filter(|path| path.starts_with(b"/")).unwrap_or(path);
        (!path.is_empty()).then_some((before, time, path))
    })
}

fn split_first_word(text: &[u8]) -> (&[u8], &[u8]) {
    let (word, rest) = text.split_at(text.iter().position(u8::is_ascii_whitespace).unwrap_or(text.len()));
    (word, rest.trim_ascii_start())
}

fn split_last_word(text: &[u8]) -> (&[u8], &[u8]) {
    let (rest, word) = text.split_at(text.iter().rposition(u8::is_ascii_whitespace).map_or(0, |space| space + 1));
    (rest.trim_ascii_end(), word)
}

fn number<T: std::str::FromStr>(digits: &[u8]) -> Option<T> {
    str::from_utf8(digits).ok()?.parse().ok()
}

fn classify(line: &[u8]) -> Line<'_> {
    let text = String::from_utf8_lossy(line);
    let text = text.trim_end();
    let begins = |beginnings: &[&str]| beginnings.iter().any(|beginning| text.starts_with(beginning));
    let has_level =
        text.split([' ', '[', ']', ':']).filter(|word| !word.is_empty()).take(8).any(|it| LEVELS.contains(&it));
    if text.starts_with("Found ") && (text.ends_with(" items") || text.ends_with(" item")) {
        Line::Count
    } else if begins(&COMPLAINTS) && !text.starts_with("lsr: DEPRECATED") {
        let quoted = |after: &[u8], end: &[u8]| {
            let rest = &line[memchr::memmem::find(line, after)? + after.len()..];
            Some(&rest[..memchr::memmem::find(rest, end)?])
        };
        // Hadoop 1 gives the path first, and then an inode that is only a name.
        Line::Complaint(quoted(b"listing for '", b"' :").or_else(|| quoted(b"inode=\"", b"\":")))
    } else if has_level || begins(&CHATTER) || text.starts_with("lsr: ") || COMMANDS.iter().any(|it| text.contains(it))
    {
        Line::Log
    } else if begins(&STACK_TRACE) {
        Line::StackTrace
    } else {
        Line::Unknown
    }
}
