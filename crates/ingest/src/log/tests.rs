//! The log's parts together, on a real directory, through simulated power cuts and damage.

use std::collections::BTreeMap;
use std::fs;
use std::num::NonZeroU64;
use std::sync::Arc;

use fastrand::Rng;
use jiff::tz::TimeZone;

use super::cutter::Cutter;
use super::record::{Draft, Kind};
use super::{Cursor, End, Label, Reader, Scan, Segments, recover};
use crate::data::Data;
use crate::event::{Batch, Event};
use crate::{Clock, Compression, Format, Layout, Pattern, Roll, Style};

type Files = BTreeMap<Vec<u8>, Vec<u64>>;

/// Returns its bytes, and where each group's sync came. It ends with a group that closes every file.
fn draft_log(salt: u32, random: &mut Rng) -> (Vec<u8>, Vec<End>) {
    let pattern = |text| Pattern::parse(text, &Clock { zone: TimeZone::UTC, round: 1 }).unwrap();
    let roll = Roll { count: NonZeroU64::new(random.u64(1..12)), ..Roll::default() };
    let style = Style(Format::Text, Compression::None);
    let layout = Layout { directory: pattern("%{h}"), prefix: pattern(""), suffix: None, style, roll, most_paths: 3 };
    let (mut cutter, mut draft, mut syncs, mut next) =
        (Cutter::new(&layout), Draft::new(End::default(), salt), Vec::new(), 0u64);
    for groups_left in (0..8).rev() {
        let mut batch = Batch::default();
        for _ in 0..random.u8(1..9) {
            batch.add(&[("h", &[random.u8(b'a'..b'f')])], &next.to_le_bytes());
            next += 1;
        }
        batch.events().for_each(|event| _ = cutter.add(&event, 1, &mut draft));
        cutter.flush(&mut draft);
        if groups_left == 0 {
            cutter.close_all(&mut draft);
        }
        syncs.push(draft.end);
        draft.put(Kind::Synced, 0, &[]);
    }
    (draft.bytes, syncs)
}

fn recovered(data: &Data, bytes: &[u8]) -> (Arc<Segments>, End) {
    fs::write(Segments::list(data.log(), data.salt).unwrap().path(End::default()), bytes).unwrap();
    recover(data, End::default(), &[]).map(|(segments, end)| (segments.into(), end)).unwrap()
}

/// Starts anew from its cursor at each stop. Returns the files, and how many events it knows to be lost.
fn deliver(segments: &Arc<Segments>, stops: &[End]) -> (Files, u64) {
    let (mut cursor, mut files) = (Cursor::default(), Files::new());
    for &end in stops {
        let (mut scan, mut reader) =
            (Scan::resume(segments.clone(), &cursor), Reader::new(segments.clone(), end.position));
        for parcel in scan.step(end).unwrap() {
            let (mut path, mut numbers) = (None, Vec::new());
            for position in parcel.records {
                let Some((mut payload, _)) = reader.events(position).unwrap() else { continue };
                path = Some(Label::take(&mut payload).unwrap().path);
                numbers.extend(Event::all(payload).map(|event| u64::from_le_bytes(event.body.try_into().unwrap())));
            }
            if parcel.events > numbers.len() as u64 {
                scan.note_loss(0, parcel.events - numbers.len() as u64);
            }
            assert!(path.is_none_or(|path| files.insert(path, numbers).is_none()), "a file came twice");
        }
        cursor = scan.cursor();
    }
    (files, cursor.losses().0)
}

fn for_each_seed(check: impl Fn(&Data, &mut Rng, Vec<u8>, Vec<End>)) {
    let directory = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
    let data = Data::open(directory.path()).unwrap();
    for seed in 0..300 {
        println!("seed {seed}");
        let random = &mut Rng::with_seed(seed);
        let (bytes, syncs) = draft_log(data.salt, random);
        check(&data, random, bytes, syncs);
    }
}

#[test]
fn a_destination_gets_the_same_files_wherever_it_stops_and_whatever_byte_is_damaged() {
    for_each_seed(|data, random, mut bytes, syncs| {
        let (segments, end) = recovered(data, &bytes);
        let (whole, lost) = deliver(&segments, &[end]);
        assert_eq!((whole.values().flatten().count() as u64, lost), (end.events, 0));
        assert_eq!(deliver(&segments, &syncs), (whole.clone(), 0));

        bytes[random.usize(..syncs[7].position as usize)] ^= 1 << random.u8(..8);
        let mut draft = Draft::new(end, data.salt);
        draft.put(Kind::Close { file: u64::MAX, oldest_open: end.position }, 0, &[]);
        let (segments, end) = recovered(data, &[bytes, draft.bytes].concat());
        let (files, lost) = deliver(&segments, &[&syncs[..], &[end]].concat());
        assert_eq!(files.values().flatten().count() as u64 + lost, end.events);
        assert!(lost <= 8 && files.iter().all(|(path, numbers)| numbers.iter().all(|it| whole[path].contains(it))));
        assert_eq!(deliver(&segments, &[end]), (files, lost));
    });
}

#[test]
fn a_power_cut_takes_nothing_that_was_synced_and_leaves_no_damage() {
    for_each_seed(|data, random, mut bytes, syncs| {
        let group = random.usize(1..syncs.len());
        let (synced, written) = (syncs[group - 1].position as usize, syncs[group].position as usize);
        bytes.truncate(random.usize(synced..=written));
        bytes[synced..].chunks_mut(64).filter(|_| random.u8(..4) == 0).for_each(|sector| sector.fill(0));
        let (segments, end) = recovered(data, &bytes);
        assert!(end.position >= synced as u64 && end.events >= syncs[group - 1].events);
        let mut scan = Scan::resume(segments, &Cursor::default());
        scan.step(end).unwrap();
        assert_eq!(scan.cursor().losses(), (0, None));
    });
}
