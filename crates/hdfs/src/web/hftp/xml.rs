//! The servlets' replies. Hadoop 1 writes XML that a strict parser would refuse, or read as other names.

use percent_encoding::percent_decode_str;
use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

use super::super::refusal::remote;
use crate::messages::{FileType, Permission};
use crate::{Error, FileStatus, Result};

pub(super) const MALFORMED: Error =
    Error::Unexpected("sent a reply that is cut short or malformed, as it does if a name has a control character");

#[derive(Default)]
pub(super) struct Element {
    name: String,
    attributes: Vec<(String, String)>,
}

pub(super) struct Listing {
    /// A directory itself comes before what is in it.
    pub entries: Vec<FileStatus>,
    pub refusal: Option<Error>,
    pub is_hadoop1: bool,
}

impl Element {
    /// Line breaks and tabs in a value are as they are in the name, so they are not normalized.
    fn new(start: &BytesStart) -> Option<Element> {
        let attributes = start.attributes().map(|attribute| {
            let attribute = attribute.ok()?;
            Some((attribute.key.0.to_owned(), unescape(&attribute.value).ok()?.into_owned()))
        });
        Some(Element { name: start.name().0.to_owned(), attributes: attributes.collect::<Option<_>>()? })
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.attributes.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    pub fn refusal(&self) -> Option<Error> {
        let part = |key| self.get(key).unwrap_or_default();
        self.name.ends_with("RemoteException").then(|| remote(part("class"), part("message")))
    }

    fn status(&self, is_encoded: bool) -> Option<FileStatus> {
        let name = self.get("path")?.rsplit('/').next()?;
        let number = |key| self.get(key).map_or(Some(0), |number| number.parse::<u64>().ok());
        let millis = |key| Some(jiff::Timestamp::strptime("%FT%T%z", self.get(key)?).ok()?.as_millisecond());
        let (file_type, length) = match self.name.as_str() {
            "file" => (FileType::File, self.get("size")?.parse().ok()?),
            "directory" => (FileType::Directory, 0),
            _ => return None,
        };
        Some(FileStatus {
            file_type: file_type as i32,
            name: if is_encoded { percent_decode_str(name).collect() } else { name.into() },
            length,
            permission: Permission { bits: mode(self.get("permission")?)? },
            owner: self.get("owner")?.into(),
            group: self.get("group")?.into(),
            modified_millis: millis("modified")?,
            accessed_millis: millis("accesstime").unwrap_or(0),
            replication: number("replication")? as u32,
            block_size: number("blocksize")?,
            ..FileStatus::default()
        })
    }
}

/// From text such as `drwxr-xr-t`.
fn mode(text: &str) -> Option<u32> {
    let rights = text.as_bytes().get(1..10)?;
    let bits = rights.iter().fold(0, |bits, right| bits << 1 | u32::from(!matches!(right, b'-' | b'T')));
    Some(bits | u32::from(matches!(rights[8], b't' | b'T')) << 9)
}

pub(super) fn listing(reply: &[u8]) -> Result<Listing> {
    let mut elements = elements(reply)?.into_iter();
    let top = elements.next().filter(|top| top.name == "listing").ok_or(MALFORMED)?;
    let is_hadoop1 = ["1.", "0.1", "0.20"].iter().any(|old| top.get("version").unwrap_or_default().starts_with(old));
    let mut listing = Listing { entries: Vec::new(), refusal: None, is_hadoop1 };
    let depth = |element: &Element| element.get("path").unwrap_or_default().trim_end_matches('/').matches('/').count();
    for element in elements {
        match element.refusal() {
            Some(refusal) => listing.refusal = Some(refusal),
            // Some releases show a backslash in a name as a slash.
            None if depth(&element) > depth(&top) + 1 => return Err(MALFORMED),
            None => listing.entries.push(element.status(!is_hadoop1).ok_or(MALFORMED)?),
        }
    }
    Ok(listing)
}

/// All of them, in order. A document that is not closed is an error.
pub(super) fn elements(reply: &[u8]) -> Result<Vec<Element>> {
    let text = decode(reply).ok_or(MALFORMED)?;
    let (mut reader, mut elements, mut depth) = (Reader::from_str(&text), Vec::new(), 0);
    loop {
        let event = reader.read_event().map_err(|_| MALFORMED)?;
        match &event {
            Event::Start(start) | Event::Empty(start) => elements.push(Element::new(start).ok_or(MALFORMED)?),
            Event::End(_) => depth -= 1,
            Event::Eof if depth == 0 && !elements.is_empty() => return Ok(elements),
            Event::Eof => return Err(MALFORMED),
            _ => {}
        }
        depth += i32::from(matches!(event, Event::Start(_)));
    }
}

/// Jetty 6 writes the two halves of a character such as an emoji one by one.
fn decode(mut bytes: &[u8]) -> Option<String> {
    let mut text = String::with_capacity(bytes.len());
    while let Some(valid) = bytes.utf8_chunks().next().map(|chunk| chunk.valid()) {
        text.push_str(valid);
        bytes = &bytes[valid.len()..];
        if !bytes.is_empty() {
            let &[0xed, a, b, 0xed, c, d] = bytes.split_off(..6)? else { return None };
            let half = |high: u8, low: u8| 0xd000 | u16::from(high & 0x3f) << 6 | u16::from(low & 0x3f);
            text.push_str(&String::from_utf16(&[half(a, b), half(c, d)]).ok()?);
        }
    }
    Some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reply(version: &str, name: &[u8]) -> Vec<u8> {
        let rest = r#"" modified="2020-01-02T03:04:05+0000" size="7" permission="-rw-r----T" owner="o" group="g"/>"#;
        let top = format!(r#"<?xml version="1.0"?><listing path="/d" version="{version}"><file path="/d/"#);
        [top.as_bytes(), name, rest.as_bytes(), b"</listing>"].concat()
    }

    #[test]
    fn names_are_read_as_each_release_writes_them() {
        let name = b"a\n%41&lt;\xed\xa0\xbd\xed\xb8\x80";
        for (version, read) in [("1.2.1", "a\n%41<😀"), ("2.7.3", "a\nA<😀")] {
            let file = listing(&reply(version, name)).unwrap().entries.remove(0);
            assert_eq!((&file.name[..], file.mode(), file.length), (read.as_bytes(), 0o1640, 7));
            assert_eq!(file.modified_millis, 1_577_934_245_000);
        }
    }

    #[test]
    fn a_listing_that_is_cut_anywhere_is_an_error() {
        let whole = reply("1.2.1", b"a");
        assert!((0..whole.len()).all(|length| listing(&whole[..length]).is_err()));
    }
}
