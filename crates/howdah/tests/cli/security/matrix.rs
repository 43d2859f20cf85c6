//! The other kinds of secure cluster, and what takes minutes to expire.

use std::fs;
use std::time::Duration;

use testkit::{Aspect, Builder, Cluster, Daemon, FileSpec, Ha, Hadoop, Kerberos, Protection, TokenFormat, Transfer};

use super::{BLOCK, SECURE, copy_within, write_sample};
use crate::clusters::with_small_blocks;
use crate::command::copy;

fn secured(rpc: Protection, transfer: Transfer) -> Builder {
    with_small_blocks().kerberos(Kerberos { rpc, transfer, realm: None })
}

#[track_caller]
fn assert_copied(cluster: &Cluster, source: &str, target: &str) {
    cluster.judge().describe(source).assert_same(&cluster.judge().describe(target), Aspect::HDFS);
}

/// Reads, writes through a pipeline, compares checksums and appends: by Kerberos, then by a delegation token.
fn assert_carries_copies(builder: Builder) {
    let cluster = builder.datanodes(2).start();
    write_sample(&cluster, "/source");
    cluster.judge().write("/source/large", FileSpec::new(1_500_000));
    copy_within(&cluster, "/source", "/copy").run().exits(0);
    assert_copied(&cluster, "/source", "/copy");

    cluster.judge().append("/source/dir/blocks", BLOCK);
    let tokens = cluster.token_file("backup", TokenFormat::Writable);
    let by_token = [("HADOOP_TOKEN_FILE_LOCATION", tokens), ("KRB5CCNAME", "FILE:/nowhere".into())];
    let report = copy_within(&cluster, "/source", "/copy").env(by_token).args(["--checksum"]).report(0);
    assert_eq!([&report["appended"], &report["unchanged"]], [1, 3]);
    assert_copied(&cluster, "/source", "/copy");
}

#[test]
#[ignore = "starts clusters of its own"]
fn authentication_and_integrity_carry_copies() {
    for protection in [Protection::Authentication, Protection::Integrity] {
        assert_carries_copies(secured(protection, Transfer::Sasl(protection)));
    }
}

#[test]
#[ignore = "fetches and starts other releases"]
fn encrypted_transfer_carries_copies_in_every_release() {
    for hadoop in [Hadoop::V2_7_3, Hadoop::V3_4_2, Hadoop::V3_5_0] {
        assert_carries_copies(secured(Protection::Privacy, Transfer::Encrypted).hadoop(hadoop));
    }
}

#[test]
#[ignore = "starts a cluster of its own"]
fn block_tokens_and_encrypted_transfer_work_without_kerberos() {
    let cluster = with_small_blocks()
        .property("dfs.block.access.token.enable", true)
        .property("dfs.encrypt.data.transfer", true)
        .start();
    write_sample(&cluster, "/source");
    let open = cluster.judge().hold_open("/open", FileSpec::new(3000));
    copy_within(&cluster, "/source", "/copy").run().exits(0);
    assert_copied(&cluster, "/source", "/copy");
    copy_within(&cluster, "/open", "/open-copy").run().exits(0);
    assert_eq!(cluster.judge().read("/open-copy"), cluster.judge().read("/open"));
    open.close();
}

#[test]
#[ignore = "starts a cluster of its own"]
fn striped_files_in_a_zone_are_read_and_written() {
    let cluster = secured(Protection::Privacy, Transfer::Sasl(Protection::Privacy)).datanodes(3).kms().start();
    let judge = cluster.judge();
    judge.create_key("key", [1; 16]);
    judge.create_zone("/zone", "key");
    judge.set_erasure_policy("/zone", "XOR-2-1-1024k");
    judge.write("/zone/source", FileSpec::new((2 << 20) + 1001));
    copy_within(&cluster, "/zone/source", "/zone/copy").run().exits(0);
    copy_within(&cluster, "/.reserved/raw/zone/source", "/.reserved/raw/zone/raw-copy").run().exits(0);
    for copy in ["/zone/copy", "/zone/raw-copy"] {
        judge.describe("/zone/source").assert_same(&judge.describe(copy), &[Aspect::Content, Aspect::ErasurePolicy]);
    }
}

#[test]
#[ignore = "starts a cluster of its own"]
fn the_two_sides_may_be_in_realms_that_do_not_trust_each_other() {
    let far = secured(Protection::Integrity, Transfer::Encrypted).kms().start();
    for (cluster, material) in [(&*SECURE, [1; 16]), (&far, [2; 16])] {
        cluster.judge().create_key("realms", material);
        cluster.judge().create_zone("/realms", "realms");
    }
    write_sample(&SECURE, "/realms");
    let from_a_ticket = || {
        let both_realms = [("KRB5_CONFIG", SECURE.realm().krb5_conf_with(far.realm()))];
        let howdah = copy(SECURE.url("/realms"), far.url("/realms")).env(SECURE.client_env()).env(both_realms);
        howdah.option("--target-conf", far.conf_dir())
    };
    from_a_ticket().run().exits(4).says("is trusted by it");
    from_a_ticket().option("--target-keytab", far.realm().keytab("backup")).run().exits(0);
    SECURE.judge().describe("/realms").assert_same(&far.judge().describe("/realms"), Aspect::PORTABLE);
}

#[test]
#[ignore = "starts a cluster of its own"]
fn a_token_for_a_nameservice_serves_at_whichever_namenode_is_active() {
    let ha = Ha { observers: 1, ..Ha::default() };
    let cluster = secured(Protection::Privacy, Transfer::Encrypted).ha(ha).start();
    write_sample(&cluster, "/source");
    let tokens = cluster.token_file("backup", TokenFormat::Protobuf);
    let by_token = [("HADOOP_TOKEN_FILE_LOCATION", tokens), ("KRB5CCNAME", "FILE:/nowhere".into())];
    for target in ["/before", "/after"] {
        copy_within(&cluster, "/source", target).env(by_token.clone()).run().exits(0);
        assert_copied(&cluster, "/source", target);
        cluster.fail_over();
    }
}

/// Block tokens and data encryption keys last a minute, which is the least. The copy takes longer.
fn assert_outlives_its_credentials(transfer: Transfer) {
    let cluster = secured(Protection::Privacy, transfer)
        .property("dfs.block.access.token.lifetime", 1)
        .property("dfs.block.access.key.update.interval", 1)
        // Each block then needs a new login.
        .property("ipc.client.connection.maxidletime", 300)
        .start();
    cluster.judge().write("/source", FileSpec::new(16 * BLOCK).block_size(BLOCK));
    let realm = cluster.realm();
    let howdah = copy_within(&cluster, "/source", "/copy").option("--keytab", realm.keytab("backup"));
    realm.limit_ticket_life("backup", Duration::from_secs(10));
    let keys_fetched = || cluster.rpc_calls().get("getDataEncryptionKey").copied().unwrap_or(0);
    let before = keys_fetched();
    howdah.args(["--bandwidth", "13KiB"]).run().exits(0);
    // Each side needs a first key and a second.
    assert_eq!(keys_fetched() - before >= 4, transfer == Transfer::Encrypted);
    realm.limit_ticket_life("backup", Duration::from_secs(3600));
    assert!(cluster.log(Daemon::DataNode(0)).contains("is expired"), "no block token expired");
    assert_copied(&cluster, "/source", "/copy");
}

#[test]
#[ignore = "takes over a minute"]
fn a_run_outlives_its_ticket_and_block_tokens() {
    assert_outlives_its_credentials(Transfer::Sasl(Protection::Privacy));
}

#[test]
#[ignore = "takes over a minute"]
fn a_run_outlives_its_data_encryption_key() {
    assert_outlives_its_credentials(Transfer::Encrypted);
}

#[test]
#[ignore = "starts a cluster of its own"]
fn only_a_raw_copy_does_without_the_kms() {
    let cluster = with_small_blocks().kms().start();
    cluster.judge().create_key("key", [1; 16]);
    cluster.judge().create_zone("/zone", "key");
    write_sample(&cluster, "/zone");
    cluster.kill(Daemon::Kms);
    let decrypting = copy_within(&cluster, "/zone", "/clear").args(["--allow-decrypt"]).run();
    assert_eq!(decrypting.exits(4).stderr.matches("cannot reach the KMS").count(), 1);
    copy_within(&cluster, "/.reserved/raw/zone", "/.reserved/raw/copy").run().exits(0);

    let barred = "<property><name>hadoop.kms.blacklist.DECRYPT_EEK</name><value>backup</value></property>";
    fs::write(cluster.conf_dir().join("kms-acls.xml"), format!("<configuration>{barred}</configuration>")).unwrap();
    cluster.restart(Daemon::Kms);
    let as_barred = copy_within(&cluster, "/zone", "/clear").as_user("backup").args(["--allow-decrypt"]);
    as_barred.run().exits(1).says("ask for DECRYPT_EEK");
    assert!(!cluster.judge().exists("/clear/dir/small"));
    cluster.judge().describe("/zone").assert_same(&cluster.judge().describe("/copy"), Aspect::HDFS);
}
