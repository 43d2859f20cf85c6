//! A scratch directory and a set of processes that cannot outlive their owner.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

/// Inherited by every descendant, so it also finds those that leave their process group, as YARN's containers do.
const MARKER: &str = "TESTKIT_SANDBOX";

/// A directory that is removed, and processes that are killed, when this is dropped or its process ends in any way.
pub struct Sandbox {
    dir: PathBuf,
    watchdog: Child,
}

impl Sandbox {
    pub fn create() -> Self {
        let dir = tempfile::Builder::new().prefix("testkit-").tempdir().expect("create a temporary directory").keep();
        let watchdog = Command::new("sh")
            .args(["-c", include_str!("watchdog.sh"), "testkit-watchdog", &marker(&dir)])
            .arg(&dir)
            .env_remove(MARKER)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0) // Out of reach of Ctrl-C, and of a kill aimed at the owner's group.
            .spawn()
            .expect("start the watchdog");
        Self { dir, watchdog }
    }

    pub fn path(&self) -> &Path {
        &self.dir
    }

    /// A command whose process, and all its descendants, end with the sandbox.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env(MARKER, &self.dir).current_dir(&self.dir);
        command
    }

    /// Creates a directory inside, with its parents.
    pub fn mkdir(&self, relative: &str) -> PathBuf {
        let dir = self.dir.join(relative);
        fs::create_dir_all(&dir).unwrap_or_else(|error| panic!("cannot create {}: {error}", dir.display()));
        dir
    }

    /// Writes a file inside, creating its parents.
    pub fn write(&self, relative: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        if let Some((parent, _)) = relative.rsplit_once('/') {
            self.mkdir(parent);
        }
        let file = self.dir.join(relative);
        fs::write(&file, contents).unwrap_or_else(|error| panic!("cannot write {}: {error}", file.display()));
        file
    }

    /// `NAME=VALUE`, for a daemon that gives its children a fresh environment.
    pub(crate) fn marker(&self) -> String {
        marker(&self.dir)
    }
}

fn marker(dir: &Path) -> String {
    format!("{MARKER}={}", dir.display())
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // `wait` first closes the watchdog's input, which sets it to work.
        let _ = self.watchdog.wait();
    }
}
