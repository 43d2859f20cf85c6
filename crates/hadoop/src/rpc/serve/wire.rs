//! A served connection's frames, plain or wrapped.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use prost::Message;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Exception;
use crate::rpc::frame::append_frame;
use crate::rpc::messages::{
    ERROR_APPLICATION, FATAL_INVALID_HEADER, FATAL_UNAUTHORIZED, RequestHeader, ResponseHeader, SASL_CALL_ID,
    STATUS_ERROR, STATUS_FATAL, STATUS_SUCCESS, SaslMessage, SaslState, SaslStep,
};
use crate::sasl::{LARGEST_MESSAGE, Layer};

/// Until the client has logged in.
const LARGEST_GREETING: usize = 1 << 20;
const LONGEST_HTTP_HEAD: u64 = 16 << 10;
const LARGEST_CALLS_AT_ONCE: usize = 8;

/// How large a call may be, and the MiB that the large calls of all connections share.
#[derive(Clone)]
pub(super) struct Allowance {
    largest: usize,
    shared: Arc<Semaphore>,
}

impl Allowance {
    pub(super) fn new(largest: usize) -> Allowance {
        Allowance { largest, shared: Arc::new(Semaphore::new(LARGEST_CALLS_AT_ONCE * largest.div_ceil(1 << 20))) }
    }
}

pub(super) struct Wire<S> {
    reader: BufReader<S>,
    pub layer: Option<Layer>,
    pub allowance: Allowance,
    /// Of the call that is being read or answered.
    share: Option<OwnedSemaphorePermit>,
    unwrapped: BytesMut,
}

pub(super) enum Ending {
    Io(io::Error),
    /// The client is told why, with Hadoop's code for it.
    Refused(i32, Exception),
}

impl From<io::Error> for Ending {
    fn from(error: io::Error) -> Ending {
        Ending::Io(error)
    }
}

impl Ending {
    pub(super) fn malformed(cause: impl ToString) -> Ending {
        Ending::Refused(FATAL_INVALID_HEADER, Exception::new("org.apache.hadoop.ipc.RpcServerException", cause))
    }

    pub(super) fn unauthorized(cause: impl ToString) -> Ending {
        Ending::Refused(FATAL_UNAUTHORIZED, Exception::denied(cause))
    }
}

impl Wire<TcpStream> {
    pub(super) fn socket(&self) -> &TcpStream {
        self.reader.get_ref()
    }

    pub(super) fn refuse(mut self, detail: i32, exception: Exception) {
        let _ = self.send(failure(-1, STATUS_FATAL, detail, exception), &[]);
        // Closing with bytes unread would reset the connection, and the client might never see why.
        let _ = (self.socket().shutdown(Shutdown::Write), self.socket().set_read_timeout(Some(Duration::from_secs(1))));
        let _ = io::copy(&mut self.reader.take(LARGEST_GREETING as u64), &mut io::sink());
    }
}

impl<S: Read + Write> Wire<S> {
    pub(super) fn new(socket: S) -> Wire<S> {
        let (reader, allowance) = (BufReader::new(socket), Allowance::new(LARGEST_GREETING));
        Wire { reader, layer: None, allowance, share: None, unwrapped: BytesMut::new() }
    }

    pub(super) fn preamble(&mut self) -> io::Result<[u8; 7]> {
        let mut preamble = [0; 7];
        self.reader.read_exact(&mut preamble).map(|()| preamble)
    }

    /// The next call's id, and what follows its header.
    pub(super) fn next(&mut self) -> Result<(i32, Bytes), Ending> {
        self.share = None;
        let Some(layer) = self.layer.clone() else { return self.next_on_the_socket() };
        loop {
            if let Some(&prefix) = self.unwrapped.first_chunk() {
                let length = self.checked_length(prefix)?;
                if self.unwrapped.len() >= prefix.len() + length {
                    self.unwrapped.advance(size_of::<u32>());
                    return split_header(self.unwrapped.split_to(length).freeze());
                }
            }
            let message = self.next_sasl_message()?;
            if message.state != SaslState::Wrap as i32 {
                return Err(Ending::malformed("a message lacks the agreed protection"));
            }
            self.unwrapped.extend_from_slice(&layer.unwrap(&message.token).map_err(Ending::malformed)?);
        }
    }

    pub(super) fn next_sasl_message(&mut self) -> Result<SaslStep, Ending> {
        match self.next_on_the_socket()? {
            (SASL_CALL_ID, body) => SaslStep::decode_length_delimited(body).map_err(Ending::malformed),
            _ => Err(Ending::malformed("a call came where SASL should")),
        }
    }

    fn next_on_the_socket(&mut self) -> Result<(i32, Bytes), Ending> {
        let mut prefix = [0; 4];
        self.reader.read_exact(&mut prefix)?;
        let length = self.checked_length(prefix)?;
        // Memory is taken as the bytes come, not as they are promised.
        let mut frame = Vec::with_capacity(length.min(LARGEST_GREETING));
        if (&mut self.reader).take(length as u64).read_to_end(&mut frame)? < length {
            return Err(Ending::Io(io::ErrorKind::UnexpectedEof.into()));
        }
        split_header(frame.into())
    }

    fn checked_length(&mut self, prefix: [u8; 4]) -> Result<usize, Ending> {
        let length = u32::from_be_bytes(prefix) as usize;
        if length > self.allowance.largest {
            return Err(Ending::malformed(format_args!("a call of {length} bytes is over ipc.maximum.data.length")));
        }
        let mib = length.div_ceil(1 << 20);
        if mib > self.share.as_ref().map_or(1, OwnedSemaphorePermit::num_permits) {
            self.share = None;
            let crowded = |_| Ending::malformed(format_args!("other large calls leave no room for {length} bytes"));
            self.share = Some(self.allowance.shared.clone().try_acquire_many_owned(mib as u32).map_err(crowded)?);
        }
        Ok(length)
    }

    pub(super) fn answer(&mut self, call_id: i32, outcome: Result<Vec<u8>, Exception>) -> io::Result<()> {
        match outcome {
            Ok(body) => self.send(success(call_id), &body),
            Err(exception) => self.send(failure(call_id, STATUS_ERROR, ERROR_APPLICATION, exception), &[]),
        }
    }

    pub(super) fn send_sasl(&mut self, message: &SaslMessage) -> io::Result<()> {
        self.answer(SASL_CALL_ID, Ok(message.encode_length_delimited_to_vec()))
    }

    fn send(&mut self, header: ResponseHeader, body: &[u8]) -> io::Result<()> {
        let mut out = Vec::with_capacity(32 + body.len());
        append_frame(&mut out, &header, body);
        if let Some(layer) = &self.layer {
            for piece in std::mem::take(&mut out).chunks(LARGEST_MESSAGE) {
                let wrapped = SaslMessage::new(SaslState::Wrap, Some(layer.wrap(piece).map_err(io::Error::other)?));
                append_frame(&mut out, &success(SASL_CALL_ID), &wrapped.encode_length_delimited_to_vec());
            }
        }
        self.reader.get_mut().write_all(&out)
    }

    pub(super) fn answer_http(&mut self, begun: [u8; 7], metrics: impl Fn() -> Option<String>) -> io::Result<()> {
        let mut lines = Read::chain(&begun[..], &mut self.reader).take(LONGEST_HTTP_HEAD).lines().map_while(Result::ok);
        let wants_metrics = lines.next().is_some_and(|line| line.split([' ', '?']).nth(1) == Some("/metrics"));
        lines.find(String::is_empty);
        let (status, body) = match metrics().filter(|_| wants_metrics) {
            Some(page) => ("200 OK", page),
            None => ("404 Not Found", "This is a Hadoop IPC port, and not the daemon's web port.\n".into()),
        };
        let head = "Content-Type: text/plain; version=0.0.4\r\nConnection: close\r\nContent-Length";
        self.reader.get_mut().write_all(format!("HTTP/1.1 {status}\r\n{head}: {}\r\n\r\n{body}", body.len()).as_bytes())
    }
}

fn split_header(mut frame: Bytes) -> Result<(i32, Bytes), Ending> {
    let header = RequestHeader::decode_length_delimited(&mut frame).map_err(Ending::malformed)?;
    Ok((header.call_id, frame))
}

fn success(call_id: i32) -> ResponseHeader {
    ResponseHeader { call_id: Some(call_id.cast_unsigned()), status: Some(STATUS_SUCCESS), ..Default::default() }
}

fn failure(call_id: i32, status: i32, error_detail: i32, exception: Exception) -> ResponseHeader {
    let (exception_class, error_message) = (exception.class.into(), exception.message);
    ResponseHeader { status: Some(status), exception_class, error_message, error_detail, ..success(call_id) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wire(bytes: Vec<u8>) -> Wire<io::Cursor<Vec<u8>>> {
        Wire::new(io::Cursor::new(bytes))
    }

    #[test]
    fn a_stranger_is_refused_a_large_frame_at_its_length() {
        let next = |length: usize| wire((length as u32).to_be_bytes().into()).next();
        assert!(matches!(next(LARGEST_GREETING), Err(Ending::Io(_))));
        assert!(matches!(next(LARGEST_GREETING + 1), Err(Ending::Refused(FATAL_INVALID_HEADER, _))));
    }

    #[test]
    fn large_calls_share_their_room_and_small_ones_need_none() {
        let allowance = Allowance::new(4 << 20);
        let promise = |length: u32| {
            let mut wire = Wire { allowance: allowance.clone(), ..wire(length.to_be_bytes().into()) };
            matches!(wire.next(), Err(Ending::Io(_))).then_some(wire)
        };
        let mut crowd = Vec::from_iter((0..LARGEST_CALLS_AT_ONCE).map(|_| promise(4 << 20).unwrap()));
        assert!(promise(1 << 20).is_some() && promise((1 << 20) + 1).is_none());
        assert!(crowd[0].next().is_err() && promise(4 << 20).is_some());
    }

    #[test]
    fn the_methods_that_a_stranger_lists_are_not_decoded() {
        let (mut frame, with_a_malformed_method) = (Vec::new(), b"\x08\x10\x02\x1a\x01t\x22\x01\xff");
        assert!(SaslMessage::decode_length_delimited(&with_a_malformed_method[..]).is_err());
        append_frame(&mut frame, &RequestHeader::new(Bytes::new(), SASL_CALL_ID, -1), with_a_malformed_method);
        assert!(wire(frame).next_sasl_message().is_ok_and(|step| step.token == "t"));
    }
}
