//! What the simulation does not bring about: rot, upgrades, formats, and readers of the open segment.

use std::ops::RangeInclusive;

use fastrand::Rng;
use metadata::edits::{Layout, record};

use super::segments::unfinished_path;
use super::simulation::disk::MemoryDisk;
use super::simulation::{LAYOUT, OPTIONS, storage};
use super::*;

type Subject = Journal<MemoryDisk>;

fn edits(txids: RangeInclusive<u64>) -> Vec<u8> {
    txids.flat_map(|txid| record(LAYOUT, 3, txid, b"body")).collect()
}

fn next(journal: &Subject, committed: Option<u64>) -> Stamp {
    Stamp { epoch: journal.at.promised, serial: journal.serial.map_or(0, |last| last + 1), committed }
}

/// With the finalized segment 1-3 and the open segment 4-9, in epoch 5.
fn written() -> Subject {
    let mut journal = Journal::open(MemoryDisk::default(), OPTIONS).unwrap();
    journal.format(&storage(), false).unwrap();
    journal.new_epoch(&storage(), 5).unwrap();
    for (start, end) in [(1, 3), (4, 9)] {
        journal.start_segment(next(&journal, None), start, Some(LAYOUT)).unwrap();
        journal.append(next(&journal, None), start, start, (end - start + 1) as u32, &edits(start..=end)).unwrap();
    }
    journal.finalize(next(&journal, None), 1, 3).unwrap();
    journal
}

fn reopened(journal: &Subject) -> Subject {
    journal.disk.fuse.set(None);
    Journal::open(journal.disk.clone(), OPTIONS).unwrap()
}

fn ranges(journal: &mut Subject) -> Vec<(u64, u64)> {
    journal.manifest(0, true).unwrap().iter().map(|it| (it.start, it.end)).collect()
}

fn spoil_edit_6(journal: &Subject) {
    journal.existing(&unfinished_path(4)).unwrap().write(8 + edits(4..=5).len() as u64 + 14, b"x").unwrap();
}

#[test]
fn a_torn_tail_is_cut_off_and_kept_aside() {
    let journal = written();
    spoil_edit_6(&journal);
    let mut journal = reopened(&journal);
    assert_eq!(ranges(&mut journal), [(1, 3), (4, 5)]);
    assert_eq!(journal.existing(&unfinished_path(4)).unwrap().read(8, 999).unwrap(), edits(4..=5));
    let kept = journal.existing(&format!("{}.torn", unfinished_path(4))).unwrap().read(0, 999).unwrap();
    assert!(kept[edits(6..=6).len()..].starts_with(&edits(7..=9)));
}

#[test]
fn rot_among_committed_edits_is_not_taken_for_a_torn_tail() {
    let mut journal = written();
    journal.heartbeat(next(&journal, Some(8))).unwrap();
    spoil_edit_6(&journal);
    let mut journal = reopened(&journal);
    assert_eq!(journal.new_epoch(&storage(), 6).unwrap(), Some(4));
    assert!(
        journal.prepare(next(&journal, None), 4).unwrap_err().to_string().contains("damaged") && journal.is_damaged()
    );

    let (stamp, chosen) = (next(&journal, None), Segment { start: 4, end: 9, is_finalized: false });
    assert_eq!(journal.accept(stamp, chosen).unwrap(), Acceptance::NeedsCopy);
    let file = journal.disk.create("edits.sync/1").unwrap();
    file.write(0, &[LAYOUT.header(), edits(4..=8)].concat()).unwrap();
    assert!(Verified::check("edits.sync/1", &file, chosen).unwrap().is_none());
    file.write(8, &edits(4..=11)).unwrap();
    journal.accept_copy(stamp, chosen, &Verified::check("edits.sync/1", &file, chosen).unwrap().unwrap()).unwrap();
    assert_eq!(journal.prepare(next(&journal, None), 4).unwrap().segment, Some(chosen));
}

#[test]
fn a_lagging_nodes_torn_batch_is_not_taken_for_rot() {
    let mut journal = written();
    journal.append(next(&journal, Some(500)), 4, 10, 3, &edits(10..=12)).unwrap();
    journal.existing(&unfinished_path(4)).unwrap().write(8 + edits(4..=9).len() as u64, &[0xFF; 8]).unwrap();
    let mut journal = reopened(&journal);
    assert_eq!(journal.prepare(next(&journal, None), 4).unwrap().segment.unwrap().end, 9);
}

#[test]
fn edits_that_could_not_be_read_back_are_refused() {
    let (mut journal, mut flipped) = (written(), edits(10..=11));
    flipped[30] ^= 1;
    for records in [flipped, edits(10..=10), edits(11..=12), edits(10..=11)[..40].to_vec()] {
        assert!(matches!(journal.append(next(&journal, None), 4, 10, 2, &records), Err(Error::Refused(_))));
    }
    journal.append(next(&journal, None), 4, 10, 2, &edits(10..=11)).unwrap();
}

#[test]
fn readers_get_the_newest_edits_until_a_new_writer_comes() {
    let mut journal = written();
    journal.append(next(&journal, None), 4, 10, 4, &edits(10..=13)).unwrap();
    assert_eq!(journal.recent_edits(8, 3).unwrap(), (3, [LAYOUT.header(), edits(8..=10)].concat()));
    assert_eq!(journal.recent_edits(12, 99).unwrap(), (2, [LAYOUT.header(), edits(12..=13)].concat()));
    assert_eq!(journal.recent_edits(14, 99).unwrap().0, 0);
    assert!(matches!(journal.recent_edits(15, 99), Err(Error::Beyond(_))));
    assert!(matches!(journal.recent_edits(2, 99), Err(Error::NotRecent(_))));
    journal.new_epoch(&storage(), 6).unwrap();
    assert!(matches!(journal.recent_edits(12, 99), Err(Error::NotRecent(_))));
}

#[test]
fn a_purge_spares_the_unfinished_segment_and_a_discard_does_not() {
    let mut journal = reopened(&written());
    assert!(journal.discard_from(2).is_err());
    journal.purge(next(&journal, Some(9)), 7).unwrap();
    assert_eq!(ranges(&mut journal), [(4, 9)]);
    journal.discard_from(4).unwrap();
    assert_eq!((ranges(&mut journal), reopened(&journal).at.committed), (vec![], Some(3)));
}

#[test]
fn a_format_needs_force_and_keeps_what_it_replaces() {
    let (mut journal, other) = (written(), Storage { namespace: 8, ..storage() });
    assert!(journal.new_epoch(&other, 9).is_err() && journal.format(&other, false).is_err());
    journal.format(&other, true).unwrap();
    assert_eq!((reopened(&journal).storage().unwrap(), ranges(&mut journal)), (&other, vec![]));
    assert!(journal.disk.list("current.before-format").unwrap().unwrap().iter().any(|it| it.starts_with("edits_0")));
}

#[test]
fn an_upgrade_with_its_rollback_or_end_loses_nothing_wherever_the_power_fails() {
    for (changes, rolls_back) in (0..90).flat_map(|changes| [(changes, true), (changes, false)]) {
        let mut journal = written();
        journal.disk.fuse.set(Some(changes));
        let outcome = journal.begin_upgrade().and_then(|()| journal.finish_upgrade(Layout(-68), 99)).and_then(|()| {
            assert!(journal.can_roll_back(7, LAYOUT)? && journal.can_roll_back(7, Layout(-60)).is_err());
            if rolls_back { journal.roll_back() } else { journal.finalize_upgrade() }
        });
        assert!(outcome.is_ok() || changes < 89, "{outcome:?}");
        journal.disk.cut_power(&mut Rng::with_seed(changes.into()));
        let mut journal = reopened(&journal);
        assert_eq!((ranges(&mut journal), journal.at.promised, journal.at.writer), (vec![(1, 3), (4, 9)], 5, 5));
        if outcome.is_ok() {
            assert_eq!(journal.storage().unwrap().ctime, Some(if rolls_back { 0 } else { 99 }));
            assert!(!journal.can_roll_back(7, LAYOUT).unwrap());
        }
    }
}
