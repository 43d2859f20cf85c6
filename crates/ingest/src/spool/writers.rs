//! Whether any process has a file open for writing.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use nix::errno::Errno;
use nix::libc::{F_RDLCK, F_SETLEASE, F_UNLCK, SIGURG, c_int, fcntl};

const F_SETSIG: c_int = 10;

/// The kernel gives no read lease on such a file. It answers only the file's owner, or a process with `CAP_LEASE`.
pub fn has_writer(file: &File) -> io::Result<bool> {
    #[expect(unsafe_code, reason = "no crate at hand wraps leases")]
    // SAFETY: the descriptor is open, and these commands take an integer.
    let control = |command, argument: c_int| Errno::result(unsafe { fcntl(file.as_raw_fd(), command, argument) });
    // A writer that comes during the lease has a signal sent here. The usual one would end the process.
    control(F_SETSIG, SIGURG)?;
    match control(F_SETLEASE, F_RDLCK) {
        Err(Errno::EAGAIN) => Ok(true),
        leased => Ok(leased.and_then(|_| control(F_SETLEASE, F_UNLCK)).map(|_| false)?),
    }
}
