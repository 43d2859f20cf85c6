//! Real clusters through a relay, on loopback.

use std::path::PathBuf;

use testkit::{Daemon, FileSpec, Lane};

use super::{CREDENTIAL, Relay, relay};
use crate::clusters::{FAR, NEAR, link_to};
use crate::command::{copy, howdah};
use crate::spot::{DISK, Spot, pair};

const LENGTH: u64 = 3 << 20;
const SOCKS_FACTORY: (&str, &str) =
    ("hadoop.rpc.socket.factory.class.default", "org.apache.hadoop.net.SocksSocketFactory");

fn conf_with(properties: &[(&str, &str)]) -> PathBuf {
    let property =
        |(name, value): &(&str, &str)| format!("<property><name>{name}</name><value>{value}</value></property>");
    let text = format!("<configuration>{}</configuration>", String::from_iter(properties.iter().map(property)));
    DISK.write(&format!("conf-{}/core-site.xml", fastrand::u64(..)), text).parent().unwrap().into()
}

fn source() -> Spot {
    let source = Spot::on(&NEAR).with(&["d/small"]);
    source.write("large", FileSpec::new(LENGTH).block_size(1 << 20));
    source
}

#[test]
fn all_of_one_sides_traffic_goes_through_its_relay_and_none_of_the_others() {
    let (source, target, back) = (source(), Spot::on(&FAR), Spot::on(&NEAR));
    // The length of an open file comes from a third port.
    let open = source.judge.hold_open(&source.at("open"), FileSpec::new(100));
    let relay = Relay::start(relay("127.0.0.1").env([CREDENTIAL]));
    copy(&source, &target).args(relay.via("--source-via")).env([CREDENTIAL]).run().exits(0);
    open.close();
    target.assert_has_bytes_of(&source);
    relay.assert_carried(NEAR.address(Daemon::DataNode(0)), LENGTH);
    let servers = || {
        let mut servers = Vec::from_iter(
            relay.log().lines().filter_map(|line| Some(line.split_once(" to ")?.1.split_once(": ")?.0.to_owned())),
        );
        servers.sort();
        servers.dedup();
        servers
    };
    testkit::wait_until("three of the source's ports had been relayed", || servers().len() == 3);

    let file = DISK.write("relay-credential", format!("{}\r\n", CREDENTIAL.1));
    copy(&target, &back).args(relay.via("--target-via")).args(["--via-credential".as_ref(), &*file]).run().exits(0);
    back.assert_has_bytes_of(&source);
    relay.assert_carried(NEAR.address(Daemon::DataNode(0)), 2 * LENGTH);
    assert!(FAR.daemons().all(|daemon| !servers().contains(&FAR.address(daemon).to_string())));
    assert!(!relay.log().contains("s3cret"));
    relay.stop();
}

#[test]
fn hadoops_own_setting_sends_both_howdah_and_javas_client_through_it() {
    let (source, target) = (source(), Spot::local());
    let relay = Relay::start(relay("127.0.0.0/8"));
    let address = relay.address.to_string();
    let settings = [SOCKS_FACTORY, ("hadoop.socks.server", &address)];
    let by_name = source.url.replace("127.0.0.1", "localhost");
    copy(by_name, &target).args(["--conf".as_ref(), &*conf_with(&settings)]).env([CREDENTIAL]).run().exits(0);
    target.assert_has_bytes_of(&source);
    relay.assert_carried(format!("localhost:{}", NEAR.address(Daemon::NameNode(0)).port()), 1);
    relay.assert_carried(NEAR.address(Daemon::DataNode(0)), LENGTH);

    let mut java = NEAR.java("org.apache.hadoop.fs.FsShell");
    java.args(settings.map(|(key, value)| format!("-D{key}={value}")));
    // Its block reader fails by itself on any SOCKS socket, so it writes.
    let written = Spot::on(&NEAR);
    testkit::setup::run(java.args(["-put", &target.url, &written.url]));
    written.assert_has_bytes_of(&source);
    relay.assert_carried(NEAR.address(Daemon::DataNode(0)), 2 * LENGTH);
}

/// Through a link, a DataNode's IP address is the link's, and its host name is still its own.
#[test]
fn datanodes_are_reached_by_name_when_the_configuration_says_so() {
    let (source, link) = (source(), link_to(&NEAR));
    let relay = Relay::start(relay("127.0.0.1,127.0.0.2"));
    let by_name = conf_with(&[("dfs.client.use.datanode.hostname", "true")]);
    for via in [&[][..], &relay.via("--via")] {
        let target = Spot::local();
        copy(source.through(&link), &target).args(["--conf".as_ref(), &*by_name]).args(via).run().exits(0);
        target.assert_has_bytes_of(&source);
        assert_eq!(link.bytes(Lane::FromDataNode), 0);
    }
    relay.assert_carried(NEAR.address(Daemon::DataNode(0)), LENGTH);
    copy(source.through(&link), Spot::local()).args(relay.via("--via")).run().exits(0);
    assert!(link.bytes(Lane::FromDataNode) >= LENGTH);
}

#[test]
fn a_datanode_that_the_relay_refuses_is_not_dialed_around_it() {
    let ((source, _), target, link) = (pair(&["file"]), Spot::local(), link_to(&NEAR));
    let relay = Relay::start(relay("127.0.0.2"));
    let by_name = conf_with(&[("dfs.client.use.datanode.hostname", "true")]);
    let ended =
        copy(source.through(&link), &target).args(["--conf".as_ref(), &*by_name]).args(relay.via("--via")).run();
    assert_ne!(ended.says("add that network to the relay's --allow").code, Some(0));
    assert!(!target.join("file").exists());
}

#[test]
fn errors_tell_a_relay_that_is_down_or_refuses_from_a_cluster_that_is_down() {
    // A port that is bound and does not listen refuses connections, and stays this test's.
    let closed = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).unwrap();
    closed.bind(&"127.0.0.1:0".parse::<std::net::SocketAddr>().unwrap().into()).unwrap();
    let closed = closed.local_addr().unwrap().as_socket().unwrap().to_string();
    let (open, narrow) = (Relay::start(relay("127.0.0.1").env([CREDENTIAL])), Relay::start(relay("127.0.0.3")));
    let (open, narrow, live) = (&open.address.to_string(), &narrow.address.to_string(), &NEAR.url("/"));
    let cases = [
        (live, &closed, CREDENTIAL.1, "is down or out of reach"),
        (live, narrow, CREDENTIAL.1, "may not forward there"),
        (live, open, "", "asks for a credential"),
        (live, open, "ann:s3cret", "does not take this credential"),
        (&format!("hdfs://{closed}/"), open, CREDENTIAL.1, "is up, but the server refused its connection"),
    ];
    let ls =
        |url: &str, via: &str, credential| howdah(["ls", "-vv", url, "--via", via]).env([(CREDENTIAL.0, credential)]);
    for (run, via, words) in cases.map(|(url, via, credential, words)| (ls(url, via, credential).start(), via, words)) {
        assert!(!run.wait().exits(4).says(&format!("the relay {via} {words}")).stderr.contains("s3cret"));
    }
    let typed = ls(live, &format!("ann:s3cret@{open}"), "").run();
    assert!(!typed.exits(2).says("--via-credential").stderr.contains("s3cret"));
}
