//! Fuzzes the frames that a client reads, and those that a server does.

use prost::Message;

use super::fault::Fault;
use super::frame::{Inbox, append_frame};
use super::messages::{
    FATAL_UNAUTHORIZED, ResponseHeader, STATUS_FATAL, STATUS_SUCCESS, SaslMessage, SaslState, SaslStep,
};
use super::serve::fuzz as server;
use crate::Address;
use crate::fuzz::{Target, reads};

const LARGEST_REPLY: usize = 1 << 10;

pub const RPC: Target = Target {
    name: "rpc",
    seeds: || [vec![replies()], server::seeds()].concat(),
    read: |input| match input.first()? {
        b'h' | b'G' => server::read(input),
        step => read_replies(&input[1..], *step),
    },
};

fn replies() -> Vec<u8> {
    let success = ResponseHeader { call_id: Some(1), status: Some(STATUS_SUCCESS), ..Default::default() };
    let refusal = ResponseHeader {
        status: Some(STATUS_FATAL),
        exception_class: "org.apache.hadoop.ipc.Refusal".into(),
        error_message: "GSS initiate failed\n\tat a.B".into(),
        error_detail: FATAL_UNAUTHORIZED,
        ..success
    };
    let mut input = vec![7];
    let body = SaslMessage::new(SaslState::Wrap, Some(vec![1; 9])).encode_length_delimited_to_vec();
    append_frame(&mut input, &success, &body);
    append_frame(&mut input, &refusal, &[]);
    input
}

fn read_replies(bytes: &[u8], step: u8) -> Option<()> {
    let (mut inbox, mut outcome) = (Inbox::new(LARGEST_REPLY), None);
    for read in reads(bytes, step) {
        inbox.add(read);
        while let Some(reply) = inbox.take_reply().ok()? {
            assert!(reply.body.len() < LARGEST_REPLY);
            let _ = SaslStep::decode_length_delimited(reply.body);
            Fault::of_fatal_exception(reply.header, &Address { host: "host".into(), port: 1 });
            outcome = Some(());
        }
    }
    outcome
}
