//! Catches a pattern that was typed as a full path. It would match nothing, and so protect nothing from `--delete`.

use store::Result;

use crate::exit::invalid;

/// `tops` are the ways of writing the source's and the target's own paths.
pub fn check_relative<'a>(patterns: impl Iterator<Item = &'a String>, tops: &[String]) -> Result<()> {
    let tops = tops
        .iter()
        .map(|top| top.trim_start_matches("./").trim_end_matches('/'))
        .filter(|top| !["", "."].contains(top));
    for pattern in patterns {
        if let Some((top, below)) =
            tops.clone().find_map(|top| Some((top, pattern.strip_prefix(top)?.strip_prefix('/')?)))
        {
            let cause = format!(
                "the pattern {pattern:?} begins with {top}, but patterns start inside it; write './{below}', or './{}' \
                 if that name is really there twice",
                pattern.trim_start_matches('/')
            );
            return Err(invalid(cause));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_pattern_that_repeats_a_top_is_refused() {
        let tops = ["/data", "./backup/", "/", "."].map(String::from);
        let is_taken = |pattern: &str| check_relative([pattern.to_owned()].iter(), &tops).is_ok();
        assert!(!is_taken("/data/tmp") && !is_taken("backup/*.log"));
        assert!(is_taken("/tmp") && is_taken("./data/tmp") && is_taken("/database/x") && is_taken("backup"));
    }
}
