//! Turns one file's bytes into an XML tree, within limits that no real configuration comes near.

use std::cell::{OnceCell, RefCell};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use roxmltree::{Document, Node, ParsingOptions};

use super::{ConfigError, Origin};
use crate::small_file;

const MOST_NODES: u32 = 1 << 20;
const MOST_EXTERNAL_ENTITIES: usize = 64;
/// The parser lets one reference expand up to 255 others, so the worst case is that many times larger.
const LARGEST_ENTITY_EXPANSION: usize = 2 << 20;

/// A file's text and that of the external entities that it declares.
pub(super) struct Source {
    file: Arc<Path>,
    text: String,
    line_starts: Vec<usize>,
    entities: [OnceCell<String>; MOST_EXTERNAL_ENTITIES],
}

impl Source {
    pub(super) fn read(file: &Path) -> Result<Source, ConfigError> {
        let text = read_text(file).map_err(|cause| ConfigError::Unreadable { file: file.to_owned(), cause })?;
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Ok(Source { file: file.into(), text, line_starts, entities: std::array::from_fn(|_| OnceCell::new()) })
    }

    /// The tree borrows from the resolver of entities, so it is lent to `visit` instead of returned.
    pub(super) fn parse(&self, visit: impl FnOnce(Node) -> Result<(), ConfigError>) -> Result<(), ConfigError> {
        self.check_entity_expansion().map_err(|problem| self.malformed(0, problem))?;
        let free_slots = RefCell::new(self.entities.iter());
        let resolver = move |_: Option<&str>, uri: &str| {
            let slot = free_slots.borrow_mut().next().ok_or("there are too many external entities")?;
            let path = local_path(uri).ok_or("only local files can be external entities")?;
            let text = read_text(&self.beside(&path)).map_err(|cause| format!("{uri}: {cause}"))?;
            let text = slot.get_or_init(|| text);
            self.check_entity_expansion()?;
            Ok(Some(text.as_str()))
        };
        let options = ParsingOptions { allow_dtd: true, nodes_limit: MOST_NODES, entity_resolver: Some(&resolver) };
        visit(Document::parse_with_options(&self.text, options).map_err(|error| self.not_xml(&error))?.root())
    }

    /// Resolves a path that is relative to this file.
    pub(super) fn beside(&self, path: &Path) -> PathBuf {
        self.file.parent().unwrap_or(&self.file).join(path)
    }

    pub(super) fn origin(&self, offset: usize) -> Origin {
        Origin { file: self.file.clone(), line: self.line_starts.partition_point(|&start| start <= offset) }
    }

    pub(super) fn malformed(&self, offset: usize, problem: impl Into<String>) -> ConfigError {
        ConfigError::Malformed { origin: self.origin(offset), problem: problem.into() }
    }

    fn not_xml(&self, error: &roxmltree::Error) -> ConfigError {
        use roxmltree::Error::{UnclosedRootNode, UnexpectedEndOfStream, UnknownEntityReference};
        let (line, cause) = match error {
            UnclosedRootNode | UnexpectedEndOfStream => (self.line_starts.len(), error.to_string()),
            // What follows a bare ampersand may be the rest of a password.
            UnknownEntityReference(_, at) => (at.row as usize, "unknown entity; a literal & is written &amp;".into()),
            _ => (error.pos().row as usize, error.to_string()),
        };
        let problem = format!("this is not well-formed XML ({cause}); correct the file");
        ConfigError::Malformed { origin: Origin { file: self.file.clone(), line }, problem }
    }

    /// The parser stops nested entities from multiplying, but not a large one that is used very often.
    fn check_entity_expansion(&self) -> Result<(), String> {
        if !self.text.contains("<!ENTITY") {
            return Ok(());
        }
        let external = || self.entities.iter().filter_map(OnceCell::get);
        let root_start = self.text.rfind("<configuration").filter(|&at| !self.text[at..].contains("<!ENTITY"));
        let largest = external().map(String::len).fold(root_start.unwrap_or(self.text.len()), usize::max);
        let references: usize = external().chain([&self.text]).map(|text| count_references(text)).sum();
        if largest.saturating_mul(references) > LARGEST_ENTITY_EXPANSION {
            return Err("its entities could expand to too much text; use xi:include or ${variables} instead".into());
        }
        Ok(())
    }
}

fn count_references(text: &str) -> usize {
    let is_built_in = |rest: &str| ["#", "amp;", "lt;", "gt;", "quot;", "apos;"].iter().any(|n| rest.starts_with(n));
    text.split('&').skip(1).filter(|rest| !is_built_in(rest)).count()
}

/// The path that a plain path or a `file:` URL names. Other URLs have none.
pub(super) fn local_path(href: &str) -> Option<PathBuf> {
    let Some(path) = href.strip_prefix("file:") else { return (!href.contains("://")).then(|| href.into()) };
    let path = path.strip_prefix("//localhost").unwrap_or(path);
    Some(percent_encoding::percent_decode_str(path).decode_utf8_lossy().into_owned().into())
}

fn read_text(file: &Path) -> io::Result<String> {
    // Opening a pipe would wait for ever.
    if !fs::metadata(file)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let bytes = small_file::read(file)?;
    decode(&bytes).ok_or_else(|| io::Error::other("its text is not in UTF-8, UTF-16 or a declared ISO-8859-1"))
}

fn decode(bytes: &[u8]) -> Option<String> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        char::decode_utf16(bytes.as_chunks().0.iter().copied().map(unit)).collect::<Result<String, _>>().ok()
    };
    match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ if declares_latin1(bytes) => Some(bytes.iter().copied().map(char::from).collect()),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => String::from_utf8(rest.to_vec()).ok(),
    }
}

fn declares_latin1(bytes: &[u8]) -> bool {
    let first_tag = bytes.split(|&byte| byte == b'>').next().unwrap_or_default();
    let first_tag = String::from_utf8_lossy(first_tag).to_ascii_lowercase().replace('\'', "\"");
    first_tag.starts_with("<?xml") && first_tag.contains("\"iso-8859-1\"")
}
