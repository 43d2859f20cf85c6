//! The manual is true: its commands are run, its files are loaded, and its links are followed.

mod disaster;
mod guides;
mod page;
mod stage;

use std::fs;
use std::path::Path;

use self::page::{Reader, blocks, checkout};
use crate::command::howdah;

/// Pages with commands that a test of their own runs.
const APART: [&str; 3] = ["README.md", "docs/guides/disaster.md", "docs/guides/kerberos.md"];

fn pages() -> Vec<String> {
    let those_in = |directory: &'static str| {
        let names = fs::read_dir(checkout().join(directory)).unwrap().map(|entry| entry.unwrap().file_name());
        names.map(move |name| Path::new(directory).join(name).display().to_string())
    };
    ["", "docs", "docs/guides"].into_iter().flat_map(those_in).filter(|name| name.ends_with(".md")).collect()
}

#[test]
fn the_readmes_first_backup_needs_nothing_else() {
    let mut reader = Reader::of("README.md");
    reader.home.write("docs/page.md", "text");
    // `cargo xtask dist --installs` runs the installation.
    reader.install("cargo", "");
    reader.follow("howdah");
    reader.howdah("restore ./repo --to ./back").run().exits(0);
    assert_eq!(fs::read(reader.home.path().join("back/page.md")).unwrap(), b"text");
}

#[test]
fn every_page_with_commands_has_a_test() {
    let shared = guides::PAGES.map(|(name, _)| format!("docs/{name}.md"));
    let has_none = |page: &String| !shared.contains(page) && !APART.contains(&page.as_str());
    let with_commands = pages().into_iter().filter(|page| blocks(page).iter().any(|block| block.language == "sh"));
    assert_eq!(Vec::from_iter(with_commands.filter(has_none)), [""; 0]);
}

#[test]
fn every_command_that_is_shown_is_one_that_howdah_takes() {
    let scripts = pages().into_iter().flat_map(|page| blocks(&page)).filter(|block| block.language == "sh");
    let lines = String::from_iter(scripts.map(|block| block.text.replace("\\\n", "")));
    for line in lines.lines().filter_map(|line| line.split(" ||").next()?.strip_prefix("howdah ")) {
        // An unknown option is refused before help is given. DistCp's flags are all run.
        if !line.starts_with("distcp") {
            howdah(shlex::split(line).unwrap()).args(["--help"]).run().exits(0);
        }
    }
}

#[test]
fn every_configuration_that_is_shown_is_one_that_the_service_takes() {
    let shown = pages().into_iter().flat_map(|page| blocks(&page)).filter(|block| block.language == "toml");
    for text in shown.map(|block| block.text).chain([include_str!("../../../../../dist/howdah.toml").into()]) {
        let site = crate::serve::Site::new(&format!("{text}\n[job.probe]\nsource = './a'\ntarget = './b'"));
        site.howdah(&["pause", "probe", "--dry-run"]).run().exits(0);
    }
}

#[test]
fn every_link_leads_somewhere() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        String::from_iter(words.chars().filter(|it| it.is_alphanumeric() || "-_".contains(*it)))
    };
    let mut broken = Vec::new();
    for page in pages().iter().map(|page| checkout().join(page)) {
        for link in fs::read_to_string(&page).unwrap().split("](").skip(1).filter_map(|rest| rest.split(')').next()) {
            let (file, part) = link.split_once('#').unwrap_or((link, ""));
            let file = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_it = |text: String| text.lines().any(|line| line.starts_with('#') && anchor(line) == part);
            if !file.exists() || !part.is_empty() && !fs::read_to_string(file).is_ok_and(has_it) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
