//! Moves bytes between two sockets inside the kernel, by `splice`.

use std::io::{self, ErrorKind};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};

use parking_lot::Mutex;
use rustix::pipe::{PipeFlags, SpliceFlags, fcntl_setpipe_size, pipe_with, splice};
use socket2::SockRef;
use tokio::io::Interest;
use tokio::net::TcpStream;

const PIPE_SIZE: usize = 512 << 10;
const MOST_SPARE_PIPES: usize = 32;

/// Linux gives a user 64 MiB of pipes and only tiny ones after that, so a connection holds one only while it is full.
static SPARE_PIPES: Mutex<Vec<Pipe>> = Mutex::new(Vec::new());

struct Pipe {
    outlet: OwnedFd,
    inlet: OwnedFd,
}

/// Runs until `from` has no more to say, and passes that on too.
pub async fn pump(from: &TcpStream, to: &TcpStream, moved: &mut u64) -> io::Result<()> {
    loop {
        from.readable().await?;
        let pipe = Pipe::take()?;
        let mut held = match from.try_io(Interest::READABLE, || transfer(from, &pipe.inlet, PIPE_SIZE)) {
            Ok(0) => {
                pipe.give_back();
                return SockRef::from(to).shutdown(Shutdown::Write);
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => 0,
            filled => filled?,
        };
        while held > 0 {
            let sent = to.async_io(Interest::WRITABLE, || transfer(&pipe.outlet, to, held)).await?;
            held -= sent;
            *moved += sent as u64;
        }
        pipe.give_back();
    }
}

fn transfer(from: impl AsFd, to: impl AsFd, most: usize) -> io::Result<usize> {
    Ok(splice(from, None, to, None, most, SpliceFlags::NONBLOCK)?)
}

impl Pipe {
    fn take() -> io::Result<Pipe> {
        if let Some(spare) = SPARE_PIPES.lock().pop() {
            return Ok(spare);
        }
        let (outlet, inlet) = pipe_with(PipeFlags::NONBLOCK | PipeFlags::CLOEXEC)?;
        // A smaller one works too.
        let _ = fcntl_setpipe_size(&inlet, PIPE_SIZE);
        Ok(Pipe { outlet, inlet })
    }

    /// It must be empty, or its bytes would reach another client.
    fn give_back(self) {
        let mut spare = SPARE_PIPES.lock();
        if spare.len() < MOST_SPARE_PIPES {
            spare.push(self);
        }
    }
}
