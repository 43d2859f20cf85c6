//! One failover controller's decisions. It names one step at a time, and is told how that went and what else happens.
//!
//! The lock in ZooKeeper says who may act. The crumb, which outlasts sessions, says who may still be active, and is
//! replaced only once that NameNode cannot be.
//!
//! A controller may be paused between any two steps, so no look at the lock can make a promotion safe. The crumb is
//! therefore marked while one is under way, and whoever finds that mark must fence: a NameNode that steps down when
//! asked could still be promoted after. The promotion goes over a connection that is older than the mark, and so
//! cannot reach a NameNode that was fenced and has started again.

#[cfg(test)]
mod simulation;

use crate::rule::Rule;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Active,
    Standby,
    Observer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Healthy(Role),
    /// It says so itself, or is starting.
    Unhealthy,
    Dead,
    /// It has not answered for the whole of the time-out.
    Silent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Settled,
    Promoting,
    /// Its own controller has waited long enough, so its successor need not.
    Silent,
}

/// NameNodes go by their place in the configuration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Crumb {
    pub owner: usize,
    pub mark: Mark,
    pub version: i32,
}

#[derive(Clone, Copy, Debug)]
pub enum Event {
    Health(Health),
    /// An administrator wants another NameNode active, or no longer does.
    Cede(bool),
    Stop,
}

/// Each ends in `Done` or `Failed`, unless it says otherwise. Those in ZooKeeper use the session that `Join` opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// For an event.
    Wait,
    /// Creates the lock; or `Taken`.
    Join,
    /// Waits until the lock is free.
    Follow,
    /// Whether the local NameNode could serve; or `NotReady`, if only safe mode is in the way.
    Examine,
    /// Ends in `Crumb`.
    ReadCrumb,
    /// Asks the NameNodes whose bits are clear, and ends in `Found`. With no crumb, silence may count as active.
    FindActive {
        except: u64,
        has_no_crumb: bool,
    },
    /// Whether a NameNode answers that it is not active.
    Sound(usize),
    /// Whether ZooKeeper's majority says that the lock is ours.
    Confirm,
    /// Asks a NameNode to step down.
    Ask {
        peer: usize,
        briefly: bool,
    },
    Fence {
        peer: usize,
        method: usize,
    },
    /// Opens the connection for `Promote`.
    Connect,
    /// Replaces that version of the crumb with our own, and ends in `Written`.
    Write {
        mark: Mark,
        over: Option<i32>,
    },
    /// Or `Refused`, if the NameNode says no. `Failed` leaves it open.
    Promote,
    /// Waits until the lock is lost.
    Lead,
    Demote,
    Erase(i32),
    /// Closes the session.
    Leave,
    /// Gives the others a chance.
    Rest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done,
    Failed,
    Taken,
    NotReady,
    Refused,
    Crumb(Option<Crumb>),
    Found(Option<usize>),
    Written(i32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Out,
    Following,
    TakingOver,
    Leading,
    Leaving,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Out,
    Joining,
    Following,
    /// Another has the lock, and our NameNode is active. It stays so while the crumb is ours.
    Doubting,
    Yielding,
    Examining,
    Recalling,
    Searching,
    Sounding,
    ConfirmingToAsk,
    Asking,
    Reexamining(usize),
    ConfirmingToFence(usize),
    Fencing(usize),
    Connecting,
    Claiming,
    Promoting,
    Settling,
    Leading,
    SteppingDown,
    Erasing,
    Warning,
    Leaving {
        then_rests: bool,
    },
    Resting,
}

const GIVE_UP: Phase = Phase::Leaving { then_rests: true };
const LEAVE: Phase = Phase::Leaving { then_rests: false };

pub struct Controller {
    own: usize,
    /// How many ways there are to fence each NameNode.
    methods: Vec<usize>,
    phase: Phase,
    turn: u64,
    health: Health,
    is_ceded: bool,
    is_stopping: bool,
    is_ready: bool,
    crumb: Option<Crumb>,
    predecessor: usize,
    /// A bit for our own NameNode, and for each that has been dealt with since the crumb was read.
    deposed: u64,
    /// The last report called our NameNode a standby, while we lead. One such may be older than the promotion.
    was_contradicted: bool,
}

impl Controller {
    /// There are at most 64 NameNodes.
    pub fn new(own: usize, methods: Vec<usize>) -> Controller {
        Controller {
            own,
            methods,
            phase: Phase::Out,
            turn: 0,
            health: Health::Unhealthy,
            is_ceded: false,
            is_stopping: false,
            is_ready: false,
            crumb: None,
            predecessor: own,
            deposed: 0,
            was_contradicted: false,
        }
    }

    /// When this changes, the step under way is dropped for the new one.
    pub fn turn(&self) -> u64 {
        self.turn
    }

    pub fn step(&self) -> Step {
        let (peer, over) = (self.predecessor, self.crumb.map(|crumb| crumb.version));
        match self.phase {
            Phase::Out => Step::Wait,
            Phase::Joining => Step::Join,
            Phase::Following => Step::Follow,
            Phase::Doubting | Phase::Recalling => Step::ReadCrumb,
            Phase::Yielding | Phase::SteppingDown => Step::Demote,
            Phase::Examining | Phase::Reexamining(_) => Step::Examine,
            Phase::Searching => Step::FindActive { except: self.deposed, has_no_crumb: self.crumb.is_none() },
            Phase::Sounding => Step::Sound(peer),
            Phase::ConfirmingToAsk | Phase::ConfirmingToFence(_) => Step::Confirm,
            Phase::Asking => Step::Ask { peer, briefly: self.is_marked(Mark::Silent) },
            Phase::Fencing(method) => Step::Fence { peer, method },
            Phase::Connecting => Step::Connect,
            Phase::Claiming => Step::Write { mark: Mark::Promoting, over },
            Phase::Promoting => Step::Promote,
            Phase::Settling => Step::Write { mark: Mark::Settled, over },
            Phase::Leading => Step::Lead,
            Phase::Erasing => over.map_or(Step::Leave, Step::Erase),
            Phase::Warning => Step::Write { mark: Mark::Silent, over },
            Phase::Leaving { .. } => Step::Leave,
            Phase::Resting => Step::Rest,
        }
    }

    pub fn standing(&self) -> Standing {
        use Phase::*;
        match self.phase {
            Out | Resting => Standing::Out,
            Joining | Following | Doubting | Yielding => Standing::Following,
            Leading => Standing::Leading,
            SteppingDown | Erasing | Warning | Leaving { .. } => Standing::Leaving,
            _ => Standing::TakingOver,
        }
    }

    pub fn health(&self) -> Health {
        self.health
    }

    pub fn has_stopped(&self) -> bool {
        self.is_stopping && self.phase == Phase::Out
    }

    pub fn tell(&mut self, event: Event) {
        let mut next = self.phase;
        match event {
            Event::Cede(is_ceded) => self.is_ceded = is_ceded,
            Event::Stop => self.is_stopping = true,
            Event::Health(health) => {
                let contradicts = self.phase == Phase::Leading && health == Health::Healthy(Role::Standby);
                if std::mem::replace(&mut self.was_contradicted, contradicts) && contradicts {
                    next = GIVE_UP;
                } else if self.phase == Phase::Following && health == Health::Healthy(Role::Active) {
                    next = Phase::Doubting;
                }
                self.health = health;
            }
        }
        let next = self.heeding_events(next);
        self.turn += u64::from(next != self.phase);
        self.phase = next;
    }

    pub fn finish(&mut self, outcome: Outcome) {
        let next = self.after(outcome);
        (self.phase, self.turn) = (self.heeding_events(next), self.turn + 1);
    }

    fn after(&mut self, outcome: Outcome) -> Phase {
        use Outcome::{Done, Failed, NotReady, Refused, Taken};
        use Phase::*;
        match (self.phase, outcome) {
            (Joining, Done) => Examining,
            (Joining, Taken) if self.health == Health::Healthy(Role::Active) => Doubting,
            (Joining, Taken) | (Yielding, _) => Following,
            (Following, Done) => Joining,
            (Doubting, Outcome::Crumb(Some(crumb))) if crumb.owner == self.own => Following,
            (Doubting, Outcome::Crumb(_)) => Yielding,

            (Examining, Done | NotReady) => {
                self.is_ready = outcome == Done || !Rule::OnlyTheFitFence.holds();
                Recalling
            }
            (Recalling, Outcome::Crumb(crumb)) => {
                (self.crumb, self.deposed) = (crumb, 1 << self.own);
                match crumb.filter(|crumb| crumb.owner != self.own) {
                    Some(crumb) => self.depose(crumb.owner),
                    None if Rule::AnUnrecordedActiveIsSought.holds() => Searching,
                    None => self.take_over(),
                }
            }
            (Searching, Outcome::Found(Some(peer))) => self.depose(peer),
            (Sounding, Done) => self.confirmed(ConfirmingToAsk, Asking),
            (ConfirmingToAsk, Done) => Asking,
            (Asking, Done) if self.is_marked(Mark::Promoting) && Rule::ADoubtfulPromotionIsFenced.holds() => {
                self.fence(0)
            }
            (Asking, Failed) => self.fence(0),
            (Reexamining(method), _) if outcome == Done || !Rule::OnlyTheFitFence.holds() => {
                self.confirmed(ConfirmingToFence(method), Fencing(method))
            }
            (ConfirmingToFence(method), Done) => Fencing(method),
            (Fencing(method), Failed) if Rule::FencingMustSucceed.holds() => self.fence(method + 1),
            (Asking, Done) | (Fencing(_), _) if self.crumb.is_none_or(|it| it.owner == self.own) => Searching,
            (Searching, Outcome::Found(None)) | (Asking, Done) | (Fencing(_), _) => self.take_over(),

            (Connecting, Done) if Rule::TheCrumbComesFirst.holds() => Claiming,
            (Connecting, Done) => Promoting,
            (Claiming | Settling, Outcome::Written(version)) => {
                let (mark, next) =
                    if self.phase == Claiming { (Mark::Promoting, Promoting) } else { (Mark::Settled, Leading) };
                (self.crumb, self.was_contradicted) = (Some(Crumb { owner: self.own, mark, version }), false);
                next
            }
            (Promoting, Done) => {
                self.health = Health::Healthy(Role::Active);
                Settling
            }
            (Promoting, Refused) => SteppingDown,
            (SteppingDown, _) if outcome == Done || !Rule::OnlyAStandbyErasesItsCrumb.holds() => Erasing,

            // The NameNode may be serving, so there is no time to rest.
            (Settling | Leading | Following | Doubting | Warning, _) => LEAVE,
            (Leaving { then_rests: true }, _) => Resting,
            (Leaving { .. } | Resting | Out, _) => Out,
            _ => GIVE_UP,
        }
    }

    /// A standby in safe mode may follow a NameNode that is not active, as after a restart of both, but oust none.
    fn depose(&mut self, peer: usize) -> Phase {
        (self.predecessor, self.deposed) = (peer, self.deposed | 1 << peer);
        if self.is_ready { self.confirmed(Phase::ConfirmingToAsk, Phase::Asking) } else { Phase::Sounding }
    }

    fn fence(&self, method: usize) -> Phase {
        if method < self.methods[self.predecessor] { Phase::Reexamining(method) } else { GIVE_UP }
    }

    fn confirmed(&self, confirming: Phase, confirmed: Phase) -> Phase {
        if Rule::TheLockIsConfirmed.holds() { confirming } else { confirmed }
    }

    fn take_over(&self) -> Phase {
        if Rule::ThePromotionIsForOneRun.holds() { Phase::Connecting } else { Phase::Claiming }
    }

    fn is_marked(&self, mark: Mark) -> bool {
        self.crumb.is_some_and(|crumb| crumb.owner == self.predecessor && crumb.mark == mark)
    }

    fn heeding_events(&self, phase: Phase) -> Phase {
        use Phase::*;
        let is_eligible = matches!(self.health, Health::Healthy(Role::Active | Role::Standby));
        let is_a_candidate = is_eligible && !self.is_ceded && !self.is_stopping;
        match phase {
            Out if is_a_candidate => Joining,
            _ if is_a_candidate => phase,
            Out | Resting => Out,
            Settling | SteppingDown | Erasing | Warning | Leaving { .. } => phase,
            // Cutting these short would leave the mark, and have a sound NameNode fenced.
            Claiming | Promoting if is_eligible => phase,
            Leading if self.health == Health::Silent => Warning,
            Leading if self.is_ceded && is_eligible => SteppingDown,
            _ => LEAVE,
        }
    }
}
