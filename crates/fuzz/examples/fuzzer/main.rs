//! Runs the target that `HOWDAH_FUZZ` names, with libFuzzer's arguments. Without it, lists the targets.

#![cfg_attr(feature = "engine", no_main)]

mod limits;

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs, process};

use fuzz::TARGETS;
use hadoop::fuzz::Target;

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("HOWDAH_FUZZ").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).unwrap_or_else(|| {
        TARGETS.iter().for_each(|target| println!("{}", target.name));
        process::exit(if name.is_empty() { 0 } else { 2 })
    })
});

libfuzzer_sys::fuzz_target!(init: begin(), |input: &[u8]| {
    limits::count_input();
    (TARGET.read)(input);
});

/// The last argument is the directory of inputs, or one input to try again.
fn begin() {
    let (seeds, last) = (TARGET.seeds, env::args_os().next_back().unwrap_or_default());
    if Path::new(&last).is_dir() {
        for (number, seed) in seeds().iter().enumerate() {
            fs::write(Path::new(&last).join(format!("seed-{number}")), seed).expect("a seed cannot be written");
        }
    }
    limits::watch(env::var("HOWDAH_FUZZ_SECONDS").ok().and_then(|seconds| seconds.parse().ok()));
}

#[cfg(not(feature = "engine"))]
fn main() {
    eprintln!("this was built without libFuzzer; run `cargo xtask fuzz`");
    process::exit(2)
}
