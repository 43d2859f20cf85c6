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

    pub fn of_images(earlier: u64, later: u64) -> Option<Alarm> {
        let is_alarming = earlier.saturating_sub(later).saturating_mul(ALARMING_SHARE) > earlier;
        is_alarming
            .then(|| Alarm(format!("the image has shrunk from {earlier} to {later} bytes, so many files {ENDING}")))
    }

    pub fn of_a_table(table: &str, earlier: u64, later: u64) -> Alarm {
        Alarm(format!("the table {table} has shrunk from {earlier} to {later} bytes, so many cells {ENDING}"))
    }

    pub fn of_a_rollback(last: u64) -> Alarm {
        Alarm(format!(
            "the NameNode has another history now, as after a restore, and some of the edits up to {last} {ENDING}"
        ))
    }

    pub fn of_pin(reason: &str) -> Option<Alarm> {
        reason.ends_with(ENDING).then(|| Alarm(reason.into()))
    }

    pub fn alert(&self, point: impl Display) -> String {
        format!("{point} is now pinned, because {}; if that was meant, lift the pin with `howdah pin --remove`", self.0)
    }
}
