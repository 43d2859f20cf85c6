//! The faults of the seeded run.

use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use nix::sys::signal::Signal;
use testkit::Daemon;

use crate::breakable::Breakable;
use crate::running::Running;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    KillHowdah,
    CutConnections { times: u8 },
    SilenceLink(Duration),
    FailOver,
    KillActiveNameNode,
    Stop(Daemon, Duration),
    StopForTheRun(Daemon),
    Kill(Daemon),
}

impl Fault {
    /// Those that cost a long timeout or a daemon's start are rarer.
    pub fn draw(random: &mut Rng) -> Fault {
        let (datanode, lapse) = (Daemon::DataNode(random.usize(..3)), Duration::from_millis(random.u64(200..3000)));
        match random.u8(..100) {
            0..28 => Fault::KillHowdah,
            28..52 => Fault::CutConnections { times: random.u8(1..=3) },
            52..57 => Fault::SilenceLink(lapse),
            57..77 => Fault::FailOver,
            77..79 => Fault::KillActiveNameNode,
            79..92 => Fault::Stop(datanode, lapse),
            92..94 => Fault::StopForTheRun(datanode),
            _ => Fault::Kill(datanode),
        }
    }

    /// How long the copy must last for the fault to meet it.
    pub fn copy_time(self) -> Duration {
        Duration::from_millis(if self == Fault::FailOver { 1200 } else { 500 })
    }

    /// Returns whether howdah still ran when the fault had taken hold.
    pub fn strike(self, stage: &Breakable, howdah: &Running) -> bool {
        let Breakable { cluster, link, .. } = stage;
        match self {
            Fault::KillHowdah => {}
            Fault::CutConnections { .. } => link.cut(),
            Fault::SilenceLink(_) => link.set_silent(true),
            Fault::FailOver => _ = cluster.fail_over(),
            Fault::KillActiveNameNode => cluster.kill(cluster.active_namenode().expect("a NameNode is active")),
            Fault::Stop(daemon, _) | Fault::StopForTheRun(daemon) => cluster.pause(daemon),
            Fault::Kill(daemon) => cluster.kill(daemon),
        }
        let has_struck = !howdah.has_ended();
        match self {
            Fault::KillHowdah => howdah.signal(Signal::SIGKILL),
            Fault::CutConnections { times } => (1..times).for_each(|_| {
                sleep(Duration::from_millis(150));
                link.cut();
            }),
            Fault::SilenceLink(lapse) => {
                sleep(lapse);
                link.set_silent(false);
            }
            Fault::KillActiveNameNode => _ = cluster.fail_over(),
            Fault::Stop(daemon, lapse) => {
                sleep(lapse);
                cluster.resume(daemon);
            }
            Fault::FailOver | Fault::StopForTheRun(_) | Fault::Kill(_) => {}
        }
        has_struck
    }
}
