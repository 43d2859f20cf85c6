//! Under integrity or privacy, the stream of frames travels in pieces inside SASL frames.

use bytes::Bytes;
use prost::Message;

use super::fault::Fault;
use super::frame::{Inbox, Reply, append_frame};
use super::messages::{RequestHeader, SASL_CALL_ID, SaslMessage, SaslState, SaslStep};
use crate::SaslError;
use crate::sasl::{LARGEST_MESSAGE, Layer};

pub(super) fn append_sasl_frame(out: &mut Vec<u8>, message: &SaslMessage) {
    append_frame(out, &RequestHeader::new(Bytes::new(), SASL_CALL_ID, -1), &message.encode_length_delimited_to_vec());
}

pub(super) fn wrap(layer: &Layer, frames: &[u8]) -> Result<Vec<u8>, Fault> {
    let mut out = Vec::new();
    for piece in frames.chunks(LARGEST_MESSAGE) {
        append_sasl_frame(&mut out, &SaslMessage::new(SaslState::Wrap, Some(layer.wrap(piece).map_err(lost)?)));
    }
    Ok(out)
}

/// Adds what `reply` wraps to `inbox`. A reply that is not wrapped could be anyone's, and is not believed.
pub(super) fn unwrap(layer: &Layer, reply: Reply, inbox: &mut Inbox) -> Result<(), Fault> {
    let message = SaslStep::decode_length_delimited(reply.body).ok();
    let wrapped = message
        .filter(|message| reply.header.call_id == Some(SASL_CALL_ID as u32) && message.state == SaslState::Wrap as i32)
        .ok_or_else(|| Fault::Lost("it sent a reply without the agreed protection".into()))?;
    inbox.add(&layer.unwrap(&wrapped.token).map_err(lost)?);
    Ok(())
}

fn lost(error: SaslError) -> Fault {
    Fault::Lost(error.to_string())
}
