use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use testkit::{Cluster, Daemon, FileSpec, Kerberos, Protection, Sandbox, wait_until};

#[test]
fn counts_work_and_survives_restarts() {
    let cluster = Cluster::start();
    let judge = cluster.judge();
    assert_eq!(cluster.rpc_calls().get("create"), None);
    judge.write("/file", FileSpec::new(3000).block_size(2048));
    assert_eq!(cluster.rpc_calls()["create"], 1);
    assert_eq!(cluster.datanode_counter("BytesWritten"), 3000);
    assert!(cluster.cpu_time() > Duration::ZERO);

    let bytes = judge.read("/file");
    cluster.pause(Daemon::DataNode(0));
    cluster.restart(Daemon::DataNode(0));
    cluster.restart(Daemon::NameNode(0));
    assert_eq!(judge.read("/file"), bytes);

    let last = cluster.replicas("/file").pop().unwrap();
    assert_eq!(fs::read(&last.file).unwrap(), bytes[2048..]);
    last.flip_bit(5);
    let read = judge.shell(&["-Ddfs.client.max.block.acquire.failures=0", "-cat", "/file"]);
    assert!(read.code == 1 && read.stderr.contains("Checksum"), "{}", read.stderr);
}

#[test]
#[ignore = "starts several more JVMs"]
fn runs_distcp_on_yarn() {
    assert_runs_distcp(&Cluster::builder().yarn().start());
}

#[test]
#[ignore = "starts several more JVMs"]
fn runs_distcp_on_secure_yarn() {
    let kerberos = Kerberos { rpc: Protection::Privacy, ..Kerberos::default() };
    assert_runs_distcp(&Cluster::builder().kerberos(kerberos).yarn().start());
}

fn assert_runs_distcp(cluster: &Cluster) {
    let judge = cluster.judge();
    judge.write_bytes("/from/file", "hello");
    judge.distcp(&["/from", "/to"]).assert_success();
    assert_eq!(judge.read("/to/file"), b"hello");
    assert_eq!(cluster.bean(Daemon::ResourceManager(0), "QueueMetrics,*")["AppsSubmitted"], 1);
}

/// Runs itself again as the owner of a sandbox, and kills that.
#[test]
fn nothing_outlives_a_killed_owner() {
    if env::var_os("OWN_A_SANDBOX").is_some() {
        let sandbox = Sandbox::create();
        let mut daemon = sandbox.command("sleep").arg("600").spawn().unwrap();
        eprintln!("{} {}", daemon.id(), sandbox.path().display());
        daemon.wait().unwrap();
        return thread::park();
    }
    let mut owner = Command::new(env::current_exe().unwrap())
        .args(["nothing_outlives_a_killed_owner", "--nocapture"])
        .env("OWN_A_SANDBOX", "1")
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let line = BufReader::new(owner.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    let (pid, dir) = line.split_once(' ').unwrap();
    // A zombie has no command line.
    let is_alive = || fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|command| !command.is_empty());
    wait_until("the daemon runs", is_alive);
    assert!(Path::new(dir).exists());

    owner.kill().and_then(|()| owner.wait()).unwrap();
    wait_until("the directory is gone", || !Path::new(dir).exists());
    assert!(!is_alive());
}
