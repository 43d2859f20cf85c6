//! A table's regions, as `hbase:meta` last had them.

use std::sync::Arc;

use hadoop::Address;
use tokio::sync::Mutex;

use crate::client::Post;
use crate::messages::{Number, RegionInfo, RegionSpecifier, with_magic};
use crate::scan::RegionScan;
use crate::{Cell, Cells, Client, Error, Result, Scan, TableName, escape};

pub(crate) const META: &[u8] = b"hbase:meta,,1";
pub(crate) const BY_ITS_NAME: i32 = 1;
pub(crate) const DISABLED: u64 = 1;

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

    /// One try. Callers that come together share a lookup.
    pub(crate) async fn regions(&self) -> Result<Regions> {
        let mut known = self.known.lock().await;
        if let Some(regions) = &*known {
            return Ok(regions.clone());
        }
        let rows = Box::pin(self.read_meta()).await.inspect_err(|error| self.client.doubt(Post::Meta, error))?;
        Ok(known.insert(self.interpret(&rows)?).clone())
    }

    /// Forgets the regions if the error, which it gives back, came of using them.
    pub(crate) async fn doubting(&self, used: &Regions, error: Error) -> Error {
        self.known.lock().await.take_if(|known| error.doubts_the_place() && Arc::ptr_eq(known, used));
        error
    }

    /// The row with the table's state comes just before those of its regions.
    pub(crate) async fn read_meta(&self) -> Result<Vec<Cells>> {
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
        if state.family == b"table"
            && <Number as prost::Message>::decode(state.value).is_ok_and(|it| it.number == DISABLED)
        {
            return Err(Error::Disabled(self.name.clone()));
        }
        let regions = Regions::from_iter(cells.chunk_by(|a, b| a.row == b.row).filter_map(Region::of_row));
        let meets = |pair: &[Region]| !pair[0].rows.end.is_empty() && pair[0].rows.end == pair[1].rows.start;
        let ends = regions.first().zip(regions.last());
        match ends.is_some_and(|(a, z)| a.rows.start.is_empty() && z.rows.end.is_empty())
            && regions.windows(2).all(meets)
        {
            true => Ok(regions),
            false => Err(Error::Unavailable(format!(
                "the regions of {} leave a hole or overlap in hbase:meta, which `hbase hbck` can find",
                self.name
            ))),
        }
    }
}
