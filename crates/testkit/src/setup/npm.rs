//! Programs from npm's registry.

use std::path::PathBuf;
use std::process::Command;

use super::{NODE, cache, run};

/// A script for Node.js from a package, which is given as `NAME@VERSION`.
pub(super) fn script(package: &str, name: &str) -> PathBuf {
    let dir = cache::entry(&package.replace('/', "-"), |dir| {
        eprintln!("testkit: installing {package}");
        let install = ["install", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error", package];
        run(Command::new(NODE.program("node")).arg(NODE.program("npm")).args(install).arg("--prefix").arg(dir));
    });
    dir.join("node_modules/.bin").join(name)
}

pub fn typescript() -> Command {
    node(script("typescript@7.1.2", "tsc"))
}

/// A formatter and linter of JavaScript and CSS.
pub fn biome() -> Command {
    node(script("@biomejs/biome@2.6.12", "biome"))
}

fn node(script: PathBuf) -> Command {
    let mut node = Command::new(NODE.program("node"));
    node.arg(script);
    node
}
