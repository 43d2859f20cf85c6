//! When a backup finds so much gone that the point before it is pinned.

use std::fmt::Display;

use copy::Amount;

/// More than one part in this many may be a mistake, or ransomware.
const ALARMING_SHARE: u64 = 5;
const ENDING: &str = "were deleted or overwritten";

/// It holds the reason for the pin.
pub(crate) struct Alarm(pub String);

impl Alarm {
    pub fn at(lost: Amount, of: Amount) -> Option<Alarm> {
        let is_alarming =
            lost.files * ALARMING_SHARE > of.files || lost.bytes.saturating_mul(ALARMING_SHARE) > of.bytes;
        is_alarming.then(|| {
            Alarm(format!(
                "{} of its {} files, and {} of its {} bytes, {ENDING}",
                lost.files, of.files, lost.bytes, of.bytes
            ))
        })
    }

    pub fn of_pin(reason: &str) -> Option<Alarm> {
        reason.ends_with(ENDING).then(|| Alarm(reason.into()))
    }

    pub fn alert(&self, point: impl Display) -> String {
        format!("{point} is now pinned, because {}; if that was meant, lift the pin with `howdah pin --remove`", self.0)
    }
}
