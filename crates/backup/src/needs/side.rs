//! A place that a job reads or writes, with what is known of its cluster.

use futures_util::future::try_join_all;
use store::{Path, Place, Time};

use super::datanodes::Roll;
use super::patience::in_time;
use super::site::{Site, Sites};
use super::{Finding, Need};

/// The target, or one of the directories that the source is made of.
pub(super) struct Side<'a> {
    pub place: Place,
    /// Where it is in the job's tree.
    pub below: Path,
    /// Nothing for this host's own disks.
    pub site: Option<&'a Site>,
}

impl<'a> Side<'a> {
    /// The top of a job's tree.
    pub fn top(place: &Place, sites: &'a Sites) -> Side<'a> {
        Side { site: sites.of(place), place: place.clone(), below: Path::default() }
    }

    /// The job has failed already if not, and a read or write might wait for a DataNode that is hung.
    pub fn moves_bytes(&self) -> bool {
        self.site.is_none_or(|site| !site.has_silent_datanodes)
    }

    pub fn is_superuser(&self) -> bool {
        self.site.is_some_and(|site| site.is_superuser)
    }

    pub fn user(&self) -> &str {
        self.place.store.cluster().map_or("this user", |cluster| cluster.user())
    }

    /// For a user who is not told of all DataNodes.
    pub async fn call_datanodes_of(&self, files: &[Place]) -> Vec<Finding> {
        let Some((cluster, site)) = self.place.store.cluster().zip(self.site).filter(|_| !self.is_superuser()) else {
            return Vec::new();
        };
        let before = Time::now();
        let located = in_time(&self.place, try_join_all(files.iter().map(|it| cluster.datanodes_of(&it.path)))).await;
        let roll = match located {
            Ok(nodes) => Roll { nodes: nodes.concat(), asked: [before, Time::now()] },
            Err(error) => return vec![Need::DataNodes.error(error)],
        };
        let which = format!("DataNodes that hold the files tried on {} (only a superuser is told of all)", site.name);
        if roll.nodes.is_empty() { Vec::new() } else { roll.call(cluster, &site.name, &which).await }
    }
}
