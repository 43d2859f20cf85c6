//! Fuzzes what senders send, as far as the paths and files that are made of it, and the log on the disk.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use hadoop::fuzz::{Target, joined, parts, reads};
use jiff::tz::TimeZone;

use crate::event::{Batch, Event};
use crate::format::Encoder;
use crate::listen::avro::Call;
use crate::listen::syslog::Framer;
use crate::listen::{self, http, syslog_message};
use crate::log::record::{Draft, Kind};
use crate::log::{Cursor, End, Label, Reader, Scan, Segments};
use crate::{Clock, Compression, Format, Limits, Pattern, Style, avro};

/// An input is the size of each read, the longest message, and a stream.
pub const SYSLOG: Target = Target { name: "syslog", seeds: syslog_streams, read: read_syslog };
/// An input is a byte that chooses Avro or a charset of JSON, and a request.
pub const FLUME: Target = Target { name: "flume", seeds: flume_requests, read: read_flume };
/// An input is records, which get their checksums here, and bytes between them.
pub const LOG: Target = Target { name: "ingest-log", seeds: logs, read: read_log };

const ARRIVED: i64 = 1_800_000_000_000;
const CHARSETS: [&str; 3] = ["utf-8", "utf-16", "utf-32"];
const AVRO: u8 = 3;

static PATH: LazyLock<Pattern> = LazyLock::new(|| {
    let clock = Clock { zone: TimeZone::posix("EST5EDT,M3.2.0,M11.1.0").unwrap(), round: 600 };
    Pattern::parse("%y%m%d/%{host}/%s", &clock).unwrap()
});

fn deliver<'a>(events: impl Iterator<Item = Event<'a>>) {
    let mut file = Encoder::new(Style(Format::Json, Compression::None), b"").unwrap();
    for (number, event) in events.enumerate() {
        file.add(&event, ARRIVED).unwrap();
        if number == 0 {
            let path = PATH.render(event.time(ARRIVED), |name| event.header(name));
            assert!(path.split('/').all(|name| !name.starts_with(['.', '_']) && (1..=255).contains(&name.len())));
        }
    }
    file.finish().unwrap();
}

fn syslog_streams() -> Vec<Vec<u8>> {
    let streams = ["<34>Dec 31 23:59:59 a su[12]: text\n", "46 <165>1 2026-10-11T22:14:15.003-07:00 b app - c<1>1 - a"];
    streams.map(|stream| [&[5, 200], stream.as_bytes()].concat()).into()
}

/// Wherever the reads end, the messages must be the same.
fn read_syslog(input: &[u8]) -> Option<()> {
    let (&[step, longest], stream) = input.split_first_chunk()?;
    let cut = |step| {
        let (mut framer, mut messages, mut taken, mut arrived) = (Framer::default(), Vec::new(), 0, 0);
        for read in reads(stream, step).chain([&[][..]]) {
            arrived += read.len();
            let mut rest = &stream[taken..arrived];
            messages.extend(std::iter::from_fn(|| framer.next(&mut rest, read.is_empty(), 1 + usize::from(longest))));
            taken = arrived - rest.len();
        }
        assert_eq!(taken, stream.len());
        messages
    };
    let (messages, mut batch) = (cut(0), Batch::default());
    assert_eq!(cut(step), messages);
    for (message, is_whole) in messages {
        syslog_message::add(&mut batch, message, is_whole, &PATH.clock.zone);
    }
    deliver(batch.events());
    batch.events().all(|event| !event.header("host").is_empty()).then_some(())
}

fn event() -> Vec<u8> {
    let mut batch = Batch::default();
    batch.add(&[("host", b"a"), ("timestamp", b"1700000000000")], b"text");
    batch.events().flat_map(|event| event.encoded).copied().collect()
}

fn flume_requests() -> Vec<Vec<u8>> {
    let json = r#"[{"headers": {"host": "a", "timestamp": 17, "n": -1.5e3}, "body": "\u00e9\n"}, {}]"#;
    let call = |handshake: &[u8], name: &str, events: &[u8]| {
        let mut call = [handshake, &[0]].concat();
        avro::put_bytes(&mut call, name.as_bytes());
        [&call, events].concat()
    };
    vec![
        [&[0], json.as_bytes()].concat(),
        [1].into_iter().chain(json.encode_utf16().flat_map(u16::to_le_bytes)).collect(),
        call(&[&[AVRO][..], &[0; 34]].concat(), "append", &event()),
        call(&[AVRO + 1], "appendBatch", &[&[4], &event().repeat(2)[..], &[0]].concat()),
    ]
}

fn read_flume(input: &[u8]) -> Option<()> {
    let (&kind, request) = input.split_first()?;
    let limits = Limits { event: 1000, batch: 4000, connections: 1, idle: Duration::ZERO };
    let batch = match CHARSETS.get(usize::from(kind)) {
        Some(charset) => http::parse(&http::decode(request.into(), charset).ok()?).ok()?,
        None if let Call::Append(batch) = listen::avro::parse(request, kind > AVRO, &limits)? => batch,
        None => return None,
    };
    assert_eq!(batch.events().map(|event| event.encoded.len()).sum::<usize>(), batch.size());
    deliver(batch.events());
    Some(())
}

fn logs() -> Vec<Vec<u8>> {
    let label = Label { path: b"a/b".into(), style: Style(Format::Text, Compression::None) };
    vec![joined(&[&[&[1, 0, 1][..], &label.encode(), &event()].concat(), b"noise", &[2, 0, 0], &[3, 0, 0]])]
}

fn read_log(input: &[u8]) -> Option<()> {
    thread_local!(static DIRECTORY: tempfile::TempDir = tempfile::tempdir().unwrap());
    let mut draft = Draft::new(End::default(), 0);
    for part in parts(input) {
        match *part {
            [1, file, count, ref payload @ ..] => {
                draft.put(Kind::Events { file: file.into(), arrived: ARRIVED }, count.into(), &[payload]);
            }
            [2, file, oldest] => draft.put(Kind::Close { file: file.into(), oldest_open: oldest.into() }, 0, &[]),
            [3, ..] => draft.put(Kind::Synced, 0, &[]),
            // Damage: the last bytes are overwritten, or others are put in.
            [4, ref noise @ ..] if let Some(at) = draft.bytes.len().checked_sub(noise.len()) => {
                draft.bytes[at..].copy_from_slice(noise);
            }
            _ => {
                draft.bytes.extend(part);
                draft.end.position += part.len() as u64;
            }
        }
    }
    let list = || Segments::list(DIRECTORY.with(|it| it.path().into()), 0).unwrap();
    let path = list().path(End::default());
    // Some file systems sync a file that is truncated and written again.
    let _ = std::fs::remove_file(&path);
    std::fs::write(path, &draft.bytes).unwrap();
    let segments = Arc::new(list());
    let mut reader = Reader::new(segments.clone(), draft.end.position);
    let mut scan = Scan::resume(segments.clone(), &Cursor::default());
    let parcels = scan.step(draft.end).unwrap();
    Scan::resume(segments, &scan.cursor()).step(draft.end).unwrap();
    for position in parcels.iter().flat_map(|parcel| &parcel.records) {
        let (mut payload, _) = reader.events(*position).unwrap()?;
        Label::take(&mut payload)?;
        deliver(Event::all(payload));
    }
    (!parcels.is_empty()).then_some(())
}
