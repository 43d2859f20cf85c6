//! Patterns for `-filters`, each with what it matches.

use fastrand::Rng;

use super::nodes::{Nodes, below, pick};
use super::scenario::Scenario;
use super::world::Step;

pub enum Filter {
    /// Not what is under it.
    Name(String),
    Tree(String),
    Suffix,
    /// It matches no path of the target.
    InSource(String),
    Everything,
}

impl Filter {
    pub fn draw(sources: &Nodes, scenario: &Scenario, random: &mut Rng) -> Filter {
        let inner = Vec::from_iter(
            sources.keys().filter(|path| path.split_once("/src").is_some_and(|(_, rest)| rest.contains('/'))),
        );
        let Some(path) = random.choice(inner) else { return Filter::Suffix };
        let name = path.rsplit('/').next().unwrap().to_owned();
        match pick(random, &[0, 0, 1, 1, 1, 2, 2, 3, 3, 3, 4]) {
            0 => Filter::Name(name),
            1 => Filter::Tree(name),
            2 => Filter::Suffix,
            // howdah leaves their copies out of the target's listing too, since what only that has gets deleted.
            3 if scenario.has("-xtrack") => Filter::Tree(name),
            3 => Filter::InSource(path.clone()),
            _ => Filter::Everything,
        }
    }

    pub fn add_to(&self, scenario: &mut Scenario) {
        let pattern = match self {
            Filter::Name(name) => format!(r".*/\Q{name}\E"),
            Filter::Tree(name) => format!(r".*/\Q{name}\E(/.*)?"),
            Filter::Suffix => r"(hdfs|file):.*\.tmp".into(),
            Filter::InSource(path) => format!(r".*/\Q{path}\E(/.*)?"),
            Filter::Everything => ".*".into(),
        };
        scenario.step(Step::Text("disk/filters".into(), format!("matches-nothing\n{pattern}\n")));
        scenario.flag("-filters $LOCAL/disk/filters");
    }

    pub fn matches(&self, path: &str) -> bool {
        match self {
            Filter::Name(name) => path.rsplit('/').next() == Some(name),
            Filter::Tree(name) => path.split('/').any(|it| it == name),
            Filter::Suffix => path.ends_with(".tmp"),
            Filter::InSource(top) => below(path, top).is_some(),
            Filter::Everything => true,
        }
    }

    /// A name that it matches in any directory.
    pub fn example(&self) -> &str {
        match self {
            Filter::Name(name) | Filter::Tree(name) => name,
            _ => "x.tmp",
        }
    }
}
