//! Makes names that every store can hold out of bytes that a sender chose.

use std::fmt::Write;

/// Each of `also`, a colon, a control character and a byte that is not UTF-8 becomes `%XX`. What is then too long is cut,
/// and ends in a hash of the whole.
pub fn escaped(bytes: &[u8], also: &[char], longest: usize) -> String {
    let mut name = String::new();
    let escape = |name: &mut String, bytes: &[u8]| bytes.iter().for_each(|byte| _ = write!(name, "%{byte:02X}"));
    for chunk in bytes[..bytes.len().min(longest + 1)].utf8_chunks() {
        for letter in chunk.valid().chars() {
            // XML, in which S3 lists, cannot hold the last two.
            match letter.is_control() || also.contains(&letter) || matches!(letter, ':' | '\u{fffe}' | '\u{ffff}') {
                true => escape(&mut name, letter.encode_utf8(&mut [0; 4]).as_bytes()),
                false => name.push(letter),
            }
        }
        escape(&mut name, chunk.invalid());
    }
    if name.len() > longest {
        name.truncate(name.floor_char_boundary(longest - 9));
        let _ = write!(name, "~{:08x}", crc_fast::crc32_iscsi(bytes));
    }
    name
}

/// With the tag before its extensions, and no longer than a name may be.
pub fn tagged(name: &str, tag: &str) -> String {
    let (stem, extensions) = name.split_at(name.find('.').unwrap_or(name.len()));
    let extensions = &extensions[extensions.ceil_char_boundary(extensions.len().saturating_sub(100))..];
    format!("{}-{tag}{extensions}", &stem[..stem.floor_char_boundary(254 - tag.len() - extensions.len())])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_bytes_are_escaped_and_long_names_stay_apart() {
        assert_eq!(escaped("é 12:00\n/".as_bytes(), &['/'], 255), "é 12%3A00%0A%2F");
        assert_eq!(escaped(b"\xff", &[], 255), "%FF");
        let [a, b] = ["a", "b"].map(|last| escaped(("é".repeat(500) + last).as_bytes(), &[], 100));
        assert!(a != b && a.len() <= 100, "{a}");
    }

    #[test]
    fn a_tag_keeps_the_extensions_and_the_limit() {
        assert_eq!(tagged("a.csv.gz", "1"), "a-1.csv.gz");
        assert_eq!(tagged(&format!("{}.gz", "x".repeat(252)), "12345").len(), 255);
    }
}
