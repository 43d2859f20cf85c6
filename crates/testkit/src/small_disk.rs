//! A small file system that really fills up: a tmpfs in namespaces of its own, which takes no root.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::child::OwnedChild;
use crate::sandbox::Sandbox;
use crate::wait::wait_until;

pub struct SmallDisk {
    holder: OwnedChild,
    mount_point: PathBuf,
    _sandbox: Sandbox,
}

impl SmallDisk {
    pub fn create(mebibytes: u32) -> SmallDisk {
        let sandbox = Sandbox::create();
        let script =
            format!("mount -t tmpfs -o size={mebibytes}m tmpfs disk && touch disk/ready && exec sleep infinity");
        let (mount_point, mut unshare) = (sandbox.mkdir("disk"), sandbox.command("unshare"));
        let holder = OwnedChild::spawn(unshare.args(["--user", "--map-root-user", "--mount", "sh", "-c", &script]));
        let mut disk = SmallDisk { holder, mount_point, _sandbox: sandbox };
        wait_until("the disk is mounted", || {
            let has_failed = disk.holder.try_wait().is_ok_and(|status| status.is_some());
            assert!(!has_failed, "cannot mount a tmpfs; allow user namespaces, or run this test as root");
            disk.outside().join("ready").exists()
        });
        disk
    }

    /// Where a program that is run through [`SmallDisk::nsenter`] has it.
    pub fn inside(&self) -> &Path {
        &self.mount_point
    }

    /// Where the test has it.
    pub fn outside(&self) -> PathBuf {
        format!("/proc/{}/root{}", self.holder.id(), self.mount_point.display()).into()
    }

    /// The arguments of `nsenter`, before a program's own. The program takes its process, and sees itself as root.
    pub fn nsenter(&self) -> [OsString; 5] {
        ["--user", "--mount", "--preserve-credentials", "--target", &self.holder.id().to_string()].map(Into::into)
    }

    /// Takes all the room that is left.
    pub fn fill(&self) {
        let mut filler =
            File::options().create(true).append(true).open(self.outside().join("filler")).expect("make a file");
        while filler.write_all(&[0; 1 << 16]).is_ok() {}
    }

    pub fn make_room(&self) {
        fs::remove_file(self.outside().join("filler")).expect("the disk was filled");
    }
}
