//! Applications and containers, named as YARN's own tools name them.

use std::fmt;
use std::str::FromStr;

use crate::messages::{ApplicationId, ContainerId};

/// Above these, a container's number has the count of the ResourceManager's restarts.
const NUMBER_BITS: u32 = 40;

impl fmt::Display for ApplicationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "application_{}_{:04}", self.cluster_time, self.number)
    }
}

impl FromStr for ApplicationId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<ApplicationId, &'static str> {
        let read = || {
            let (time, number) = text.trim().strip_prefix("application_")?.split_once('_')?;
            Some(ApplicationId { number: number.parse().ok()?, cluster_time: time.parse().ok()? })
        };
        read().ok_or("write it as it was printed, such as application_1767225600000_0042")
    }
}

impl fmt::Display for ContainerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (epoch, number) = (self.number >> NUMBER_BITS, self.number & ((1 << NUMBER_BITS) - 1));
        let (ApplicationId { number: application, cluster_time }, attempt) =
            (&self.attempt.application, self.attempt.number);
        let epoch = if epoch > 0 { format!("e{epoch:02}_") } else { String::new() };
        write!(f, "container_{epoch}{cluster_time}_{application:04}_{attempt:02}_{number:06}")
    }
}
