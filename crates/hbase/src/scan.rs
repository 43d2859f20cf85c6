//! Scans that lose and repeat no cell, whatever happens to their regions.
//!
//! A call is never repeated, because the server may have moved on. After any failure the region is looked up again, and
//! a new scanner begins at the row of the last cell that was given out.

use std::ops::Range;

use hadoop::Address;

use crate::messages::{self, Pair, ScanRequest, ScanResponse, TimeRange};
use crate::regions::{Region, Regions, position_of};
use crate::{Cell, Cells, Client, Error, Result, Rows, Schema, Service, Table};

const ALL: u32 = i32::MAX as u32;
const MOB_CELLS_IN_A_RESULT: u32 = 4;
const MOST_MOB_RESULTS: u64 = 16;

/// The block cache is left alone, and only primary replicas are read.
#[derive(Clone)]
pub struct Scan {
    pub times: Range<i64>,
    /// With delete markers, and with the cells that are deleted, surplus or past their family's TTL, until a compaction.
    /// A cell whose own TTL has run out is never shown.
    pub is_raw: bool,
    pub versions: u32,
    /// A reply passes this by one cell at the most.
    pub reply_size: u64,
    /// The server counts a MOB cell by its reference, so the client has to limit their number. One whose file is gone
    /// comes with no value.
    pub has_mob: bool,
}

impl Scan {
    pub(crate) fn newest() -> Scan {
        Scan { times: 0..i64::MAX, is_raw: false, versions: 1, reply_size: 1 << 20, has_mob: false }
    }

    /// Every version that an application can see.
    pub fn visible(schema: &Schema) -> Scan {
        Scan { is_raw: false, ..Scan::raw(schema, 0..i64::MAX) }
    }

    /// All that the table has of these times.
    pub fn raw(schema: &Schema, times: Range<i64>) -> Scan {
        Scan { times, is_raw: true, versions: ALL, has_mob: schema.has_mob(), ..Scan::newest() }
    }
}

/// One scanner on one server. It is of no use after an error.
pub(crate) struct RegionScan {
    client: Client,
    server: Address,
    /// Nothing at the end, when the server has closed the scanner itself.
    request: Option<ScanRequest>,
    reply_size: u64,
    /// The row that the last reply without cells had come to.
    cursor: Vec<u8>,
}

impl RegionScan {
    pub fn new(client: &Client, region: &Region, rows: &Rows, scan: &Scan) -> Result<RegionScan> {
        let flags =
            [("_raw_", scan.is_raw), ("empty.value.on.mobcell.miss", scan.has_mob)].into_iter().filter(|it| it.1);
        let message = messages::Scan {
            attributes: flags.map(|(name, _)| Pair { name: name.into(), value: vec![0xff] }).collect(),
            start_row: rows.start.clone(),
            stop_row: rows.end.clone(),
            times: TimeRange { from: scan.times.start.max(0), to: scan.times.end.max(0) },
            versions: scan.versions,
            caches_blocks: false,
            cells_in_a_result: if scan.has_mob { MOB_CELLS_IN_A_RESULT } else { 0 },
            reply_size: scan.reply_size,
            allows_partial_rows: true,
            wants_cursor: true,
        };
        let request = ScanRequest {
            region: Some(region.specifier()),
            scan: Some(message),
            results: if scan.has_mob { 1 } else { ALL },
            sequence: Some(0),
            takes_partial_rows: true,
            takes_heartbeats: true,
            ..ScanRequest::default()
        };
        let (client, server) = (client.clone(), region.server()?.clone());
        Ok(RegionScan { client, server, request: Some(request), reply_size: scan.reply_size, cursor: Vec::new() })
    }

    /// Cells, and the last of them alone. A reply without any is only a sign of life.
    pub async fn next(&mut self) -> Result<Option<(Cells, Cells)>> {
        let Some(request) = &mut self.request else { return Ok(None) };
        let (reply, block): (ScanResponse, _) =
            self.client.call((&self.server, Service::Client), "Scan", request, &[]).await?;
        let senseless = |problem| Error::protocol(&self.server, problem);
        let count = reply.cells_by_result.iter().copied().map(u64::from).sum();
        let cells = Cells::checked(block, count).ok_or_else(|| senseless("a cell block is malformed"))?;
        (request.region, request.scan, request.scanner) = (None, None, reply.scanner.or(request.scanner));
        request.sequence = request.sequence.map(|number| number + 1);
        if request.results != ALL {
            let given = (reply.cells_by_result.len() as u64).max(1);
            request.results = (given * self.reply_size / (cells.0.size() as u64 + 1))
                .clamp(1, MOST_MOB_RESULTS.min(2 * given)) as u32;
        }
        self.cursor = reply.cursor.unwrap_or_default().row;
        match reply.has_more_in_region {
            Some(true) => {}
            Some(false) => self.request = None,
            None => return Err(Error::Unavailable(format!("{} has closed a scanner", self.server))),
        }
        Ok(Some(cells))
    }
}

/// An open scanner holds files on its server until its lease ends.
impl Drop for RegionScan {
    fn drop(&mut self) {
        let Some(scanner) = self.request.as_ref().and_then(|request| request.scanner) else { return };
        let request = ScanRequest { scanner: Some(scanner), closes: true, ..ScanRequest::default() };
        let (client, server) = (self.client.clone(), self.server.clone());
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move {
                let _ = client.call::<ScanResponse>((&server, Service::Client), "Scan", &request, &[]).await;
            });
        }
    }
}

pub struct Scanner {
    table: Table,
    scan: Scan,
    /// Those that are left. Nothing at the end.
    rows: Option<Rows>,
    /// The last cell that was given out, without its value.
    last: Cells,
    /// With where it was found, and the row at which its region ends.
    open: Option<(RegionScan, Regions, Vec<u8>)>,
}

impl Table {
    pub fn scan(&self, rows: Rows, scan: Scan) -> Scanner {
        Scanner { table: self.clone(), scan, rows: Some(rows), last: Cells::default(), open: None }
    }
}

impl Scanner {
    /// In the table's order. A row may go on in the next block.
    pub async fn next(&mut self) -> Result<Option<Cells>> {
        let (mut tries, mut furthest) = (self.table.client.tries(), Vec::new());
        while self.rows.is_some() {
            match self.step().await {
                Ok(cells) if cells.size() > 0 => return Ok(Some(cells)),
                // A scanner that keeps failing at one cell gets as far as that each time, which is no progress.
                Ok(_) if self.open.as_ref().is_some_and(|(scan, ..)| scan.cursor <= furthest) => {}
                Ok(_) => {
                    furthest = self.open.as_ref().map_or(furthest, |(scan, ..)| scan.cursor.clone());
                    tries = self.table.client.tries();
                }
                Err(error) => tries.pause_after(error).await?,
            }
        }
        Ok(None)
    }

    /// For the cells that are still to come.
    pub fn narrow(&mut self, times: Range<i64>) {
        (self.scan.times, self.open) = (times, None);
    }

    async fn step(&mut self) -> Result<Cells> {
        let Some(rows) = &mut self.rows else { return Ok(Cells::default()) };
        let (mut scan, regions, end) = match self.open.take() {
            Some(open) => open,
            None => {
                let regions = self.table.regions().await?;
                let region = &regions[position_of(&regions, &rows.start)];
                match RegionScan::new(&self.table.client, region, rows, &self.scan) {
                    Ok(scan) => (scan, regions.clone(), region.rows.end.clone()),
                    Err(error) => return Err(self.table.doubting(&regions, error).await),
                }
            }
        };
        let (cells, last) = match scan.next().await {
            Ok(Some(cells)) => cells,
            Ok(None) => {
                self.rows = self.rows.take().filter(|it| !end.is_empty() && it.reaches(&end));
                self.rows.iter_mut().for_each(|rows| rows.start = end.clone());
                return Ok(Cells::default());
            }
            Err(error) => return Err(self.table.doubting(&regions, error).await),
        };
        self.open = Some((scan, regions, end));
        let given = self.last.iter().next();
        let cells = cells
            .skip_while(|cell| given.is_some_and(|it| cell.row == it.row && cell.place_in_row() <= it.place_in_row()));
        if let Some(cell) = last.iter().next().filter(|_| cells.size() > 0) {
            (rows.start, self.last) = (cell.row.into(), Cells::from_iter([Cell { value: &[], ..cell }]));
        }
        Ok(cells)
    }
}
