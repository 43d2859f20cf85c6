//! One view of a nameservice, whoever's daemons run it. It changes nothing, and sends no epoch.

mod survey;
mod verdict;

use hadoop::Identity;
use serde::Serialize;
use store::Result;

use crate::Nameservice;

#[derive(Default, Serialize)]
pub struct Status {
    pub nameservice: String,
    pub is_automatic: bool,
    pub namenodes: Vec<NameNode>,
    pub journalnodes: Vec<JournalNode>,
    /// Nothing without automatic failover.
    pub zookeeper: Option<ZooKeeper>,
    pub can_lose: CanLose,
    pub mistakes: Vec<String>,
    /// Why a failover would not work now. Empty if it would.
    pub obstacles: Vec<String>,
}

#[derive(Default, Serialize)]
pub struct NameNode {
    pub id: String,
    pub address: String,
    /// `active`, `standby`, `observer` or `down`.
    pub state: &'static str,
    /// Why it could not serve.
    pub problem: Option<String>,
    pub txid: Option<u64>,
    pub lag: Option<u64>,
    pub checkpoint_txid: Option<u64>,
    pub checkpoint_age_seconds: Option<u64>,
    /// `up` or `down`, or for howdah's `out` of the election. Nothing without automatic failover.
    pub controller: Option<&'static str>,
}

#[derive(Default, Serialize)]
pub struct JournalNode {
    pub address: String,
    pub is_up: bool,
    /// Since it started. Until it has, it has no open segment.
    pub has_written: Option<bool>,
    pub problem: Option<String>,
    pub epoch: Option<u64>,
    pub txid: Option<u64>,
    pub lag: Option<u64>,
}

#[derive(Default, Serialize)]
pub struct ZooKeeper {
    pub servers: usize,
    pub servers_up: usize,
    pub lock_holder: Option<String>,
    /// Why the holder is not known.
    pub problem: Option<String>,
    #[serde(skip)]
    is_unusable: bool,
}

/// How many more of each kind may fail with the file system still writable.
#[derive(Default, Serialize)]
pub struct CanLose {
    pub namenodes: usize,
    /// Nothing if there are none, or one does not say whether it takes edits.
    pub journalnodes: Option<usize>,
    /// Without ZooKeeper the active NameNode goes on, and none can replace it.
    pub zookeeper_servers: Option<usize>,
}

pub async fn of(nameservice: &Nameservice, identity: &Identity) -> Result<Status> {
    let mut status = survey::survey(nameservice, identity).await?;
    status.judge_the_configuration(nameservice);
    status.judge();
    Ok(status)
}
