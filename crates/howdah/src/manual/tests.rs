use std::collections::{BTreeMap, BTreeSet};

use super::*;

fn every_option() -> Vec<(String, clap::Arg)> {
    let top = commands::built();
    let with_its_own = |(words, command): (String, &clap::Command)| {
        Vec::from_iter(command.get_arguments().map(|argument| (words.clone(), argument.clone())))
    };
    commands::leaves(&top, "howdah").into_iter().flat_map(with_its_own).collect()
}

#[test]
fn the_reference_is_what_the_code_gives() {
    for (name, text) in reference() {
        let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs").join(name);
        assert!(fs::read_to_string(file).unwrap() == text, "docs/{name} is out of date; run `cargo xtask docs`");
    }
}

#[test]
fn every_command_has_an_example_that_it_accepts() {
    for (words, command) in commands::leaves(&commands::built(), "howdah") {
        let example = examples::of(&words).next().unwrap_or_else(|| panic!("`{words}` has no example"));
        assert!(command.clone().term_width(0).render_long_help().to_string().contains(example), "{words}");
    }
    for example in examples::EXAMPLES.trim().lines() {
        let words = shlex::split(example).unwrap().into_iter().map(Into::into);
        assert_eq!(arguments::Arguments::read(words).err().map(|it| it.to_string()), None, "{example}");
    }
}

#[test]
fn every_option_and_every_key_is_explained() {
    let options = every_option().into_iter().filter(|(words, it)| it.get_help().is_none() && words != "howdah distcp");
    assert_eq!(Vec::from_iter(options.map(|(words, option)| format!("{words} {option}"))), [""; 0]);
    let keys = settings::tables().into_iter().flat_map(|table| table.keys);
    assert_eq!(Vec::from_iter(keys.filter(|[_, kind, meaning]| kind.is_empty() || meaning.is_empty())), [[""; 3]; 0]);
}

#[test]
fn an_option_has_one_shape_in_all_commands() {
    let mut shapes = BTreeMap::<String, BTreeSet<_>>::new();
    for (_, option) in every_option() {
        let shape = (option.get_short(), option.get_action().takes_values());
        option.get_long().map(|long| shapes.entry(long.into()).or_default().insert(shape));
    }
    shapes.retain(|_, shapes| shapes.len() > 1);
    assert_eq!(shapes, BTreeMap::new());
}

#[test]
fn a_command_that_logs_in_has_every_way_to() {
    let options = every_option();
    let having = |long| BTreeSet::from_iter(options.iter().filter(|it| it.1.get_long() == Some(long)).map(|it| &it.0));
    for companion in ["conf", "principal", "ticket-cache"] {
        assert!(having("keytab").is_subset(&having(companion)), "--{companion}");
    }
    // An application's name says nothing of its cluster.
    assert_eq!(Vec::from_iter(having("via").difference(&having("config"))), [&"howdah attach"]);
}
