//! The fuzz targets, which `cargo xtask fuzz` runs. One that needs a crate's private parts is in that crate.

mod listing;
mod namenode;
mod tokens;

use hadoop::fuzz::Target;

pub const TARGETS: &[Target] = &[
    hadoop::rpc::fuzz::RPC,
    hdfs::PACKETS,
    namenode::EDITS,
    hbase::fuzz::SEQUENCE_FILE,
    hbase::fuzz::LOG,
    listing::LISTING,
    ingest::fuzz::SYSLOG,
    hbase::fuzz::SNAPSHOT,
    repository::fuzz::REPOSITORY,
    hbase::fuzz::STORE_FILE,
    ingest::fuzz::FLUME,
    ingest::fuzz::LOG,
    namenode::IMAGE,
    tokens::TOKENS,
    hadoop::zookeeper::fuzz::ZOOKEEPER,
];

#[cfg(test)]
mod tests {
    use super::*;

    /// From a seed that is refused at once, the fuzzer would not get far.
    #[test]
    fn every_seed_is_accepted_and_not_every_part_of_one() {
        for Target { name, seeds, read } in TARGETS {
            for (number, seed) in seeds().iter().enumerate() {
                assert!(read(seed).is_some(), "seed {number} of {name}");
                let refused = (0..seed.len()).filter(|length| read(&seed[..*length]).is_none());
                assert!(refused.count() > 0, "seed {number} of {name}");
            }
        }
    }
}
