//! A table or a namespace on a running cluster, and the directories in which that keeps its files and logs.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use hadoop::Config;
use hbase::{Client, Location, Schema, Table, TableName, TableState};
use hbase_archive::Live;
use store::{Error, ErrorKind, Name, Place, Result};

use super::{Identity, UNFINISHED, read_all};
use crate::tree;

const EVERY_TABLE: &str = "*";
const USUAL_LIFE_OF_A_LOG: Duration = Duration::from_mins(10);
/// A master may be set to less than the usual, and its clients' configuration not say so.
const SHORT_LIFE_OF_A_LOG: Duration = Duration::from_mins(1);

type Resolve = dyn Fn(&str) -> Result<Place> + Send + Sync;

#[derive(Clone)]
pub struct Site {
    pub location: Location,
    pub(crate) client: Client,
    resolve: Arc<Resolve>,
    configured_root: Option<String>,
    configured_logs: Option<String>,
    /// How long a log stays once its entries are flushed.
    pub(crate) life_of_a_log: Duration,
    /// Less, unless the configuration has said how long.
    pub(crate) shortest_life_of_a_log: Duration,
}

#[derive(Clone)]
pub(crate) struct Directories {
    pub cluster: String,
    pub root: Place,
    pub logs: Place,
}

pub fn is_a_url(url: &str) -> bool {
    Location::is_meant_by(url)
}

/// Also takes `NAMESPACE:*` in place of a table.
pub fn locate(url: &str) -> Result<Location> {
    store::refuse_secret(url)?;
    let stem = url.trim_end_matches('/').strip_suffix(EVERY_TABLE).filter(|stem| stem.ends_with([':', '/']));
    let parsed = Location::parse(&stem.map_or(url.into(), |stem| format!("{stem}t")));
    let mut location = parsed.map_err(|error| Error::new(ErrorKind::Invalid, error).at(url.escape_debug()))?;
    stem.inspect(|_| location.table.qualifier = EVERY_TABLE.into());
    Ok(location)
}

impl Site {
    /// `resolve` opens a URL of the cluster's file system.
    pub fn new(live: Live, config: &Config, resolve: Arc<Resolve>) -> Result<Site> {
        let life = config.parse("hbase.master.logcleaner.ttl")?.map(Duration::from_millis);
        Ok(Site {
            location: live.location,
            client: live.table.client,
            resolve,
            configured_root: config.get("hbase.rootdir")?,
            configured_logs: config.get("hbase.wal.dir")?,
            life_of_a_log: life.unwrap_or(USUAL_LIFE_OF_A_LOG),
            shortest_life_of_a_log: life.unwrap_or(SHORT_LIFE_OF_A_LOG),
        })
    }

    pub fn is_a_namespace(&self) -> bool {
        self.location.table.qualifier == EVERY_TABLE
    }

    pub fn name(&self) -> &TableName {
        &self.location.table
    }

    /// Another table of its cluster.
    pub fn at(&self, table: TableName) -> Site {
        Site { location: Location { table, ..self.location.clone() }, ..self.clone() }
    }

    /// Itself, or in a namespace the table with that one's own name.
    pub fn for_table(&self, other: &TableName) -> Site {
        let qualifier = if self.is_a_namespace() { other } else { self.name() }.qualifier.clone();
        self.at(TableName { qualifier, ..self.name().clone() })
    }

    pub(crate) fn table(&self) -> Table {
        self.client.table(self.name().clone())
    }

    pub(crate) fn live(&self) -> Live {
        Live { table: self.table(), location: self.location.clone() }
    }

    pub(crate) fn error(&self, kind: ErrorKind, cause: impl Display) -> Error {
        Error::new(kind, cause).at(&self.location)
    }

    pub(crate) fn refusal(&self, reason: impl Display) -> Error {
        self.error(ErrorKind::Refused, format_args!("refused: {reason}"))
    }

    pub(crate) async fn ask<T>(&self, call: impl Future<Output = hbase::Result<T>>) -> Result<T> {
        Box::pin(call).await.map_err(|error| match error.is("AccessDeniedException") {
            true => {
                self.error(ErrorKind::Denied, format_args!("{error}; run as HBase's own user, or as an admin of HBase"))
            }
            false => self.live().failed(error),
        })
    }

    pub(crate) async fn schema(&self) -> Result<Option<Schema>> {
        self.ask(self.client.schema(self.name())).await
    }

    pub(crate) async fn required_schema(&self) -> Result<Schema> {
        self.schema().await?.ok_or_else(|| self.live().failed(hbase::Error::NoTable(self.name().clone())))
    }

    pub(crate) async fn modify(&self, schema: &Schema) -> Result<()> {
        self.ask(self.client.modify(self.name(), schema)).await
    }

    pub(crate) async fn drop_table(&self) -> Result<()> {
        self.ask(self.client.drop_table(self.name())).await
    }

    /// A server gives a MOB cell whose file is gone as one with no value.
    pub(super) fn check_values(&self, cells: &hbase::Cells) -> Result<()> {
        match cells.iter().find(|cell| cell.value.is_empty() && cell.tag(hbase::Tag::MobReference).is_some()) {
            Some(cell) => Err(self
                .error(ErrorKind::Corrupt, format!("the MOB file of the row {} is missing", hbase::escape(cell.row)))),
            None => Ok(()),
        }
    }

    /// At least one.
    pub async fn tables(&self) -> Result<Vec<Site>> {
        if !self.is_a_namespace() {
            return self.required_schema().await.map(|_| vec![self.clone()]);
        }
        let all = self.ask(self.client.tables(&format!("{}:.*", self.name().namespace))).await?;
        let is_whole = |schema: &Schema| !schema.attributes.contains_key(UNFINISHED);
        let own = all.into_iter().filter(|(name, it)| name.namespace == self.name().namespace && is_whole(it));
        let own = Vec::from_iter(own.map(|(name, _)| self.at(name)));
        let none = || self.error(ErrorKind::Invalid, "it has no table that this user may see; check the namespace");
        if own.is_empty() { Err(none()) } else { Ok(own) }
    }

    pub(super) async fn identity(&self, root: &Place) -> Result<Option<Identity>> {
        let Some(TableState { since, is_disabled }) = self.ask(self.table().state()).await? else { return Ok(None) };
        let descriptors = tree::names_in(&self.directory(root).child(&Name::own(".tabledesc"))).await?;
        Ok(descriptors.last().map(|name| Identity { since, is_disabled, descriptor: name.to_string() }))
    }

    pub(crate) fn directory(&self, root: &Place) -> Place {
        root.join(&["data", &self.name().namespace, &self.name().qualifier].into_iter().filter_map(Name::new).collect())
    }

    /// The configuration may be that of another cluster, so a root counts only if it has this one's id.
    pub(crate) async fn directories(&self) -> Result<Directories> {
        let cluster = self.ask(self.client.cluster_id()).await?;
        if let Some(url) = self.configured_root.as_ref().filter(|url| url.contains(':'))
            && let Ok(root) = self.root_at(url, &cluster).await
        {
            let logs = match &self.configured_logs {
                Some(url) if url.contains(':') => (self.resolve)(url)?,
                Some(path) => root.at(store::Path::parse(path.as_bytes()).unwrap_or_default()),
                None => root.clone(),
            };
            return Ok(Directories { cluster, root, logs });
        }
        let root = self.root_at(&self.ask(self.client.root()).await?, &cluster).await?;
        Ok(Directories { cluster, logs: root.clone(), root })
    }

    async fn root_at(&self, url: &str, cluster: &str) -> Result<Place> {
        let root = (self.resolve)(url)?;
        let id = read_all(&root.child(&Name::own("hbase.id"))).await?;
        match String::from_utf8_lossy(&id).contains(cluster) {
            true => Ok(root),
            false => {
                Err(root.error(ErrorKind::Invalid, format!("it is not the root of {}; check --conf", self.location)))
            }
        }
    }
}
