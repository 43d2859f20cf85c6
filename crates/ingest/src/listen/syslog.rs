//! Syslog over UDP, and over TCP in both of its framings, which a sender may mix.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::UdpSocket;
use tokio::time::{Instant, sleep, timeout_at};

use super::syslog_message::add;
use super::{Intake, Stream};
use crate::event::Batch;

const READ: usize = 32 << 10;
/// About what an event adds to a message, for each of the two bytes by which messages are counted.
const HEADERS: usize = 50;
const LARGEST_DATAGRAM: usize = 64 << 10;
/// Gathered from UDP while the last batch is written. Then the kernel holds what it can, and drops the rest.
const MOST_GATHERED: usize = 4 << 20;
/// After a stop, what is on its way is still read: until so long a silence, and for so long in all.
const LAST_SILENCE: Duration = Duration::from_millis(100);
const LAST_READS: Duration = Duration::from_secs(2);

/// Cuts a stream into messages. One that is over the limit becomes several, as in Flume.
#[derive(Default)]
pub struct Framer {
    /// How much is left of a message that began with its length.
    counted: usize,
    /// The next bytes go on a line that was cut.
    is_in_a_line: bool,
    /// So much of the next line is known to have no end.
    searched: usize,
}

pub async fn converse(stream: Stream, intake: &Intake) -> io::Result<()> {
    let (mut stream, mut room) = (intake.secure(stream).await?, intake.room());
    let (mut framer, mut buffer, mut stopped) = (Framer::default(), Vec::new(), None::<Instant>);
    let mut last_message = Instant::now();
    loop {
        buffer.reserve_exact(READ);
        let deadline =
            if room.is_scarce() { last_message + intake.patience() } else { Instant::now() + intake.limits.idle };
        let read = tokio::select! {
            biased;
            read = timeout_at(deadline, stream.read_buf(&mut buffer)) => read.unwrap_or_else(|late| Err(late.into())),
            () = async { intake.stop.cancelled().await; sleep(LAST_SILENCE).await } => Err(io::ErrorKind::Interrupted.into()),
        };
        let is_late = intake.stop.is_cancelled() && stopped.get_or_insert_with(Instant::now).elapsed() > LAST_READS;
        let (is_over, was_scarce) = (is_late || !matches!(read, Ok(1..)), room.is_scarce());
        let fresh = &buffer[buffer.len() - read.as_ref().map_or(0, |length| *length)..];
        room.grow_to(buffer.len() + HEADERS * memchr::memchr2_iter(b'\n', b'<', fresh).count()).await;
        let (mut rest, mut batch) = (&buffer[..], Batch::default());
        while let Some((message, is_whole)) = framer.next(&mut rest, false, intake.limits.event) {
            add(&mut batch, message, is_whole, &intake.zone);
        }
        // A last line needs no line feed, if it is the sender that ends the connection.
        while is_over && let Some((message, is_whole)) = framer.next(&mut rest, true, intake.limits.event) {
            add(&mut batch, message, is_whole && matches!(read, Ok(0)), &intake.zone);
        }
        let taken = buffer.len() - rest.len();
        buffer.drain(..taken);
        intake.insist(batch).await;
        if is_over {
            return read.map(drop);
        }
        if taken > 0 || !was_scarce {
            last_message = Instant::now();
        }
        room.shrink_to(buffer.len());
        buffer.shrink_to(buffer.len() + READ);
    }
}

pub async fn receive_datagrams(socket: UdpSocket, intake: Arc<Intake>) {
    let (mut datagram, mut next) = (vec![0; LARGEST_DATAGRAM], Batch::default());
    let take = |batch: &mut Batch, datagram: &[u8]| {
        let parts = datagram.len().div_ceil(intake.limits.event);
        for (number, part) in datagram.chunks(intake.limits.event).enumerate() {
            add(batch, part, number + 1 == parts, &intake.zone);
        }
    };
    while !intake.stop.is_cancelled() {
        let is_idle = next.is_empty();
        let mut written = pin!(intake.insist(std::mem::take(&mut next)));
        while !is_idle || next.is_empty() {
            tokio::select! {
                biased;
                () = &mut written, if !is_idle => break,
                () = intake.stop.cancelled(), if is_idle => break,
                received = socket.recv(&mut datagram), if next.size() < MOST_GATHERED => {
                    take(&mut next, &datagram[..received.unwrap_or(0)]);
                }
            }
        }
    }
    while let Some(length) = socket.try_recv(&mut datagram).ok().filter(|_| next.size() < 4 * MOST_GATHERED) {
        take(&mut next, &datagram[..length]);
    }
    intake.insist(next).await;
}

impl Framer {
    /// The next message or part of one, and whether it is its end. With `is_over`, no more bytes will come.
    pub fn next<'a>(&mut self, input: &mut &'a [u8], is_over: bool, longest: usize) -> Option<(&'a [u8], bool)> {
        if self.counted == 0 && !self.is_in_a_line {
            let digits = input.iter().take(10).take_while(|byte| byte.is_ascii_digit()).count();
            match input[digits..] {
                _ if !(1..10).contains(&digits) || input[0] == b'0' => {}
                [] | [b' '] if !is_over => return None,
                [b' ', b'<', ..] => {
                    self.counted =
                        input[..digits].iter().fold(0, |count, digit| 10 * count + usize::from(digit - b'0'));
                    *input = &input[digits + 1..];
                }
                _ => {}
            }
        }
        if self.counted > 0 {
            let wanted = self.counted.min(longest);
            let length = if is_over && !input.is_empty() { wanted.min(input.len()) } else { wanted };
            let part = input.split_off(..length)?;
            self.counted -= length;
            return Some((part, self.counted == 0));
        }
        let window = &input[..input.len().min(longest + 1)];
        let (length, is_whole) = match memchr::memchr(b'\n', &window[self.searched..]) {
            Some(at) => (self.searched + at + 1, true),
            None if window.len() > longest => (longest, false),
            None if is_over && !input.is_empty() => (input.len(), true),
            None => {
                self.searched = window.len();
                return None;
            }
        };
        (self.searched, self.is_in_a_line) = (0, !is_whole);
        Some((input.split_off(..length)?, is_whole))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_framings_give_the_same_messages_wherever_the_reads_end() {
        let stream = b"<1>one\n6 <2>t\nw12 apples\n14 <3>far too long<4>also too long\n<5>last";
        let expected =
            ["<1>one\n", "<2>t\nw", "12 apples\n", "<3>far too +", "lon", "g<4>also to+", "o long\n", "<5>last"];
        for step in 1..stream.len() {
            let (mut framer, mut buffer, mut messages) = (Framer::default(), Vec::new(), Vec::new());
            for read in stream.chunks(step).chain([&[][..]]) {
                buffer.extend(read);
                let mut rest = &buffer[..];
                while let Some((message, is_whole)) = framer.next(&mut rest, read.is_empty(), 11) {
                    messages.push(format!("{}{}", str::from_utf8(message).unwrap(), if is_whole { "" } else { "+" }));
                }
                buffer = rest.to_vec();
            }
            assert_eq!(messages, expected, "reads of {step}");
        }
    }
}
