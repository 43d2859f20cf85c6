//! A queue that spills to a temporary file, so that a plan of any size takes little memory.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::marker::PhantomData;
use std::os::unix::fs::FileExt;

use parking_lot::{Mutex, MutexGuard};
use serde::Serialize;
use serde::de::DeserializeOwned;
use store::{Error, ErrorKind, Result};
use tokio::sync::Notify;

const BATCH: usize = 1 << 20;

/// Many may push, and one may take.
pub struct Spool<T> {
    state: Mutex<State>,
    changed: Notify,
    item: PhantomData<fn(T) -> T>,
}

/// The oldest items are in `front`, then in `file`, then in `back`.
#[derive(Default)]
struct State {
    front: Vec<u8>,
    taken: usize,
    file: Option<File>,
    /// The offset and length of each batch in the file.
    spilled: VecDeque<(u64, usize)>,
    back: Vec<u8>,
    length: usize,
    is_closed: bool,
}

impl<T> Default for Spool<T> {
    fn default() -> Self {
        Spool { state: Mutex::default(), changed: Notify::new(), item: PhantomData }
    }
}

impl<T: Serialize + DeserializeOwned> Spool<T> {
    pub fn push(&self, item: &T) -> Result<()> {
        let mut state = self.state();
        postcard::to_io(item, &mut state.back).map_err(broken)?;
        state.length += 1;
        self.changed.notify_one();
        if state.back.len() >= BATCH { state.spill().map_err(broken) } else { Ok(()) }
    }

    pub fn close(&self) {
        self.state().is_closed = true;
        self.changed.notify_one();
    }

    pub(crate) fn len(&self) -> usize {
        self.state().length
    }

    /// Nothing if it is empty for now.
    pub fn pop(&self) -> Result<Option<T>> {
        let mut state = self.state();
        if state.length == 0 {
            return Ok(None);
        }
        if state.taken == state.front.len() {
            state.refill().map_err(broken)?;
        }
        let (item, rest) = postcard::take_from_bytes(&state.front[state.taken..]).map_err(broken)?;
        state.taken = state.front.len() - rest.len();
        state.length -= 1;
        Ok(Some(item))
    }

    /// Pops until it is empty for now.
    pub(crate) fn drain(&self) -> impl Iterator<Item = Result<T>> {
        std::iter::from_fn(|| self.pop().transpose())
    }

    /// Waits until it has an item, or is closed.
    pub async fn ready(&self) {
        while self.state().is_awaited() {
            self.changed.notified().await;
        }
    }

    /// Nothing once it is closed and empty.
    pub async fn next(&self) -> Result<Option<T>> {
        self.ready().await;
        self.pop()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}

impl State {
    fn is_awaited(&self) -> bool {
        self.length == 0 && !self.is_closed
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile()?),
        };
        let end = self.spilled.back().map_or(0, |(offset, length)| offset + *length as u64);
        file.write_all_at(&self.back, end)?;
        self.spilled.push_back((end, self.back.len()));
        self.back.clear();
        Ok(())
    }

    fn refill(&mut self) -> io::Result<()> {
        self.front.clear();
        self.taken = 0;
        let Some((file, (offset, length))) = self.file.as_ref().zip(self.spilled.pop_front()) else {
            std::mem::swap(&mut self.front, &mut self.back);
            return Ok(());
        };
        self.front.resize(length, 0);
        file.read_exact_at(&mut self.front, offset)
    }
}

fn broken(cause: impl std::fmt::Display) -> Error {
    let cause = format!("a temporary file failed: {cause}; point TMPDIR to a directory with room");
    Error::new(ErrorKind::Full, cause).at(std::env::temp_dir().display())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_come_back_in_order_however_much_has_spilled() {
        for seed in 0..4 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (spool, mut model) = (Spool::<String>::default(), VecDeque::new());
            for round in 0..12 {
                for index in 0..random.usize(..60) {
                    model.push_back(format!("{round}.{index}{}", " ".repeat(random.usize(..100_000))));
                    spool.push(&model[model.len() - 1]).unwrap();
                }
                for _ in 0..random.usize(..70) {
                    assert!(spool.pop().unwrap() == model.pop_front(), "seed {seed}");
                }
                assert!(spool.state().back.len() < BATCH && spool.len() == model.len());
            }
            assert!(spool.state().file.is_some());
        }
    }
}
