//! The bandwidth that all jobs share, by time of day.

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use jiff::Timestamp;
use jiff::civil::Time;
use jiff::tz::TimeZone;

pub struct Budget {
    /// Each holds until the next, round the clock. No rate is no limit.
    pub rates: BTreeMap<Time, Option<NonZeroU64>>,
    pub zone: TimeZone,
}

impl Budget {
    pub(crate) fn at(&self, now: Timestamp) -> Option<NonZeroU64> {
        let time = now.to_zoned_datetime(self.zone.clone()).time();
        *self.rates.range(..=time).next_back().or(self.rates.last_key_value())?.1
    }
}
