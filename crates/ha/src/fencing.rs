//! Making sure that a NameNode has stopped, by the methods of `dfs.ha.fencing.methods`.

use std::io;
use std::net::SocketAddr;
use std::process::Stdio;
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use store::Result;
use tokio::net::{TcpStream, lookup_host};
use tokio::process::Command;
use tokio::time::timeout;

use crate::invalid;
use crate::nameservice::Member;

pub(crate) const METHODS: &str = "dfs.ha.fencing.methods";
const A_MOMENT: Duration = Duration::from_secs(1);
const NOTHING_TO_KILL: i32 = 10;
const TIME_LIMIT: &str = "howdah.ha.fencing.timeout";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    Shell(String),
    Ssh { user: Option<String>, port: u16 },
}

/// The ways to fence one NameNode. There is at least one.
pub(crate) struct Fencer {
    pub methods: Vec<Method>,
    limit: Duration,
    connect_limit: Duration,
    keys: Vec<String>,
}

/// A method that is given up on must not strike later, when its target may be active by right.
struct KillOnDrop(Option<Pid>);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        self.0.iter().for_each(|group| _ = killpg(*group, Signal::SIGKILL));
    }
}

impl Method {
    /// No error quotes a command, which may hold a password.
    fn parse(line: &str) -> Result<Method, &'static str> {
        let (name, argument) = match line.split_once('(') {
            Some((name, rest)) => {
                (name, rest.strip_suffix(')').ok_or("lacks its `)`; note that `#` begins a comment")?)
            }
            None => (line, ""),
        };
        match name {
            "shell" | "org.apache.hadoop.ha.ShellCommandFencer" => match argument {
                _ if argument.trim().is_empty() => Err("has no command; write shell(COMMAND)"),
                _ if argument.contains(',') => {
                    Err("has a comma, at which Hadoop 3 splits it and Hadoop 2 does not; put the command in a script")
                }
                _ => Ok(Method::Shell(argument.into())),
            },
            "sshfence" | "org.apache.hadoop.ha.SshFenceByTcpPort" => {
                let (user, port) = argument.split_once(':').unwrap_or((argument, "22"));
                let port = port.parse().map_err(|_| "has no valid port; write sshfence(USER:PORT)")?;
                Ok(Method::Ssh { user: Some(user.into()).filter(|_| !user.is_empty()), port })
            }
            _ => Err("is neither sshfence nor shell(COMMAND); run a Java class through shell(...)"),
        }
    }

    /// Whether it is one of the usual ways to say "do not fence".
    pub fn does_nothing(&self) -> bool {
        matches!(self, Method::Shell(command) if ["true", "/bin/true", "/usr/bin/true", ":", "exit 0"].contains(&command.trim()))
    }
}

impl Fencer {
    pub fn of(target: &Member) -> Result<Fencer> {
        let (config, second) = (&target.config, Duration::from_secs(1));
        let text = config.get(METHODS)?.unwrap_or_default();
        let lines = text.lines().filter_map(|line| Some(line.split('#').next()?.trim())).filter(|it| !it.is_empty());
        let parse = |(line, number)| {
            Method::parse(line).map_err(|it| invalid(format_args!("method {number} of {METHODS} {it}")))
        };
        let methods = lines.zip(1..).map(parse).collect::<Result<Vec<_>>>()?;
        if methods.is_empty() {
            let advice = "list sshfence or shell(COMMAND), one a line; with JournalNodes, shell(/bin/true) is enough";
            return Err(invalid(format_args!("no fencing is configured in {METHODS}; {advice}")));
        }
        Ok(Fencer {
            methods,
            limit: config.timeout(TIME_LIMIT, 60 * second)?,
            connect_limit: config.timeout("dfs.ha.fencing.ssh.connect-timeout", 30 * second)?,
            keys: config.list("dfs.ha.fencing.ssh.private-key-files")?,
        })
    }

    /// What the method prints goes to standard error.
    pub async fn try_method(&self, index: usize, target: &Member, nameservice: &str) -> Result<(), String> {
        let fencing = async {
            let address = (&*target.address.host, target.address.port);
            match &self.methods[index] {
                Method::Shell(command) => {
                    let resolved = timeout(A_MOMENT, lookup_host(address)).await.ok().and_then(|it| it.ok()?.next());
                    run(shell(command, target, resolved, nameservice), &[0]).await.map(drop)
                }
                Method::Ssh { user, port } => {
                    let has_killed = run(self.ssh(user.as_deref(), *port, target), &[0, NOTHING_TO_KILL]).await? == 0;
                    // Behind a forwarded port, the host's own table would not show it.
                    match timeout(A_MOMENT, TcpStream::connect(address)).await {
                        Ok(Ok(_)) => Err(io::Error::other("its port still takes connections")),
                        Ok(Err(cause)) if cause.kind() == io::ErrorKind::ConnectionRefused => Ok(()),
                        _ if has_killed => Ok(()),
                        _ => Err(io::Error::other("no process was found, and its port is not seen to be closed")),
                    }
                }
            }
        };
        let late = |_| Err(io::Error::other(format!("it took over {:?} ({TIME_LIMIT})", self.limit)));
        let outcome = timeout(self.limit, fencing).await.unwrap_or_else(late);
        outcome.map_err(|cause| format!("method {} of {METHODS} has not fenced {}: {cause}", index + 1, target.id))
    }

    /// Like Java's, it takes any host key. Unlike Java's, it never takes a missing `nc` for a closed port.
    fn ssh(&self, user: Option<&str>, ssh_port: u16, target: &Member) -> Command {
        let port = target.address.port;
        let script = format!(
            "PATH=$PATH:/sbin:/usr/sbin; code=0; fuser -v -k -n tcp {port} || code={NOTHING_TO_KILL}; \
             test -r /proc/net/tcp || exit 2; n=0; \
             while cat /proc/net/tcp /proc/net/tcp6 2>/dev/null | grep -q \":{port:04X} [0-9A-F]*:0000 0A \"; do \
             n=$((n + 1)); test $n -lt 200 || exit 1; sleep 0.1; done; exit $code"
        );
        let connect_limit = format!("ConnectTimeout={}", self.connect_limit.as_secs().max(1));
        let options = [
            "BatchMode=yes",
            "StrictHostKeyChecking=no",
            "UserKnownHostsFile=/dev/null",
            "LogLevel=ERROR",
            &connect_limit,
        ];
        let mut ssh = Command::new("ssh");
        ssh.args(["-F", "/dev/null", "-p", &ssh_port.to_string()]).args(options.iter().flat_map(|it| ["-o", it]));
        ssh.args(self.keys.iter().flat_map(|key| ["-i", key])).args(user.iter().flat_map(|user| ["-l", user]));
        ssh.args(["--", &target.address.host, &format!("sh -c '{script}'")]);
        ssh
    }
}

fn shell(
    command: &str,
    Member { id, address, config, .. }: &Member,
    resolved: Option<SocketAddr>,
    nameservice: &str,
) -> Command {
    let mut bash = Command::new("bash");
    bash.args(["-e", "-c", command]);
    for key in config.keys_with_prefix("").filter(|key| !key.contains('=')) {
        bash.env(key.replace('.', "_"), config.get(key).ok().flatten().unwrap_or_default());
    }
    let javas_spelling = format!("{}/{}", address.host, resolved.map_or(address.to_string(), |it| it.to_string()));
    bash.env("target_host", &address.host).env("target_port", address.port.to_string());
    bash.env("target_address", javas_spelling).env("target_nameserviceid", nameservice).env("target_namenodeid", id);
    bash
}

/// Fails unless the exit code is one of those expected.
async fn run(mut command: Command, expected: &[i32]) -> io::Result<i32> {
    let program = command.as_std().get_program().display().to_string();
    let child = command.stdin(Stdio::null()).stdout(io::stderr()).process_group(0).spawn();
    let mut child = child.map_err(|cause| io::Error::other(format!("cannot run {program}: {cause}")))?;
    let mut group = KillOnDrop(child.id().map(|id| Pid::from_raw(id.cast_signed())));
    let status = child.wait().await?;
    group.0 = None;
    status
        .code()
        .filter(|code| expected.contains(code))
        .ok_or_else(|| io::Error::other(format!("{program} ended with {status}")))
}

#[cfg(test)]
mod tests {
    use hadoop::{Address, Config};

    use super::*;

    fn target(methods: &str) -> Member {
        let (mut config, address) = (Config::default(), Address::parse("127.0.0.1:1", 0).unwrap());
        config.set(METHODS, methods);
        config.set(TIME_LIMIT, "2s");
        config.set("my.key", "v");
        Member { id: "nn1".into(), lifeline: address.clone(), controller: address.clone(), address, config }
    }

    #[test]
    fn methods_are_read_as_people_write_them_and_a_mistake_quotes_none() {
        let methods =
            Fencer::of(&target("  # first\r\n sshfence \r\n\n sshfence(:23)\nshell(a $(b)) # c")).unwrap().methods;
        let ssh = |port| Method::Ssh { user: None, port };
        assert_eq!(methods, [ssh(22), ssh(23), Method::Shell("a $(b)".into())]);
        for wrong in
            ["", "# secret", "shell()", "shell(secret,b)", "shell(secret#b)", "sshfence(a:secret)", "my.secret"]
        {
            assert!(Fencer::of(&target(wrong)).is_err_and(|it| !it.to_string().contains("secret")), "{wrong}");
        }
    }

    #[tokio::test]
    async fn a_command_sees_its_target_and_ends_with_its_children_at_the_limit() {
        let late = std::env::temp_dir().join(format!("howdah-fence-{}", std::process::id()));
        let target = target(&format!(
            "shell(test $target_host:$target_port/$target_nameserviceid/$target_namenodeid/$my_key = 127.0.0.1:1/ns/nn1/v)
             shell(false; true)
             shell((sleep 3; touch {}) & wait)",
            late.display()
        ));
        let fencer = Fencer::of(&target).unwrap();
        fencer.try_method(0, &target, "ns").await.unwrap();
        assert!(fencer.try_method(1, &target, "ns").await.unwrap_err().contains("exit status: 1"));
        assert!(fencer.try_method(2, &target, "ns").await.unwrap_err().contains("took over 2s"));
        tokio::time::sleep(Duration::from_millis(1500)).await;
        assert!(!late.exists());
    }
}
