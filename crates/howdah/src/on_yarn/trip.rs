//! What a command has to tell in order to run on YARN.

use std::ffi::OsString;
use std::path::PathBuf;

use hadoop::{Config, Identity};
use store::{Credentials, Result};

use super::placement::Berths;
use crate::exit::invalid;
use crate::jobs::Named;
use crate::side::Side;

pub struct Trip {
    pub title: String,
    pub berths: Berths,
    /// The source's and the target's.
    pub legs: [Leg; 2],
    /// The master's command line.
    pub words: Vec<OsString>,
    pub jobs_file: Option<PathBuf>,
    /// What `--files-from` names.
    pub list: Option<Vec<u8>>,
    pub itinerary: Option<distcp::Itinerary>,
}

/// One side of a command.
#[derive(Clone)]
pub struct Leg {
    pub urls: Vec<String>,
    pub config: Config,
    /// A side with only cloud stores needs none.
    pub identity: Result<Identity>,
    /// Its files of keys, and of HBase's settings.
    pub side: Side,
}

impl Trip {
    pub fn new(command: &str, berths: Berths, legs: [Leg; 2]) -> Trip {
        let [from, to] = legs.each_ref().map(|leg| leg.urls.join(", "));
        let (title, words) = (format!("howdah {command} {from} to {to}"), std::env::args_os().collect());
        Trip { title, berths, legs, words, jobs_file: None, list: None, itinerary: None }
    }
}

impl Leg {
    pub fn new(urls: &[String], side: Side) -> Result<Leg> {
        for url in urls {
            store::refuse_secret(url)?;
            let scheme = url.split_once(':').map(|(scheme, _)| scheme).filter(|scheme| !scheme.contains('/'));
            if scheme.is_none_or(|scheme| scheme.eq_ignore_ascii_case("file")) {
                return Err(invalid("it is on this host, which YARN's containers cannot reach; use --on here").at(url));
            }
        }
        let config = side.config()?;
        Ok(Leg { urls: urls.into(), identity: side.identity(&config).map_err(Into::into), config, side })
    }

    /// Those that are file systems.
    pub fn stores(&self) -> impl Iterator<Item = &String> {
        self.urls.iter().filter(|url| !hbase::Location::is_meant_by(url) && !backup::namenode::is_a_url(url))
    }

    pub fn is_of_hbase(&self) -> bool {
        self.urls.iter().any(|url| hbase::Location::is_meant_by(url))
    }
}

impl Credentials for Leg {
    fn config(&self) -> Result<Config, hadoop::ConfigError> {
        Ok(self.config.clone())
    }

    fn identity(&self, config: &Config) -> Result<Identity, hadoop::ConfigError> {
        self.identity.clone().or_else(|_| self.side.identity(config))
    }
}

impl Named {
    /// The options of `side` come before the settings of the cluster that the URLs name.
    pub fn leg(&self, urls: &[String], side: &Side) -> Result<Leg> {
        let mut side = self.side_for(urls.first().map_or("", String::as_str), side);
        side.key_file = side.key_file.or(self.job.key_file.clone());
        Leg::new(urls, side)
    }

    pub fn trip(&self, command: &str, berths: Berths, urls: [&[String]; 2], sides: &[Side; 2]) -> Result<Trip> {
        let legs = [self.leg(urls[0], &sides[0])?, self.leg(urls[1], &sides[1])?];
        Ok(Trip { jobs_file: self.file.clone(), ..Trip::new(command, berths, legs) })
    }

    /// For a run of the job itself. Nothing if it runs here.
    pub fn trip_of_a_run(&self, placement: &super::Placement, sides: &[Side; 2]) -> Result<Option<Trip>> {
        let (Some(berths), Some(source)) = (self.berths(placement)?, &self.job.source) else { return Ok(None) };
        let command = if self.job.archive.is_some() { "hbase export" } else { "backup" };
        self.trip(command, berths, [source.urls(), std::slice::from_ref(&self.job.target)], sides).map(Some)
    }

    pub fn berths(&self, placement: &super::Placement) -> Result<Option<Berths>> {
        let berths = placement.or_that_of(&self.job).berths()?;
        if berths.is_some() && (self.job.before.is_some() || self.job.after.is_some()) {
            return Err(invalid("`before` and `after` are commands for this host, so the job cannot run on YARN"));
        }
        Ok(berths)
    }
}
