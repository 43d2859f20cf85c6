//! The licences of what the binary is made of, which ask to be passed on with it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use serde_json::Value;
use testkit::setup::run;

use crate::workspace::cargo;

const NAMES: [&str; 4] = ["LICENSE", "LICENCE", "COPYING", "NOTICE"];

/// Each text stands once, under all the packages that have it.
pub fn of_the_binary() -> String {
    let tree = run(&mut cargo(&["tree", "--locked", "-p", "howdah", "-e", "normal", "--prefix=none"]));
    let used = BTreeSet::from_iter(tree.lines().map(|line| line.split(" (").next().unwrap_or(line)));
    let metadata = run(&mut cargo(&["metadata", "--locked", "--format-version=1", "--filter-platform=host-tuple"]));
    let metadata: Value = serde_json::from_str(&metadata).expect("Cargo prints JSON");
    let (mut list, mut texts) = (String::new(), BTreeMap::<String, Vec<String>>::new());
    for package in metadata["packages"].as_array().into_iter().flatten().filter(|it| !it["source"].is_null()) {
        let field = |name: &str| package[name].as_str().unwrap_or_default();
        let name = format!("{} v{}", field("name"), field("version"));
        if used.contains(name.as_str()) {
            list += &format!("{name}: {}, {}\n", field("license"), field("repository"));
            for text in texts_in(&Path::new(field("manifest_path")).with_file_name("")) {
                texts.entry(text).or_default().push(name.clone());
            }
        }
    }
    let texts = texts.iter().map(|(text, packages)| format!("\n==== {}\n\n{text}", packages.join(", ")));
    format!(
        "howdah is under the Apache License 2.0, in LICENSE. It has these in it:\n\n{list}{}",
        String::from_iter(texts)
    )
}

fn texts_in(package: &Path) -> impl Iterator<Item = String> {
    let files = fs::read_dir(package).into_iter().flatten().flatten();
    files
        .filter(|file| NAMES.iter().any(|name| file.file_name().to_string_lossy().to_uppercase().starts_with(name)))
        .filter_map(|file| fs::read_to_string(file.path()).ok())
}
