//! What a relay turns away, as a bare SOCKS5 client sees it.

use std::io::{ErrorKind, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::time::Duration;

use testkit::wait_until;

use super::{Relay, relay};
use crate::command::howdah;

const CONNECT: u8 = 1;
const GRANTED: u8 = 0;
const NOT_ALLOWED: u8 = 2;
const LOOPBACK: &[u8] = &[1, 127, 0, 0, 1];

fn connect(relay: &Relay) -> TcpStream {
    let socket = TcpStream::connect(relay.address).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    socket
}

/// `host` begins with its type. Returns the code of the reply.
fn request(socket: &mut TcpStream, command: u8, host: &[u8], server: &TcpListener) -> std::io::Result<u8> {
    let port = server.local_addr()?.port().to_be_bytes();
    socket.write_all(&[&[5, 1, 0, 5, command, 0], host, &port].concat())?;
    let mut replies = [0; 12];
    socket.read_exact(&mut replies).map(|()| replies[3])
}

fn server() -> TcpListener {
    TcpListener::bind("127.0.0.1:0").unwrap()
}

#[test]
fn it_does_not_start_without_networks_or_beyond_loopback_without_a_credential() {
    howdah(["relay"]).run().exits(2).says("--allow");
    for address in ["0.0.0.0:0", "[::]:0"] {
        howdah(["relay", "--allow", "127.0.0.1", "--listen", address]).run().exits(2).says("needs a credential");
    }
    let ended = relay("127.0.0.1").env([("HOWDAH_RELAY_CREDENTIAL", "s3cret")]).run();
    assert!(!ended.exits(2).says("write USER:PASSWORD").stderr.contains("s3cret"));
}

#[test]
fn no_spelling_of_an_address_leads_outside_its_networks() {
    let server = server();
    let name = |name: &str| [&[3, name.len() as u8], name.as_bytes()].concat();
    let mapped = [&[4][..], &Ipv4Addr::LOCALHOST.to_ipv6_mapped().octets()].concat();
    let hosts = [LOOPBACK.to_vec(), mapped, name("localhost"), name("2130706433"), name("[::ffff:127.0.0.1]")];
    let (narrow, open) = (Relay::start(relay("127.0.0.2")), Relay::start(relay("127.0.0.1")));
    for host in &hosts {
        assert_eq!(request(&mut connect(&narrow), CONNECT, host, &server).unwrap(), NOT_ALLOWED, "{host:?}");
    }
    for bind_or_udp in [2, 3] {
        assert_eq!(request(&mut connect(&open), bind_or_udp, LOOPBACK, &server).unwrap(), 7);
    }
    server.set_nonblocking(true).unwrap();
    assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    for host in &hosts {
        assert_eq!(request(&mut connect(&open), CONNECT, host, &server).unwrap(), GRANTED, "{host:?}");
    }
}

#[test]
fn a_silent_client_holds_its_place_only_until_the_time_limit() {
    let (relay, server) = (Relay::start(relay("127.0.0.1").args(["--max-connections", "1"])), server());
    let mut silent = connect(&relay);
    assert!(request(&mut connect(&relay), CONNECT, LOOPBACK, &server).is_err());
    assert_eq!(silent.read(&mut [0]).unwrap(), 0);
    wait_until("its place was free", || request(&mut connect(&relay), CONNECT, LOOPBACK, &server).is_ok());
    assert!(relay.log().contains("raise --max-connections") && relay.log().contains("no request within"));
}

#[test]
fn an_end_is_passed_on_as_an_end_and_a_reset_as_a_reset() {
    let (relay, server) = (Relay::start(relay("127.0.0.1")), server());
    let mut client = connect(&relay);
    assert_eq!(request(&mut client, CONNECT, LOOPBACK, &server).unwrap(), GRANTED);
    client.write_all(b"question").unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    let (mut served, _) = server.accept().unwrap();
    assert_eq!(std::io::read_to_string(&served).unwrap(), "question");
    served.write_all(b"half").unwrap();
    client.read_exact(&mut [0; 4]).unwrap();
    socket2::SockRef::from(&served).set_linger(Some(Duration::ZERO)).unwrap();
    drop(served);
    assert_eq!(client.read(&mut [0]).unwrap_err().kind(), ErrorKind::ConnectionReset);
}
