//! OpenSSH's server on loopback, for whoever runs the tests.

use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;
use std::process::Command;

use crate::child::OwnedChild;
use crate::ports::Ports;
use crate::sandbox::Sandbox;
use crate::setup::{OPENSSH, run};
use crate::wait::wait_until;

pub struct Sshd {
    pub address: SocketAddr,
    _process: OwnedChild,
    sandbox: Sandbox,
    _ports: Ports,
}

impl Sshd {
    /// It lets nobody in until [`Sshd::admit`].
    pub fn start() -> Sshd {
        let (program, sandbox, mut ports) = (OPENSSH.program("sshd"), Sandbox::create(), Ports::claim());
        OPENSSH.program("fuser");
        let (address, dir) = (ports.take(), sandbox.path().display().to_string());
        for key in ["host", "user"] {
            run(Command::new(OPENSSH.program("ssh-keygen"))
                .args(["-q", "-t", "ecdsa", "-N", "", "-f"])
                .arg(sandbox.path().join(key)));
        }
        // Debian's needs it, and only root does.
        let _ = std::fs::create_dir_all("/run/sshd");
        let settings = format!(
            "ListenAddress {address}\nHostKey {dir}/host\nAuthorizedKeysFile {dir}/admitted\nPidFile none\nStrictModes no\n\
             UsePAM yes\nAuthenticationMethods publickey\nLogLevel ERROR\n"
        );
        let process = OwnedChild::spawn(
            sandbox.command(program).args(["-D", "-e", "-f"]).arg(sandbox.write("settings", settings)),
        );
        let sshd = Sshd { address, _process: process, sandbox, _ports: ports };
        wait_until("sshd listens", || TcpStream::connect(address).is_ok());
        sshd
    }

    pub fn private_key(&self) -> PathBuf {
        self.sandbox.path().join("user")
    }

    pub fn admit(&self) {
        self.sandbox.write("admitted", std::fs::read(self.sandbox.path().join("user.pub")).expect("read the key"));
    }
}
