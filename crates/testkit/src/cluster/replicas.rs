//! Files' replicas on the DataNodes' disks.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::{Cluster, Daemon};

/// The low bits of a striped block's id say which block of its group it is.
const STRIPE_INDEX: i64 = 0xf;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Replica {
    /// Which block, or block group, of the file this is, from 0.
    pub block: usize,
    /// Its place in a block group: data first, then parity. 0 if the file is not striped.
    pub stripe_index: usize,
    pub datanode: Daemon,
    /// Holds the block's bytes alone; the checksums are in a file beside it.
    pub file: PathBuf,
}

impl Replica {
    /// Changes one bit on disk, behind the DataNode's back. Doing it again puts it right.
    pub fn flip_bit(&self, offset: u64) {
        let file = File::options().read(true).write(true).open(&self.file).expect("open the replica");
        let mut byte = [0];
        file.read_exact_at(&mut byte, offset).expect("the offset is inside the replica");
        file.write_all_at(&[byte[0] ^ 1], offset).expect("write to the replica");
    }
}

impl Cluster {
    /// Every replica of a file, in the order of its blocks.
    pub fn replicas(&self, path: &str) -> Vec<Replica> {
        let ids = self.judge().block_ids(path);
        let mut replicas = Vec::new();
        for datanode in self.daemons().filter(Daemon::is_datanode) {
            for (id, file) in block_files(&self.data_dir(datanode)) {
                let stripe_index = if id < 0 { id & STRIPE_INDEX } else { 0 };
                if let Some(block) = ids.iter().position(|wanted| *wanted == id - stripe_index) {
                    replicas.push(Replica { block, stripe_index: stripe_index as usize, datanode, file });
                }
            }
        }
        replicas.sort();
        replicas
    }
}

fn block_files(dir: &Path) -> Vec<(i64, PathBuf)> {
    let mut found = Vec::new();
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        match entry.file_name().to_str().and_then(|name| name.strip_prefix("blk_")).map(str::parse) {
            Some(Ok(id)) => found.push((id, entry.path())),
            Some(Err(_checksum_file)) => {}
            None => found.extend(block_files(&entry.path())),
        }
    }
    found
}
