//! The daemons' own counters, from JMX.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::Duration;

use serde_json::Value;

use super::{Cluster, Daemon};
use crate::setup::Hadoop;

impl Cluster {
    /// The current attributes of a daemon's bean, such as `FSNamesystem`. The name may end in `*`.
    #[track_caller]
    pub fn bean(&self, daemon: Daemon, name: &str) -> Value {
        sleep(self.metrics_cached_for() + Duration::from_millis(10));
        self.try_bean(daemon, name).unwrap_or_else(|| panic!("{daemon} does not serve the bean {name}"))
    }

    /// How often the running NameNodes have been called, by method: `create`, `getListing`. DataNodes' calls count.
    pub fn rpc_calls(&self) -> BTreeMap<String, u64> {
        let mut calls = BTreeMap::new();
        for namenode in self.running().filter(Daemon::is_namenode) {
            let bean = self.bean(namenode, "RpcDetailedActivity*");
            for (attribute, count) in bean.as_object().into_iter().flatten() {
                if let (Some(method), Some(count @ 1..)) = (attribute.strip_suffix("NumOps"), count.as_u64()) {
                    *calls.entry(method[..1].to_lowercase() + &method[1..]).or_default() += count;
                }
            }
        }
        calls
    }

    /// A counter such as `BytesWritten`, `BytesRead` or `FsyncCount`, summed over the running DataNodes.
    pub fn datanode_counter(&self, name: &str) -> u64 {
        self.running()
            .filter(Daemon::is_datanode)
            .map(|datanode| self.bean(datanode, "DataNodeActivity*")[name].as_u64())
            .sum::<Option<u64>>()
            .unwrap_or_else(|| panic!("DataNodes have no counter {name}"))
    }

    pub(super) fn try_bean(&self, daemon: Daemon, name: &str) -> Option<Value> {
        let url = format!("http://{}/jmx?qry=Hadoop:service=*,name={name}", self.web_address(daemon));
        let response = minreq::get(url).with_timeout(30).send().ok()?;
        serde_json::from_slice::<Value>(response.as_bytes()).ok()?["beans"].get(0).cloned()
    }

    pub(super) fn shorten_metrics_cache(&self) {
        let settings = format!("*.period=1\n*.periodMillis={}\n", self.metrics_cached_for().as_millis());
        self.sandbox.write("resources/hadoop-metrics2.properties", settings);
    }

    /// How long a daemon serves the same values. Hadoop's default is ten seconds, and 2.7 takes whole seconds only.
    fn metrics_cached_for(&self) -> Duration {
        Duration::from_millis(if self.plan.hadoop == Hadoop::V2_7_3 { 1000 } else { 100 })
    }
}
