//! Bytes a second, as people type them.

use std::num::NonZeroU64;

use bytesize::ByteSize;
use copy::Bandwidth;

use crate::exit::invalid;
use crate::jobs::Job;

#[derive(clap::Args, Clone, Copy, Default)]
pub struct Rate {
    /// Transfer at most this much a second in all, such as 100MiB
    #[arg(long, value_name = "SIZE", value_parser = parse_rate)]
    bandwidth: Option<NonZeroU64>,
}

impl Rate {
    pub fn limit(self) -> Bandwidth {
        Bandwidth::new(self.bandwidth)
    }

    pub fn or_that_of(self, job: &Job) -> store::Result<Bandwidth> {
        Ok(Bandwidth::new(self.bandwidth.or(bandwidth_setting(job.bandwidth.as_deref())?)))
    }
}

/// A rate that clap has not read, such as a job's.
pub fn bandwidth_setting(text: Option<&str>) -> store::Result<Option<NonZeroU64>> {
    text.map(parse_rate).transpose().map_err(|cause| invalid(cause).at("bandwidth"))
}

pub fn parse_rate(text: &str) -> Result<NonZeroU64, &'static str> {
    let size = text.trim().trim_end_matches("/s");
    if ["Kb", "Mb", "Gb"].iter().any(|bits| size.ends_with(bits)) {
        return Err("that unit means bits, and the limit is in bytes; write 12.5MB for 100 megabits");
    }
    // DistCp takes a bare number for MiB, and others for bytes.
    let has_unit = size.ends_with(|last: char| last.is_ascii_alphabetic());
    let rate = size.parse::<ByteSize>().ok().filter(|_| has_unit).and_then(|size| NonZeroU64::new(size.as_u64()));
    rate.ok_or("write a number of bytes above zero with its unit, such as 100MiB or 1.5GB")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_needs_its_unit_and_takes_it_as_people_type_it() {
        for text in ["100MiB", "100mib", "100 MiB/s", "100Mi", " 104857600B "] {
            assert_eq!(parse_rate(text).unwrap().get(), 100 << 20, "{text}");
        }
        for text in ["100", "0MiB", "-1MiB", "fast", "100Mbit", "8Mb/s", ""] {
            assert!(parse_rate(text).is_err(), "{text}");
        }
    }
}
