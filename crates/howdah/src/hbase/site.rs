//! The table behind an `hbase://` URL, and its cluster with its file system.

use std::sync::Arc;

use backup::tables::{self, Site};
use hbase::{Client, Location};
use hbase_archive::Live;
use store::{Credentials, Error, Result};

use crate::jobs::Named;
use crate::side::Side;

impl Named {
    /// The name of a cluster in the file stands for the ZooKeeper hosts in its configuration.
    pub fn table(&self, location: Location, side: &Side) -> Result<Live> {
        let (cluster, side) = (self.cluster_of(&location.to_string()), self.side_for(&location.to_string(), side));
        let config = hbase::configure(side.config()?, side.conf.as_deref())?;
        let has_hosts = side.has_hbase_site();
        let is_a_name = has_hosts && cluster.is_some_and(|(name, _)| name.eq_ignore_ascii_case(&location.quorum));
        let dialed =
            Location { quorum: if is_a_name { String::new() } else { location.quorum.clone() }, ..location.clone() };
        let client =
            Client::new(&dialed, &config, side.identity(&config)?).map_err(|it| Error::from(it).at(&location))?;
        Ok(Live { table: client.table(location.table.clone()), location })
    }

    pub fn site(&self, url: &str, side: &Side) -> Result<Site> {
        let (live, side) = (self.table(tables::locate(url)?, side)?, self.side_for(url, side));
        let config = hbase::configure(side.config()?, side.conf.as_deref())?;
        Site::new(live, &config, Arc::new(move |url: &str| side.resolve(url.as_ref())))
    }
}
