//! Names for this host's user and group ids. An id without a name goes by its number.

use std::collections::HashMap;
use std::hash::Hash;
use std::io;

use nix::unistd::{Group, User};
use parking_lot::Mutex;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Account {
    User,
    Group,
}

/// Each look-up may go to a directory server, so each is made once.
#[derive(Default)]
pub(super) struct Accounts {
    names: Mutex<HashMap<(Account, u32), String>>,
    ids: Mutex<HashMap<(Account, String), Option<u32>>>,
}

impl Accounts {
    pub fn name(&self, account: Account, id: u32) -> String {
        cached(&self.names, (account, id), || {
            let name = match account {
                Account::User => User::from_uid(id.into()).ok().flatten().map(|user| user.name),
                Account::Group => Group::from_gid(id.into()).ok().flatten().map(|group| group.name),
            };
            name.unwrap_or_else(|| id.to_string())
        })
    }

    pub fn id(&self, account: Account, name: &str) -> io::Result<u32> {
        let id = cached(&self.ids, (account, name.to_owned()), || {
            let id = match account {
                Account::User => User::from_name(name).ok().flatten().map(|user| user.uid.as_raw()),
                Account::Group => Group::from_name(name).ok().flatten().map(|group| group.gid.as_raw()),
            };
            // The highest id means "leave it as it is".
            id.or_else(|| name.parse().ok()).filter(|id| *id != u32::MAX)
        });
        id.ok_or_else(|| io::Error::new(io::ErrorKind::Unsupported, format!("this host has no account named {name:?}")))
    }
}

fn cached<K: Eq + Hash, V: Clone>(cache: &Mutex<HashMap<K, V>>, key: K, look_up: impl FnOnce() -> V) -> V {
    cache.lock().entry(key).or_insert_with(look_up).clone()
}
