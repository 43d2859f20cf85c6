//! Finds where the log ends after a stop of any kind.

use std::io;

use super::record::Kind;
use super::{Cursor, End, Reader, Segments};
use crate::data::Data;

/// Cuts off a torn tail, which holds nothing that was acknowledged as on disk. Damage is left for the readers to find.
///
/// If the status, which gives `told`, or a cursor has seen more than is there, the log goes on after a gap. So what is
/// missing is counted, and no position is used twice.
pub fn recover(data: &Data, told: End, cursors: &[&Cursor]) -> io::Result<(Segments, End)> {
    let segments = Segments::list(data.log(), data.salt)?;
    let mut found = None;
    if let Some(start) = segments.last() {
        let mut tail = segments.open_tail(start)?;
        let end = intact_end(&mut Reader::new(&segments, tail.written), start)?;
        tail.cut(end.position)?;
        found = Some(end);
    }
    let intact = found.unwrap_or_default();
    let told =
        (told.events > intact.events).then_some(End { position: told.position.max(intact.position + 1), ..told });
    let seen = cursors.iter().map(|cursor| cursor.end()).chain(told);
    let end = seen.fold(intact, |a, b| End { position: a.position.max(b.position), events: a.events.max(b.events) });
    if found != Some(end) {
        segments.prepare(end)?;
        segments.adopt(end)?;
    }
    segments.sync().map(|()| (segments, end))
}

fn intact_end(reader: &mut Reader<&Segments>, start: End) -> io::Result<End> {
    let (mut position, mut end) = (start.position, start);
    while let Some(head) = reader.next_head(position)? {
        position = head.end().position;
        if head.kind == Kind::Synced {
            end = head.end();
        }
    }
    // The mark of the last sync may itself not have reached the disk.
    while let Some(head) = reader.next_head(end.position)?
        && head.start == end
        && reader.payload(&head)?.is_some()
    {
        end = head.end();
    }
    Ok(end)
}
