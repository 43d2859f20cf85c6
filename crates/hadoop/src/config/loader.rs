//! Collects properties from XML files: includes, overrides and `final`.
//!
//! Like Hadoop, it goes by elements' local names alone and looks through elements that it does not know.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use roxmltree::Node;

use super::document::{Source, local_path};
use super::{ConfigError, Property, current_name, trim};

/// Of elements, counted through includes.
const DEEPEST_NESTING: usize = 64;
/// Files that each include the next twice would take exponential time without forming a cycle.
const MOST_FILES: usize = 256;

pub(super) struct Loader<'a> {
    dir: &'a Path,
    properties: BTreeMap<String, Property>,
    finals: HashSet<String>,
    open_files: Vec<PathBuf>,
    files_read: usize,
    depth: usize,
}

impl<'a> Loader<'a> {
    pub(super) fn new(dir: &'a Path, properties: BTreeMap<String, Property>) -> Loader<'a> {
        let finals = properties.iter().filter(|(_, it)| it.is_final).map(|(key, _)| key.clone()).collect();
        Loader { dir, properties, finals, open_files: vec![], files_read: 0, depth: 0 }
    }

    pub(super) fn into_properties(self) -> BTreeMap<String, Property> {
        self.properties
    }

    pub(super) fn load_if_present(&mut self, file: &Path) -> Result<(), ConfigError> {
        real_path(file)?.map_or(Ok(()), |real| self.load(file, real))
    }

    fn load(&mut self, file: &Path, real: PathBuf) -> Result<(), ConfigError> {
        let source = Source::read(file)?;
        self.files_read += 1;
        self.open_files.push(real);
        source.parse(|root| self.visit_children(&source, root))?;
        self.open_files.pop();
        Ok(())
    }

    fn visit_children(&mut self, source: &Source, parent: Node) -> Result<(), ConfigError> {
        if self.depth == DEEPEST_NESTING {
            return Err(source.malformed(parent.range().start, "elements and includes nest too deeply; flatten them"));
        }
        self.depth += 1;
        for element in parent.children().filter(Node::is_element) {
            if element.tag_name().name() == "include" {
                self.include(source, element)?;
                continue;
            }
            self.visit_children(source, element)?;
            if element.tag_name().name() == "property" {
                self.define(source, element);
            }
        }
        self.depth -= 1;
        Ok(())
    }

    fn define(&mut self, source: &Source, property: Node) {
        let Some(name) = field(property, "name") else { return };
        let key = current_name(trim(&name));
        if self.finals.contains(key) {
            return;
        }
        let is_final = field(property, "final").as_deref() == Some("true");
        if let Some(raw) = field(property, "value") {
            let origin = Some(source.origin(property.range().start));
            self.properties.insert(key.to_owned(), Property { raw, origin, is_final });
        }
        if is_final {
            self.finals.insert(key.to_owned());
        }
    }

    fn include(&mut self, source: &Source, include: Node) -> Result<(), ConfigError> {
        let Some(href) = include.attribute("href") else { return Ok(()) };
        let refuse = |problem: String| Err(source.malformed(include.range().start, problem));
        let Some(path) = local_path(href) else {
            return refuse("only local files can be included; copy this one into the directory".into());
        };
        // Hadoop looks on its class path first, and the configuration directory heads that.
        for file in [self.dir.join(&path), source.beside(&path)] {
            let Some(real) = real_path(&file)? else { continue };
            if self.open_files.contains(&real) {
                return refuse(format!("{href} ends up including itself; remove one include of the cycle"));
            }
            if self.files_read >= MOST_FILES {
                return refuse(format!("more than {MOST_FILES} files are included; merge some"));
            }
            return self.load(&file, real);
        }
        match include.children().find(|child| child.tag_name().name() == "fallback") {
            Some(fallback) => self.visit_children(source, fallback),
            None => refuse(format!("the included file {href} does not exist; create it, or add an xi:fallback")),
        }
    }
}

/// A child element overrides the attribute of its name, unless it is empty: `<value/>` sets nothing.
fn field(property: Node, name: &str) -> Option<String> {
    let text_of = |element: Node| -> String {
        element.descendants().filter(Node::is_text).filter_map(|node| node.text()).collect()
    };
    let elements = property.children().filter(|child| child.tag_name().name() == name);
    elements.map(text_of).rfind(|text| !text.is_empty()).or_else(|| property.attribute(name).map(str::to_owned))
}

/// `None` if there is no such file. One that may exist but cannot be reached is an error.
fn real_path(file: &Path) -> Result<Option<PathBuf>, ConfigError> {
    match file.canonicalize() {
        Ok(real) => Ok(Some(real)),
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(ConfigError::Unreadable { file: file.to_owned(), cause }),
    }
}
