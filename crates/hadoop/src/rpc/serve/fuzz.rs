//! A served connection without a socket, from its preamble to its calls.

use std::io::{self, Read, Write};
use std::net::Ipv4Addr;
use std::sync::LazyLock;

use bytes::Bytes;
use prost::Message;

use super::wire::{Ending, Wire};
use super::{Exception, Gate, Handler, Offer, Reply, Request, answer_calls};
use crate::Config;
use crate::access::Account;
use crate::rpc::Service;
use crate::rpc::frame::append_frame;
use crate::rpc::messages::*;
use crate::rpc::wrapping::append_sasl_frame;

const PROTOCOL: &str = "P";

static GATE: LazyLock<Gate> = LazyLock::new(|| {
    let (service, config) = (Service { protocol: PROTOCOL, version: 1, principal_key: "" }, Config::default());
    let offer = Offer { service, acl_key: "", client_principal_key: None };
    Gate::new(&[offer], &Account::log_in("", "", &config).unwrap(), &config).unwrap()
});

/// It sends these bytes, and reads no answer.
struct Caller<'a>(&'a [u8]);

struct Echo;

pub fn seeds() -> Vec<Vec<u8>> {
    let (mut plain, mut with_sasl) = (b"hrpc\x09\0\0".to_vec(), b"hrpc\x09\0\xdf".to_vec());
    append_sasl_frame(&mut with_sasl, &SaslMessage::new(SaslState::Negotiate, None));
    let user = UserInformation { effective_user: Some("ann".into()), real_user: None };
    let method = MethodHeader { method: "echo".into(), protocol: PROTOCOL.into(), version: 1 };
    let call = [method.encode_length_delimited_to_vec(), user.encode_length_delimited_to_vec()].concat();
    let context = ConnectionContext { user: Some(user), protocol: PROTOCOL.into() }.encode_length_delimited_to_vec();
    for seed in [&mut plain, &mut with_sasl] {
        for (id, body) in [(CONTEXT_CALL_ID, &context[..]), (PING_CALL_ID, &[]), (0, &call)] {
            append_frame(seed, &RequestHeader::new(Bytes::new(), id, 0), body);
        }
    }
    vec![plain, with_sasl, b"GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n".into()]
}

pub fn read(input: &[u8]) -> Option<()> {
    let mut wire = Wire::new(Caller(input));
    let preamble = wire.preamble().ok()?;
    if preamble.starts_with(b"GET ") {
        return wire.answer_http(preamble, || Some(String::new())).ok();
    }
    let (protocol, user) = GATE.admit(&mut wire, preamble, Ipv4Addr::LOCALHOST.into()).ok()?;
    matches!(answer_calls(&mut wire, protocol, &user, &Echo), Err(Ending::Io(_))).then_some(())
}

impl Handler for Echo {
    fn call(&self, _: &str, _: &str, _: &str, request: Request) -> Result<Reply, Exception> {
        request.read::<UserInformation>().map(Reply::of)
    }
}

impl Read for Caller<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.0.read(into)
    }
}

impl Write for Caller<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
