//! `${variable}` substitution, with the rules of Hadoop's `Configuration`.

use std::ops::Range;

use crate::identity::os_account;

/// Hadoop's own limit, which is also what ends a loop between two keys.
const MOST_ROUNDS: usize = 20;
const LONGEST_RESULT: usize = 16 << 20;

/// Returns `None` if the substitution does not come to an end.
///
/// As in Java, the first unbound variable stops the substitution and stays in the text, and a variable that names
/// itself leaves the whole text as it was.
pub(super) fn expand(
    raw: &str,
    property: impl Fn(&str) -> Option<String>,
    environment: impl Fn(&str) -> Option<String>,
) -> Option<String> {
    let mut text = raw.to_owned();
    for _ in 0..MOST_ROUNDS {
        let Some(span) = first_variable(&text) else { return Some(text) };
        let name = &text[span.start + "${".len()..span.end - "}".len()];
        let outside = match name.strip_prefix("env.") {
            Some(reference) => environment_value(reference, &environment),
            None => system_property(name, &environment),
        };
        let Some(value) = outside.or_else(|| property(name)) else { return Some(text) };
        if value.contains(&text[span.clone()]) {
            return Some(raw.to_owned());
        }
        if text.len() + value.len() > LONGEST_RESULT {
            return None;
        }
        text.replace_range(span, &value);
    }
    None
}

/// A name has no `$` or space in it, so of nested variables the innermost is found first.
fn first_variable(text: &str) -> Option<Range<usize>> {
    text.match_indices("${").find_map(|(start, opening)| {
        let rest = &text[start + opening.len()..];
        let length = rest.find(['}', '$', ' '])?;
        (length > 0 && rest[length..].starts_with('}')).then_some(start..start + opening.len() + length + 1)
    })
}

/// `X`, `X-default` (if unset) or `X:-default` (if unset or empty), as in a shell.
fn environment_value(reference: &str, environment: impl Fn(&str) -> Option<String>) -> Option<String> {
    let Some((name, default)) = reference.split_once('-') else { return environment(reference) };
    let value = match name.strip_suffix(':') {
        Some(name) => environment(name).filter(|value| !value.is_empty()),
        None => environment(name),
    };
    Some(value.unwrap_or_else(|| default.to_owned()))
}

/// The JVM's system properties that mean something without a JVM.
fn system_property(name: &str, environment: impl Fn(&str) -> Option<String>) -> Option<String> {
    match name {
        "user.name" => os_account(),
        "user.home" => environment("HOME"),
        "user.dir" => std::env::current_dir().ok()?.into_os_string().into_string().ok(),
        "java.io.tmpdir" => Some("/tmp".to_owned()),
        "file.separator" => Some("/".to_owned()),
        "path.separator" => Some(":".to_owned()),
        "hadoop.home.dir" => environment("HADOOP_HOME"),
        _ => None,
    }
}
