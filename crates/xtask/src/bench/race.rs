//! One row in which howdah and its peers do the same work.

use std::time::Duration;

use testkit::Link;

use super::arena::{Arena, TARGET};
use super::clusters::Clusters;
use super::contestant::{Contestant, Errand};
use super::goal::{Goal, Results, Verdict};
use super::report;
use super::route::{Relay, Route};
use super::rows::Name;
use super::timing::median_of;
use super::workload::Workload;

/// The web servers are much more code to compile.
const WEB_WARM_UP_COPIES: usize = 3;
const ROUND_TRIP: Duration = Duration::from_millis(50);
/// A peer is cut off at this multiple of the fastest peer's time, but never within `PATIENCE` seconds.
const FAR_SLOWER: f64 = 2.0;
const PATIENCE: f64 = 20.0;
/// The multiple of howdah's time at which an impatient race ends.
const FAR_BEHIND: f64 = 5.0;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Situation {
    /// The target does not exist.
    #[default]
    Fresh,
    /// The target is already complete.
    Unchanged,
    /// The target does not exist, and its cluster is beyond a simulated link.
    Distant,
}

pub struct Race {
    /// The way of running howdah that is judged.
    pub entrant: Contestant,
    pub clusters: Clusters,
    pub route: Route,
    pub workload: Workload,
    pub situation: Situation,
    pub peers: Vec<Contestant>,
    pub goals: Vec<Goal>,
    /// Whether even the fastest peer is cut off, once it is far behind howdah.
    pub impatient: bool,
}

impl Race {
    pub fn run(&self, name: Name, arena: &mut Arena, runs: u16) -> Vec<Verdict> {
        let (tree, shape) = (arena.tree(self.workload), self.workload.shape(arena.scale));
        let link = (self.situation == Situation::Distant).then(|| Link::to(&arena.target));
        link.iter().for_each(|link| link.set_round_trip(ROUND_TRIP));
        let (from, to) = self.route.urls(arena, &tree);
        let to = link.as_ref().map_or(to, |link| link.url(TARGET));
        let errand = Errand { from, to, situation: self.situation, route: self.route };
        arena.relay = (self.route == Route::Relayed).then(|| Relay::start(arena));
        if self.route == Route::FromS3 {
            arena.copy_untimed(&Errand {
                from: tree.url.clone(),
                to: errand.from.clone(),
                route: Route::ToS3,
                ..Errand::default()
            });
        }
        if self.situation == Situation::Unchanged {
            // The first makes the copy, and the others warm the NameNodes' listings.
            (0..5).for_each(|_| arena.copy_untimed(&errand));
        }

        if matches!(self.workload, Workload::Large | Workload::Huge | Workload::Mixed) || self.route != Route::Hdfs {
            // A virtual machine is slow to give out memory that it has not used lately. The peers get what the copy
            // before them has freed, and so must the first. Other routes have code of their own to compile.
            let is_web = matches!(self.route, Route::FromWeb | Route::ToWeb) && self.workload == Workload::Fewer;
            for _ in 0..if is_web { WEB_WARM_UP_COPIES } else { 1 } {
                arena.copy_untimed(&errand);
                arena.clear(&errand);
            }
        }

        if self.entrant == Contestant::HowdahOnYarn {
            // YARN's daemons have their own code to compile.
            let tiny = arena.tree(Workload::Tiny);
            let errand = Errand { from: tiny.url.clone(), to: arena.target.url(TARGET), ..Errand::default() };
            self.peers
                .iter()
                .chain([&self.entrant])
                .for_each(|contestant| _ = arena.time(*contestant, &tiny, &errand, None));
        }

        report::heading(name, &format!("{}{}{}", shape.describe(), self.route.describe(), self.circumstances()));
        let time = |contestant: Contestant, limit| {
            let timing = median_of(runs, || arena.time(contestant, &tree, &errand, limit));
            report::timing(contestant.label(), &timing);
            timing
        };
        let mut results =
            Results { howdah: time(self.entrant, None), peers: Vec::new(), disk: None, cores: report::cores() };
        for peer in &self.peers {
            results.peers.push(time(*peer, self.time_limit(*peer, &results)));
        }
        if self.situation == Situation::Unchanged {
            arena.assert_complete("howdah", &tree);
            arena.clear_target();
        }
        results.disk = self.goals.iter().any(Goal::counts_the_disk).then(|| arena.time_disk(shape.bytes()));
        report::limits(&results, link.is_some());
        self.goals.iter().map(|goal| goal.verdict(&results)).collect()
    }

    fn time_limit(&self, peer: Contestant, so_far: &Results) -> Option<f64> {
        // A job on YARN would run on without its client.
        if peer == Contestant::DistCpOnYarn || self.goals.iter().any(|goal| goal.names(peer)) {
            return None;
        }
        let by_peers = so_far.peers.iter().map(|timing| FAR_SLOWER * timing.client.wall);
        let by_howdah = self.impatient.then_some(FAR_BEHIND * so_far.howdah.client.wall);
        by_peers.chain(by_howdah).min_by(f64::total_cmp).map(|limit| limit.max(PATIENCE))
    }

    fn circumstances(&self) -> String {
        match self.situation {
            Situation::Fresh => String::new(),
            Situation::Unchanged => ", already copied".into(),
            Situation::Distant => format!(", to a cluster beyond a simulated link with a {ROUND_TRIP:?} round trip"),
        }
    }
}
