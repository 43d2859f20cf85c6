//! Running Cargo and other programs on this workspace.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// A command that runs at the top of the workspace.
pub fn command(program: impl Into<PathBuf>) -> Command {
    let mut command = Command::new(program.into());
    command.current_dir(root());
    command
}

pub fn cargo(args: &[&str]) -> Command {
    let mut cargo = command(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // Cargo set these for xtask. Build scripts that watch them would run again on each change of caller.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")) {
            cargo.env_remove(name);
        }
    }
    cargo.args(args);
    cargo
}

/// Runs a command with its output in sight, and fails if it does.
pub fn run_visibly(command: &mut Command) {
    let status = command.status().unwrap_or_else(|error| panic!("cannot run {}: {error}", spell(command)));
    assert!(status.success(), "`{}` failed ({status})", spell(command));
}

/// The command as a person would type it.
pub fn spell(command: &Command) -> String {
    let program = Path::new(command.get_program()).file_name().unwrap_or_default();
    [program].into_iter().chain(command.get_args()).map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}

/// Builds a package's program with Cargo's `dev` or `release` profile, and returns its path.
pub fn build(package: &str, profile: &str) -> PathBuf {
    build_with(package, &["--profile", profile])
}

pub fn build_with(package: &str, options: &[&str]) -> PathBuf {
    program_built_by(&mut cargo(&[&["build", "-p", package], options].concat()))
}

pub fn program_built_by(build: &mut Command) -> PathBuf {
    let messages = testkit::setup::run(build.arg("--message-format=json-render-diagnostics").stderr(Stdio::inherit()));
    messages
        .lines()
        .rev()
        .find_map(|line| Some(serde_json::from_str::<Value>(line).ok()?["executable"].as_str()?.into()))
        .unwrap_or_else(|| panic!("`{}` builds no program", spell(build)))
}

#[derive(clap::Args)]
pub struct HowdahChoice {
    /// Use this program instead of building howdah
    #[arg(long, value_name = "PATH")]
    howdah: Option<PathBuf>,
}

impl HowdahChoice {
    pub fn resolve(&self, profile: &str) -> PathBuf {
        match &self.howdah {
            Some(path) => path.canonicalize().unwrap_or_else(|error| panic!("--howdah {}: {error}", path.display())),
            None => build("howdah", profile),
        }
    }
}
