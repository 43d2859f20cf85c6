//! Java regular expressions, each of which leaves out the URIs that it matches whole.

use std::sync::OnceLock;

use fancy_regex::Regex;
use serde::{Deserialize, Serialize};
use store::{Error, ErrorKind};

use crate::Arguments;
use crate::exit::{Code, Result, Stop};
use crate::file_systems::{FileSystems, Uri};

/// Java's names for classes of ASCII characters, and this library's.
const CLASSES: [(&str, &str); 13] = [
    ("Lower", "lower"),
    ("Upper", "upper"),
    ("ASCII", "ascii"),
    ("Alpha", "alpha"),
    ("Digit", "digit"),
    ("Alnum", "alnum"),
    ("Punct", "punct"),
    ("Graph", "graph"),
    ("Print", "print"),
    ("Blank", "blank"),
    ("Cntrl", "cntrl"),
    ("XDigit", "xdigit"),
    ("Space", "space"),
];

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(into = "Vec<String>", try_from = "Vec<String>")]
pub(crate) struct Filters {
    patterns: Vec<Regex>,
    /// A match that was too costly to finish. Its path is left alone, and the run fails.
    pub failure: OnceLock<Error>,
}

impl Filters {
    pub async fn load(arguments: &Arguments, systems: &FileSystems) -> Result<Filters> {
        let config = &systems.config;
        let file = arguments.value("filters").map(str::to_owned).or(config.get("distcp.filters.file")?);
        let class = config.get("distcp.filters.class")?;
        let lines = match (class.as_deref().and_then(|it| it.strip_prefix("org.apache.hadoop.tools.")), file) {
            (Some("RegexpInConfigurationFilter"), _) => Vec::from_iter(
                config.get("distcp.exclude-file-regex")?.map(|it| ("distcp.exclude-file-regex".into(), it)),
            ),
            _ if class.is_some() => {
                return Err(Code::Failed.because("distcp.filters.class names Java code; write patterns for -filters"));
            }
            (_, Some(file)) => read(systems, &file).await?,
            (_, None) => Vec::new(),
        };
        let compile = |(origin, line): (String, String)| {
            let bad =
                |error| Code::Failed.because(format_args!("{origin}: {line:?} is no regular expression: {error}"));
            // Alone first, or a stray bracket could close the group around it.
            Regex::new(&translate(&line)).and_then(|it| Regex::new(&format!(r"\A(?:{it})\z"))).map_err(bad)
        };
        Ok(Filters { patterns: lines.into_iter().map(compile).collect::<Result<_>>()?, ..Filters::default() })
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    pub fn leave_out(&self, uri: &Uri) -> bool {
        !self.is_empty() && self.match_text(&uri.text())
    }

    pub fn match_text(&self, text: &str) -> bool {
        self.patterns.iter().any(|pattern| {
            pattern.is_match(text).unwrap_or_else(|error| {
                let cause = format!("the filter {pattern} could not be matched ({error}); write a simpler one");
                self.failure.get_or_init(|| Error::new(ErrorKind::Other, cause).at(text.escape_debug()));
                true
            })
        })
    }
}

impl From<Filters> for Vec<String> {
    fn from(filters: Filters) -> Vec<String> {
        filters.patterns.iter().map(Regex::to_string).collect()
    }
}

impl TryFrom<Vec<String>> for Filters {
    type Error = String;

    fn try_from(translated: Vec<String>) -> std::result::Result<Filters, String> {
        let patterns = translated.iter().map(|pattern| Regex::new(pattern).map_err(|error| error.to_string()));
        Ok(Filters { patterns: patterns.collect::<std::result::Result<_, _>>()?, ..Filters::default() })
    }
}

/// Each pattern with where it stands.
async fn read(systems: &FileSystems, file: &str) -> Result<Vec<(String, String)>> {
    let local = std::path::absolute(file).unwrap_or_default();
    let uri =
        systems.uri(&if file.contains(":/") { file.to_owned() } else { format!("file://{}", local.display()) })?;
    let lines = systems.lines(&uri).await.map_err(|error| {
        let cause = format!(
            "refused: the filters cannot be read ({error}), and DistCp would have copied everything; correct the path, \
             or leave -filters out"
        );
        Stop::from(Error::new(ErrorKind::Refused, cause))
    })?;
    let unpadded = |line: &str| if line.trim_end().ends_with('\\') { line } else { line.trim() }.to_owned();
    Ok(lines.into_iter().map(|(number, line)| (format!("{file}, line {number}"), unpadded(&line))).collect())
}

/// Rewrites the escapes that mean something else to Java.
fn translate(java: &str) -> String {
    let (mut translated, mut rest) = (String::new(), java);
    while let Some((plain, escape)) = rest.split_once('\\') {
        let letter = escape.chars().next().unwrap_or_default();
        rest = escape.get(letter.len_utf8()..).unwrap_or_default();
        let class = |name: &str| format!("[[:{}{name}:]]", if letter.is_uppercase() { "^" } else { "" });
        let named = CLASSES.iter().find_map(|(java, own)| Some((own, rest.strip_prefix(&format!("{{{java}}}"))?)));
        translated += plain;
        translated += &match (letter, named) {
            ('Q', _) => {
                let (quoted, after) = rest.split_once(r"\E").unwrap_or((rest, ""));
                rest = after;
                fancy_regex::escape(quoted).into_owned()
            }
            ('p' | 'P', Some((name, after))) => {
                rest = after;
                class(name)
            }
            ('d' | 'D', _) => class("digit"),
            ('w' | 'W', _) => class("word"),
            ('s' | 'S', _) => class("space"),
            ('h', _) => class("blank"),
            ('<' | '>', _) => letter.into(),
            ('\0', _) => r"\".into(),
            _ => format!(r"\{letter}"),
        };
    }
    translated + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_mean_what_they_mean_to_java() {
        let matches =
            |java: &str, text: &str| Regex::new(&format!("^{}$", translate(java))).unwrap().is_match(text).unwrap();
        assert!(matches(r"\Qa.b(\E\d+", "a.b(12") && !matches(r"\Qa.b", "axb"));
        assert!(matches(r"[\w-]+\p{Alpha}\P{Digit}", "a-_bé") && !matches(r"\w", "é") && matches(r"\p{L}", "é"));
        assert!(matches(r"\<\\d\>\/\-\_", r"<\d>/-_") && matches(r"(?!tmp).*+", "a"));
        assert!(Regex::new(&translate(r"a\")).is_err());
    }
}
