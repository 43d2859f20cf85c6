//! Finding a JDK that Hadoop runs on.

use std::path::{Path, PathBuf};
use std::{env, fs};

use super::packages::{Package, on_path};

const JDK_17: Package = Package {
    title: "JDK 17",
    conda: "openjdk=17",
    apt: &["openjdk-17-jdk-headless"],
    dnf: &["java-17-openjdk-devel"],
};

pub(crate) struct Jdk {
    pub home: PathBuf,
}

impl Jdk {
    /// Exactly 17: Hadoop 3.5 needs at least that, and from 23 on the JDK refuses a call that 3.4 depends on.
    pub fn v17() -> Self {
        JDK_17.find_or_install(Self::find)
    }

    pub fn program(&self, name: &str) -> PathBuf {
        self.home.join("bin").join(name)
    }

    fn find(conda_prefix: Option<&Path>) -> Option<Self> {
        let named = env::var_os("JAVA_HOME").map(PathBuf::from);
        let default = on_path("javac").and_then(|javac| Some(javac.canonicalize().ok()?.ancestors().nth(2)?.into()));
        let system = fs::read_dir("/usr/lib/jvm").into_iter().flatten().flatten().map(|entry| entry.path());
        let conda = conda_prefix.map(|prefix| prefix.join("lib/jvm"));
        let mut candidates = named.into_iter().chain(default).chain(system).chain(conda).map(|home| Self { home });
        candidates.find(|jdk| jdk.program("javac").is_file() && jdk.is_v17())
    }

    fn is_v17(&self) -> bool {
        let release = fs::read_to_string(self.home.join("release")).unwrap_or_default();
        release.contains("JAVA_VERSION=\"17")
    }
}
