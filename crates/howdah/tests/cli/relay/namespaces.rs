//! Two clusters with no route to each other, and a gateway that has a leg in each network and forwards no packets.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpStream};
use std::path::Path;
use std::{fs, thread};

use testkit::{Builder, Cluster, Daemon, Namespace, Sandbox, setup};

use super::{CREDENTIAL, Relay};
use crate::command::{assert_counts, copy, howdah, howdah_at};

const EAST: Ipv4Addr = Ipv4Addr::new(10, 71, 0, 2);
const WEST: Ipv4Addr = Ipv4Addr::new(10, 72, 0, 2);
const FILES: [(&str, usize); 3] = [("empty", 0), ("d/small", 1000), ("d/large", 5 << 20)];

fn cluster_at(host: Ipv4Addr) -> Builder {
    Cluster::builder().host(host).property("dfs.namenode.datanode.registration.ip-hostname-check", false)
}

fn shell(network: &Namespace, cluster: &Cluster, arguments: [&str; 3]) {
    network.enter(|| setup::run(cluster.java("org.apache.hadoop.fs.FsShell").args(arguments)));
}

/// Only it knows the names of the hosts in the east, from a hosts file in a mount namespace of its own.
fn start_relay(hosts: &Path) -> Relay {
    let script = r#"mount --bind "$0" /etc/hosts && exec "$@""#;
    let program = howdah([""; 0]).0.get_program().to_owned();
    let command = howdah_at("unshare", ["--mount", "--propagation", "private", "sh", "-c", script]);
    let command = command.args([hosts.as_os_str(), &program]);
    Relay::start(command.args(["relay", "--listen", "10.72.0.1:1080", "--allow", "10.71.0.0/24"]).env([CREDENTIAL]))
}

#[test]
#[ignore = "needs root, and starts two clusters"]
fn a_tree_crosses_between_two_networks_and_back() {
    // Nothing can be fetched from inside.
    setup::prepare(&[testkit::Hadoop::default()]);
    let [east, gateway, west] = [(); 3].map(|()| Namespace::create());
    gateway.connect(Ipv4Addr::new(10, 71, 0, 1), &east, EAST);
    gateway.connect(Ipv4Addr::new(10, 72, 0, 1), &west, WEST);
    let named = cluster_at(EAST)
        .property("dfs.datanode.hostname", "datanode.east")
        .property("dfs.client.use.datanode.hostname", true);
    let (far, near) = thread::scope(|scope| {
        let far = scope.spawn(|| east.enter(|| named.start()));
        let near = west.enter(|| cluster_at(WEST).start());
        (far.join().unwrap(), near)
    });
    for (network, other) in [(&east, &near), (&west, &far)] {
        let address = other.address(Daemon::NameNode(0));
        assert_eq!(network.enter(|| TcpStream::connect(address)).unwrap_err().kind(), ErrorKind::NetworkUnreachable);
    }

    let disk = Sandbox::create();
    let local = |name: &str| disk.path().join(name).display().to_string();
    for (name, length) in FILES {
        disk.write(&format!("sent/{name}"), Vec::from_iter((0..length).map(|_| fastrand::u8(..))));
    }
    shell(&west, &near, ["-put", &local("sent"), "/data"]);
    let hosts = disk.write("hosts", format!("{EAST} namenode.east datanode.east\n"));
    let relay = gateway.enter(|| start_relay(&hosts));
    let (there, conf) = (far.url("/copy").replace(&EAST.to_string(), "namenode.east"), far.conf_dir());
    west.enter(|| {
        let out =
            copy(near.url("/data"), &there).args(relay.via("--target-via")).args(["--target-conf".as_ref(), &*conf]);
        assert_counts(&out.env([CREDENTIAL]).report(0), [("copied", 3)]);
        let back =
            copy(&there, near.url("/back")).args(relay.via("--source-via")).args(["--source-conf".as_ref(), &*conf]);
        assert_counts(&back.env([CREDENTIAL]).report(0), [("copied", 3)]);
    });
    relay.assert_carried(format!("datanode.east:{}", far.address(Daemon::DataNode(0)).port()), 10 << 20);

    shell(&west, &near, ["-get", "/back", &local("returned")]);
    for (name, _) in FILES {
        let read = |tree: &str| fs::read(local(&format!("{tree}/{name}"))).unwrap();
        assert!(read("sent") == read("returned"), "{name}");
    }
}
