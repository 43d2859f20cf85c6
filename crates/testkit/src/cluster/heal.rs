//! Undoing whatever was done to the daemons.

use super::{Cluster, Daemon};

impl Cluster {
    /// Resumes the daemons that are paused, and starts those that have ended. It does not wait.
    pub fn revive(&self) {
        self.daemons().for_each(|daemon| self.revive_one(daemon));
    }

    pub fn revive_one(&self, daemon: Daemon) {
        let process = self.process(daemon);
        match (process.is_paused(), process.is_running()) {
            (true, _) => process.set_paused(false),
            (false, false) => process.start(),
            (false, true) => {}
        }
    }

    /// Resumes the paused daemons, starts the killed ones, and sees that a nameservice has an active NameNode.
    pub fn heal(&self) {
        self.daemons().filter(|daemon| self.process(*daemon).is_paused()).for_each(|daemon| self.resume(daemon));
        let killed: Vec<_> = self.daemons().filter(|daemon| !self.process(*daemon).is_running()).collect();
        if killed.is_empty() {
            return;
        }
        self.start_daemons(|daemon| killed.contains(daemon));
        killed.iter().for_each(|daemon| self.resume_observing(*daemon));
        if self.plan.ha.is_some() && self.active_namenode().is_none() {
            self.fail_over();
        }
    }
}
