//! `-diff` and `-rdiff`, over a random history between two snapshots.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::flags;
use super::nodes::{Data, NAMES, Node, Nodes, Style, below, chance, pick};
use super::scenario::{Promise, Scenario};
use super::sources::spell;
use super::world::{PLAIN_USER, Step};

pub fn draw(random: &mut Rng) -> Scenario {
    let mut scenario = Scenario::new("dst");
    scenario.flag("-update");
    flags::preserve(&mut scenario, "rbugpcaxt", random);
    flags::comparison(&mut scenario, random);
    flags::log(&mut scenario, random);
    flags::tuning(&mut scenario, random);
    let (is_reversed, twist) = (chance(random, 35), random.u8(..100));
    let is_denied = !is_reversed && twist < 10;
    let style = Style { one_owner: is_denied.then_some(PLAIN_USER), ..Style::default() };
    let mut tree = style.tree("", 8, &NAMES, random);
    let kept = Data { length: 100, ..style.data(random) };
    tree.insert("/kept".into(), style.node(Some(kept), random));
    let source = if is_reversed && twist >= 60 { "dst" } else { "src" };
    let mut tops = vec!["dst", source];
    tops.dedup();
    for top in tops {
        scenario.step(Step::Plant(tree.iter().map(|(path, node)| (format!("{top}{path}"), node.clone())).collect()));
        if top == "dst" && source != top && (10..22).contains(&twist) {
            scenario.label("a snapshot with only the right name");
            scenario.step(match random.bool() {
                true => Step::Delete("dst/kept".into()),
                false => Step::Write("dst/kept".into(), Data { seed: !kept.seed, ..kept }),
            });
        }
        scenario.step(Step::Snapshot(top.into(), "s1"));
    }
    let changing = if is_reversed { "dst" } else { "src" };
    let names = tree.iter().filter(|(path, _)| *path != "/kept");
    let names = names.map(|(path, node)| (format!("{changing}{path}"), node.is_directory())).collect();
    let mut history = History { scenario, top: changing, names, style };
    let changes = if is_denied { 0 } else { random.u8(1..9) };
    (0..changes).for_each(|_| history.change(random));
    let mut scenario = history.scenario;
    if is_denied {
        let node =
            Node { owner: "bob", mode: 0o600, acl: None, ..style.node(Some(Data { length: 9, ..kept }), random) };
        scenario.step(Step::Plant(Nodes::from([("src/kept".into(), node)])));
    }
    let later = if chance(random, 15) { "." } else { "s2" };
    if later == "s2" {
        scenario.step(Step::Snapshot(changing.into(), "s2"));
        if !is_reversed {
            scenario.step(Step::Text("src/later".into(), "not in the snapshot".into()));
        }
    }
    let (flag, from, to) = if is_reversed { ("-rdiff", later, "s1") } else { ("-diff", "s1", later) };
    let goal = if to == "." { source.into() } else { format!("{source}/.snapshot/{to}") };
    let mut snapshots = format!("{from} {to}");
    match twist {
        _ if is_denied => {
            scenario.user = PLAIN_USER;
            scenario.doomed.insert("dst/kept".into());
            scenario.hazard("-diff, and a replaced file that cannot be read", Promise::Failure);
        }
        22..28 if from != "." => {
            scenario.label("a target that has changed");
            scenario.step(Step::Mkdir("dst/stray".into()));
        }
        28..34 if later == "s2" => {
            scenario.label("a wrong snapshot");
            snapshots = if random.bool() { format!("{to} {from}") } else { format!("{from} s9") };
        }
        _ => scenario.promise = Promise::Equals(goal),
    }
    scenario.flag(&format!("{flag} {snapshots}"));
    for path in [source, "dst"] {
        let word = spell(path, &mut scenario, random);
        scenario.path(word);
    }
    scenario
}

struct History {
    scenario: Scenario,
    top: &'static str,
    /// Whether each is a directory.
    names: BTreeMap<String, bool>,
    style: Style,
}

impl History {
    fn change(&mut self, random: &mut Rng) {
        let paths = Vec::from_iter(self.names.keys().filter(|path| *path != self.top).cloned());
        let [Some(path), Some(other)] = [(); 2].map(|()| random.choice(&paths).cloned()) else { return };
        let (is_directory, free) = (self.names[&path], self.free_path(random));
        let are_apart = below(&path, &other).is_none() && below(&other, &path).is_none();
        let aside = format!("{}/aside", self.top);
        let label = match random.u8(..14) {
            0 | 1 => {
                self.create(&free, chance(random, 35), random);
                "history: create"
            }
            2 | 3 if !is_directory => {
                let data = Data { length: random.u64(1..5000), ..self.style.data(random) };
                self.scenario.step(Step::Append(path, data));
                "history: append"
            }
            4 => {
                self.delete(&path);
                "history: delete"
            }
            5 => {
                self.delete(&path);
                self.create(&path, chance(random, 35), random);
                "history: replace"
            }
            6 => {
                self.scenario.step(Step::Chmod(path, pick(random, &[0o750, 0o711])));
                "history: chmod"
            }
            7 | 8 if are_apart => {
                [(&path, &aside), (&other, &path), (&aside, &other)]
                    .iter()
                    .for_each(|(from, to)| self.rename(from, to));
                "history: swap"
            }
            9 | 10 if is_directory => {
                let child = paths.iter().find(|it| **it != path && below(it, &path).is_some() && self.names[*it]);
                self.rename(&path, &aside);
                match child {
                    Some(child) => self.rename(&(aside.clone() + below(child, &path).unwrap()), &path),
                    None => self.create(&path, true, random),
                }
                let inner = (0..).map(|n| format!("{path}/old{n}")).find(|it| !self.names.contains_key(it)).unwrap();
                self.rename(&aside, &inner);
                "history: a directory moved under its child or its name"
            }
            kind if below(&free, &path).is_none() => {
                self.rename(&path, &free);
                if kind == 11 {
                    self.create(&path, chance(random, 35), random);
                }
                if kind == 11 { "history: a name reused" } else { "history: rename" }
            }
            _ => return,
        };
        self.scenario.label(label);
    }

    fn free_path(&self, random: &mut Rng) -> String {
        let directories = Vec::from_iter(self.names.iter().filter(|(_, is_directory)| **is_directory));
        let draw = || format!("{}/{}", random.choice(&directories).unwrap().0, pick(random, &NAMES));
        std::iter::repeat_with(draw).find(|path| !self.names.contains_key(path)).unwrap()
    }

    fn create(&mut self, path: &str, is_directory: bool, random: &mut Rng) {
        self.names.insert(path.into(), is_directory);
        let data = self.style.data(random);
        self.scenario.step(if is_directory { Step::Mkdir(path.into()) } else { Step::Write(path.into(), data) });
    }

    fn delete(&mut self, path: &str) {
        self.names.retain(|other, _| below(other, path).is_none());
        self.scenario.step(Step::Delete(path.into()));
    }

    fn rename(&mut self, from: &str, to: &str) {
        let moved = |path: String| below(&path, from).map(|rest| format!("{to}{rest}")).unwrap_or(path);
        self.names = std::mem::take(&mut self.names).into_iter().map(|(path, kind)| (moved(path), kind)).collect();
        self.scenario.step(Step::Rename(from.into(), to.into()));
    }
}
