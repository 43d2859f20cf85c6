//! A child process that ends with its owner.

use std::ops::{Deref, DerefMut};
use std::process::{Child, Command};

/// It is killed and reaped when this is dropped. In a struct it goes before the sandbox that has its files.
pub struct OwnedChild(Child);

impl OwnedChild {
    #[track_caller]
    pub fn spawn(command: &mut Command) -> OwnedChild {
        match command.spawn() {
            Ok(child) => OwnedChild(child),
            Err(error) => panic!("cannot start {}: {error}", command.get_program().display()),
        }
    }
}

impl Deref for OwnedChild {
    type Target = Child;

    fn deref(&self) -> &Child {
        &self.0
    }
}

impl DerefMut for OwnedChild {
    fn deref_mut(&mut self) -> &mut Child {
        &mut self.0
    }
}

impl Drop for OwnedChild {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}
