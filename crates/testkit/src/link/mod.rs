//! A simulated network between a client and a cluster: a TCP proxy that delays, corrupts, cuts and falls silent.
//!
//! It listens on 127.0.0.2 at the cluster's own ports, and changes DataNodes' addresses in the NameNode's replies, so
//! any client that is given the link's URL also reaches the DataNodes through it.

mod addresses;
mod conditions;
mod relay;

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use conditions::Conditions;
pub use conditions::{Fault, Lane};
use relay::Service;
use tokio::sync::oneshot;

use crate::cluster::{Cluster, Daemon};
use crate::sandbox::Sandbox;

const HOST: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);

/// A cluster has at most one link at a time. It starts out without delay or faults.
pub struct Link {
    conditions: Arc<Conditions>,
    root_url: String,
    sandbox: Sandbox,
    proxy: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Link {
    pub fn to(cluster: &Cluster) -> Self {
        let protection = cluster.site().get("hadoop.rpc.protection");
        assert!(matches!(protection, "" | "authentication"), "a link cannot change replies under RPC {protection}");
        let mut site = cluster.site().clone();
        let mut listeners = Vec::new();
        for (service, upstream) in services(cluster) {
            let own = SocketAddr::from((HOST, upstream.port()));
            let listener = TcpListener::bind(own).unwrap_or_else(|error| panic!("cannot listen on {own}: {error}"));
            site.replace(&upstream.to_string(), &own.to_string());
            listeners.push((listener, service, upstream));
        }
        let sandbox = Sandbox::create();
        site.write(&sandbox, "conf");

        let conditions = Arc::new(Conditions::default());
        let (stop, stopped) = oneshot::channel();
        let shared = conditions.clone();
        let thread = thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("start a runtime");
            for (listener, service, upstream) in listeners {
                runtime.spawn(relay::serve(listener, service, upstream, shared.clone()));
            }
            let _ = runtime.block_on(stopped);
        });
        Self { conditions, root_url: site.get("fs.defaultFS").into(), sandbox, proxy: Some((stop, thread)) }
    }

    /// The URL of an absolute path, through the link.
    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.root_url)
    }

    /// The cluster's configuration, with the link's addresses for its NameNodes.
    pub fn conf_dir(&self) -> PathBuf {
        self.sandbox.path().join("conf")
    }

    /// Delays each direction by half of this, and a new connection's first bytes by one more round trip.
    pub fn set_round_trip(&self, round_trip: Duration) {
        self.conditions.set_round_trip(round_trip);
    }

    /// Resets every open connection. New ones work.
    pub fn cut(&self) {
        self.conditions.cut_all();
    }

    /// While silent, connections stay open and new ones are accepted, but nothing is delivered.
    pub fn set_silent(&self, silent: bool) {
        self.conditions.set_silent(silent);
    }

    /// Strikes once: the first connection to carry more than `offset` further bytes in `lane`, at that byte.
    pub fn arm(&self, fault: Fault, lane: Lane, offset: u64) {
        self.conditions.arm(fault, lane, offset);
    }

    /// Whether the fault last armed has struck. A test should check that it has.
    pub fn has_struck(&self) -> bool {
        self.conditions.has_struck()
    }

    /// The bytes that all connections have carried in `lane`.
    pub fn bytes(&self, lane: Lane) -> u64 {
        self.conditions.bytes(lane)
    }
}

fn services(cluster: &Cluster) -> Vec<(Service, SocketAddr)> {
    let mut services = Vec::new();
    for daemon in cluster.daemons() {
        match daemon {
            Daemon::NameNode(_) => services.push((Service::NameNode, cluster.address(daemon))),
            Daemon::DataNode(_) => {
                let addresses = [cluster.address(daemon)].into_iter().chain(cluster.datanode_rpc_address(daemon));
                services.extend(addresses.map(|address| (Service::DataNode, address)));
            }
            _ => {}
        }
    }
    services
}

impl Drop for Link {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.proxy.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
