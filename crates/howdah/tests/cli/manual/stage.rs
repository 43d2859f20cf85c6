//! The clusters that the manual speaks of.

use std::fs;

use testkit::{Builder, Cluster, Daemon, HBase, Ha, Sandbox, wait_until};

use super::page::Reader;
use crate::ha::rig::by_howdah;
use crate::settings::overridden;

pub struct Stage {
    pub prod: Cluster,
    pub dr: Cluster,
    conf: Sandbox,
}

impl Stage {
    /// `prod` is on howdah's JournalNodes and controllers. Both have HBase.
    pub fn start(second: Builder) -> Stage {
        let ha = Ha { nameservice: Some("prod".into()), journalnodes: 3, ..Ha::default() };
        let plans = [Cluster::builder().failover(ha, by_howdah()), second];
        let starting = plans.map(|plan| std::thread::spawn(|| plan.hbase(HBase::default(), 1).start()));
        let [prod, dr] = starting.map(|thread| thread.join().unwrap());
        let address = dr.address(Daemon::NameNode(0)).to_string();
        let both = [("dfs.nameservices", "prod,dr"), ("howdah.yarn.staging-dir", &dr.url("/staging"))];
        let conf = overridden(&prod.conf_dir(), &[&both, &alias_of_dr(&address)]);
        // Only the second may have a YARN.
        let _ = fs::copy(dr.conf_dir().join("yarn-site.xml"), conf.path().join("yarn-site.xml"));
        Stage { prod, dr, conf }
    }

    pub fn reader(&self, page: &str) -> Reader {
        let mut reader = Reader::of(&format!("docs/{page}.md"));
        reader.set("HADOOP_CONF_DIR", self.conf.path());
        reader.set("HADOOP_HOME", self.prod.hadoop_home());
        reader.read_as("/etc/hadoop/conf", self.conf.path().display());
        reader.read_as("zk.prod:2181", self.prod.address(Daemon::ZooKeeper));
        reader.read_as("zk.dr:2181", self.dr.address(Daemon::ZooKeeper));
        reader.read_as(r#"roll_interval = "30s""#, r#"roll_interval = "1s""#);
        reader
    }
}

fn alias_of_dr(address: &str) -> [(&str, &str); 3] {
    let provider = "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider";
    [
        ("dfs.ha.namenodes.dr", "only"),
        ("dfs.namenode.rpc-address.dr.only", address),
        ("dfs.client.failover.proxy.provider.dr", provider),
    ]
}

impl Reader {
    /// Gives the page's port for HTTP, and its others, free ones on loopback. Returns the first one's URL.
    pub fn listen_on_loopback(&mut self) -> String {
        let http = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        ["0.0.0.0:8081", "localhost:8081"].iter().for_each(|name| self.read_as(name, http));
        ["0.0.0.0:4141", "0.0.0.0:5140"].iter().for_each(|name| self.read_as(name, "127.0.0.1:0"));
        format!("http://{http}/")
    }

    #[track_caller]
    pub fn wait_for_status(&self, what: &str, holds: impl Fn(&serde_json::Value, bool) -> bool) {
        wait_until(what, || {
            std::thread::sleep(std::time::Duration::from_millis(500));
            let ended = self.howdah("status --json").run();
            holds(&serde_json::from_str(&ended.stdout).unwrap(), ended.code == Some(0))
        });
    }

    #[track_caller]
    pub fn wait_until_all_is_well(&self) {
        self.wait_for_status("all was well", |_, is_well| is_well);
    }

    #[track_caller]
    pub fn wait_until_all_has_landed(&self) {
        self.wait_for_status("no backlog was left", |status, _| {
            let destinations = status["ingests"][0]["destinations"].as_array();
            destinations.is_some_and(|all| all.iter().all(|it| it["events"] == 0 && it["files"] == 0))
        });
    }
}
