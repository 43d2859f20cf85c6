//! Whether a row's results meet its targets.

use super::contestant::Contestant;
use super::timing::Timing;

/// How far above a limit still counts as being at it.
const NEAR: f64 = 1.15;

#[derive(Clone)]
pub enum Goal {
    /// howdah ends that many times sooner than the rival, or else near a limit that no client can beat.
    Sooner { times: f64, than: Rival, unless_near: &'static [Limit] },
    /// The rival's client uses that many times howdah's CPU.
    LessCpu { times: f64, than: Rival },
}

/// The fastest peer of this kind, or the one whose client uses least CPU.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rival {
    Fastest,
    Thriftiest,
    DistCp,
    Rclone,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Limit {
    /// The daemons' CPU time over the cores. It counts only if they worked no harder for howdah than for the rival.
    Floor,
    /// The time to write and sync the same bytes.
    Disk,
}

pub struct Results {
    pub howdah: Timing,
    pub peers: Vec<Timing>,
    pub disk: Option<f64>,
    pub cores: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Met,
    Missed,
    /// The peer that the target names was not run.
    Unjudged,
}

pub struct Verdict {
    pub outcome: Outcome,
    pub measured: String,
    pub target: String,
}

impl Verdict {
    pub fn new(met: bool, measured: String, target: String) -> Self {
        Self { outcome: if met { Outcome::Met } else { Outcome::Missed }, measured, target }
    }

    pub fn memory(mib: f64, limit: f64) -> Self {
        Self::new(mib < limit, format!("{mib:.0} MiB"), format!("under {limit} MiB"))
    }
}

impl Rival {
    fn includes(self, peer: Contestant) -> bool {
        match self {
            Self::Fastest | Self::Thriftiest => true,
            Self::DistCp => matches!(peer, Contestant::DistCpLocal | Contestant::DistCpOnYarn),
            Self::Rclone => peer == Contestant::Rclone,
        }
    }
}

impl Limit {
    fn label(self) -> &'static str {
        match self {
            Self::Floor => "the floor",
            Self::Disk => "dd",
        }
    }
}

impl Results {
    pub fn floor(&self) -> f64 {
        self.howdah.daemons_cpu / self.cores as f64
    }

    fn best(&self, rival: Rival) -> Option<&Timing> {
        let rivals = self.peers.iter().filter(|peer| rival.includes(peer.contestant));
        let cost = |peer: &Timing| if rival == Rival::Thriftiest { peer.client.cpu } else { peer.client.wall };
        rivals.min_by(|a, b| cost(a).total_cmp(&cost(b)))
    }

    fn is_near(&self, limit: Limit, rival: &Timing) -> bool {
        let seconds = match limit {
            Limit::Floor => (self.howdah.daemons_cpu <= rival.daemons_cpu).then(|| self.floor()),
            Limit::Disk => self.disk,
        };
        seconds.is_some_and(|seconds| self.howdah.client.wall <= NEAR * seconds)
    }
}

impl Goal {
    pub fn names(&self, peer: Contestant) -> bool {
        matches!(self, Self::Sooner { than, .. } if *than != Rival::Fastest && than.includes(peer))
    }

    pub fn counts_the_disk(&self) -> bool {
        matches!(self, Self::Sooner { unless_near, .. } if unless_near.contains(&Limit::Disk))
    }

    pub fn verdict(&self, results: &Results) -> Verdict {
        let (rival, target) = match *self {
            Self::Sooner { times, than, unless_near } => {
                let alternatives = unless_near.iter().map(|limit| format!(", or within 15% of {}", limit.label()));
                (than, format!("{times}x in wall time{}", alternatives.collect::<String>()))
            }
            Self::LessCpu { times, than } => (than, format!("1/{times} of the client CPU")),
        };
        let Some(peer) = results.best(rival) else {
            return Verdict { outcome: Outcome::Unjudged, measured: "no peer was run".into(), target };
        };
        let label = peer.contestant.label();
        match *self {
            Self::Sooner { times, unless_near, .. } => {
                let ratio = peer.client.wall / results.howdah.client.wall;
                let near = unless_near.iter().find(|limit| results.is_near(**limit, peer));
                let remark = near.map(|limit| format!(", within 15% of {}", limit.label())).unwrap_or_default();
                Verdict::new(
                    ratio >= times || near.is_some(),
                    format!("{}{ratio:.2}x {label}{remark}", peer.client.bound()),
                    target,
                )
            }
            Self::LessCpu { times, .. } => {
                let ratio = peer.client.cpu / results.howdah.client.cpu;
                Verdict::new(
                    ratio >= times,
                    format!("{}1/{ratio:.1} of the CPU of {label}", if peer.client.cut_off { "under " } else { "" }),
                    target,
                )
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Outcome::{Met, Missed, Unjudged};
    use super::*;
    use crate::bench::stopwatch::Usage;

    fn timing(contestant: Contestant, wall: f64, cpu: f64, daemons_cpu: f64) -> Timing {
        Timing { contestant, client: Usage { wall, cpu, ..Usage::default() }, daemons_cpu, link_cpu: 0.0 }
    }

    /// The fastest peer takes 30 s, with 20 s of its own CPU and 40 s of the daemons'; dd takes 12 s.
    fn outcome(goal: &Goal, wall: f64, cpu: f64, daemons_cpu: f64) -> Outcome {
        let peers =
            vec![timing(Contestant::DistCpLocal, 90.0, 80.0, 90.0), timing(Contestant::DfsCp, 30.0, 20.0, 40.0)];
        let howdah = timing(Contestant::Howdah, wall, cpu, daemons_cpu);
        goal.verdict(&Results { howdah, peers, disk: Some(12.0), cores: 2 }).outcome
    }

    fn thrice(than: Rival, unless_near: &'static [Limit]) -> Goal {
        Goal::Sooner { times: 3.0, than, unless_near }
    }

    #[test]
    fn a_ratio_is_against_the_fastest_peer_of_the_kind_named() {
        assert_eq!(outcome(&thrice(Rival::Fastest, &[]), 10.0, 1.0, 1.0), Met);
        assert_eq!(outcome(&thrice(Rival::Fastest, &[]), 10.1, 1.0, 20.0), Missed);
        assert_eq!(outcome(&thrice(Rival::DistCp, &[]), 30.0, 1.0, 1.0), Met);
        assert_eq!(outcome(&thrice(Rival::Rclone, &[]), 1.0, 1.0, 1.0), Unjudged);
        assert_eq!(outcome(&Goal::LessCpu { times: 10.0, than: Rival::Thriftiest }, 1.0, 2.0, 1.0), Met);
        assert_eq!(outcome(&Goal::LessCpu { times: 10.0, than: Rival::Fastest }, 1.0, 2.1, 1.0), Missed);
    }

    #[test]
    fn the_floor_excuses_only_a_client_that_spares_the_daemons() {
        let goal = thrice(Rival::Fastest, &[Limit::Floor]);
        assert_eq!(outcome(&goal, 22.0, 1.0, 40.0), Met);
        assert_eq!(outcome(&goal, 24.0, 1.0, 40.0), Missed);
        assert_eq!(outcome(&goal, 22.0, 1.0, 41.0), Missed);
    }

    #[test]
    fn the_disk_excuses_a_client_that_keeps_up_with_it() {
        let goal = thrice(Rival::Fastest, &[Limit::Disk]);
        assert_eq!(outcome(&goal, 13.5, 1.0, 1.0), Met);
        assert_eq!(outcome(&goal, 14.0, 1.0, 1.0), Missed);
    }
}
