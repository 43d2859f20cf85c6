//! Applications keep their clients.

use std::io::Write;
use std::net::TcpStream;
use std::process::Command;

use serde_json::{Value, json};
use testkit::setup::{LOGGER, OPENSSL, run};
use testkit::{Aspect, Sending};

use super::{FLUME, QUICKLY, Yard, lines_at, numbered, numbers_in};
use crate::clusters::{FAR, NEAR};
use crate::command::diff;
use crate::spot::Spot;

pub fn logger(address: &str, options: &[&str], text: &str) -> Command {
    let ((host, port), mut logger) = (address.split_once(':').unwrap(), Command::new(LOGGER.program("logger")));
    logger.args(["--server", host, "--port", port, "--tag", "app"]).args(options).arg(text);
    logger
}

/// An authority, and a certificate from it for `server` and one for `client`.
fn make_certificates(yard: &Yard) {
    let openssl = |name: &str, more: &str| {
        let common = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -keyout {name}.key -out {name}.pem"
        );
        run(Command::new(OPENSSL.program("openssl"))
            .args(common.split(' ').chain(more.split_whitespace()))
            .current_dir(yard.path("")));
    };
    openssl("ca", "");
    openssl("stranger", "-addext basicConstraints=CA:FALSE");
    ["server", "client"]
        .iter()
        .for_each(|name| openssl(name, "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE"));
}

#[test]
fn flumes_clients_and_logger_feed_two_clusters_the_same_files() {
    let (yard, spots) = (Yard::new(), [Spot::on(&NEAR), Spot::on(&FAR)]);
    let ingest =
        yard.start(spots.iter().map(|spot| spot.join("%Y/%m/%d")), &[&QUICKLY[..], &["--roll-size", "1MiB"]].concat());
    let (avro, syslog) = (ingest.address("avro"), ingest.address("syslog"));
    FLUME.send_all(avro, 0..10_000, &Sending { batch: 1000, connections: 3, ..Sending::default() });
    FLUME.send_all(avro, 10_000..10_010, &Sending { batch: 1, ..Sending::default() });
    let client = [("compression-type", "deflate".into())].into();
    FLUME.send_all(avro, 10_010..12_000, &Sending { batch: 900, client, ..Sending::default() });
    assert_eq!(FLUME.log(avro, 12_000..12_020), 12_000..12_020);
    assert_eq!(ingest.post(&numbered(12_020..12_030)), 200);
    let ways = [&["--udp"][..], &["--tcp"], &["--tcp", "--octet-count"]];
    for (number, (way, rfc)) in (12_030..).zip(ways.iter().flat_map(|way| [(way, "--rfc3164"), (way, "--rfc5424")])) {
        run(&mut logger(syslog, &[way, &[rfc][..]].concat(), &format!("{number:010}")));
    }
    ingest.drain(12_036);

    assert_eq!(numbers_in(lines_at(&spots[1])), Vec::from_iter(0..12_036));
    let files = spots[0].describe();
    files.assert_same(&spots[1].describe(), &[Aspect::Content]);
    // The clusters differ in their replication.
    diff(&spots[0], &spots[1]).args(["--content-only"]).run().exits(0);
    for (name, file) in files.files() {
        assert!(
            name.split('/').count() == 4 && name.contains("/events.") && file.length <= 1 << 20 && !file.open,
            "{name}"
        );
        assert_eq!(file.mode, 0o644);
    }
    ingest.wait_for("the log is freed", |status| status["log_bytes"] == 0);
    ingest.stop().exits(0);
}

#[test]
fn syslog_gets_flumes_headers_and_nothing_is_dropped() {
    let yard = Yard::new();
    let ingest = yard.start([yard.url("to")], &["--format", "json", "--zone", "UTC", "--max-event", "100B"]);
    let long = "y".repeat(120);
    let sent = format!(
        "<165>1 2026-10-11T22:14:15.003Z a app 77 - - text\r\n\n28 <34>1 - b two\nlines, countedno priority\n{long}\nlast"
    );
    TcpStream::connect(ingest.address("syslog")).unwrap().write_all(sent.as_bytes()).unwrap();
    ingest.wait_for("all has come", |status| status["accepted"] == 6);
    ingest.stop().exits(0);

    let events = Vec::from_iter(yard.lines("to").iter().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    let headers = json!({ "Priority": "165", "Facility": "20", "Severity": "5", "timestamp": "1791756855003", "host": "a", "Version": "1" });
    assert_eq!(events[0], json!({ "headers": headers, "body": "app 77 - - text" }));
    let bodies = Vec::from_iter(events[1..].iter().map(|event| event["body"].as_str().unwrap()));
    assert_eq!(bodies, ["two\nlines, counted", "no priority", &long[..100], &long[100..], "last"]);
    assert_eq!([2, 3].map(|at| &events[at]["headers"]["flume.syslog.status"]), ["Invalid", "Incomplete"]);
}

#[test]
fn a_line_that_a_stop_cuts_off_is_marked() {
    let yard = Yard::new();
    let ingest = yard.start([yard.url("to")], &["--format", "json"]);
    let mut sender = TcpStream::connect(ingest.address("syslog")).unwrap();
    sender.write_all(b"whole\nhal").unwrap();
    ingest.wait_for("the first has come", |status| status["accepted"] == 1);
    ingest.stop().exits(0);
    assert_eq!(yard.lines("to")[1], r#"{"headers":{"flume.syslog.status":"Incomplete"},"body":"hal"}"#);
}

#[test]
fn an_upstream_agent_and_the_client_come_through_tls_with_or_without_deflate() {
    let yard = Yard::new();
    make_certificates(&yard);
    let ingest = yard
        .start([yard.url("to")], &["--tls-certificate", &yard.url("server.pem"), "--tls-key", &yard.url("server.key")]);
    let avro = ingest.address("avro");
    let sink = format!(
        "sources = s\n channels = c\n sinks = k\n channels.c.type = memory\n channels.c.capacity = 1000
         sources.s.type = seq\n sources.s.totalEvents = 300\n sources.s.channels = c
         sinks.k.type = avro\n sinks.k.channel = c\n sinks.k.hostname = 127.0.0.1\n sinks.k.port = {}
         sinks.k.ssl = true\n sinks.k.trust-all-certs = true\n sinks.k.compression-type = deflate",
        avro.split_once(':').unwrap().1
    );
    let _agent = FLUME.agent(&sink, &[]);
    let client = ["ssl", "trust-all-certs"].map(|key| (key, "true".to_owned())).into();
    FLUME.send_all(avro, 300..600, &Sending { client, ..Sending::default() });
    assert_eq!(FLUME.send(avro, 600..601, &Sending::default()), []);
    ingest.wait_for("all has come", |status| status["accepted"] == 600);
    ingest.stop().exits(0).says("is refused");

    let mut numbers =
        Vec::from_iter(yard.lines("to").iter().map(|line| line.split(' ').next().unwrap().parse::<u64>().unwrap()));
    numbers.sort();
    assert_eq!(numbers, Vec::from_iter(0..600));
}

#[test]
fn with_an_authority_only_its_clients_get_in_and_there_is_no_way_around_by_udp() {
    let yard = Yard::new();
    make_certificates(&yard);
    let [certificate, key, ca] = ["server.pem", "server.key", "ca.pem"].map(|name| yard.url(name));
    let ingest =
        yard.start([yard.url("to")], &["--tls-certificate", &certificate, "--tls-key", &key, "--tls-client-ca", &ca]);
    let send = |listener: &str, who: &str, text: &str| {
        std::fs::write(yard.path("input"), text).unwrap();
        let mut client = Command::new(OPENSSL.program("openssl"));
        client.args(["s_client", "-connect", ingest.address(listener)]).current_dir(yard.path(""));
        client.args((listener == "http").then_some("-ign_eof"));
        client.args(["-cert", &format!("{who}.pem"), "-key", &format!("{who}.key")].iter().filter(|_| who != "nobody"));
        client.stdin(std::fs::File::open(yard.path("input")).unwrap()).output().unwrap()
    };
    for who in ["nobody", "stranger", "client"] {
        let body = json!([{ "body": format!("{who} by http") }]).to_string();
        send("http", who, &format!("POST / HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}", body.len()));
        send("syslog", who, &format!("{who} by syslog\n"));
    }
    std::net::UdpSocket::bind(ingest.address("syslog")).expect("nothing listens on UDP");
    ingest.wait_for("all have come", |status| status["accepted"] == 2 && status["refused"] == 4);
    ingest.stop().exits(0);
    assert_eq!(yard.lines("to"), ["client by http", "client by syslog"]);
}
