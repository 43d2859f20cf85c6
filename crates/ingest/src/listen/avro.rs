//! Flume's Avro source: `append` and `appendBatch`, in the frames of Avro's Netty transport.

use std::io;
use std::net::SocketAddr;

use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};

use super::deflate::{self, Deflated};
use super::intake::Room;
use super::{Intake, Stream};
use crate::event::{Batch, Event};
use crate::{Limits, avro};

const BUFFER: usize = 32 << 10;
/// For what a request has beside its events. A handshake can carry the protocol's text.
const ENVELOPE: usize = 4 << 10;
/// A match of both sides, and no protocol, hash or metadata. Every release of Flume has the same two messages, so
/// whichever protocol a client names will do.
const HANDSHAKE: [u8; 4] = [0; 4];
/// Each is no metadata, no error, and a `Status`.
const OK: [u8; 3] = [0, 0, 0];
const FAILED: [u8; 3] = [0, 0, 2];

pub enum Call {
    /// A handshake and nothing else.
    Greeting,
    Append(Batch),
    /// With the reason.
    Refused(String),
    Unknown,
}

pub async fn converse(stream: Stream, sender: SocketAddr, intake: &Intake) -> io::Result<()> {
    // Flume 1.11 puts TLS inside deflate, and earlier releases put it outside.
    let mut stream = inflated_if_deflated(stream, intake).await?;
    if intake.has_tls() {
        stream = inflated_if_deflated(intake.secure(Box::new(stream)).await?, intake).await?;
    }
    let mut is_greeted = false;
    while intake.next_byte(&mut stream).await?.is_some() {
        let mut room = intake.room();
        let (serial, request) = intake.in_time(read_frame(&mut stream, intake, &mut room)).await?;
        let is_whole = request.is_ok();
        let call =
            request.map_or_else(|why| Some(Call::Refused(why)), |request| parse(&request, is_greeted, &intake.limits));
        let mut reply = if std::mem::replace(&mut is_greeted, true) { Vec::new() } else { HANDSHAKE.to_vec() };
        match call.ok_or_else(not_avro)? {
            Call::Greeting => {}
            Call::Append(batch) => reply.extend(if intake.offer(batch).await? { OK } else { FAILED }),
            Call::Refused(why) => {
                intake.refuse("avro", sender, why);
                reply.extend(FAILED);
            }
            Call::Unknown => {
                reply.extend([0, 1, 0]);
                avro::put_bytes(&mut reply, b"howdah knows only Flume's messages append and appendBatch");
            }
        }
        drop(room);
        let frame = [[serial, 1, reply.len() as u32].map(u32::to_be_bytes).as_flattened(), &reply].concat();
        intake.in_time(stream.write_all(&frame)).await?;
        intake.in_time(stream.flush()).await?;
        if !is_whole {
            break;
        }
    }
    Ok(())
}

fn not_avro() -> io::Error {
    let cause = "it is not Flume's Avro RPC; check the sender's port, and that both sides have TLS or neither";
    io::Error::new(io::ErrorKind::InvalidData, cause)
}

/// Nothing is negotiated, but the first byte tells.
async fn inflated_if_deflated(stream: Stream, intake: &Intake) -> io::Result<BufReader<Stream>> {
    let mut stream = BufReader::with_capacity(BUFFER, stream);
    match intake.next_byte(&mut stream).await?.ok_or(io::ErrorKind::UnexpectedEof)? {
        deflate::FIRST_BYTE => Ok(BufReader::with_capacity(BUFFER, Box::new(Deflated::new(stream)))),
        _ => Ok(stream),
    }
}

/// Returns its serial number, and its bytes or why they are left unread.
async fn read_frame(
    stream: &mut BufReader<Stream>,
    intake: &Intake,
    room: &mut Room<'_>,
) -> io::Result<(u32, Result<Vec<u8>, String>)> {
    let (serial, buffers, mut request) = (stream.read_u32().await?, stream.read_u32().await?, Vec::new());
    if buffers as usize > intake.limits.batch.max(1 << 20) {
        return Err(not_avro());
    }
    for _ in 0..buffers {
        let (start, length) = (request.len(), stream.read_u32().await? as usize);
        if let Err(why) = intake.limits.check_batch((start + length).saturating_sub(ENVELOPE)) {
            return Ok((serial, Err(why)));
        }
        room.grow_to(start + length).await;
        request.resize(start + length, 0);
        stream.read_exact(&mut request[start..]).await?;
    }
    Ok((serial, Ok(request)))
}

pub fn parse(mut request: &[u8], is_greeted: bool, limits: &Limits) -> Option<Call> {
    let input = &mut request;
    if !is_greeted {
        // The client's hash, perhaps its protocol, the server's hash, and perhaps metadata.
        input.split_off(..16)?;
        if avro::take_long(input)? != 0 {
            avro::take_bytes(input)?;
        }
        input.split_off(..16)?;
        if avro::take_long(input)? != 0 {
            avro::take_map(input, |_, _| {})?;
        }
    }
    avro::take_map(input, |_, _| {})?;
    let (message, mut batch, mut largest) = (avro::take_bytes(input)?, Batch::with_capacity(input.len()), 0);
    let mut take = |input: &mut &[u8]| {
        let event = Event::take(input)?;
        largest = largest.max(event.encoded.len());
        batch.push(event);
        Some(())
    };
    match message {
        b"" => return Some(Call::Greeting),
        b"append" => take(input)?,
        b"appendBatch" => avro::take_items(input, take)?,
        _ => return Some(Call::Unknown),
    }
    input.is_empty().then(|| limits.check_event(largest).map_or_else(Call::Refused, |()| Call::Append(batch)))
}
