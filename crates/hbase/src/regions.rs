//! A table's regions, as `hbase:meta` last had them.

use std::sync::Arc;

use hadoop::Address;
use prost::Message;
use tokio::sync::Mutex;

use crate::client::Post;
use crate::messages::{Number, RegionInfo, RegionSpecifier, with_magic};
use crate::scan::RegionScan;
use crate::{Cell, Cells, Client, Error, Result, Scan, TableName, escape};

pub(crate) const META: &[u8] = b"hbase:meta,,1";
pub(crate) const BY_ITS_NAME: i32 = 1;
const DISABLED: u64 = 1;

/// From `start` to just before `end`. An empty `end` is the table's.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rows {
    pub start: Vec<u8>,
    pub end: Vec<u8>,
}

#[derive(Clone)]
pub(crate) struct Region {
    name: Vec<u8>,
    pub rows: Rows,
    server: Option<Address>,
}

/// In order, with no gap or overlap.
pub(crate) type Regions = Arc<[Region]>;

/// A table's row in `hbase:meta`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TableState {
    pub is_disabled: bool,
    /// When it was last created, enabled or disabled, by the master's clock.
    pub since: i64,
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Table {
    pub client: Client,
    pub name: TableName,
    known: Arc<Mutex<Option<Regions>>>,
}

impl Rows {
    pub(crate) fn reaches(&self, row: &[u8]) -> bool {
        self.end.is_empty() || row < &self.end[..]
    }
}

impl TableState {
    fn of_cell(cell: &Cell) -> Option<TableState> {
        (cell.family == b"table").then(|| TableState {
            is_disabled: Number::decode(cell.value).is_ok_and(|it| it.number == DISABLED),
            since: cell.timestamp,
        })
    }
}

impl Region {
    pub fn specifier(&self) -> RegionSpecifier {
        RegionSpecifier { kind: BY_ITS_NAME, name: self.name.clone() }
    }

    pub fn server(&self) -> Result<&Address> {
        self.server.as_ref().ok_or_else(|| Error::Unavailable(format!("no server has {}", escape(&self.name))))
    }

    /// Nothing for a region that has been split or merged, whose row stays for a while.
    fn of_row(cells: &[Cell]) -> Option<Region> {
        let value = |column: &[u8]| Some(cells.iter().find(|it| (it.family, it.qualifier) == (b"info", column))?.value);
        let RegionInfo { start, end, is_offline, is_split, replica } = with_magic(value(b"regioninfo")?)?;
        let is_gone = is_offline || is_split || matches!(value(b"state"), Some(b"SPLIT" | b"MERGED"));
        let server = value(b"server").and_then(|text| Address::parse(str::from_utf8(text).ok()?, 0).ok());
        (!is_gone && replica == 0).then(|| Region { name: cells[0].row.into(), rows: Rows { start, end }, server })
    }
}

/// The regions are in order, and `bounds` gives one's start and end.
pub(crate) fn cover_every_row_once<R>(regions: &[R], bounds: impl Fn(&R) -> (&[u8], &[u8])) -> bool {
    let meet = |pair: &[R]| {
        let ((_, end), (start, _)) = (bounds(&pair[0]), bounds(&pair[1]));
        !end.is_empty() && end == start
    };
    regions.first().is_some_and(|it| bounds(it).0.is_empty())
        && regions.last().is_some_and(|it| bounds(it).1.is_empty())
        && regions.windows(2).all(meet)
}

pub(crate) fn position_of(regions: &Regions, row: &[u8]) -> usize {
    regions.partition_point(|region| !region.rows.reaches(row))
}

impl Client {
    pub fn table(&self, name: TableName) -> Table {
        Table { client: self.clone(), name, known: Arc::default() }
    }
}

impl Table {
    /// The rows of each region, in order.
    pub async fn ranges(&self) -> Result<Vec<Rows>> {
        Ok(self.client.persist(|| self.regions()).await?.iter().map(|region| region.rows.clone()).collect())
    }

    /// Nothing if there is no such table.
    pub async fn state(&self) -> Result<Option<TableState>> {
        let blocks = self.client.persist(|| self.read_meta()).await?;
        Ok(blocks.iter().flat_map(Cells::iter).next().and_then(|cell| TableState::of_cell(&cell)))
    }

    /// One try. Callers that come together share a lookup.
    pub(crate) async fn regions(&self) -> Result<Regions> {
        let mut known = self.known.lock().await;
        if let Some(regions) = &*known {
            return Ok(regions.clone());
        }
        let rows = Box::pin(self.read_meta()).await?;
        Ok(known.insert(self.interpret(&rows)?).clone())
    }

    /// Forgets the regions if the error, which it gives back, came of using them.
    pub(crate) async fn doubting(&self, used: &Regions, error: Error) -> Error {
        self.known.lock().await.take_if(|known| error.doubts_the_place() && Arc::ptr_eq(known, used));
        error
    }

    async fn read_meta(&self) -> Result<Vec<Cells>> {
        self.scan_meta().await.inspect_err(|error| self.client.doubt(Post::Meta, error))
    }

    /// The row with the table's state comes just before those of its regions.
    async fn scan_meta(&self) -> Result<Vec<Cells>> {
        let meta =
            Region { name: META.into(), rows: Rows::default(), server: Some(self.client.holder(Post::Meta).await?) };
        let rows = Rows { start: self.name.to_string().into(), end: format!("{} ,,", self.name).into() };
        let (mut scan, mut all) = (RegionScan::new(&self.client, &meta, &rows, &Scan::newest())?, Vec::new());
        while let Some((cells, _)) = scan.next().await? {
            all.push(cells);
        }
        Ok(all)
    }

    fn interpret(&self, blocks: &[Cells]) -> Result<Regions> {
        let cells = Vec::from_iter(blocks.iter().flat_map(Cells::iter));
        let state = cells.first().ok_or_else(|| Error::NoTable(self.name.clone()))?;
        if TableState::of_cell(state).is_some_and(|state| state.is_disabled) {
            return Err(Error::Disabled(self.name.clone()));
        }
        let regions = Regions::from_iter(cells.chunk_by(|a, b| a.row == b.row).filter_map(Region::of_row));
        match cover_every_row_once(&regions, |it| (&it.rows.start, &it.rows.end)) {
            true => Ok(regions),
            false => Err(Error::Unavailable(format!(
                "the regions of {} leave a hole or overlap in hbase:meta, which `hbase hbck` can find",
                self.name
            ))),
        }
    }
}
