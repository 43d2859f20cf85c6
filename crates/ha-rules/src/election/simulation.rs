//! Two or three of the controllers that ship, beside models of ZooKeeper and of NameNodes on a shared directory, where
//! an active one is a writer. Everything crashes, freezes and is cut off; calls are lost, and arrive late.
//!
//! Two things are taken for granted: a NameNode does not run a promotion after a later change from the same host, and
//! a fencing method takes no time.

use fastrand::Rng;

use super::*;
use crate::rule::{assert_caught_without, assert_no_seed_breaks, seeds};

type Verdict<T = ()> = Result<T, String>;

struct World {
    random: Rng,
    /// In a thousand, for each call.
    mishaps: u32,
    /// Whether a controller can be paused between confirming the lock and using that. No rule can cover that instant.
    pauses_anywhere: bool,
    hosts: Vec<Host>,
    sessions: Vec<bool>,
    lock: Option<usize>,
    crumb: Option<Crumb>,
    /// As with a shared directory. Without it the crumb alone must keep a second NameNode from becoming active.
    distrusts_silence: bool,
    /// Changes of role on their way: the host, the NameNode's run, and the role.
    late: Vec<(usize, u32, Role)>,
}

#[derive(Default)]
struct Host {
    /// Nothing while the NameNode is dead.
    role: Option<Role>,
    run: u32,
    is_frozen: bool,
    is_in_safe_mode: bool,
    is_cut_off: bool,
    process: Option<Process>,
}

struct Process {
    controller: Controller,
    is_paused: bool,
    session: Option<usize>,
    connected_to: Option<u32>,
    /// What has come about, and the controller has not yet heard; with the turn that it belongs to.
    outcome: Option<(u64, Outcome)>,
    report: Option<Health>,
    /// Whether its NameNode has been fit to serve since it took the lock.
    was_fit: bool,
}

#[test]
fn no_schedule_makes_two_namenodes_active() {
    assert_no_seed_breaks(schedule, seeds(0..5000));
}

#[test]
#[ignore = "takes a while"]
fn nor_do_a_hundred_thousand() {
    assert_no_seed_breaks(schedule, seeds(0..100_000));
}

#[test]
fn each_rule_is_missed_when_it_is_removed() {
    use Rule::*;
    let rules = [
        FencingMustSucceed,
        TheLockIsConfirmed,
        OnlyTheFitFence,
        TheCrumbComesFirst,
        ADoubtfulPromotionIsFenced,
        ThePromotionIsForOneRun,
        OnlyAStandbyErasesItsCrumb,
        AnUnrecordedActiveIsSought,
    ];
    assert_caught_without(schedule, &rules);
}

fn schedule(seed: u64) -> Verdict {
    let mut random = Rng::with_seed(seed);
    let mut hosts = Vec::from_iter((0..random.usize(2..=3)).map(|_| Host::default()));
    // As when automatic failover is first turned on.
    let distrusts_silence = random.u8(..4) == 0;
    hosts[0].role = (distrusts_silence && random.bool()).then_some(Role::Active);
    let (mishaps, pauses_anywhere, faults) = (random.u32(..150), random.bool(), random.u32(10..150));
    let mut world = World {
        random,
        mishaps,
        pauses_anywhere,
        hosts,
        sessions: vec![],
        lock: None,
        crumb: None,
        distrusts_silence,
        late: vec![],
    };
    for _ in 0..1500 {
        let host = world.random.usize(..world.hosts.len());
        match world.random.u32(..1000) {
            dice if dice < faults => world.strike(host),
            dice if dice < 3 * faults => world.mend(host),
            _ => world.advance(host)?,
        }
        world.check()?;
    }
    world.settle()
}

impl World {
    fn check(&mut self) -> Verdict {
        for host in &mut self.hosts {
            let is_fit = host.is_fit();
            host.process.iter_mut().for_each(|process| process.was_fit |= is_fit);
        }
        if self.actives().count() > 1 { Err("two NameNodes are active".into()) } else { Ok(()) }
    }

    fn actives(&self) -> impl Iterator<Item = usize> {
        (0..self.hosts.len()).filter(|host| self.hosts[*host].role == Some(Role::Active))
    }

    /// Once the faults are over, one NameNode must become active under a controller that knows it.
    fn settle(&mut self) -> Verdict {
        self.mishaps = 0;
        for _ in 0..3000 {
            let host = self.random.usize(..self.hosts.len());
            self.mend(host);
            self.advance(host)?;
            self.check()?;
            let leader = self.hosts[host].process.as_ref().filter(|it| it.controller.standing() == Standing::Leading);
            if leader.is_some_and(|it| it.session == self.lock) && self.actives().any(|active| active == host) {
                return Ok(());
            }
        }
        Err("no NameNode becomes active".into())
    }

    fn strike(&mut self, index: usize) {
        let host = &mut self.hosts[index];
        match (self.random.u8(..16), &mut host.process) {
            (0, _) => host.role = None,
            (1, _) => host.is_frozen = true,
            (2, _) => host.is_in_safe_mode = true,
            (3, _) => host.is_cut_off = true,
            (4, process) => *process = None,
            (5, _) if host.role == Some(Role::Standby) => host.role = Some(Role::Observer),
            (6..=7, Some(process)) => process.controller.tell(Event::Cede(true)),
            (8, Some(process)) => process.controller.tell(Event::Stop),
            (9..=12, Some(process)) => process.is_paused = true,
            (_, Some(Process { session: Some(session), .. })) => {
                let session = *session;
                self.end_session(session);
            }
            _ => {}
        }
    }

    fn mend(&mut self, index: usize) {
        let (count, host) = (self.hosts.len(), &mut self.hosts[index]);
        match self.random.u8(..3) {
            0 if host.role.is_none() => {
                (host.role, host.run, host.is_frozen) = (Some(Role::Standby), host.run + 1, false)
            }
            0 if host.role == Some(Role::Observer) => host.role = Some(Role::Standby),
            0 => (host.is_frozen, host.is_in_safe_mode, host.is_cut_off) = (false, false, false),
            1 => match host.process.as_mut().filter(|process| !process.controller.has_stopped()) {
                Some(process) if self.random.u8(..4) == 0 => process.is_paused = false,
                Some(process) => process.controller.tell(Event::Cede(false)),
                None => host.process = Some(Process::new(index, count)),
            },
            _ => {
                let is_kept = |session| {
                    self.hosts.iter().flat_map(|it| &it.process).any(|it| it.session == Some(session) && !it.is_paused)
                };
                self.lock.filter(|session| !is_kept(*session)).into_iter().for_each(|it| self.end_session(it));
            }
        }
    }

    fn end_session(&mut self, session: usize) {
        self.sessions[session] = false;
        self.lock.take_if(|holder| *holder == session);
    }

    fn advance(&mut self, index: usize) -> Verdict {
        if !self.late.is_empty() && self.random.u8(..20) == 0 {
            let (host, run, role) = self.late.swap_remove(self.random.usize(..self.late.len()));
            self.hosts[host].change_role(run, role);
        }
        let health = self.hosts[index].health();
        let Some(process) = self.hosts[index].process.as_mut().filter(|it| !it.is_paused) else { return Ok(()) };
        if self.random.u8(..5) == 0 {
            // A report tells of a moment ago.
            match process.report.take() {
                Some(report) => process.controller.tell(Event::Health(report)),
                None => process.report = Some(health),
            }
            return Ok(());
        }
        match process.outcome.take().filter(|(turn, _)| *turn == process.controller.turn()) {
            Some((_, outcome)) => process.controller.finish(outcome),
            None => self.take_step(index)?,
        }
        Ok(())
    }

    fn process(&mut self, index: usize) -> &mut Process {
        self.hosts[index].process.as_mut().unwrap()
    }

    fn take_step(&mut self, index: usize) -> Verdict {
        let (turn, step) = (self.process(index).controller.turn(), self.process(index).controller.step());
        let Some(outcome) = self.perform(index, step)? else { return Ok(()) };
        let outcome = if self.has_a_mishap() { Outcome::Failed } else { outcome };
        if step == Step::Confirm && !self.pauses_anywhere {
            self.process(index).controller.finish(outcome);
            return self.take_step(index);
        }
        self.process(index).outcome = Some((turn, outcome));
        Ok(())
    }

    fn has_a_mishap(&mut self) -> bool {
        self.random.u32(..1000) < self.mishaps
    }

    /// Nothing while the step waits.
    fn perform(&mut self, index: usize, step: Step) -> Verdict<Option<Outcome>> {
        let done_if = |worked: bool| if worked { Outcome::Done } else { Outcome::Failed };
        let session = self.process(index).session;
        let (has_expired, holds) =
            (session.is_some_and(|it| !self.sessions[it]), session.is_some() && session == self.lock);
        let reaches_zookeeper = !self.hosts[index].is_cut_off && !has_expired && !self.has_a_mishap();
        let reaches = |world: &World, peer: usize| {
            world.hosts[peer].answers() && !world.hosts[peer].is_cut_off && !world.hosts[index].is_cut_off
        };
        Ok(Some(match step {
            Step::Wait => return Ok(None),
            Step::Follow | Step::Lead if has_expired => Outcome::Failed,
            Step::Follow if self.lock.is_none() => Outcome::Done,
            Step::Follow | Step::Lead => return Ok(None),
            Step::Rest => Outcome::Done,
            Step::Leave => {
                self.process(index)
                    .session
                    .take()
                    .filter(|_| reaches_zookeeper)
                    .into_iter()
                    .for_each(|it| self.end_session(it));
                Outcome::Done
            }
            Step::Join | Step::ReadCrumb | Step::Confirm | Step::Write { .. } | Step::Erase(_)
                if !reaches_zookeeper =>
            {
                Outcome::Failed
            }
            Step::Join => self.join(index),
            Step::ReadCrumb => Outcome::Crumb(self.crumb),
            Step::Confirm => done_if(holds),
            Step::Write { over, .. } if over != self.crumb.map(|it| it.version) => Outcome::Failed,
            Step::Write { mark, over } => {
                let version = over.map_or(0, |version| version + 1);
                self.crumb = Some(Crumb { owner: index, mark, version });
                Outcome::Written(version)
            }
            Step::Erase(version) => done_if(self.crumb.take_if(|it| it.version == version).is_some()),
            Step::Examine if self.hosts[index].answers() && !self.hosts[index].is_fit() => Outcome::NotReady,
            Step::Examine => done_if(self.hosts[index].answers()),
            Step::FindActive { except, has_no_crumb } => {
                let is_suspect = |peer: &usize| match reaches(self, *peer) {
                    true => self.hosts[*peer].role == Some(Role::Active),
                    false => has_no_crumb && self.distrusts_silence,
                };
                Outcome::Found((0..self.hosts.len()).filter(|peer| except & 1 << peer == 0).find(is_suspect))
            }
            Step::Sound(peer) => done_if(reaches(self, peer) && self.hosts[peer].role != Some(Role::Active)),
            Step::Ask { peer, .. } => {
                done_if(self.send(peer, self.hosts[peer].run, Role::Standby, reaches(self, peer)))
            }
            Step::Fence { .. } if !holds && !self.pauses_anywhere => {
                return Err("a controller fences without the lock".into());
            }
            Step::Fence { .. } if !self.process(index).was_fit => {
                return Err("a controller fences for an unfit standby".into());
            }
            Step::Fence { peer, .. } => {
                let works = self.random.u32(..200) >= self.mishaps && !self.hosts[index].is_cut_off;
                self.hosts[peer].role.take_if(|_| works);
                done_if(works)
            }
            Step::Connect => {
                self.process(index).connected_to = Some(self.hosts[index].run);
                done_if(self.hosts[index].answers())
            }
            Step::Promote if self.hosts[index].role == Some(Role::Observer) || self.has_a_mishap() => Outcome::Refused,
            Step::Promote => done_if(self.send_home(index, Role::Active)),
            Step::Demote => done_if(self.send_home(index, Role::Standby)),
        }))
    }

    fn join(&mut self, index: usize) -> Outcome {
        if self.process(index).session.is_none() {
            self.process(index).session = Some(self.sessions.len());
            self.sessions.push(true);
        }
        if self.lock.is_some() {
            return Outcome::Taken;
        }
        (self.lock, self.process(index).was_fit) = (self.process(index).session, false);
        Outcome::Done
    }

    fn send_home(&mut self, index: usize, role: Role) -> bool {
        let pinned = self.process(index).connected_to.filter(|_| role == Role::Active);
        let (run, answers) = (pinned.unwrap_or(self.hosts[index].run), self.hosts[index].answers());
        let is_answered = self.send(index, run, role, answers);
        self.late.retain(|(host, _, role)| !(is_answered && *host == index && *role == Role::Active));
        is_answered
    }

    /// Returns whether the NameNode has answered. If not, the call may yet arrive.
    fn send(&mut self, host: usize, run: u32, role: Role, can_arrive: bool) -> bool {
        if can_arrive && !self.has_a_mishap() {
            return self.hosts[host].change_role(run, role);
        }
        self.late.push((host, run, role));
        false
    }
}

impl Host {
    fn answers(&self) -> bool {
        self.role.is_some() && !self.is_frozen
    }

    fn is_fit(&self) -> bool {
        self.answers() && (!self.is_in_safe_mode || self.role == Some(Role::Active))
    }

    fn health(&self) -> Health {
        self.role.map_or(Health::Dead, |role| if self.is_frozen { Health::Silent } else { Health::Healthy(role) })
    }

    fn change_role(&mut self, run: u32, role: Role) -> bool {
        match &mut self.role {
            Some(Role::Observer) => role == Role::Standby,
            Some(own) if run == self.run => {
                *own = role;
                true
            }
            _ => false,
        }
    }
}

impl Process {
    fn new(own: usize, hosts: usize) -> Process {
        let (session, connected_to, outcome, report) = Default::default();
        let controller = Controller::new(own, vec![2; hosts]);
        Process { controller, is_paused: false, session, connected_to, outcome, report, was_fit: false }
    }
}
