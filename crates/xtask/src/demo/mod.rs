//! `cargo xtask demo`: howdah at work between two real clusters.

mod copy;
mod stage;

use clap::ValueEnum;
use stage::Stage;

use crate::workspace::HowdahChoice;

#[derive(Clone, Copy, ValueEnum)]
enum Scene {
    /// Copy a tree, change it, and copy again
    Copy,
}

#[derive(clap::Args)]
pub struct Options {
    /// The scenes to play [default: all]
    scenes: Vec<Scene>,
    #[command(flatten)]
    howdah: HowdahChoice,
}

pub fn run(options: &Options) {
    let stage = Stage::set(options.howdah.resolve("release"));
    for scene in if options.scenes.is_empty() { Scene::value_variants() } else { &options.scenes } {
        match scene {
            Scene::Copy => copy::play(&stage),
        }
    }
    stage.say("That is all. Both clusters are being removed.");
}
