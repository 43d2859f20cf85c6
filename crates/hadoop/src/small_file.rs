//! Reads a file of settings, tokens or keys, whose path may by mistake be that of anything else.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

const LARGEST: u64 = 16 << 20;

pub fn read(file: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if File::open(file)?.take(LARGEST + 1).read_to_end(&mut bytes)? as u64 > LARGEST {
        return Err(io::Error::other(format!(
            "it is larger than {} MiB; check that it is the right file",
            LARGEST >> 20
        )));
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_file_without_an_end_is_refused() {
        assert_eq!(
            super::read("/dev/zero").unwrap_err().to_string(),
            "it is larger than 16 MiB; check that it is the right file"
        );
    }
}
