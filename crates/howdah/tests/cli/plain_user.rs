//! Runs howdah without root's rights over local files, whoever runs the tests.

use std::fs;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::sync::LazyLock;

use nix::unistd::geteuid;

use crate::command::{Howdah, copy, howdah_at};
use crate::spot::{DISK, Spot};

const NOBODY: u32 = 65534;

/// The build directory may be in root's home.
static REACHABLE_PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let program = DISK.path().join("howdah");
    // A file that this process had open for writing could still be open in a child that it is starting.
    assert!(DISK.command("cp").arg(env!("CARGO_BIN_EXE_howdah")).arg(&program).status().unwrap().success());
    program
});

/// That user may create `target`, and is a superuser of HDFS.
pub fn copy_as_plain_user(source: &Spot, target: &Spot) -> Howdah {
    if !geteuid().is_root() {
        return copy(source, target);
    }
    if fs::exists(target.parent().on_disk()).unwrap() {
        chown(target.parent().on_disk(), Some(NOBODY), Some(NOBODY)).unwrap();
    }
    as_nobody(&["copy", &source.url, &target.url])
}

/// It takes root.
pub fn as_nobody(arguments: &[&str]) -> Howdah {
    let mut howdah = howdah_at(&*REACHABLE_PROGRAM, arguments).as_user("backup");
    howdah.0.uid(NOBODY).gid(NOBODY);
    howdah
}
