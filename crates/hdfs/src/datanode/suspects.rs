//! DataNodes that failed lately. The NameNode goes on offering a dead one for ten minutes.

use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use super::Fault;
use crate::messages::Node;

/// Trying a node that refuses connections again costs little.
const AFTER_ERROR: Duration = Duration::from_secs(10);
/// Trying a hung one again costs a whole timeout.
const AFTER_SILENCE: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(crate) struct Suspects(Mutex<Vec<Suspect>>);

struct Suspect {
    node: Node,
    until: Instant,
}

impl Suspects {
    pub fn add(&self, node: &Node, fault: &Fault) {
        let until = Instant::now() + if fault.is_silence() { AFTER_SILENCE } else { AFTER_ERROR };
        let mut suspects = self.current();
        match suspects.iter_mut().find(|suspect| suspect.node.id.uuid == node.id.uuid) {
            Some(suspect) => suspect.until = suspect.until.max(until),
            None => suspects.push(Suspect { node: node.clone(), until }),
        }
    }

    pub fn contains(&self, node: &Node) -> bool {
        self.current().iter().any(|suspect| suspect.node.id.uuid == node.id.uuid)
    }

    pub fn all(&self) -> Vec<Node> {
        self.current().iter().map(|suspect| suspect.node.clone()).collect()
    }

    pub fn pardon(&self, node: &Node) {
        self.current().retain(|suspect| suspect.node.id.uuid != node.id.uuid);
    }

    fn current(&self) -> MutexGuard<'_, Vec<Suspect>> {
        let mut suspects = self.0.lock();
        suspects.retain(|suspect| suspect.until > Instant::now());
        suspects
    }
}
