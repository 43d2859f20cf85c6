//! Fuzzes the files that HBase writes: Export's, logs, store files and a snapshot's manifest.

use std::io::Read;

use crc_fast::crc32_iscsi;
use flate2::bufread::{GzEncoder, ZlibEncoder};
use hadoop::fuzz::{Target, joined, parts, reads};
use hadoop::sequence_file::{Mark, Writer};
use hadoop::writable::put_bytes;
use prost::Message;

use crate::export::{KEY_CLASS, VALUE_CLASS};
use crate::hfile::reader::{Info, Pair, Summary};
use crate::hfile::{HEADER, TRAILER_MAGIC};
use crate::manifest::{Data, Description, FamilyFiles, Manifest, Region, RegionInfo, StoreFile};
use crate::wal::{Decoder, ENDING, Entry, Header, Key};
use crate::{Cell, Cells, Family, HFileReader, Kind, Schema, Stop, TableName, Tag, Trailer, export};

/// Files without compression, and Snappy and LZ4, have no checksums that would keep a mutation from the cells.
pub const SEQUENCE_FILE: Target = Target { name: "sequence-file", seeds: exports, read: read_export };
/// An input is the size of each read, and a log. Its cells are in the blocks that calls carry too.
pub const LOG: Target = Target { name: "hbase-log", seeds: logs, read: read_log };
/// An input is a whole file, or the parts from which [`store_file`] makes one.
pub const STORE_FILE: Target = Target { name: "hfile", seeds: store_files, read: read_store_file };
pub const SNAPSHOT: Target = Target { name: "hbase-snapshot", seeds: snapshots, read: read_snapshot };

const CELL: Cell = Cell {
    row: b"r",
    family: b"f",
    qualifier: b"q",
    timestamp: 300,
    kind: Kind::Put,
    value: b"v",
    tags: b"\0\x02\x05x",
};
const KEY: &[u8] = b"\0\x01r\x01fq\0\0\0\0\0\0\x01\x2c\x04";
const NO_CODEC: u8 = 2;

fn examine(cell: Cell) {
    let _ = (cell.ttl(), cell.tags_without(&Tag::OF_MOB));
    assert!(Cells::from_iter([cell]).iter().eq([cell]), "{cell:?} is not read as it is written");
}

fn packed(codec: &str, bytes: &[u8]) -> Vec<u8> {
    let all = |encoder: &mut dyn Read| {
        let mut all = Vec::new();
        encoder.read_to_end(&mut all).map(|_| all).unwrap()
    };
    let block = |piece: Vec<u8>| {
        [[bytes.len(), piece.len()].map(|length| (length as u32).to_be_bytes()).as_flattened(), &piece].concat()
    };
    match codec {
        "DefaultCodec" => all(&mut ZlibEncoder::new(bytes, Default::default())),
        "GzipCodec" => all(&mut GzEncoder::new(bytes, Default::default())),
        "BZip2Codec" => all(&mut bzip2::bufread::BzEncoder::new(bytes, bzip2::Compression::fast())),
        "ZStandardCodec" => zstd::bulk::compress(bytes, 1).unwrap(),
        "SnappyCodec" => block(snap::raw::Encoder::new().compress_vec(bytes).unwrap()),
        _ => block(lz4_flex::compress(bytes)),
    }
}

fn exports() -> Vec<Vec<u8>> {
    let (mark, mut record, mut plain) = (Mark::from([7; 16]), Vec::new(), Vec::new());
    export::put_record(&mut record, &[CELL, Cell { kind: Kind::DeleteColumn, tags: b"", ..CELL }]).unwrap();
    let (key, value) = record[8..].split_at(4 + CELL.row.len());
    Writer::new(&mut plain, "", VALUE_CLASS).unwrap().append(key, value).unwrap();
    let in_blocks = |codec| {
        let mut file = mark.header_of_blocks(KEY_CLASS, VALUE_CLASS, codec);
        mark.put(&mut file);
        file.push(1);
        for buffer in [&[key.len() as u8], key, &[value.len() as u8], value] {
            put_bytes(&mut file, &packed(codec, buffer));
        }
        file
    };
    let codecs = ["DefaultCodec", "GzipCodec", "BZip2Codec", "ZStandardCodec", "SnappyCodec", "Lz4Codec"];
    codecs.map(in_blocks).into_iter().chain([plain]).collect()
}

fn read_export(file: &[u8]) -> Option<()> {
    export::read(file, |cell| {
        examine(cell);
        Ok(())
    })
    .ok()
}

fn logs() -> Vec<Vec<u8>> {
    let begun = |header: Header| [&b"\x09PWAL"[..], &header.encode_length_delimited_to_vec()].concat();
    let mut plain = begun(Header::default());
    let event =
        |name: &'static str| Cell { family: b"METAFAMILY", qualifier: name.as_bytes(), value: b"\x08\x01", ..CELL };
    let events = ["HBASE::FLUSH", "HBASE::COMPACTION", "HBASE::BULK_LOAD", "HBASE::REGION_EVENT"].map(event);
    for cell in events.into_iter().chain([CELL]) {
        let cells = Cells::from_iter([cell]);
        Entry { table: "t".into(), region: "r".into(), sequence: 1, part: 0, time: 2, cells }.put(&mut plain);
    }
    let key = Key { region: b"\xff\x01r".into(), table: b"\xff\x01t".into(), cells: 2, ..Key::default() };
    // Three lengths; the row, family and qualifier; a timestamp, a kind and a value; a tag. Then the same by numbers.
    let cells = [
        &b"\x0f\x01\x04\xff\x01r\xff\x01f\xff\x01q"[..],
        &KEY[6..],
        b"v\xff\x02\x05x",
        b"\x0f\x01\x04\0\0\0\0\0\0",
        &KEY[6..],
        b"v\0\0",
    ];
    let header = Header { is_compressed: true, compresses_tags: true, ..Header::default() };
    let compressed = [begun(header), key.encode_length_delimited_to_vec(), cells.concat()].concat();
    [plain, compressed].map(|log| [&log, ENDING].concat()).into()
}

/// However a log grows, it must give the same entries.
fn read_log(input: &[u8]) -> Option<()> {
    let (&step, mut log) = input.split_first()?;
    let header = log;
    Decoder::new(&mut log).ok()?;
    let read = |step| {
        let mut decoder = Decoder::new(&mut { header }).unwrap();
        let (mut entries, mut taken, mut written, mut stop) = (Vec::new(), 0, 0, Stop::NeedsMore);
        for read in reads(log, step) {
            written += read.len();
            let mut rest = &log[taken..written];
            stop = loop {
                match decoder.next(&mut rest) {
                    Ok(entry) => {
                        entry.event();
                        entry.cells.iter().for_each(examine);
                        entry.put(&mut entries);
                    }
                    Err(stop) => break stop,
                }
            };
            taken = written - rest.len();
        }
        (entries, stop)
    };
    let whole = read(0);
    assert_eq!(read(step.max((log.len() / 16).min(255) as u8)), whole);
    (whole.1 == Stop::Ended).then_some(())
}

fn block(magic: &[u8], contents: &[u8]) -> Vec<u8> {
    let numbers = |all: &[usize]| Vec::from_iter(all.iter().flat_map(|number| (*number as u32).to_be_bytes()));
    let (sizes, covered) = (numbers(&[contents.len() + 4, contents.len(), 0, 0]), HEADER + contents.len());
    let block = [magic, &sizes, &[2], &numbers(&[covered, covered]), contents].concat();
    [&block[..], &crc32_iscsi(&block).to_be_bytes()].concat()
}

/// The first byte says what the cells are stored with. The parts after it are the contents of blocks.
fn store_file(input: &[u8]) -> Option<Vec<u8>> {
    let (flags, blocks) = input.split_first()?;
    let is_set = |bit: usize| flags >> bit & 1 == 1;
    let (magic, count) = (if is_set(3) { b"DATABLKE" } else { b"DATABLK*" }, parts(blocks).count() as u64);
    let mut file = Vec::from_iter(parts(blocks).flat_map(|contents| block(magic, contents)));
    let summary =
        Summary { info_offset: file.len() as u64, cells: count, codec: NO_CODEC.into(), encryption_key: None };
    let names = ["hfile.MAX_TAGS_LEN", "hfile.TAGS_COMPRESSED", "KEY_VALUE_VERSION"].into_iter().enumerate();
    let pairs =
        names.filter(|(bit, _)| is_set(*bit)).map(|(_, name)| Pair { name: name.into(), value: vec![0, 0, 0, 1] });
    let info = Info { pairs: pairs.collect() }.encode_length_delimited_to_vec();
    file.extend(block(b"FILEINF2", &[b"PBUF", &info[..]].concat()));
    let mut trailer = [TRAILER_MAGIC, &summary.encode_length_delimited_to_vec()].concat();
    trailer.resize(SHORT_TRAILER - 1, 0);
    Some([file, trailer, vec![3]].concat())
}

/// That of version 2, which leaves the fuzzer fewer idle bytes.
const SHORT_TRAILER: usize = 212;

fn store_files() -> Vec<Vec<u8>> {
    let plain = [&[0, 0, 0, 15, 0, 0, 0, 1], KEY, b"v"].concat();
    let encoded = |encoding: u8, cell: &[&[u8]]| {
        [&[0, encoding, 0, 0, 0, 0][..], &cell.concat(), b"v\x04\xff\x02\x05x\0"].concat()
    };
    let prefix = encoded(2, &[&[15, 1, 0], KEY]);
    let diff = encoded(3, &[b"\x01f", &[0x10, 15, 1, 0], b"\0\x01rq\x2c\x01\x04"]);
    let fast_diff = encoded(4, &[&[0, 15, 1, 0], KEY]);
    let row_index = [&[0, 7], &plain[..], &(plain.len() as u32).to_be_bytes()].concat();
    let blocks = [(0, plain), (15, prefix), (15, diff), (15, fast_diff), (8, row_index)];
    let seeds = blocks.map(|(flags, block)| [vec![flags], joined(&[&block])].concat());
    store_file(&seeds[0]).into_iter().chain(seeds).collect()
}

fn read_store_file(input: &[u8]) -> Option<()> {
    let file = if input.starts_with(b"D") { input.to_vec() } else { store_file(input)? };
    let trailer = Trailer::parse(file.last_chunk::<SHORT_TRAILER>()?).ok()?;
    let info = file.get(trailer.info_offset() as usize..)?;
    let mut reader = HFileReader::new(trailer, info, file.len() as u64).ok()?;
    for read in reads(&file, 100) {
        for cells in reader.feed(read) {
            cells.ok()?.iter().for_each(examine);
        }
    }
    reader.finish().ok()
}

fn snapshots() -> Vec<Vec<u8>> {
    let (table, mut family) = (TableName { namespace: "n".into(), qualifier: "t".into() }, Family::default());
    family.set("TTL", 5);
    let schema = Schema { families: [("f".into(), family)].into(), ..Schema::default() };
    let region = |id, start: &str, end: &str, file: &str| Region {
        info: RegionInfo { id, table: table.message(), start: start.into(), end: end.into(), ..RegionInfo::default() },
        families: vec![FamilyFiles {
            family: "f".into(),
            files: vec![StoreFile { name: file.into(), reference: None, size: Some(1) }],
        }],
    };
    let regions = vec![region(1, "", "m", "0a.77"), region(1, "m", "", "m=u.v=55-0b"), region(0, ".mob", "", "0c")];
    let data = Data { schema: schema.message(&table), regions };
    vec![joined(&[&Description::default().encode_to_vec(), &data.encode_to_vec()])]
}

fn read_snapshot(input: &[u8]) -> Option<()> {
    let mut files = parts(input);
    let manifest = Manifest::parse(files.next()?, files.next()?)?;
    let (schema, home) = (manifest.schema(), TableName { namespace: "a".into(), qualifier: "b".into() });
    let _ = (schema.shortest_ttl(), manifest.has_references(), manifest.with_files(manifest.store_files()));
    let _ = (manifest.moved_to(&home, 2).files(), manifest.as_a_hold().files());
    let [(_, description), (_, data)] = manifest.write("name", &schema);
    let again = Manifest::parse(&description, &data).expect("what is written is read");
    assert_eq!((again.files(), again.schema()), (manifest.files(), schema));
    Some(())
}
