//! The master's calls about snapshots.

use std::time::Duration;

use hadoop::Backoff;

use crate::manifest::Description;
use crate::master::nonce;
use crate::messages::Nothing;
use crate::{Client, Error, Result, Schema, Table, TableName};

const FLUSHING: i32 = 1;
const WITHOUT_FLUSHING: i32 = 2;
/// With no TTL, a snapshot would get the master's default one.
const FOR_EVER: i64 = -1;
/// The states of a procedure from this one on are final.
const ROLLED_BACK: i32 = 5;
const LONGEST_SNAPSHOT: Duration = Duration::from_mins(30);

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

    Procedures {
        1 all: Vec<Procedure> = (message, repeated),
    }

    Procedure {
        1 class: String = (string),
        6 state: i32 = (int32),
    }

    CloneRequest {
        1 snapshot: Description = (message, required),
        2 nonce_group: u64 = (uint64),
        3 nonce: u64 = (uint64),
        4 restores_grants: bool = (bool),
    }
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

    /// Until the master is making no clone, for anyone. It would let the snapshot under one be deleted.
    pub async fn wait_for_clones(&self) -> Result<()> {
        let is_cloning = |it: &Procedure| it.class.ends_with(".CloneSnapshotProcedure") && it.state < ROLLED_BACK;
        let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(2), LONGEST_SNAPSHOT);
        while self.call_master::<Procedures>("GetProcedures", &Nothing {}).await?.all.iter().any(is_cloning) {
            if !backoff.wait().await {
                return Err(Error::Unavailable("the master has not finished cloning a snapshot".into()));
            }
        }
        Ok(())
    }
}

impl Table {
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
}
