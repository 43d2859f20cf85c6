//! The reference of the commands.

use std::collections::BTreeMap;

use clap::{Arg, Command};

use super::{cell, examples};
use crate::arguments::Arguments;
use crate::exit;

/// The options under these headings stand once, and not with each command that has them.
const SHARED: [&str; 4] = ["Cluster", "Repository", "Retention", "YARN"];
const TABLE: &str = "| | |\n|---|---|\n";

pub fn markdown() -> String {
    let (top, mut shared) = (built(), BTreeMap::<String, Vec<String>>::new());
    let mut page = format!(
        "# Commands\n\n`cargo xtask docs` writes this page from the code. `howdah COMMAND --help` and the man pages say the same.\n\n\
         {}\n\nEvery command takes these:\n\n{TABLE}{}",
        exit::HELP,
        String::from_iter(top.get_arguments().filter(|it| it.is_global_set()).map(row)),
    );
    let is_of_all = |argument: &clap::Arg| top.get_arguments().any(|it| it.get_id() == argument.get_id());
    for (words, command) in leaves(&top, "howdah") {
        let (mut rows, mut groups) = (String::new(), Vec::new());
        for argument in command.get_arguments().filter(|it| !is_of_all(it)) {
            match argument.get_help_heading().filter(|heading| SHARED.contains(heading)) {
                Some(heading) if is_in_several(&top, argument) => {
                    push_once(shared.entry(heading.into()).or_default(), row(argument));
                    push_once(&mut groups, format!("[{heading}](#{})", heading.to_lowercase()));
                }
                _ => rows += &row(argument),
            }
        }
        let about = command.get_about().map(ToString::to_string).unwrap_or_default();
        page += &format!("\n## {words}\n\n{about}.\n\n");
        page += &String::from_iter(examples::of(&words).map(|line| format!("    {line}\n")));
        page += &match command.get_name() {
            "distcp" => format!("\n```text\n{}\n```\n", distcp::USAGE.trim()),
            _ => format!("\n{TABLE}{rows}"),
        };
        if !groups.is_empty() {
            page += &format!("\nIt also takes options of: {}.\n", groups.join(", "));
        }
    }
    page + &String::from_iter(
        shared.iter().map(|(heading, rows)| format!("\n## {heading}\n\n{TABLE}{}", rows.concat())),
    )
}

pub(super) fn built() -> Command {
    let mut top = Arguments::grammar().disable_help_subcommand(true);
    top.build();
    top
}

/// The commands that users can run, each with the words that name it.
pub(super) fn leaves<'a>(command: &'a Command, words: &str) -> Vec<(String, &'a Command)> {
    if !command.has_subcommands() {
        return vec![(words.into(), command)];
    }
    let shown = command.get_subcommands().filter(|it| !it.is_hide_set() && it.get_name() != "help");
    shown.flat_map(|it| leaves(it, &format!("{words} {}", it.get_name()))).collect()
}

fn is_in_several(top: &Command, argument: &Arg) -> bool {
    let all = leaves(top, "").into_iter().flat_map(|(_, command)| command.get_arguments());
    all.filter(|other| other.get_id() == argument.get_id() && other.get_help() == argument.get_help()).count() > 1
}

fn push_once(list: &mut Vec<String>, item: String) {
    if !list.contains(&item) {
        list.push(item);
    }
}

fn row(argument: &Arg) -> String {
    let short = argument.get_short().filter(|_| argument.get_long().is_some()).map(|it| format!("`-{it}`, "));
    let aliases = argument.get_visible_aliases().into_iter().flatten().map(|alias| format!(", `--{alias}`"));
    let mut help = argument.get_help().map(ToString::to_string).unwrap_or_default();
    if argument.get_action().takes_values() {
        let choices = Vec::from_iter(argument.get_possible_values().iter().map(|it| it.get_name().to_owned()));
        help.extend((!choices.is_empty()).then(|| format!(" [one of: {}]", choices.join(", "))));
        help.extend(argument.get_default_values().iter().map(|it| format!(" [default: {}]", it.display())));
    }
    let name = cell(&argument.to_string());
    format!("| {}`{name}`{} | {} |\n", short.unwrap_or_default(), String::from_iter(aliases), cell(&help))
}
