//! Each kind of cluster starts, and is what it claims to be. The product's tests use them too, so these can wait.

use std::fs;
use std::time::Duration;

use testkit::setup::{KERBEROS, run};
use testkit::{Cluster, Daemon, FileSpec, Ha, Hadoop, Kerberos, Link, Protection, Realm, TokenFormat, Transfer};

const SHELL: &str = "org.apache.hadoop.fs.FsShell";

#[track_caller]
fn assert_holds_data(cluster: &Cluster, path: &str) {
    let judge = cluster.judge();
    judge.write_bytes(path, "123456789");
    judge.add_acl(path, "user:alice:r--");
    let entry = &judge.describe(path)[""];
    assert_eq!((entry.digest.as_deref(), entry.acl.len()), (Some("cbf43926e3069283"), 2));
}

#[test]
#[ignore = "starts a cluster of its own"]
fn a_nameservice_fails_over_and_keeps_its_observer() {
    let cluster = Cluster::builder().ha(Ha { observers: 1, ..Ha::default() }).start();
    assert_eq!(cluster.active_namenode(), Some(Daemon::NameNode(0)));
    assert_holds_data(&cluster, "/first");

    assert_eq!(cluster.fail_over(), Daemon::NameNode(1));
    assert_holds_data(&cluster, "/second");

    cluster.kill(Daemon::NameNode(1));
    assert_eq!(cluster.active_namenode(), None);
    assert_eq!(cluster.fail_over(), Daemon::NameNode(0));
    cluster.restart(Daemon::NameNode(2));
    assert_eq!(cluster.bean(Daemon::NameNode(2), "NameNodeStatus")["State"], "observer");
    assert_eq!(cluster.judge().list("/").names(), ["first", "second"]);

    let link = Link::to(&cluster);
    assert!(fs::read_to_string(link.conf_dir().join("hdfs-site.xml")).unwrap().contains("127.0.0.2"));
}

#[test]
#[ignore = "starts a cluster of its own"]
fn a_secure_cluster_takes_tickets_tokens_and_proxies_and_nothing_else() {
    let kerberos = Kerberos { rpc: Protection::Privacy, transfer: Transfer::Encrypted, realm: None };
    let cluster = Cluster::builder().kerberos(kerberos).ha(Ha::default()).kms().start();
    let judge = cluster.judge();
    judge.create_key("key", [7; 16]);
    judge.create_zone("/zone", "key");
    assert_holds_data(&cluster, "/zone/file");
    cluster.fail_over();
    judge.set_mode("/zone/file", 0o640);
    assert_eq!(["alice", "carol"].map(|user| judge.as_user(user).can_read("/zone/file")), [true, false]);

    let cat = |tickets: &str| {
        let mut shell = cluster.java(SHELL);
        shell.args(["-Ddfs.client.failover.max.attempts=2", "-cat", "/zone/file"]).env("KRB5CCNAME", tickets);
        shell
    };
    assert!(!cat("FILE:/nowhere").output().unwrap().status.success());
    let tokens = cluster.token_file("alice", TokenFormat::Protobuf);
    assert_eq!(run(cat("FILE:/nowhere").env("HADOOP_TOKEN_FILE_LOCATION", tokens)), "123456789");
    assert_eq!(run(cat(&cluster.realm().ticket_cache("oozie")).env("HADOOP_PROXY_USER", "alice")), "123456789");
}

#[test]
#[ignore = "starts clusters of its own"]
fn each_protection_carries_data() {
    for protection in [Protection::Authentication, Protection::Integrity, Protection::Privacy] {
        let kerberos = Kerberos { rpc: protection, transfer: Transfer::Sasl(protection), realm: None };
        assert_holds_data(&Cluster::builder().kerberos(kerberos).start(), "/file");
    }
}

#[test]
fn a_limited_ticket_expires() {
    let (realm, other) = (Realm::start(), Realm::start());
    realm.limit_ticket_life("alice", Duration::from_secs(2));
    let tickets = [realm.ticket_cache("alice"), other.ticket_cache("alice")];
    std::thread::sleep(Duration::from_secs(3));
    let is_valid = |cache: String| {
        let mut klist = std::process::Command::new(KERBEROS.program("klist"));
        klist.env("KRB5_CONFIG", realm.krb5_conf_with(&other)).args(["-s", &cache]).status().unwrap().success()
    };
    assert_eq!(tickets.map(is_valid), [false, true]);
}

#[test]
#[ignore = "starts a cluster of its own"]
fn zones_hold_ciphertext_and_striped_files_have_parity() {
    let cluster = Cluster::builder().datanodes(3).kms().start();
    let judge = cluster.judge();
    judge.create_key("key", [7; 16]);
    judge.create_zone("/zone", "key");
    judge.roll_key("key", [8; 16]);
    assert_holds_data(&cluster, "/zone/file");
    assert_ne!(fs::read(&cluster.replicas("/zone/file")[0].file).unwrap(), b"123456789");
    assert!(judge.describe("/.reserved/raw/zone/file")[""].xattrs.contains_key("raw.hdfs.crypto.file.encryption.info"));

    judge.set_erasure_policy("/striped", "XOR-2-1-1024k");
    judge.write("/striped/file", FileSpec::new(3 << 20));
    let entry = &judge.describe("/striped/file")[""];
    assert_eq!((entry.length, entry.erasure_policy.as_deref()), (3 << 20, Some("XOR-2-1-1024k")));
    let indexes: Vec<usize> = cluster.replicas("/striped/file").iter().map(|replica| replica.stripe_index).collect();
    assert_eq!(indexes, [0, 1, 2]);
}

#[test]
#[ignore = "fetches and starts other releases"]
fn other_releases_serve_the_judge() {
    for hadoop in [Hadoop::V2_7_3, Hadoop::V3_5_0] {
        let cluster = Cluster::builder().hadoop(hadoop).start();
        assert_eq!(cluster.bean(Daemon::NameNode(0), "NameNodeInfo")["SoftwareVersion"], hadoop.version());
        assert_holds_data(&cluster, "/file");
        cluster.judge().write("/empty", FileSpec::new(0));
        assert_eq!(cluster.rpc_calls()["create"], 2);
        assert_eq!(cluster.datanode_counter("BytesWritten"), 9);
    }
}

#[test]
#[ignore = "fetches and starts another release"]
fn the_old_release_can_be_secure_and_highly_available() {
    let kerberos = Kerberos { transfer: Transfer::Encrypted, ..Kerberos::default() };
    let cluster = Cluster::builder().hadoop(Hadoop::V2_7_3).datanodes(2).kerberos(kerberos).ha(Ha::default()).start();
    assert_holds_data(&cluster, "/first");
    cluster.fail_over();
    assert_holds_data(&cluster, "/second");
    // It was built for an older JDK, and a call that has since gone would only be logged.
    let log = cluster.log(Daemon::DataNode(0));
    assert!(!log.contains("NoSuchMethodError"), "{log}");
}
