//! What a target holds before a copy: some of its source's paths, in every state of repair, and some of its own.

use fastrand::Rng;

use super::filter::Filter;
use super::nodes::{Data, NAMES, Node, Nodes, Style, chance, parent, pick};
use super::scenario::Scenario;

pub fn directory(
    scenario: &Scenario,
    sources: &Nodes,
    filter: Option<&Filter>,
    style: Style,
    random: &mut Rng,
) -> Nodes {
    let mut nodes = Nodes::from([(scenario.target.clone(), style.node(None, random))]);
    let may_clash = filter.is_none() && chance(random, 15);
    for (path, source) in scenario.landing.iter().filter(|(path, _)| **path != scenario.target) {
        if !nodes.get(parent(path)).is_some_and(Node::is_directory) || chance(random, 20) {
            continue;
        }
        let source = &sources[source];
        match (source.data, may_clash && chance(random, 30)) {
            (None, false) => nodes.extend([(path.clone(), style.node(None, random))]),
            (None, true) => nodes.extend([(path.clone(), style.file(random))]),
            (Some(_), false) => nodes.extend([(path.clone(), version_of(source, style, random))]),
            (Some(_), true) => nodes.extend(style.tree(path, random.usize(..2), &NAMES, random)),
        }
    }
    let directories =
        Vec::from_iter(nodes.iter().filter(|(_, node)| node.is_directory()).map(|(path, _)| path.clone()));
    for number in 0..random.u8(..3) {
        let path = format!("{}/extra{number}", random.choice(&directories).unwrap());
        match filter {
            _ if chance(random, 40) => nodes.extend([(path, style.file(random))]),
            Some(filter) => nodes.extend(style.tree(&path, 3, &[filter.example(), "other"], random)),
            None => nodes.extend(style.tree(&path, 2, &NAMES, random)),
        }
    }
    nodes
}

/// A file that is equal, stale, different at the same size, or a prefix.
pub fn version_of(source: &Node, style: Style, random: &mut Rng) -> Node {
    let (data, other) = (source.data.unwrap(), style.data(random));
    let data = match random.u8(..10) {
        0..3 => data,
        3..5 => Data { seed: other.seed, ..data },
        5..8 => {
            Data { length: pick(random, &[0, 512, 700, data.block_size, data.length / 2]).min(data.length), ..data }
        }
        _ => Data { has_old_checksums: data.has_old_checksums, ..other },
    };
    let block_size = if chance(random, 25) { other.block_size } else { data.block_size };
    let node = style.node(Some(Data { block_size, replication: other.replication, ..data }), random);
    Node { modified: source.modified + pick(random, &[-60_000, 0, 60_000]), ..node }
}
