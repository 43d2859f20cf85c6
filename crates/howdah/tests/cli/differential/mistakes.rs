//! Command lines that are wrong. Each has its turn.

use fastrand::Rng;

use super::nodes::{NAMES, Style};
use super::scenario::{Promise, Scenario};
use super::world::Step;

/// `S` is a source, `D` a target that exists and `N` one that does not.
const REJECTED: &[&str] = &[
    "S",
    "$HOME/none N",
    "S $HOME/none* D",
    "-f $HOME/list S D",
    "-f $HOME/none D",
    "-f $LOCAL/disk/bad D",
    "-nope S D",
    "-pq S D",
    "-m many S D",
    "-bandwidth 0 S D",
    "-bandwidth fast S D",
    "-numListstatusThreads x S D",
    "-blocksperchunk x S D",
    "-copybuffersize x S D",
    "-mapredSslConf $LOCAL/none S D",
    "-update -overwrite S D",
    "-update -atomic S N",
    "-delete S D",
    "-append S D",
    "-overwrite -append S D",
    "-update -append -skipcrccheck S D",
    "-diff s1 s2 S D",
    "-update -delete -diff s1 s2 S D",
    "-update -diff s1 s2 -rdiff s2 s1 S D",
    "-update -diff s1 s2 S D",
    "-update -diff s1 s2 S S D",
    "-tmp $HOME/tmp S N",
    "-atomic -tmp file://$LOCAL/disk S N",
    "-v S D",
    "-update -Ddfs.replication=2 S D",
    "-filters $LOCAL/disk/bad S D",
    "-pa S file://$LOCAL/disk/new",
    "-px S file://$LOCAL/disk/new",
    "-pa file://$LOCAL/disk/bad N",
    "-px file://$LOCAL/disk/bad N",
    "/.reserved/raw$HOME/src N",
];
const HAZARDS: [(&str, &str); 3] = [
    ("missing filters", "-filters $LOCAL/none S N"),
    ("a missing -conf", "-conf $LOCAL/none S N"),
    ("a flag after the paths", "S D -update"),
];

pub fn draw(turn: usize, random: &mut Rng) -> Scenario {
    let mut scenario = Scenario::new("dst");
    for top in ["src", "dst"] {
        scenario.step(Step::Plant(Style::default().tree(top, 2, &NAMES, random)));
    }
    scenario.step(Step::Text("list".into(), "$HOME/src\n".into()));
    scenario.step(Step::Text("disk/bad".into(), "(unclosed\n".into()));
    let turn = turn % (HAZARDS.len() + REJECTED.len());
    let (label, line) = HAZARDS.get(turn).copied().unwrap_or_else(|| ("a mistake", REJECTED[turn - HAZARDS.len()]));
    scenario.hazard(label, if turn < HAZARDS.len() { Promise::Refusal } else { Promise::AsJava });
    for word in line.split(' ') {
        scenario.path(match word {
            "S" => "$HOME/src",
            "D" => "$HOME/dst",
            "N" => "$HOME/new",
            word => word,
        });
    }
    scenario
}
