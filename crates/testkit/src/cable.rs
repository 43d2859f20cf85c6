//! A way to one port that can be cut. As in a partition, nothing is refused: bytes wait, and arrive once it is mended.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{sleep, spawn};
use std::time::Duration;

pub(crate) struct Cable {
    is_cut: Arc<AtomicBool>,
}

impl Cable {
    pub fn lay(from: SocketAddr, to: SocketAddr) -> Cable {
        let (listener, is_cut) = (TcpListener::bind(from).expect("listen"), Arc::<AtomicBool>::default());
        let cable = Cable { is_cut: is_cut.clone() };
        spawn(move || {
            for near in listener.incoming().flatten() {
                let is_cut = is_cut.clone();
                spawn(move || -> io::Result<()> {
                    wait_while(&is_cut);
                    let far = TcpStream::connect(to)?;
                    std::thread::scope(|scope| {
                        scope.spawn(|| carry(&near, &far, &is_cut));
                        carry(&far, &near, &is_cut);
                    });
                    Ok(())
                });
            }
        });
        cable
    }

    pub fn set_cut(&self, is_cut: bool) {
        self.is_cut.store(is_cut, Relaxed);
    }
}

fn wait_while(is_cut: &AtomicBool) {
    while is_cut.load(Relaxed) {
        sleep(Duration::from_millis(20));
    }
}

fn carry(mut from: &TcpStream, mut to: &TcpStream, is_cut: &AtomicBool) {
    let (mut buffer, _) = ([0; 16 << 10], to.set_nodelay(true));
    loop {
        let length = from.read(&mut buffer).unwrap_or(0);
        wait_while(is_cut);
        if length == 0 || to.write_all(&buffer[..length]).is_err() {
            return drop(to.shutdown(Shutdown::Both));
        }
    }
}
