//! Reads a text file as people save it: in UTF-8, or UTF-16 with a byte order mark, and with any line ends.

use std::io::{BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::{Error, ErrorKind, Result};

/// HDFS's own limit on a path is 8,000 characters.
const LONGEST_LINE: usize = 32 << 10;

/// Hands over each line that is not blank, and adds its number to what `take` says against it.
/// Returns whether the last such line had a line end.
pub fn read_lines(text: impl Read, mut take: impl FnMut(&[u8]) -> Result<(), String>) -> Result<bool> {
    let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(text);
    let (mut text, mut chunk, mut is_ended) = (BufReader::with_capacity(64 << 10, decoded), Vec::new(), true);
    for number in 1u64.. {
        let invalid = |cause: &str| Error::new(ErrorKind::Invalid, format!("line {number}: {cause}"));
        chunk.clear();
        match text.by_ref().take(LONGEST_LINE as u64).read_until(b'\n', &mut chunk) {
            Ok(0) => break,
            Ok(LONGEST_LINE) => return Err(invalid("it is over 32 KiB long; write one path a line")),
            Ok(_) => {}
            Err(error) => return Err(Error::new(ErrorKind::Invalid, error)),
        }
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\r', b'\n', &chunk).chain([chunk.len()]) {
            // Files that are joined bring their marks along.
            let line = &chunk[start..end];
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
            start = end + 1;
            if line.trim_ascii().is_empty() {
                continue;
            }
            if memchr::memchr(0, line).is_some() {
                return Err(invalid("it has a NUL in it; write one path a line, and save the file as plain UTF-8"));
            }
            is_ended = end < chunk.len();
            take(line).map_err(|cause| invalid(&cause))?;
        }
    }
    Ok(is_ended)
}
