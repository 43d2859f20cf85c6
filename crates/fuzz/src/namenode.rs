//! A NameNode's edit logs and images.

use hadoop::fuzz::{Target, joined, parts, reads};
use metadata::edits::{Batch, Layout, Reader, record, segment_that_allocates};
use metadata::image::Scan;

/// An input is the size of each read, and then a log; or a layout and records, which get their checksums here.
pub const EDITS: Target = Target { name: "edits", seeds: logs, read: read_log };
pub const IMAGE: Target = Target { name: "image", seeds: images, read: read_image };

/// What a log begins with.
const NEGATIVE: u8 = 0xff;

fn logs() -> Vec<Vec<u8>> {
    let whole = |layout| [vec![9], segment_that_allocates(Layout(layout), 1, &[7]).0].concat();
    let rename = joined(&[b"\x0f\0\x02/a\0\x02/b\0\0\0\0\0\0\0\x07", b"\x02\0\x02/a"]);
    let hadoop1 = [&[9], &Layout(-32).header()[..], b"\x02\0\0\0\x02\0\x02/a\0\x017\x15\x01\x8f\x80\x01k"].concat();
    vec![whole(-47), whole(-66), [&[9, 40], &rename[..]].concat(), [&[9, 66], &rename[..]].concat(), hadoop1]
}

fn read_log(input: &[u8]) -> Option<()> {
    let (&step, rest) = input.split_first()?;
    let log = match rest.split_first()? {
        (&NEGATIVE, _) => rest.to_vec(),
        (&layout, records) => {
            let (layout, records) = (Layout(-i32::from(layout)), parts(records).filter_map(<[u8]>::split_first));
            let records = records.zip(1..).flat_map(|((opcode, body), txid)| record(layout, *opcode, txid, body));
            layout.header().into_iter().chain(records).collect()
        }
    };
    let (mut reader, mut batches) = (Reader::new(1, None), Vec::new());
    for read in reads(&log, step).map(Some).chain([None]) {
        batches.extend(reader.feed(read).ok()?);
    }
    let mut unread = log.get(batches.first()?.layout.header().len()..)?;
    for (edit, txid) in batches.iter().flat_map(Batch::edits).zip(1..) {
        assert_eq!((edit.txid, Some(edit.bytes)), (txid, unread.split_off(..edit.bytes.len())));
        let _ = (edit.deed(), edit.time(), edit.removal(), edit.checksum());
    }
    batches.pop()?.within(&(2..=3)).map(|batch| drop(batch.bytes()))
}

fn images() -> Vec<Vec<u8>> {
    let image = |first_section: &[u8], codec: &str| {
        let summary =
            [&[8 + codec.len() as u8][..], b"\x10\xbe\xff\xff\xff\x0f\x1a", &[codec.len() as u8], codec.as_bytes()];
        [b"HDFSIMG1", first_section, &summary.concat(), &(9 + codec.len() as u32).to_be_bytes()].concat()
    };
    let deflated = b"\x78\x01\x01\x03\0\xfc\xff\x02\x08\x07\0\x20\0\x12";
    let old = [Layout(-47).header(), vec![1; 44]].concat();
    vec![image(b"\x04\x08\x07\x28\x09", ""), image(deflated, "a.DefaultCodec"), old]
}

fn read_image(image: &[u8]) -> Option<()> {
    let mut scan = Scan::default();
    reads(image, 100).for_each(|read| scan.feed(read.to_vec().into()));
    scan.finish(None).ok().map(drop)
}
