//! The connections that have not yet logged in. However many linger, they keep nobody else out.

use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::Arc;

use parking_lot::Mutex;

const PLACES: usize = 64;

/// The oldest first.
#[derive(Default)]
pub(super) struct Lobby(Mutex<Vec<(SocketAddr, TcpStream)>>);

pub(super) struct Place {
    pub client: SocketAddr,
    lobby: Arc<Lobby>,
}

impl Lobby {
    /// If it is full, the host with the most places loses its oldest.
    pub fn enter(self: &Arc<Self>, client: SocketAddr, socket: TcpStream) -> Place {
        let mut waiting = self.0.lock();
        waiting.push((client, socket));
        let share = |index: &usize| waiting.iter().filter(|it| it.0.ip() == waiting[*index].0.ip()).count();
        if let Some(index) = (0..waiting.len()).rev().filter(|_| waiting.len() > PLACES).max_by_key(share) {
            let _ = waiting.remove(index).1.shutdown(Shutdown::Both);
        }
        Place { client, lobby: self.clone() }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.lobby.0.lock().retain(|(client, _)| *client != self.client);
    }
}
