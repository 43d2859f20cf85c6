//! Says where a file cannot be read, and what may have been meant.

const LEAST_LIKENESS: f64 = 0.7;

/// The line itself is not quoted, since it may hold a secret.
pub fn explain(text: &str, error: &toml::de::Error) -> String {
    let before = error.span().and_then(|span| text.get(..span.start));
    let line = before.map(|before| format!("line {}: ", before.matches('\n').count() + 1)).unwrap_or_default();
    format!("{line}{}", unknown_key(error.message()).unwrap_or_else(|| error.message().trim().into()))
}

/// serde words it as "unknown field `typed`, expected one of `known`, `known`".
fn unknown_key(message: &str) -> Option<String> {
    let (typed, known) = message.strip_prefix("unknown field `")?.rsplit_once("`, expected ")?;
    let known = Vec::from_iter(known.split('`').skip(1).step_by(2).filter(|key| !key.contains('-')));
    let scores = known.iter().map(|key| (strsim::jaro_winkler(&typed.to_lowercase(), key), key));
    Some(match scores.filter(|(score, _)| *score >= LEAST_LIKENESS).max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((_, key)) => format!("unknown key {typed:?}; did you mean {key:?}?"),
        None => format!("unknown key {typed:?}; the keys here are {}", known.join(", ")),
    })
}
