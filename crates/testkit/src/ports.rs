//! Free ports that stay ours while a daemon is down.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

/// Below Linux's ephemeral range, so that no outgoing connection takes a port before its daemon binds it.
const SEARCHED: Range<u16> = 23_000..32_000;
const BLOCK: u16 = 100;

/// A block of ports, claimed against other threads and processes by listening on its first.
pub(crate) struct Ports {
    _claim: TcpListener,
    unused: Range<u16>,
    pub host: Ipv4Addr,
}

impl Ports {
    pub fn claim() -> Self {
        let blocks = (SEARCHED.end - SEARCHED.start) / BLOCK;
        // Starting at different blocks keeps the clients of a cluster that has just ended away from a new one.
        static CLAIMS: AtomicU32 = AtomicU32::new(0);
        let first = ((std::process::id() + CLAIMS.fetch_add(1, Ordering::Relaxed)) % u32::from(blocks)) as u16;
        (0..blocks)
            .map(|n| SEARCHED.start + (first + n) % blocks * BLOCK)
            .find_map(|base| {
                let claim = listen(base)?;
                let unused = base + 1..base + BLOCK;
                unused.clone().all(|port| listen(port).is_some()).then_some(Self {
                    _claim: claim,
                    unused,
                    host: Ipv4Addr::LOCALHOST,
                })
            })
            .unwrap_or_else(|| panic!("no {BLOCK} adjacent ports are free in {SEARCHED:?}"))
    }

    pub fn take(&mut self) -> SocketAddr {
        (self.host, self.unused.next().expect("a cluster needs more ports than its block has")).into()
    }
}

fn listen(port: u16) -> Option<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok()
}
