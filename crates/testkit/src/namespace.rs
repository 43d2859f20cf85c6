//! A network of its own, as another host has. It needs root, and leaves the machine's own network alone.

use std::fs::{self, File};
use std::net::Ipv4Addr;
use std::os::fd::AsFd;
use std::process::Command;
use std::{panic, thread};

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use crate::child::OwnedChild;
use crate::sandbox::Sandbox;
use crate::setup::{IPROUTE, run};
use crate::wait::wait_until;

/// It starts with loopback alone, and has no name by which it could outlive the test.
pub struct Namespace {
    holder: OwnedChild,
    _sandbox: Sandbox,
}

impl Namespace {
    pub fn create() -> Self {
        // Nothing could be installed from inside.
        IPROUTE.program("ip");
        let sandbox = Sandbox::create();
        let holder = OwnedChild::spawn(sandbox.command("unshare").args(["--net", "sleep", "infinity"]));
        let mut namespace = Self { holder, _sandbox: sandbox };
        let own = fs::read_link("/proc/thread-self/ns/net").expect("this thread has a network namespace");
        wait_until("the namespace was made", || {
            let has_failed = namespace.holder.try_wait().is_ok_and(|status| status.is_some());
            assert!(!has_failed, "cannot make a network namespace; run this test as root, with CAP_SYS_ADMIN");
            fs::read_link(namespace.path()).is_ok_and(|theirs| theirs != own)
        });
        namespace.ip("link set lo up");
        namespace
    }

    /// Runs `work` on a thread whose sockets and child processes are inside. The shared judge cannot reach in.
    pub fn enter<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let handle = File::open(self.path()).expect("open the namespace");
        let inside = || {
            move_into_link_name_space(handle.as_fd(), Some(LinkNameSpaceType::Network)).expect("enter the namespace");
            work()
        };
        thread::scope(|scope| scope.spawn(inside).join()).unwrap_or_else(|panic| panic::resume_unwind(panic))
    }

    /// Lays a cable between two addresses of one /24. It gives no route to anything else.
    pub fn connect(&self, own: Ipv4Addr, other: &Self, theirs: Ipv4Addr) {
        let cable = format!("c{:08x}", own.to_bits());
        self.ip(&format!("link add {cable} type veth peer name {cable} netns {}", other.holder.id()));
        for (end, address) in [(self, own), (other, theirs)] {
            end.ip(&format!("address add {address}/24 dev {cable}"));
            end.ip(&format!("link set {cable} up"));
        }
    }

    fn ip(&self, arguments: &str) {
        self.enter(|| run(Command::new(IPROUTE.program("ip")).args(arguments.split(' '))));
    }

    fn path(&self) -> String {
        format!("/proc/{}/ns/net", self.holder.id())
    }
}
