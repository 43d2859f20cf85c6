//! Undoing whatever was done to the daemons.

use super::Cluster;

impl Cluster {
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
