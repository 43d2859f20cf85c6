//! Writes cells as they are: with their timestamps and tags, and markers as markers.
//!
//! Writing a cell twice is the same as writing it once, so a call that fails in any part is repeated whole.

use std::collections::BTreeMap;

use futures_util::{StreamExt, stream};

use crate::messages::{Action, MultiRequest, MultiResponse, Mutation, RegionAction};
use crate::regions::{Region, Regions, position_of};
use crate::{Cell, Cells, Error, Result, Service, Table};

const PUT: i32 = 2;
const DELETE: i32 = 3;
/// Otherwise the table's own counts, which may be to keep no log at all.
const SYNCED_TO_DISK: i32 = 4;
const BATCH_SIZE: usize = 2 << 20;
/// Servers warn of a call with over 5,000, and can be set to refuse it.
const MOST_MUTATIONS: usize = 4000;
const REGIONS_AT_ONCE: usize = 8;

/// Cells for one call, or for one call to each of their regions.
#[derive(Default)]
pub struct Batch {
    block: Vec<u8>,
    /// One for each run of a row's puts, or of its markers.
    mutations: Vec<Mutation>,
}

impl Batch {
    pub fn push(&mut self, cell: Cell) {
        let kind = if cell.is_marker() { DELETE } else { PUT };
        match self.mutations.last_mut().filter(|it| it.kind == kind && it.row == cell.row) {
            Some(mutation) => mutation.cells += 1,
            None => self.mutations.push(Mutation { row: cell.row.into(), kind, durability: SYNCED_TO_DISK, cells: 1 }),
        }
        cell.put(&mut self.block);
    }

    pub fn is_full(&self) -> bool {
        self.block.len() >= BATCH_SIZE || self.mutations.len() >= MOST_MUTATIONS
    }

    /// In bytes.
    pub fn size(&self) -> usize {
        self.block.len()
    }

    fn by_region(self, regions: &Regions) -> BTreeMap<usize, Batch> {
        let mut positions = self.mutations.iter().map(|mutation| position_of(regions, &mutation.row));
        if let Some(only) = positions.next().filter(|first| positions.all(|other| other == *first)) {
            return [(only, self)].into();
        }
        let mut parts = BTreeMap::<_, Batch>::new();
        for cell in Cells(self.block.into()).iter() {
            parts.entry(position_of(regions, cell.row)).or_default().push(cell);
        }
        parts
    }
}

impl Table {
    /// By the return, the cells are in the server's log, and that is on disk.
    pub async fn write(&self, batch: Batch) -> Result<()> {
        let (mut unwritten, mut tries) = (vec![batch], self.client.tries());
        loop {
            match self.try_writing(&mut unwritten).await {
                Err(error) => tries.pause_after(error).await?,
                done => return done,
            }
        }
    }

    async fn try_writing(&self, unwritten: &mut Vec<Batch>) -> Result<()> {
        let regions = &self.regions().await?;
        let parts = Vec::from_iter(unwritten.drain(..).flat_map(|batch| batch.by_region(regions)));
        let calls =
            stream::iter(parts).map(|(at, batch)| async move { (self.send(&regions[at], &batch).await, batch) });
        let (mut calls, mut outcome) = (calls.buffer_unordered(REGIONS_AT_ONCE), Ok(()));
        while let Some((sent, batch)) = calls.next().await {
            match sent {
                Ok(()) => {}
                Err(error) if !error.is_passing() => return Err(error),
                Err(error) => {
                    unwritten.push(batch);
                    outcome = Err(self.doubting(regions, error).await);
                }
            }
        }
        outcome
    }

    async fn send(&self, region: &Region, batch: &Batch) -> Result<()> {
        let actions = (0..).zip(batch.mutations.iter().cloned()).map(|(index, mutation)| Action { index, mutation });
        let request =
            MultiRequest { regions: vec![RegionAction { region: region.specifier(), actions: actions.collect() }] };
        let server = region.server()?;
        let (MultiResponse { regions }, _) =
            self.client.call((server, Service::Client), "Multi", &request, &batch.block).await?;
        let thrown = regions.iter().flat_map(|it| it.actions.iter().flat_map(|it| &it.exception).chain(&it.exception));
        let text = String::from_utf8_lossy;
        match thrown.map(|it| Error::thrown(&text(&it.name), &text(&it.value), false)).min_by_key(Error::is_passing) {
            Some(error) => Err(error),
            None if regions.iter().map(|it| it.actions.len()).eq([batch.mutations.len()]) => Ok(()),
            None => Err(Error::protocol(server, "it has not answered for each row")),
        }
    }
}
