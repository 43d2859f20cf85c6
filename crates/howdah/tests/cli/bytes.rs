//! Files arrive whole, however their blocks and checksums are laid out.

use testkit::{Aspect, ChecksumType, FileSpec};

use crate::clusters::{FAR, NEAR};
use crate::command::{assert_counts, copy, diff};
use crate::spot::{Spot, pair, targets};

const BLOCK: u64 = 128 << 10;

#[test]
fn lengths_around_chunks_packets_and_blocks_survive() {
    let source = Spot::on(&NEAR);
    let edges = [1, 512, 65_024, 65_536, BLOCK, 2 * BLOCK];
    let lengths = edges.into_iter().flat_map(|edge| [edge - 1, edge, edge + 1]);
    source.judge.write_all(lengths.map(|it| (source.at(&it.to_string()), FileSpec::new(it).block_size(BLOCK))));
    for target in targets() {
        assert_counts(&copy(&source, &target).report(0), [("copied", 18)]);
        target.assert_copy_of(&source);
    }
}

#[test]
fn a_file_keeps_its_kind_of_checksum_and_its_block_size() {
    let source = Spot::on(&NEAR);
    for (name, kind, chunk, block) in [
        ("crc32", ChecksumType::Crc32, 512, BLOCK),
        ("short-chunks", ChecksumType::Crc32c, 100, 100_000),
        ("long-chunks", ChecksumType::Crc32, 4096, 2 * BLOCK),
        ("over-a-packet", ChecksumType::Crc32c, 128 << 10, 2 * BLOCK),
    ] {
        source.write(name, FileSpec::new(300_001).checksum(kind, chunk).block_size(block));
    }
    for target in targets() {
        copy(&source, &target).run().exits(0);
        target.assert_copy_of(&source);
        diff(&source, &target).args(["--checksum"]).run().exits(0);
    }
}

#[test]
fn a_large_file_is_written_in_parts_and_joined() {
    let (source, target) = pair(&[]);
    source.write("large", FileSpec::new((34 << 20) + 123).block_size(8 << 20));
    copy(&source, &target).run().exits(0);
    target.assert_copy_of(&source);
    assert!(FAR.rpc_calls().contains_key("concat"));
}

#[test]
fn a_file_with_short_blocks_in_its_middle_is_copied_and_compared() {
    let (source, target) = pair(&[]);
    let parts = ["joined", "second", "third"].map(|name| source.at(name));
    source.judge.write_all(parts.iter().map(|part| (part, FileSpec::new(70_001).block_size(BLOCK))));
    source.judge.shell(&["-concat", &parts[0], &parts[1], &parts[2]]).assert_success();
    copy(&source, &target).run().exits(0);
    source.describe().assert_same(&target.describe(), Aspect::PORTABLE);
    assert_counts(&copy(&source, &target).args(["--checksum"]).report(0), [("unchanged", 1)]);
}

#[test]
fn files_are_compared_exactly_across_block_sizes_and_kinds_of_checksum() {
    let (source, target) = pair(&[]);
    let file = FileSpec::new(300_000).seed(1).block_size(BLOCK);
    let layouts = [file.block_size(2 * BLOCK), file.checksum(ChecksumType::Crc32, 1024)];
    for (index, layout) in layouts.into_iter().enumerate() {
        for (name, seed) in [(format!("same-{index}"), 1), (format!("other-{index}"), 2)] {
            source.write(&name, file);
            target.write(&name, layout.seed(seed).replication(1));
        }
    }
    assert_counts(&copy(&source, &target).report(0), [("copied", 2), ("bytes", 600_000)]);
    target.assert_has_bytes_of(&source);
}
