//! Each way to install must give a howdah that makes a backup and restores it, away from the checkout and without Java.

use std::fs;
use std::path::Path;
use std::process::Command;

use testkit::Sandbox;
use testkit::setup::{DPKG, run};

use super::old_linux::OldLinux;
use crate::workspace::{cargo, command, root, run_visibly};

pub fn of_packages(tarball: &Path, deb: &Path, old_linux: &OldLinux) {
    let host = Sandbox::create();
    run(command("tar").args(["--strip-components=1", "-xzf"]).arg(tarball).arg("-C").arg(host.mkdir("tarball")));
    run(command(DPKG.program("dpkg-deb")).arg("--extract").arg(deb).arg(host.mkdir("deb")));
    let [unpacked, installed] = ["tarball/bin/howdah", "deb/usr/bin/howdah"].map(|file| host.path().join(file));
    back_up("the tarball", || Command::new(&unpacked));
    back_up("the tarball, on glibc 2.17", || old_linux.command(&unpacked));
    back_up("the .deb", || Command::new(&installed));
}

/// `--git` takes what is committed. In the checkout's target directory, Cargo would pass the other build off as its own.
pub fn of_installs() {
    let checkout = root().canonicalize().expect("the checkout is there");
    let url = format!("file://{}", checkout.display());
    for source in [&["--path", "crates/howdah"][..], &["--git", &url, "howdah"]] {
        let prefix = Sandbox::create();
        let mut install = cargo(&[&["install", "--locked"], source].concat());
        run_visibly(install.arg("--root").arg(prefix.path()));
        back_up(&format!("cargo install {}", source[0]), || Command::new(prefix.path().join("bin/howdah")));
    }
}

fn back_up(title: &str, howdah: impl Fn() -> Command) {
    let host = Sandbox::create();
    host.write("data/d/file", title);
    let steps = ["key new key", "backup ./data ./repo --key-file key", "restore ./repo --to ./back --key-file key"];
    for step in steps {
        run(howdah().args(step.split(' ')).current_dir(host.path()).env_clear().env("PATH", host.path()));
    }
    assert_eq!(fs::read_to_string(host.path().join("back/d/file")).ok().as_deref(), Some(title));
    println!("{title}: a backup was made and restored");
}
