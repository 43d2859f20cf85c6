//! A table on a running cluster.

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use hbase::{Cells, Location, Scan, Schema, Sight, Table};
use store::{Error, ErrorKind, Result};

use crate::run::workers;
use crate::{Grid, Span};

/// With small replies.
fn sampling(schema: &Schema, span: Span) -> Scan {
    let mut scan = Scan::raw(schema, span);
    scan.reply_size = 64 << 10;
    scan
}

#[derive(Clone)]
pub struct Live {
    pub table: Table,
    pub location: Location,
}

impl Live {
    pub fn failed(&self, error: hbase::Error) -> Error {
        let (kind, advice) = match &error {
            hbase::Error::NoTable(_) | hbase::Error::Disabled(_) | hbase::Error::Invalid(_) => (ErrorKind::Invalid, ""),
            hbase::Error::Login { .. } | hbase::Error::Unavailable(_) => (ErrorKind::Unreachable, ""),
            _ if error.is_passing() => (ErrorKind::Unavailable, "; see the server's log, and run again"),
            _ if error.to_string().contains("reserved type tag") => {
                (ErrorKind::Denied, "; only a superuser may import cells that have labels or ACLs")
            }
            _ if error.is("AccessDeniedException") => {
                (ErrorKind::Denied, "; an export takes R and C, and an import W and C")
            }
            _ => (ErrorKind::Other, ""),
        };
        Error::new(kind, format_args!("{error}{advice}")).at(&self.location)
    }

    pub(crate) fn error(&self, kind: ErrorKind, cause: impl std::fmt::Display) -> Error {
        Error::new(kind, cause).at(&self.location)
    }

    pub(crate) async fn schema(&self) -> Result<Option<Schema>> {
        self.table.client.schema(&self.table.name).await.map_err(|it| self.failed(it))
    }

    /// Fails unless this user can read all of the table.
    pub async fn readable_schema(&self, takes_what_is_visible: bool) -> Result<Schema> {
        let missing = || self.failed(hbase::Error::NoTable(self.table.name.clone()));
        let schema = self.schema().await?.ok_or_else(missing)?;
        let by_labels = "refused: this cluster has visibility labels, and HBase leaves out in silence the cells that a user \
                         lacks them for; run as a superuser, or as one with all labels, and add --visible-only";
        match self.table.sight(&schema).await.map_err(|it| self.failed(it))? {
            Sight::ByLabels if !takes_what_is_visible => Err(self.error(ErrorKind::Refused, by_labels)),
            Sight::Whole | Sight::ByLabels => Ok(schema),
            Sight::Lacks(family) => {
                let cause = format!("this user may not read all of the family {family}; grant them R on the table");
                Err(self.error(ErrorKind::Denied, cause))
            }
        }
    }

    pub async fn has_cells(&self, schema: &Schema, span: Span) -> Result<bool> {
        let mut scanner = self.table.scan(Default::default(), sampling(schema, span));
        scanner.next().await.map(|cells| cells.is_some()).map_err(|it| self.failed(it))
    }

    /// Several regions are read at once. Each gets a `sieve` of its own, which sees its cells in order.
    pub(crate) async fn cells<S>(
        &self,
        scan: Scan,
        sieve: impl Fn() -> S + Send + Sync,
    ) -> Result<impl Stream<Item = Result<Cells>> + Send>
    where
        S: FnMut(Cells) -> Cells + Send + 'static,
    {
        let ranges = self.table.ranges().await.map_err(|it| self.failed(it))?;
        let lanes = stream::iter(ranges).map(move |rows| {
            let scanner = self.table.scan(rows, scan.clone());
            let blocks =
                stream::try_unfold(scanner, |mut it| async move { Ok(it.next().await?.map(|cells| (cells, it))) });
            blocks.map_ok(sieve()).boxed()
        });
        Ok(lanes.flatten_unordered(workers().max(4)).map_err(|it| self.failed(it)))
    }

    /// The beginning of the earliest chunk that has a cell within `span`.
    pub(crate) async fn first_used(&self, schema: &Schema, grid: &Grid, span: Span) -> Result<Option<i64>> {
        let (mut scanner, mut first) = (self.table.scan(Default::default(), sampling(schema, span.clone())), None);
        while first.is_none_or(|first| first > span.start)
            && let Some(cells) = scanner.next().await.map_err(|it| self.failed(it))?
        {
            first = cells.iter().map(|cell| cell.timestamp).min().map(|oldest| grid.floor(oldest));
            scanner.narrow(span.start..first.unwrap_or(span.end));
        }
        Ok(first)
    }
}
