//! The sources of a copy, and the ways to name them.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::nodes::{NAMES, Nodes, Style, below, chance, pick};
use super::scenario::Scenario;
use super::world::{Side, Step, is_local, uri};

pub struct Sources {
    directory: &'static str,
    pub tops: Vec<String>,
    pub nodes: Nodes,
    /// Whether the only one is read through its snapshot `s1`.
    pub is_snapshot: bool,
}

impl Sources {
    pub fn draw(directory: &'static str, style: Style, random: &mut Rng) -> Sources {
        let count = pick(random, &[1, 1, 1, 1, 2, 3]);
        let tops = Vec::from_iter((0..count).map(|n| format!("{directory}/src{n}")));
        let mut nodes = Nodes::from([(directory.to_owned(), Style { bequeaths: false, ..style }.node(None, random))]);
        let may_share_names = chance(random, 25);
        for (top, own_names) in tops.iter().zip(NAMES.chunks(NAMES.len() / count)) {
            let names = if may_share_names && count > 1 { &NAMES[..3] } else { own_names };
            match random.u8(..100) {
                0..17 => nodes.extend([(top.clone(), style.file(random))]),
                17..25 => nodes.extend(style.tree(top, 0, names, random)),
                _ => nodes.extend(style.tree(top, random.usize(2..=9 / count), names, random)),
            }
        }
        let is_snapshot = count == 1 && nodes[&tops[0]].is_directory() && !is_local(directory) && chance(random, 15);
        Sources { directory, tops, nodes, is_snapshot }
    }

    pub fn is_one_file(&self) -> bool {
        matches!(&self.tops[..], [top] if !self.nodes[top].is_directory())
    }

    pub fn are_empty(&self) -> bool {
        self.nodes.len() == self.tops.len() + 1 && self.nodes.values().all(|node| node.is_directory())
    }

    /// The source of each path in the target, by the table of where files land.
    pub fn landing(&self, target: &str, syncs: bool, is_into_directory: bool) -> BTreeMap<String, String> {
        let mut landing = BTreeMap::new();
        for top in &self.tops {
            let is_merged = self.nodes[top].is_directory() && syncs;
            let name = if self.is_snapshot { "s1" } else { top.rsplit('/').next().unwrap() };
            let becomes_target = is_merged || self.tops.len() == 1 && !is_into_directory;
            let place = if becomes_target { target.to_owned() } else { format!("{target}/{name}") };
            let paths = self.nodes.keys().filter_map(|path| Some((place.clone() + below(path, top)?, path.clone())));
            landing.extend(paths.filter(|(path, _)| path != target || self.tops.len() == 1));
        }
        landing
    }

    pub fn name_in(&self, scenario: &mut Scenario, random: &mut Rng) {
        let mut paths = self.tops.clone();
        if self.is_snapshot {
            scenario.label("a snapshot as the source");
            scenario.step(Step::Snapshot(paths[0].clone(), "s1"));
            scenario.step(Step::Text(format!("{}/later", paths[0]), "not in the snapshot".into()));
            paths[0] += "/.snapshot/s1";
        } else if chance(random, 25) {
            scenario.label("a glob");
            let glob = pick(random, &["*", "src?", "src[0-2]", "{src0,src1,src2,none}", "s*[^x]", r"\src*"]);
            paths = vec![format!("{}/{glob}", self.directory)];
        }
        let words = Vec::from_iter(paths.iter().map(|path| spell(path, scenario, random)));
        if chance(random, 15) {
            scenario.step(Step::Text("list".into(), words.join("\n") + "\n"));
            scenario.flag("-f $HOME/list");
        } else {
            words.iter().for_each(|word| scenario.path(word));
            if chance(random, 10) {
                // DistCp sees that it is the same path only if it is the same word.
                let again = spell(&paths[0], scenario, random);
                scenario.label("a source named twice");
                scenario.path_for((again != words[0]).then_some(Side::Howdah), again);
            }
        }
    }
}

/// One of the ways to write a path.
pub fn spell(path: &str, scenario: &mut Scenario, random: &mut Rng) -> String {
    let word = match random.u8(..10) {
        _ if is_local(path) => uri(path),
        0..3 => uri(path),
        3 => format!("hdfs://$HOME/{path}"),
        4 | 5 => {
            scenario.label("a relative path");
            scenario.generic(None, "-D dfs.user.home.dir.prefix=$HOMES");
            path.to_owned()
        }
        _ => format!("$HOME/{path}"),
    };
    if chance(random, 15) {
        scenario.label("a trailing slash");
        return word + "/";
    }
    word
}
