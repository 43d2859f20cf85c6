//! Bad requests, bad options, and limits.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::json;
use testkit::{Sending, SmallDisk};

use super::{FLUME, LISTENERS, Yard, numbered, numbers_in};

/// Returns all that comes back until the connection ends.
fn exchange(address: &str, request: &[u8]) -> Vec<u8> {
    let (mut stream, mut reply) = (TcpStream::connect(address).unwrap(), Vec::new());
    stream.write_all(request).and_then(|()| stream.shutdown(std::net::Shutdown::Write)).unwrap();
    let _ = stream.read_to_end(&mut reply);
    reply
}

#[test]
fn what_is_too_large_or_malformed_is_refused_whole_and_harms_nothing() {
    let yard = Yard::new();
    let ingest = yard.start([yard.url("to")], &["--max-event", "1KiB", "--max-batch", "20KiB"]);
    let (avro, http) = (ingest.address("avro"), ingest.address("http"));
    assert_eq!(FLUME.send(avro, 100..101, &Sending { bytes: 2000, ..Sending::default() }), []);
    assert_eq!(FLUME.send(avro, 100..300, &Sending { batch: 200, ..Sending::default() }), []);
    let frame = |call: &[u8]| [&[0, 0, 0, 7, 0, 0, 0, 1, 0, 0, 0, 34 + call.len() as u8][..], &[0; 34], call].concat();
    assert_eq!(exchange(avro, &frame(b"\0\x16appendBatch\0")), b"\0\0\0\x07\0\0\0\x01\0\0\0\x07\0\0\0\0\0\0\0");
    assert!(String::from_utf8_lossy(&exchange(avro, &frame(b"\0\x04hi"))).contains("knows only"));
    for junk in
        [&frame(b"\0\x16appendBatch\xfe\xff\xff\xff\x0f")[..], b"GET / HTTP/1.1\r\n\r\n", b"\x78\x9cjunk and more junk"]
    {
        assert_eq!(exchange(avro, junk), b"");
    }

    assert_eq!(ingest.post(&json!([{ "body": "0000000100" }, { "body": "x".repeat(2000) }])), 413);
    assert_eq!([json!({}), json!([{ "body": {} }]), json!([])].map(|events| ingest.post(&events)), [400, 400, 200]);
    for (request, code) in [
        ("POST / HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n", "413"),
        ("POST / HTTP/1.1\r\nContent-Type: text/plain; charset=koi8-r\r\nContent-Length: 2\r\n\r\n[]", "415"),
        ("DELETE / HTTP/1.1\r\n\r\n", "405"),
    ] {
        assert_eq!(&String::from_utf8_lossy(&exchange(http, request.as_bytes()))[9..12], code);
    }
    assert_eq!(ingest.post(&numbered(0..3)), 200);
    ingest.stop().exits(0).says("raise max-event").says("raise max-batch").says("not Flume's Avro RPC");
    assert_eq!(numbers_in(yard.lines("to")), [0, 1, 2]);
}

#[test]
fn a_connection_beyond_the_limit_waits_until_an_idle_one_is_closed() {
    let yard = Yard::new();
    let ingest = yard.start([yard.url("to")], &["--max-connections", "1", "--idle-timeout", "1s"]);
    assert!(ingest.address("http").starts_with("127.0.0.1:"));
    let idle = ["avro", "syslog", "http"].map(|listener| TcpStream::connect(ingest.address(listener)).unwrap());
    assert_eq!(ingest.post(&numbered(0..1)), 200);
    for (mut stream, patience) in idle.into_iter().zip([60_000, 60_000, 1]) {
        stream.set_read_timeout(Some(Duration::from_millis(patience))).unwrap();
        stream.read_to_end(&mut Vec::new()).expect("it has been closed");
    }
    ingest.stop().says("raise max-connections");
}

#[test]
fn at_the_disk_limit_senders_are_held_back_until_the_slowest_catches_up() {
    let yard = Yard::new();
    let ingest = yard.start([yard.url("up"), yard.shut("down")], &["--disk-limit", "1MiB", "--roll-interval", "1h"]);
    let sent = FLUME.send(ingest.address("avro"), 0..100_000, &Sending::default()).last().unwrap().end;
    assert!((4000..5000).contains(&sent), "{sent}");
    assert_eq!(ingest.post(&numbered(1_000_000..1_000_400)), 503);
    let mut syslog = TcpStream::connect(ingest.address("syslog")).unwrap();
    (sent..sent + 400).for_each(|number| writeln!(syslog, "{number:010} {}", "x".repeat(200)).unwrap());
    let status =
        ingest.wait_for("one has all", |it| it["pushback"].is_string() && it["destinations"][0]["events"] == 0);
    assert!(
        status["log_bytes"].as_u64() < Some(1_100_000) && status["destinations"][1]["events"].as_u64() >= Some(sent),
        "{status}"
    );

    yard.open("down");
    ingest.wait_for("it takes events again", |status| status["accepted"] == sent + 400 && status["pushback"].is_null());
    ingest.stop().exits(0).says("senders are held back").says("works again");
    assert_eq!(numbers_in(yard.lines("down")), Vec::from_iter(0..sent + 400));
    assert_eq!(yard.texts("up"), yard.texts("down"));
}

#[test]
fn on_a_full_disk_it_refuses_events_and_still_delivers_and_starts() {
    let (yard, disk) = (Yard::new(), SmallDisk::create(8));
    let start = || {
        let arguments =
            ["ingest", "--data", &disk.inside().display().to_string(), "--to", &yard.url("to")].map(String::from);
        yard.start_by(super::soak::inside(&disk).args(arguments).args(LISTENERS), disk.outside())
    };
    yard.shut("to");
    let ingest = start();
    FLUME.send_all(ingest.address("avro"), 0..1000, &Sending::default());
    disk.fill();
    let sent = FLUME.send(ingest.address("avro"), 1000..100_000, &Sending::default()).last().map_or(1000, |it| it.end);
    ingest.wait_for("it says why", |status| status["pushback"].as_str().is_some_and(|why| why.contains("No space")));
    ingest.kill();

    yard.open("to");
    let ingest = start();
    ingest.drain(sent);
    FLUME.send_all(ingest.address("avro"), sent..sent + 100, &Sending::default());
    ingest.stop().exits(0);
    assert_eq!(numbers_in(yard.lines("to")), Vec::from_iter(0..sent + 100));
}

#[test]
fn paths_may_be_relative() {
    let yard = Yard::new();
    let mut command = crate::command::howdah("ingest --data new/data --spool spool --settle 0 --to to%%".split(' '));
    command.0.current_dir(yard.path(""));
    yard.spool("file", "text");
    let _ingest = yard.start_by(command, yard.path("new/data"));
    testkit::wait_until("the file has arrived", || yard.path("to%/file").exists());
}

#[test]
fn mistakes_are_refused_before_anything_is_made() {
    let yard = Yard::new();
    let (to, spool) = (yard.url("to"), yard.url("spool"));
    for (urls, options, words) in [
        (&[&*to][..], &[][..], "no source"),
        (&[], &["--avro", "0"], "no destination"),
        (&[&to, &format!("file://{to}/")], &["--avro", "0"], "twice"),
        (&["./a/%Y", "./b/%m"], &["--avro", "0"], "same files"),
        (&["./a/%Q"], &["--avro", "0"], "%Q does not begin with an escape"),
        (&["hfds://a/b"], &["--avro", "0"], "not supported"),
        (&[&to], &["--avro", "host"], "write HOST:PORT"),
        (&[&to], &["--avro", "0", "--roll-size", "0", "--roll-interval", "0s"], "ever roll"),
        (&[&to], &["--avro", "0", "--round", "90s"], "whole minutes"),
        (&[&to], &["--avro", "0", "--tls-client-ca", "ca.pem"], "TLS takes both"),
        (&[&to], &["--spool", "/no/such"], "name a spool directory"),
        (&[&format!("{spool}/to")], &["--spool", &spool], "in the spool directory"),
        (&["/no/such"], &["--spool", &yard.url("")], "the data directory"),
        (&[&to], &["--spool", "/dev/shm"], "on another file system"),
    ] {
        yard.command(urls, options).run().exits(2).says(words);
    }
    assert_eq!(yard.command([&to], &["--spool", &spool, "--dry-run"]).report(0)["to"], json!([to]));
    assert!(!yard.path("data").exists() && !yard.path("to").exists());

    let ingest = yard.start([&to], &[]);
    yard.command([&to], &["--http", "0"]).run().exits(3).says("another howdah uses it");
    Yard::new().command([&to], &["--http", ingest.address("http")]).run().exits(2).says("choose another address");
}
