//! Building for glibc 2.17, which RHEL 7 has, and running on it.

use std::env::consts::ARCH;
use std::path::{Path, PathBuf};
use std::process::Command;

use testkit::setup::{self, OLD_LINUX_GCC};

use crate::workspace::{cargo, command, program_built_by, root};

pub struct OldLinux {
    gcc: PathBuf,
}

impl OldLinux {
    pub fn find() -> OldLinux {
        OldLinux { gcc: OLD_LINUX_GCC.program(&format!("{ARCH}-conda-linux-gnu-gcc")) }
    }

    pub fn build(&self) -> PathBuf {
        let target = format!("{ARCH}-unknown-linux-gnu");
        let mut build = cargo(&["build", "--locked", "--release", "-p", "howdah", "--target", &target]);
        let key = target.replace('-', "_");
        build.env(format!("CC_{key}"), &self.gcc).env(format!("CARGO_TARGET_{}_LINKER", key.to_uppercase()), &self.gcc);
        // conda's specs for the linker add an rpath, and GCC's own do not.
        let specs = super::made(root().join("target")).join("gcc.specs");
        std::fs::write(&specs, setup::run(command(&self.gcc).arg("-dumpspecs"))).expect("write to target");
        // Messages of panics would otherwise name the builder's home.
        let home = std::env::home_dir().unwrap_or_default();
        let flags = [
            format!("--remap-path-prefix={}=~", home.display()),
            format!("-Clink-arg=-specs={}", specs.display()),
            "-Cstrip=symbols".into(),
        ];
        let howdah = program_built_by(build.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f")));
        let readelf = self.gcc.with_file_name(format!("{ARCH}-conda-linux-gnu-readelf"));
        let needs = setup::run(command(readelf).arg("-d").arg(&howdah));
        assert!(!needs.contains("PATH)"), "the binary looks for libraries on the machine that built it:\n{needs}");
        howdah
    }

    /// By the loader and the C library of glibc 2.17 itself.
    pub fn command(&self, program: &Path) -> Command {
        let ask = |question: &str| PathBuf::from(setup::run(command(&self.gcc).arg(question)).trim());
        let (libraries, unwinder) = (ask("-print-sysroot").join("lib64"), ask("-print-file-name=libgcc_s.so.1"));
        let mut loader = Command::new(libraries.join("ld-2.17.so"));
        let path = std::env::join_paths([libraries, unwinder.with_file_name("")]).expect("plain paths");
        loader.arg("--library-path").arg(path).arg(program);
        loader
    }
}
