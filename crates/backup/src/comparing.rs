//! When a backup looks at the whole tree though it has a diff, which shows neither a new time alone nor new bytes at an
//! old length.

use std::time::Duration;

/// Listing a tree of this many files costs no more than a diff does.
const FEW_FILES: u64 = 1000;

pub(crate) const DUE: &str = "that is due";

/// The point that the diff starts from.
#[derive(Clone, Copy)]
pub(crate) struct Base {
    pub has_other_exclusions: bool,
    pub may_have_grown: bool,
    pub files: u64,
    /// Since the whole tree was last looked at. A clock that was set back makes it negative.
    pub millis_since: i64,
}

impl Base {
    pub fn reason_to_compare(self, every: Option<Duration>) -> Option<&'static str> {
        let since = u64::try_from(self.millis_since).map_or(Duration::MAX, Duration::from_millis);
        let reasons = [
            (self.has_other_exclusions, "the exclusions have changed"),
            (self.may_have_grown, "files may have been open in the base"),
            (every.is_some() && self.files <= FEW_FILES, "they are small"),
            (every.is_some_and(|every| since >= every), DUE),
        ];
        reasons.into_iter().find_map(|(applies, reason)| applies.then_some(reason))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn size_and_age_count_only_where_comparing_is_asked_for() {
        let base = Base { has_other_exclusions: false, may_have_grown: false, files: 1001, millis_since: 999 };
        for (base, reason, always) in [
            (base, None, false),
            (Base { has_other_exclusions: true, ..base }, Some("the exclusions have changed"), true),
            (Base { may_have_grown: true, ..base }, Some("files may have been open in the base"), true),
            (Base { files: 1000, ..base }, Some("they are small"), false),
            (Base { millis_since: 1000, ..base }, Some(DUE), false),
            (Base { millis_since: -1, ..base }, Some(DUE), false),
        ] {
            assert_eq!(base.reason_to_compare(Some(Duration::from_secs(1))), reason);
            assert_eq!(base.reason_to_compare(None), reason.filter(|_| always));
        }
    }
}
