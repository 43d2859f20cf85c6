//! Questions about a cluster's health and this user's standing in it. None changes anything.

use std::io;

use hadoop::rpc;
use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::client::{NAMENODE, probe};
use crate::messages::*;
use crate::{Client, Error, Namespace, Result};

const LIVE: i64 = 2;
const USUAL_SNAPSHOT_LIMIT: u64 = 65_536;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Active,
    /// Or an observer.
    Standby,
    InSafeMode,
}

#[derive(Clone, Debug)]
pub struct DataNode {
    /// As this client dials it.
    pub address: hadoop::Address,
    /// When the NameNode last heard from it, by the NameNode's clock.
    pub heard_millis: u64,
}

impl Client {
    /// Asks one of [`Client::namenodes`], once, on a connection of its own.
    pub async fn role_of(&self, namenode: &str) -> Result<Role> {
        let shared = &self.0;
        let address = shared.namenode.addresses().filter(|it| it.to_string() == namenode).take(1).cloned().collect();
        let alone = rpc::Client::new(NAMENODE, address, &shared.identity, &shared.dialer, &shared.config)?;
        let (method, request) = probe(&shared.name);
        match alone.without_retries().call::<_, Empty>(method, &request).await.map_err(Error::from) {
            Ok(_) => Ok(Role::Active),
            Err(Error::Rpc(error)) if error.is_of_a_standby() => Ok(Role::Standby),
            Err(error) if error.is("SafeModeException") || error.says("in safe mode") => Ok(Role::InSafeMode),
            Err(error) => Err(error),
        }
    }

    pub fn relay(&self) -> Option<&hadoop::Address> {
        self.0.dialer.relay()
    }

    /// For a superuser.
    pub async fn live_datanodes(&self) -> Result<Vec<DataNode>> {
        let NodeReports { nodes } = self.call("getDatanodeReport", Number { number: LIVE }).await?;
        nodes.into_iter().map(|node| self.datanode(node)).collect()
    }

    /// One for each replica of each block.
    pub async fn datanodes_of(&self, file: &str) -> Result<Vec<DataNode>> {
        let locations = self.located_status(file).await?.and_then(|status| status.locations).unwrap_or_default();
        let homes =
            BlockHomes::decode(locations).map_err(|_| Error::Unexpected("sent locations that cannot be read"))?;
        homes.blocks.into_iter().flat_map(|block| block.nodes).map(|node| self.datanode(node)).collect()
    }

    fn datanode(&self, NodeReport { id, heard_millis }: NodeReport) -> Result<DataNode> {
        let port = u16::try_from(id.transfer_port).map_err(|_| Error::Unexpected("named a port that cannot be"))?;
        let host = self.host_of(&Node { id, rack: None }).to_owned();
        Ok(DataNode { address: hadoop::Address { host, port }, heard_millis })
    }

    /// Connects, says nothing, and waits for it to hang up. The system accepts connections even for one that is hung.
    pub async fn knock(&self, node: &DataNode) -> io::Result<()> {
        let mut socket = self.0.dialer.connect(&node.address.host, node.address.port).await?;
        socket.shutdown().await?;
        socket.read(&mut [0]).await.map(drop)
    }

    /// The blocks of which no replica is left.
    pub async fn missing_blocks(&self) -> Result<u64> {
        Ok(self.call::<_, BlockCounts>("getFsStats", Empty {}).await?.missing)
    }

    /// All for a superuser, and otherwise this user's own.
    pub async fn snapshottable_directories(&self) -> Result<Vec<Vec<u8>>> {
        let SnapshottableReply { listing } = self.call("getSnapshottableDirListing", Empty {}).await?;
        let directories = listing.unwrap_or_default().directories.into_iter();
        Ok(directories.map(|it| [it.parent, it.status.name].join(&b'/')).collect())
    }

    /// Of one directory, if this client's configuration is the NameNode's.
    pub fn snapshot_limit(&self) -> Result<u64> {
        Ok(self.0.config.parse("dfs.namenode.snapshot.max.limit")?.unwrap_or(USUAL_SNAPSHOT_LIMIT))
    }

    /// Fails as taking a snapshot would, and takes none. The NameNode looks at the owner before it refuses a bad name,
    /// and at its limits before it refuses a name that is `taken`.
    pub async fn rehearse_snapshot(&self, directory: &str, taken: Option<&str>) -> Result<()> {
        let name = taken.unwrap_or("no/name");
        match self.create_snapshot(directory, name).await {
            Err(error) if error.says("with the same name") || error.says("Invalid snapshot name") => Ok(()),
            Err(error) => Err(error),
            // Someone has deleted it just now.
            Ok(()) => self.delete_snapshot(directory, name).await,
        }
    }

    /// For a superuser.
    pub async fn zones(&self) -> Result<Vec<Zone>> {
        let mut all = Vec::<Zone>::new();
        loop {
            let after = Number { number: all.last().map_or(0, |zone| zone.id) };
            let ZonesReply { zones, has_more } = self.call("listEncryptionZones", after).await?;
            let is_last = !has_more || zones.is_empty();
            all.extend(zones);
            if is_last {
                return Ok(all);
            }
        }
    }
}
