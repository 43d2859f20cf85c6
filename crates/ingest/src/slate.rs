//! A small record that can be rewritten on a full disk, and that a torn write or one damaged copy does not lose.
//!
//! It is two files, `NAME.0` and `NAME.1`, written in that order and in place. Each begins with a line: a CRC, then JSON.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Each copy takes this much from the start, which is enough for a cursor with a thousand open files.
const ROOM: u64 = 64 << 10;

fn copies(name: &Path) -> [PathBuf; 2] {
    ["0", "1"].map(|copy| name.with_added_extension(copy))
}

pub fn read<T: DeserializeOwned>(name: &Path) -> io::Result<T> {
    let read = |copy: &PathBuf| -> io::Result<T> {
        let bytes = fs::read(copy)?;
        let line = bytes.split(|byte| *byte == b'\n').next().unwrap_or_default();
        let is_intact =
            |(crc, json): &(&[u8], &[u8])| *crc == format!("{:08x} ", crc_fast::crc32_iscsi(json)).as_bytes();
        let damaged = || io::Error::new(io::ErrorKind::InvalidData, format!("{} is damaged", copy.display()));
        Ok(serde_json::from_slice(line.split_at_checked(9).filter(is_intact).ok_or_else(damaged)?.1)?)
    };
    let [first, second] = copies(name);
    read(&first).or_else(|error| read(&second).map_err(|_| error))
}

/// The first time, the caller syncs the directory.
pub fn write(name: &Path, value: &impl Serialize) -> io::Result<()> {
    write_each(name, value, File::sync_data)
}

pub fn write_unsynced(name: &Path, value: &impl Serialize) -> io::Result<()> {
    write_each(name, value, |_| Ok(()))
}

fn write_each(name: &Path, value: &impl Serialize, then: impl Fn(&File) -> io::Result<()>) -> io::Result<()> {
    let json = serde_json::to_string(value)?;
    let mut line = format!("{:08x} {json}\n", crc_fast::crc32_iscsi(json.as_bytes())).into_bytes();
    let length = line.len();
    for copy in copies(name) {
        let file = File::options().write(true).create(true).truncate(false).mode(0o600).open(copy)?;
        line.resize(if file.metadata()?.len() < ROOM { length.max(ROOM as usize) } else { length }, b'\n');
        file.write_all_at(&line, 0)?;
        then(&file)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_copy_is_enough_and_neither_is_an_error() {
        let directory = tempfile::tempdir().unwrap();
        let name = directory.path().join("slate");
        for damaged in copies(&name) {
            write(&name, &"a longer value").unwrap();
            write(&name, &"short").unwrap();
            fs::write(damaged, "00000000 \"other\"\n").unwrap();
            assert_eq!(read::<String>(&name).unwrap(), "short");
        }
        fs::write(&copies(&name)[0], "").unwrap();
        assert_eq!(read::<String>(&name).unwrap_err().kind(), io::ErrorKind::InvalidData);
    }
}
