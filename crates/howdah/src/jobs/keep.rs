//! The rules of retention, as options and as a job's settings.

use std::num::NonZeroU32;

use backup::retention::{Policy, Retention};
use backup::when;
use schemars::JsonSchema;
use serde::Deserialize;
use store::Result;

use super::Job;
use crate::exit::invalid;

#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Keep {
    /// The newest N
    last: Option<NonZeroU32>,
    /// The last of each of N hours
    hourly: Option<NonZeroU32>,
    /// The last of each of N days
    daily: Option<NonZeroU32>,
    /// The last of each of N weeks
    weekly: Option<NonZeroU32>,
    /// The last of each of N months
    monthly: Option<NonZeroU32>,
    /// The last of each of N years
    yearly: Option<NonZeroU32>,
    /// All that are this near to the newest
    within: Option<String>,
}

/// Declares the options for one side.
macro_rules! keep {
    ($name:ident, $prefix:literal, $what:literal, $($period:ident $each:literal),*) => {
        #[derive(clap::Args, Default)]
        struct $name {
            #[arg(long = concat!($prefix, "-last"), id = concat!($prefix, "-last"), value_name = "N")]
            #[arg(help = concat!("Keep the newest N ", $what))]
            last: Option<NonZeroU32>,
            $(
                #[arg(long = concat!($prefix, "-", stringify!($period)), id = concat!($prefix, "-", stringify!($period)))]
                #[arg(value_name = "N", help = concat!("Keep the last of each of N ", $each))]
                $period: Option<NonZeroU32>,
            )*
            #[arg(long = concat!($prefix, "-within"), id = concat!($prefix, "-within"), value_name = "TIME")]
            #[arg(help = "Keep all that are this near to the newest, such as 36h or 30d")]
            within: Option<String>,
        }

        impl $name {
            fn rules(&self) -> Keep {
                Keep { last: self.last, $($period: self.$period,)* within: self.within.clone() }
            }
        }
    };
    ($name:ident, $prefix:literal, $what:literal) => {
        keep!($name, $prefix, $what, hourly "hours", daily "days", weekly "weeks", monthly "months", yearly "years");
    };
}

keep!(KeepPoints, "keep", "points");
keep!(KeepSource, "source-keep", "of the source's snapshots. With no such rule, they follow --keep-*");

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Retention")]
pub struct KeepOptions {
    #[command(flatten)]
    points: KeepPoints,
    #[command(flatten)]
    source: KeepSource,
}

impl KeepOptions {
    /// Any option for a side takes the place of all the job's rules for it.
    pub fn retention(&self, job: &Job) -> Result<Retention> {
        let points = self.points.rules().or(job.keep.clone());
        let source_snapshots = self.source.rules().or(job.source_keep.clone()).or(points.clone()).policy()?;
        Ok(Retention { points: points.policy()?, source_snapshots, zone: super::zone(job.zone.as_ref())? })
    }
}

impl Keep {
    fn or(self, other: Keep) -> Keep {
        if self == Keep::default() { other } else { self }
    }

    fn policy(self) -> Result<Policy> {
        let Keep { last, hourly, daily, weekly, monthly, yearly, within } = self;
        let within = within.map(|text| when::length(&text).map_err(invalid)).transpose()?;
        Ok(Policy { last, hourly, daily, weekly, monthly, yearly, within })
    }
}
