//! The cluster behind an `hbase://` URL, with its file system.

use std::sync::Arc;

use backup::tables::{self, Site};
use store::{Credentials, Result};

use crate::jobs::{Job, Named};
use crate::side::Side;

impl Named {
    pub fn site(&self, url: &str, side: &Side) -> Result<Site> {
        let (live, side) = (self.table(tables::locate(url)?, side)?, self.side_for(url, side));
        let config = hbase::configure(side.config()?, side.conf.as_deref())?;
        Site::new(live, &config, Arc::new(move |url: &str| side.resolve(url.as_ref())))
    }
}

impl Job {
    /// Its source, if that is a table or a namespace that it backs up, and does not archive.
    pub fn tables(&self) -> Option<&str> {
        self.source.as_ref()?.tables().filter(|_| self.archive.is_none())
    }
}
