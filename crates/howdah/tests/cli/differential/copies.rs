//! A copy of any kind but by a snapshot diff, and the hazards that its scenario holds.

use fastrand::Rng;

use super::filter::Filter;
use super::nodes::{BLOCK, Data, Node, Nodes, Style, ancestors, below, chance, parent, pick};
use super::scenario::{Promise, Scenario};
use super::sources::{Sources, spell};
use super::world::{PLAIN_USER, Side, Step, is_local};
use super::{flags, targets};

struct Draft {
    scenario: Scenario,
    sources: Sources,
    target: Nodes,
    filter: Option<Filter>,
}

pub fn draw(random: &mut Rng) -> Scenario {
    let (from, to) = match random.u8(..100) {
        0..9 => ("disk/in", "dst"),
        9..18 => ("in", "disk/dst"),
        18..20 => ("disk/in", "disk/dst"),
        _ => ("in", pick(random, &["dst", "dst", "dst", "d s%20t"])),
    };
    let mut scenario = Scenario::new(to);
    for (path, label) in [(from, "a local source"), (to, "a local target")] {
        if is_local(path) {
            scenario.label(label);
        }
    }
    if !is_local(from) && !is_local(to) && chance(random, 25) {
        scenario.user = PLAIN_USER;
    }
    draw_flags(&mut scenario, random);
    let style = Style {
        one_owner: Some(PLAIN_USER).filter(|user| scenario.user == *user),
        mixes_block_sizes: chance(random, 35) && !scenario.has_a_local_side(),
        mixes_checksums: scenario.has("-pc") && chance(random, 40),
        bequeaths: true,
    };
    let sources = Sources::draw(from, style, random);
    let filter = (!sources.is_snapshot && chance(random, 25)).then(|| Filter::draw(&sources.nodes, &scenario, random));
    let mut draft = Draft { scenario, sources, target: Nodes::new(), filter };
    draft.draw_target(style, random);
    draft.draw_denial(random);
    draft.plant(random);
    draft.name_hazards();
    draft.draw_limit(random);
    draft.finish(random)
}

fn draw_flags(scenario: &mut Scenario, random: &mut Rng) {
    match random.u8(..10) {
        0..5 => scenario.flag("-update"),
        5..7 => scenario.flag("-overwrite"),
        _ => {}
    }
    if !scenario.has("-update") && chance(random, if scenario.user == PLAIN_USER { 45 } else { 20 }) {
        scenario.flag("-atomic");
        if chance(random, 35) && !is_local(&scenario.target) {
            // Without a scheme, DistCp cannot copy one file.
            scenario.flag("-tmp $NAMENODE$HOME/tmp");
        }
    } else if syncs(scenario) {
        match random.u8(..10) {
            0..5 => scenario.flag("-delete"),
            // In local mode DistCp can write its listings only to the local disk.
            5 | 6 => scenario.flag("-xtrack file://$LOCAL/disk/track"),
            _ => {}
        }
    }
    if chance(random, if syncs(scenario) { 25 } else { 5 }) {
        scenario.flag("-updateRoot");
    }
    if chance(random, if scenario.user == PLAIN_USER { 60 } else { 8 }) {
        scenario.flag("-i");
    }
    let letters = match (scenario.has("a local source"), scenario.has("a local target")) {
        (false, false) => "rbugpcaxte",
        // DistCp would keep the one replica that a local file seems to have.
        (true, false) => "bugpct",
        // This machine has none of the cluster's users.
        (_, true) => "rbpct",
    };
    if scenario.has_a_local_side() {
        // DistCp would keep and compare the 32 MiB that it takes for a local file's block size.
        scenario.generic(Some(Side::Java), &format!("-Dfs.local.block.size={BLOCK}"));
    }
    flags::preserve(scenario, letters, random);
    flags::comparison(scenario, random);
    flags::log(scenario, random);
    flags::settings(scenario, random);
    flags::tuning(scenario, random);
}

fn syncs(scenario: &Scenario) -> bool {
    scenario.has("-update") || scenario.has("-overwrite")
}

fn same_bytes(a: Data, b: Data) -> bool {
    a.length == b.length && (a.seed == b.seed || a.length == 0)
}

impl Draft {
    fn draw_target(&mut self, style: Style, random: &mut Rng) {
        let Draft { scenario, sources, filter, .. } = self;
        let style = Style { bequeaths: scenario.user != PLAIN_USER && chance(random, 25), ..style };
        let exists = chance(random, if scenario.has("-atomic") { 10 } else { 78 });
        let is_file = exists && chance(random, if sources.is_one_file() { 40 } else { 3 });
        // With -tmp, DistCp does not make them.
        if !exists && chance(random, 25) && !scenario.has("-tmp") {
            scenario.label("missing parents");
            scenario.target += "/new/er";
        }
        scenario.landing = sources.landing(&scenario.target, syncs(scenario), exists && !is_file);
        if is_file {
            let source = &sources.nodes[&sources.tops[0]];
            let node = source.data.map(|_| targets::version_of(source, style, random));
            self.target.insert(scenario.target.clone(), node.unwrap_or_else(|| style.file(random)));
        } else if exists {
            self.target = targets::directory(scenario, &sources.nodes, filter.as_ref(), style, random);
        }
        scenario.label(
            ["a missing target", "a directory as the target", "a file as the target"]
                [exists as usize + is_file as usize],
        );
        if style.bequeaths && exists && !is_file {
            // Otherwise DistCp makes each file at the target's top, and it inherits from there.
            scenario.label("a group or default ACL to inherit");
            scenario.flag_for(random.bool().then_some(Side::Java), "-direct");
            // So that it makes each directory before its files.
            scenario.generic(Some(Side::Java), "-Ddistcp.simplelisting.randomize.files=false");
            scenario.flag_for(Some(Side::Java), "-m 1");
        }
    }

    fn is_filtered(&self, path: &str) -> bool {
        self.filter.as_ref().is_some_and(|filter| filter.matches(path))
    }

    /// Each path that is to be copied, with its source's node and the node that is there.
    fn pairs(&self) -> Vec<(String, Node, Option<Node>)> {
        let copied = self.scenario.landing.iter().filter(|(_, source)| !self.is_filtered(source));
        let pair = |(path, source): (&String, _)| {
            (path.clone(), self.sources.nodes[source].clone(), self.target.get(path).cloned())
        };
        copied.map(pair).collect()
    }

    /// Takes from a plain user the right to read a file, to list a directory, or to keep an owner.
    fn draw_denial(&mut self, random: &mut Rng) {
        if self.scenario.user != PLAIN_USER {
            return;
        }
        let wants_directory = chance(random, 20);
        let is_fit = |(path, source, old): &(String, Node, Option<Node>)| match source.data {
            None => wants_directory && !self.sources.tops.contains(&self.scenario.landing[path]),
            // DistCp would go by the times of a file whose checksum it may not ask for.
            Some(data) => {
                let differs = |old: &Node| old.data.is_some_and(|old| old.length > data.length);
                let is_copied = |old| self.scenario.has("-overwrite") || self.scenario.has("-update") && differs(old);
                !wants_directory && old.as_ref().is_none_or(is_copied)
            }
        };
        let Some((path, ..)) = random.choice(Vec::from_iter(self.pairs().into_iter().filter(is_fit))) else { return };
        let scenario = &mut self.scenario;
        let node = self.sources.nodes.get_mut(&scenario.landing[&path]).unwrap();
        (node.owner, node.acl) = ("bob", None);
        if wants_directory {
            node.mode = 0o700;
            scenario.hazard("a directory that cannot be listed", Promise::Failure);
        } else if scenario.has("-pu") && chance(random, 40) {
            node.mode = 0o644;
            scenario.label("an owner that cannot be kept");
        } else if scenario.has("-i") && (scenario.has("-pc") || scenario.has("-px")) {
            // DistCp's -i does not cover asking for a checksum or for xattrs.
            node.owner = PLAIN_USER;
            return;
        } else {
            node.mode = 0o600;
            scenario.doomed.insert(path);
            scenario.label(if scenario.has("-i") { "an unreadable file, with -i" } else { "an unreadable file" });
        }
        if scenario.has("-atomic") {
            scenario.hazard("-atomic, and a failure", Promise::Refusal);
        }
    }

    fn plant(&mut self, random: &mut Rng) {
        let mut for_java = self.target.clone();
        for (path, source, old) in self.pairs() {
            let (Some(old), scenario) = (old, &mut self.scenario) else { continue };
            let is_by_time = scenario.has("-update") && !scenario.has("-skipcrccheck") && scenario.has_a_local_side();
            match (source.data, old.data) {
                _ if path == scenario.target => {}
                (Some(new), Some(old_data)) if is_by_time && new.length == old_data.length => {
                    // Java's twin gets the time that tells the truth about the data.
                    let is_same = same_bytes(new, old_data);
                    for_java.get_mut(&path).unwrap().modified = source.modified - if is_same { 0 } else { 60_000 };
                    if is_same {
                        self.target.get_mut(&path).unwrap().modified = source.modified;
                    } else if old.modified >= source.modified {
                        scenario.label("other data, and no checksums");
                    }
                }
                (Some(_), Some(_)) | (None, None) => {}
                _ if scenario.has("-delete") => {
                    scenario.label("a clash of kinds, with -delete");
                    for_java.retain(|other, _| below(other, &path).is_none());
                }
                _ => {
                    scenario.label("a clash of kinds");
                    scenario.doomed.insert(path);
                }
            }
        }
        self.scenario.step(Step::Plant(self.sources.nodes.clone()));
        // DistCp's shuffle decides whether a new target takes its parent's mode or the umask's, so they are the same.
        let mode = 0o777 & !self.scenario.umask.unwrap_or(0o022);
        self.scenario.step(Step::Chmod(String::new(), mode));
        if self.scenario.has("-tmp") {
            let node = Style { one_owner: Some(self.scenario.user), ..Style::default() }.node(None, random);
            self.scenario.step(Step::Plant(Nodes::from([("tmp".into(), Node { mode, acl: None, ..node })])));
        }
        let targets = [(Side::Java, for_java), (Side::Howdah, self.target.clone())];
        self.scenario.steps.extend(targets.map(|(side, nodes)| (Some(side), Step::Plant(nodes))));
        self.draw_open_file(random);
    }

    /// Java's twin is closed, so that DistCp sees its whole length.
    fn draw_open_file(&mut self, random: &mut Rng) {
        let is_on_hdfs = !self.scenario.has("a local source") && !self.sources.is_snapshot;
        let is_fit = |(_, source, old): &(_, Node, Option<Node>)| source.data.is_some() && old.is_none();
        let file = random.choice(Vec::from_iter(self.pairs().into_iter().filter(is_fit)));
        let is_wanted = is_on_hdfs && self.scenario.user != PLAIN_USER && !self.scenario.has("-xtrack");
        let Some((path, node, _)) = file.filter(|_| is_wanted && chance(random, 8)) else { return };
        let (scenario, data) = (&mut self.scenario, node.data.unwrap());
        let source = scenario.landing[&path].clone();
        scenario.label("a source that is open");
        scenario.steps.push((Some(Side::Java), Step::Write(source.clone(), data)));
        scenario.steps.push((Some(Side::Howdah), Step::HoldOpen(source.clone(), data)));
        scenario.step(Step::Touch(source, node.modified));
    }

    fn name_hazards(&mut self) {
        let pairs = self.pairs();
        if self.target.is_empty()
            && pairs.iter().all(|(_, source, _)| source.is_directory())
            && pairs.len() < 2
            && syncs(&self.scenario)
        {
            self.scenario.label("nothing to copy, and no target");
        }
        if self.scenario.has("-pt") && !syncs(&self.scenario) {
            for (path, source, old) in
                pairs.iter().filter(|(path, ..)| *path != self.scenario.target).cloned().collect::<Vec<_>>()
            {
                if source.data.zip(old.and_then(|old| old.data)).is_some_and(|(new, old)| !same_bytes(new, old)) {
                    self.scenario.label("-pt, and a skipped file with other data");
                    self.scenario.unstamped.insert(path);
                }
            }
        }
        if !self.scenario.has("-delete") || !self.target.get(&self.scenario.target).is_some_and(Node::is_directory) {
            return;
        }
        let scenario = &self.scenario;
        let is_extra = |path: &String| parent(path) == scenario.target && !scenario.landing.contains_key(path);
        if self.target.keys().any(is_extra) {
            if self.sources.are_empty() {
                self.scenario.hazard("-delete, and an empty source", Promise::Refusal);
            } else if self.sources.is_one_file() {
                self.scenario.hazard("-delete, and one file", Promise::Refusal);
            }
        }
        for path in self.target.keys() {
            let landing = &self.scenario.landing;
            let origin = ancestors(path).find_map(|top| Some(landing.get(top)?.clone() + below(path, top)?));
            if !self.is_filtered(path) && origin.is_some_and(|origin| self.is_filtered(&origin)) {
                self.scenario.label("-delete, and a filter for the source alone");
            } else if !self.is_filtered(path) {
                continue;
            } else if parent(path).contains("/extra") && !self.is_filtered(parent(path)) {
                self.scenario.label("-delete, and a filtered file in a directory that goes");
            }
            self.scenario.spared.extend(ancestors(path).filter(|it| self.target.contains_key(*it)).map(str::to_owned));
        }
    }

    fn draw_limit(&mut self, random: &mut Rng) {
        let is_simple = self.target.is_empty() && self.sources.tops.len() == 1 && self.filter.is_none();
        let scenario = &mut self.scenario;
        let is_simple = is_simple && scenario.user != PLAIN_USER && !scenario.has("-atomic");
        if !is_simple || scenario.has("a source that is open") || !chance(random, 25) {
            return;
        }
        let (files, kib) = (random.u64(1..4), random.u64(1..9));
        let (flag, promise) = match random.bool() {
            true => (format!("-filelimit {files}"), Promise::Within { files, bytes: u64::MAX }),
            false => (format!("-sizelimit {kib}k"), Promise::Within { files: u64::MAX, bytes: kib << 10 }),
        };
        scenario.flag(&flag);
        scenario.promise = promise;
    }

    fn finish(self, random: &mut Rng) -> Scenario {
        let Draft { mut scenario, sources, target, filter } = self;
        let data = sources.nodes.values().chain(target.values()).filter_map(|node| node.data);
        flags::allow_other_block_sizes(&mut scenario, data.map(|data| data.block_size));
        if sources.tops.len() > 1 {
            scenario.label("several sources");
        } else if !is_local(&scenario.target) && !scenario.has("a source that is open") && chance(random, 8) {
            // DistCp would count each chunk as a file, so its chunks are large enough for any file.
            scenario.flag_for(Some(Side::Howdah), "-blocksperchunk 1");
            scenario.flag_for(Some(Side::Java), "-blocksperchunk 9");
        }
        filter.inspect(|filter| filter.add_to(&mut scenario));
        sources.name_in(&mut scenario, random);
        let target = spell(&scenario.target.clone(), &mut scenario, random);
        scenario.path(target);
        scenario
    }
}
