//! `cargo xtask dist`: the release tarball and the `.deb`.

mod notices;
mod old_linux;
mod trial;

use std::env::consts::ARCH;
use std::fs;
use std::path::{Path, PathBuf};

use testkit::setup::{self, CARGO_DENY, DPKG};

use self::old_linux::OldLinux;
use crate::workspace::{build, command, root, run_visibly};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const DOCS: &str = "share/doc/howdah";
const UNITS: [&str; 3] = ["dist/howdah.service", "dist/howdah-journalnode.service", "dist/howdah-zkfc.service"];
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/howdah"),
    ("zsh", "share/zsh/vendor-completions/_howdah"),
    ("fish", "share/fish/vendor_completions.d/howdah.fish"),
];

#[derive(clap::Args)]
pub struct Options {
    /// Also make a backup with what `cargo install --path` and `cargo install --git` build
    #[arg(long)]
    installs: bool,
}

pub fn run(options: &Options) {
    run_visibly(command(CARGO_DENY.program("cargo-deny")).args(["--locked", "check", "licenses"]));
    let (old_linux, scratch) = (OldLinux::find(), tempfile::tempdir().expect("make a temporary directory"));
    let (howdah, package) = (old_linux.build(), scratch.path().join("package"));
    lay_out(&howdah, &package.join("usr"));
    let out = made(root().join("target/dist")).canonicalize().expect("it is there");
    let (tarball, deb) = (tarball(&package, &out), deb(&package, &out));
    trial::of_packages(&tarball, &deb, &old_linux);
    if options.installs {
        trial::of_installs();
    }
    println!("{}\n{}", tarball.display(), deb.display());
}

pub fn write_reference() {
    run_visibly(command(build("howdah", "dev")).args(["manual", "markdown", "docs"]));
}

/// What goes under `/usr`.
fn lay_out(howdah: &Path, usr: &Path) {
    let copy = |files: &[&str], to: &str| run_visibly(command("cp").arg("-R").args(files).arg(made(usr.join(to))));
    copy(&[&howdah.to_string_lossy()], "bin");
    copy(&UNITS, "lib/systemd/system");
    copy(&["README.md", "CHANGELOG.md", "LICENSE", "docs", "dist"], DOCS);
    fs::remove_dir_all(usr.join(DOCS).join("dist/debian")).expect("remove a copy");
    fs::write(usr.join(DOCS).join("copyright"), notices::of_the_binary()).expect("write the notices");
    run_visibly(command(howdah).args(["manual", "man"]).arg(usr.join("share/man")));
    run_visibly(command("gzip").arg("-9nr").arg(usr.join("share/man")));
    for (shell, file) in COMPLETIONS {
        let (script, file) = (setup::run(command(howdah).args(["completions", shell])), usr.join(file));
        made(file.with_file_name(""));
        fs::write(file, script).expect("write the completions");
    }
    run_visibly(command("chmod").args(["-R", "u=rwX,go=rX"]).arg(usr.with_file_name("")));
}

fn tarball(package: &Path, out: &Path) -> PathBuf {
    let name = format!("howdah-{VERSION}-{ARCH}-linux");
    let (file, rename) = (out.join(format!("{name}.tar.gz")), format!("--transform=s,^usr,{name},"));
    let options = ["--owner=0", "--group=0", "--sort=name", &rename, "-czf"];
    run_visibly(command("tar").args(options).arg(&file).arg("-C").args([package, "usr".as_ref()]));
    file
}

fn deb(package: &Path, out: &Path) -> PathBuf {
    let architecture = if ARCH == "aarch64" { "arm64" } else { "amd64" };
    let (file, control) = (out.join(format!("howdah_{VERSION}_{architecture}.deb")), package.join("DEBIAN"));
    run_visibly(command("install").args(["-d", "-m755"]).args([&control, &package.join("etc/howdah")]));
    run_visibly(command("install").args(["-m755", "dist/debian/postinst"]).arg(&control));
    let fields = include_str!("../../../../dist/debian/control");
    fs::write(control.join("control"), format!("{fields}Version: {VERSION}\nArchitecture: {architecture}\n"))
        .expect("write the control file");
    // An old dpkg does not read zstd, which is the default on some systems.
    run_visibly(
        command(DPKG.program("dpkg-deb")).args(["--root-owner-group", "-Zgzip", "--build"]).args([package, &file]),
    );
    file
}

fn made(directory: PathBuf) -> PathBuf {
    fs::create_dir_all(&directory).unwrap_or_else(|error| panic!("cannot make {}: {error}", directory.display()));
    directory
}
