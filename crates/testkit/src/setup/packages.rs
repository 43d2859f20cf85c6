//! Programs from a package manager: micromamba where there is one, since it needs no privileges, else the system's.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{cache, run};

/// One piece of software, by its names in each package manager.
pub struct Package {
    pub(super) title: &'static str,
    /// Separated by spaces. Empty if conda-forge lacks it.
    pub(super) conda: &'static str,
    /// Empty if only conda-forge has it.
    pub(super) apt: &'static [&'static str],
    pub(super) dnf: &'static [&'static str],
}

pub(super) const MAVEN: Package = Package { title: "Maven", conda: "maven", apt: &["maven"], dnf: &["maven"] };
pub const KERBEROS: Package = Package {
    title: "MIT Kerberos",
    conda: "krb5",
    apt: &["krb5-kdc", "krb5-admin-server", "krb5-user"],
    dnf: &["krb5-server", "krb5-workstation"],
};
pub(crate) const IPROUTE: Package =
    Package { title: "iproute2", conda: "iproute2", apt: &["iproute2"], dnf: &["iproute"] };
pub(crate) const CHROMIUM: Package =
    Package { title: "Chromium", conda: "", apt: &["chromium", "chromium-driver"], dnf: &["chromium", "chromedriver"] };
/// For promtool, which conda-forge's package lacks.
pub const PROMETHEUS: Package =
    Package { title: "Prometheus", conda: "", apt: &["prometheus"], dnf: &["golang-github-prometheus"] };
/// conda-forge's lacks the account that sshd wants when root runs it.
pub(crate) const OPENSSH: Package = Package {
    title: "OpenSSH",
    conda: "",
    apt: &["openssh-server", "psmisc"],
    dnf: &["openssh-server", "openssh-clients", "psmisc"],
};
pub const STRACE: Package = Package { title: "strace", conda: "strace", apt: &["strace"], dnf: &["strace"] };
pub const LOGGER: Package = Package { title: "logger", conda: "util-linux", apt: &["bsdutils"], dnf: &["util-linux"] };
pub const RCLONE: Package = Package { title: "rclone", conda: "rclone", apt: &["rclone"], dnf: &["rclone"] };
pub const RESTIC: Package = Package { title: "restic", conda: "restic", apt: &["restic"], dnf: &["restic"] };
pub const FAKETIME: Package =
    Package { title: "libfaketime", conda: "libfaketime", apt: &["faketime"], dnf: &["libfaketime"] };
pub const SHELLCHECK: Package =
    Package { title: "ShellCheck", conda: "shellcheck", apt: &["shellcheck"], dnf: &["ShellCheck"] };
pub const CARGO_DENY: Package = Package { title: "cargo-deny", conda: "cargo-deny", apt: &[], dnf: &[] };
pub const DPKG: Package = Package { title: "dpkg", conda: "", apt: &["dpkg"], dnf: &["dpkg"] };
pub const OLD_LINUX_GCC: Package = Package {
    title: "GCC for glibc 2.17",
    conda: if cfg!(target_arch = "aarch64") {
        "gcc_impl_linux-aarch64=14 sysroot_linux-aarch64=2.17"
    } else {
        "gcc_impl_linux-64=14 sysroot_linux-64=2.17"
    },
    apt: &[],
    dnf: &[],
};

impl Package {
    /// The path of one of the package's programs, which is installed first if it is missing.
    pub fn program(&self, name: &str) -> PathBuf {
        self.find_or_install(|prefix| {
            let own = prefix.into_iter().flat_map(|prefix| ["bin", "sbin"].map(|dir| prefix.join(dir).join(name)));
            own.chain(on_path(name)).find(|program| program.is_file())
        })
    }

    /// `find` is given micromamba's prefix for this package, if there is one.
    pub(super) fn find_or_install<T>(&self, find: impl Fn(Option<&Path>) -> Option<T>) -> T {
        let look = || find(cache::existing(&self.cache_name()).as_deref());
        look()
            .or_else(|| {
                let _one_installer = cache::lock("install");
                look().or_else(|| {
                    self.install();
                    look()
                })
            })
            .unwrap_or_else(|| panic!("{} is still missing after its installation. {}", self.title, self.advice()))
    }

    fn cache_name(&self) -> String {
        format!("conda-{}", self.conda.replace(['=', ' '], "-"))
    }

    fn install(&self) {
        eprintln!("testkit: installing {}", self.title);
        if let Some(micromamba) = on_path("micromamba").filter(|_| !self.conda.is_empty()) {
            cache::entry(&self.cache_name(), |prefix| {
                run(Command::new(micromamba)
                    .args(["create", "-qy", "-c", "conda-forge", "-p"])
                    .arg(prefix)
                    .args(self.conda.split(' ')));
            });
        } else if self.apt.is_empty() {
            panic!("{} comes from conda-forge. Put micromamba on PATH, and run this again.", self.title);
        } else if on_path("apt-get").is_some() {
            // One unreachable source fails the update, though the package may well be in another.
            let _ = as_root("apt-get").args(["update", "-qq"]).status();
            self.install_with(as_root("apt-get").args(["install", "-qqy", "--no-install-recommends"]).args(self.apt));
        } else if on_path("dnf").is_some() {
            self.install_with(as_root("dnf").args(["install", "-qy"]).args(self.dnf));
        } else {
            panic!("{} is missing, and so are micromamba, apt-get and dnf. {}", self.title, self.advice());
        }
    }

    fn install_with(&self, installer: &mut Command) {
        let installed = installer.stdout(std::io::stderr()).status().is_ok_and(|status| status.success());
        assert!(installed, "could not install {}. {}", self.title, self.advice());
    }

    fn advice(&self) -> String {
        let (apt, dnf) = (self.apt.join(" "), self.dnf.join(" "));
        let rest = match self.conda {
            "" => ")".into(),
            conda => format!("; conda-forge: {conda}) or put micromamba on PATH"),
        };
        format!("Install it (Debian: {apt}; Fedora: {dnf}{rest}, and run this again.")
    }
}

fn as_root(program: &str) -> Command {
    let is_root = nix::unistd::geteuid().is_root();
    let mut command = Command::new(if is_root { "env" } else { "sudo" });
    command.args(["DEBIAN_FRONTEND=noninteractive", program]);
    command
}

/// Also looks in /usr/sbin, which holds servers and which an ordinary user's PATH may lack.
pub(super) fn on_path(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).chain(["/usr/sbin".into()]).map(|dir| dir.join(name)).find(|file| file.is_file())
}
