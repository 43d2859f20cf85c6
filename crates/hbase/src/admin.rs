//! Snapshots, changes to a table's schema and state, and what the servers say of its files.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use hadoop::Backoff;
use prost::Message;

use crate::client::Post;
use crate::manifest::{Description, LiveFile};
use crate::master::nonce;
use crate::messages::{self, Nothing, Number, RegionSpecifier, TableSchema};
use crate::regions::{BY_ITS_NAME, DISABLED, META};
use crate::{Cells, Client, Error, Result, Schema, Service, Table, TableName};

const FLUSHING: i32 = 1;
const WITHOUT_FLUSHING: i32 = 2;
/// With no TTL, a snapshot would get the master's default one.
const FOR_EVER: i64 = -1;
const LONGEST_SNAPSHOT: Duration = Duration::from_mins(30);
const REGIONS_AT_ONCE: usize = 16;

messages! {
    SnapshotRequest {
        1 snapshot: Description = (message, required),
    }

    SnapshotState {
        1 is_done: bool = (bool),
    }

    Snapshots {
        1 all: Vec<Description> = (message, repeated),
    }

    CloneRequest {
        1 snapshot: Description = (message, required),
        2 nonce_group: u64 = (uint64),
        3 nonce: u64 = (uint64),
        4 restores_grants: bool = (bool),
    }

    ModifyRequest {
        1 table: messages::TableName = (message, required),
        2 schema: TableSchema = (message, required),
        3 nonce_group: u64 = (uint64),
        4 nonce: u64 = (uint64),
    }

    RegionRequest {
        1 region: RegionSpecifier = (message, required),
    }

    StoreFiles {
        1 urls: Vec<String> = (string, repeated),
    }
}

/// A table's row in `hbase:meta`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TableState {
    pub is_disabled: bool,
    /// When it was last created, enabled or disabled, by the master's clock.
    pub since: i64,
}

fn named(name: &str) -> SnapshotRequest {
    SnapshotRequest { snapshot: Description { name: name.into(), ..Description::default() } }
}

impl Client {
    /// Those that this user may see.
    pub async fn snapshots(&self) -> Result<Vec<String>> {
        let Snapshots { all } = self.call_master("GetCompletedSnapshots", &Nothing {}).await?;
        Ok(all.into_iter().map(|it| it.name).collect())
    }

    pub async fn delete_snapshot(&self, name: &str) -> Result<()> {
        match self.call_master::<Nothing>("DeleteSnapshot", &named(name)).await {
            Err(error) if !error.is("SnapshotDoesNotExistException") => Err(error),
            _ => Ok(()),
        }
    }

    /// The table must not exist: if it does and is disabled, HBase writes over it.
    pub async fn clone_snapshot(&self, name: &str, table: &TableName, restores_grants: bool) -> Result<()> {
        let snapshot = Description { table: Some(table.to_string()), ..named(name).snapshot };
        let request = CloneRequest { snapshot, nonce_group: nonce(), nonce: nonce(), restores_grants };
        self.run_procedure("RestoreSnapshot", &request).await
    }

    pub async fn create_namespace_if_missing(&self, name: &str) -> Result<()> {
        let namespace = messages::Word { word: name.into() };
        match self.call_master::<Nothing>("GetNamespaceDescriptor", &namespace).await {
            Err(error) if error.is("NamespaceNotFoundException") => self.change("CreateNamespace", &namespace).await,
            found => found.map(drop),
        }
    }

    /// Returns when every region has been flushed, closed and opened again.
    pub async fn modify(&self, table: &TableName, schema: &Schema) -> Result<()> {
        let request = ModifyRequest {
            table: table.message(),
            schema: schema.message(table),
            nonce_group: nonce(),
            nonce: nonce(),
        };
        self.run_procedure("ModifyTable", &request).await
    }

    pub async fn set_enabled(&self, table: &TableName, is_enabled: bool) -> Result<()> {
        match self.change(if is_enabled { "EnableTable" } else { "DisableTable" }, &table.message()).await {
            Err(error) if error.is("TableNotEnabledException") || error.is("TableNotDisabledException") => Ok(()),
            outcome => outcome,
        }
    }

    /// The URL of the root directory, from that of one of `hbase:meta`'s files. A new cluster has none before a flush.
    pub async fn root(&self) -> Result<String> {
        let request = RegionRequest { region: RegionSpecifier { kind: BY_ITS_NAME, name: META.into() } };
        let ask = || async {
            let server = self.holder(Post::Meta).await?;
            let mut files: StoreFiles = self.call((&server, Service::Admin), "GetStoreFile", &request, &[]).await?.0;
            if files.urls.is_empty() {
                self.call::<Nothing>((&server, Service::Admin), "FlushRegion", &request, &[]).await?;
                files = self.call((&server, Service::Admin), "GetStoreFile", &request, &[]).await?.0;
            }
            let root = files.urls.first().and_then(|url| Some(url.rsplit_once("/data/hbase/meta/")?.0.to_owned()));
            // A flush that another has begun is not waited for.
            root.ok_or_else(|| Error::Unavailable("hbase:meta has no file yet to tell the root by".into()))
        };
        self.persist(|| async { ask().await.inspect_err(|error| self.doubt(Post::Meta, error)) }).await
    }
}

impl Table {
    /// Nothing if there is no such table.
    pub async fn state(&self) -> Result<Option<TableState>> {
        let read = || async { self.read_meta().await.inspect_err(|error| self.client.doubt(Post::Meta, error)) };
        let blocks = self.client.persist(read).await?;
        let state = blocks.iter().flat_map(Cells::iter).next().filter(|cell| cell.family == b"table");
        Ok(state.map(|cell| TableState {
            is_disabled: Number::decode(cell.value).is_ok_and(|it| it.number == DISABLED),
            since: cell.timestamp,
        }))
    }

    /// It has all that was written before the call. From 2.3 on, the master deletes it after its `life`.
    pub async fn snapshot(&self, name: &str, schema: &Schema, life: Option<Duration>) -> Result<()> {
        // A read-only region cannot flush, and fails a snapshot that asks it to. One that has yet to reopen can.
        if schema.is_read_only() {
            self.flush().await?;
        }
        let snapshot = Description {
            table: Some(self.name.to_string()),
            kind: Some(if schema.is_read_only() { WITHOUT_FLUSHING } else { FLUSHING }),
            seconds_to_live: Some(life.map_or(FOR_EVER, |life| life.as_secs() as i64)),
            ..named(name).snapshot
        };
        let request = SnapshotRequest { snapshot };
        match self.client.call_master::<Nothing>("Snapshot", &request).await {
            // The call was repeated, since no other has this name.
            Err(error) if error.is("SnapshotExistsException") => return Ok(()),
            begun => begun?,
        };
        let mut backoff = Backoff::new(Duration::from_millis(20), Duration::from_millis(100), LONGEST_SNAPSHOT);
        while !self.client.call_master::<SnapshotState>("IsSnapshotDone", &request).await?.is_done {
            if !backoff.wait().await {
                return Err(Error::Unavailable(format!("the master has not finished the snapshot {name}")));
            }
        }
        Ok(())
    }

    pub async fn flush(&self) -> Result<()> {
        match self.ask_each_region::<Nothing>("FlushRegion").await {
            Err(Error::Disabled(_)) => Ok(()),
            flushed => flushed.map(drop),
        }
    }

    /// Each that a region reads from now.
    pub async fn store_files(&self) -> Result<Vec<LiveFile>> {
        let lists = self.ask_each_region::<StoreFiles>("GetStoreFile").await?;
        let file = |url: &String| {
            let mut parts = url.rsplit('/').map(String::from);
            let [name, family, region] = [(); 3].map(|()| parts.next().unwrap_or_default());
            LiveFile { region, family, name }
        };
        Ok(lists.iter().flat_map(|it| &it.urls).map(file).collect())
    }

    async fn ask_each_region<T: Message + Default>(&self, method: &str) -> Result<Vec<T>> {
        let attempt = || async {
            let regions = &self.regions().await?;
            let calls = stream::iter(0..regions.len()).map(|index| async move {
                let (server, request) =
                    (regions[index].server()?, RegionRequest { region: regions[index].specifier() });
                Ok(self.client.call((server, Service::Admin), method, &request, &[]).await?.0)
            });
            match calls.buffered(REGIONS_AT_ONCE).try_collect().await {
                Err(error) => Err(self.doubting(regions, error).await),
                replies => replies,
            }
        };
        self.client.persist(attempt).await
    }
}
