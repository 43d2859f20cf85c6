//! Whether this host reaches DataNodes, and what their last heartbeats tell of the NameNode's clock.

use std::fmt::Display;

use store::{Cluster, DataNode, Time};
use tokio::time::{Instant, timeout_at};

use super::finding::some_of;
use super::patience::{BRIEF, briefly};
use super::{Finding, Need, Verdict, clock, each};

/// A relay takes only so many connections.
const AT_ONCE: usize = 256;

pub(super) struct Roll {
    pub nodes: Vec<DataNode>,
    /// This host's time before and after the NameNode named them.
    pub asked: [Time; 2],
}

impl Roll {
    /// About the DataNodes, which `which` describes, and if any answers also about the clock.
    pub async fn call(mut self, cluster: &dyn Cluster, site: impl Display, which: &str) -> Vec<Finding> {
        self.nodes.sort_by(|a, b| a.address.cmp(&b.address));
        self.nodes.dedup_by(|a, b| a.address == b.address);
        // Behind a firewall that drops packets, each batch would take its whole time.
        let end = Instant::now() + 2 * BRIEF;
        let knock = async |node| match timeout_at(end, briefly(cluster.knock(node))).await {
            Ok(answer) => answer.map_err(|error| Need::DataNodes.error(error).text),
            Err(_) => Err("no time was left for it".into()),
        };
        let answers = Vec::from_iter(self.nodes.iter().zip(each(self.nodes.iter().map(knock), AT_ONCE).await));
        let silent = answers.iter().filter_map(|(node, it)| Some(format!("{} ({})", node.address, it.as_ref().err()?)));
        let (silent, all) = (Vec::from_iter(silent), self.nodes.len());
        let through = cluster.relay().map(|relay| format!(" through {relay}")).unwrap_or_default();
        let reached = format!("this host reaches {} of {all} {which}{through}", all - silent.len());
        let fix = match cluster.relay() {
            Some(_) => "start them, or have the relay allow their addresses",
            None => {
                "start them, or open their ports to this host; in another network set via, or \
                 dfs.client.use.datanode.hostname"
            }
        };
        let failed = || Need::DataNodes.failed(format!("{reached}, and not {}", some_of(&silent)), fix);
        let finding = match silent.len() {
            0 => Need::DataNodes.fine(&reached),
            some if some < all => failed(),
            _ => failed().judged(Verdict::Unreachable),
        };
        let heard = answers.iter().filter(|(_, it)| it.is_ok()).map(|(node, _)| node.heard_millis as i64).max();
        let clock = heard.filter(|it| *it > 0).map(|it| clock::compare(site, Time::from_millis(it), self.asked));
        [finding].into_iter().chain(clock).collect()
    }
}
