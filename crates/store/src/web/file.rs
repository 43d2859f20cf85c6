//! A file that is read over HTTP.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt};
use hdfs::web::{Coverage, WebFile};

use crate::hdfs::translate;
use crate::{Error, ErrorKind, File, Pieces, Result};

pub(crate) struct HttpFile {
    pub file: Arc<WebFile>,
    pub url: String,
}

impl HttpFile {
    fn pieces(&self, range: Range<u64>, coverage: Coverage) -> Pieces {
        let url = self.url.clone();
        self.file.read(range, coverage).map_err(move |error| translate(error, url.clone())).boxed()
    }
}

#[async_trait]
impl File for HttpFile {
    fn length(&self) -> u64 {
        self.file.length()
    }

    fn is_open(&self) -> bool {
        self.file.is_under_construction()
    }

    fn grows_unseen(&self) -> bool {
        self.is_open()
    }

    fn read(&self, range: Range<u64>) -> Pieces {
        self.pieces(range, Coverage::Alone)
    }

    fn read_part(&self, range: Range<u64>) -> Pieces {
        self.pieces(range, Coverage::Part)
    }

    fn is_sequential(&self) -> bool {
        self.file.is_sequential()
    }

    async fn append(&self, _pieces: Pieces, _length: u64) -> Result<()> {
        Err(Error::new(ErrorKind::Unsupported, "a file cannot be added to over HTTP").at(&self.url))
    }
}
