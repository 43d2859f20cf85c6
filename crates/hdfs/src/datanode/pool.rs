//! Connections that have finished a read. Reusing one spares the DataNode a new thread.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use super::connection::Connection;
use crate::messages::Node;

/// A DataNode waits four seconds for the next request.
const LONGEST_IDLE: Duration = Duration::from_secs(3);
const MOST_IDLE: usize = 256;

#[derive(Default)]
pub(crate) struct Pool(Mutex<VecDeque<Idle>>);

struct Idle {
    node_uuid: String,
    since: Instant,
    connection: Connection,
}

impl Pool {
    pub(super) fn take(&self, node: &Node) -> Option<Connection> {
        let mut idle = self.fresh();
        let newest = idle.iter().rposition(|idle| idle.node_uuid == node.id.uuid)?;
        Some(idle.remove(newest)?.connection)
    }

    pub(super) fn put(&self, node_uuid: String, mut connection: Connection) {
        if connection.incoming.rest() {
            self.fresh().push_back(Idle { node_uuid, since: Instant::now(), connection });
        }
    }

    fn fresh(&self) -> MutexGuard<'_, VecDeque<Idle>> {
        let mut idle = self.0.lock();
        while idle.len() > MOST_IDLE || idle.front().is_some_and(|oldest| oldest.since.elapsed() > LONGEST_IDLE) {
            idle.pop_front();
        }
        idle
    }
}
