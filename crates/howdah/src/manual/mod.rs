//! What is made from the commands' own definitions: the reference, man pages and shell completions.

mod commands;
mod examples;
mod settings;
#[cfg(test)]
mod tests;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap_complete::Shell;
use store::Result;

pub use self::examples::with_examples;
use crate::arguments;
use crate::exit::{Exit, system, unwritten};

#[derive(clap::Args)]
pub struct Arguments {
    form: Form,
    directory: PathBuf,
}

#[derive(clap::ValueEnum, Clone)]
enum Form {
    Markdown,
    Man,
}

pub fn complete(shell: Shell) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut arguments::Arguments::grammar(), "howdah", &mut script);
    io::stdout().write_all(&script).map(|()| Exit::Done).map_err(unwritten)
}

pub fn write(Arguments { form, directory }: Arguments) -> Result<Exit> {
    let written = match form {
        Form::Markdown => reference().iter().try_for_each(|(name, text)| fs::write(directory.join(name), text)),
        Form::Man => write_man_pages(&directory),
    };
    written.map(|()| Exit::Done).map_err(|error| system(error).at(directory.display()))
}

/// Each page's name and text.
fn reference() -> [(&'static str, String); 2] {
    [("commands.md", commands::markdown()), ("configuration.md", settings::markdown())]
}

fn write_man_pages(directory: &Path) -> io::Result<()> {
    let [programs, files] = ["man1", "man5"].map(|section| directory.join(section));
    [&programs, &files].into_iter().try_for_each(fs::create_dir_all)?;
    let distcp = |command: clap::Command| command.after_long_help(distcp::USAGE);
    clap_mangen::generate_to(arguments::Arguments::grammar().mut_subcommand("distcp", distcp), programs)?;
    fs::write(files.join("howdah.toml.5"), settings::man_page())
}

fn cell(text: &str) -> String {
    text.replace('\n', " ").replace('|', "\\|").replace('*', "\\*")
}
