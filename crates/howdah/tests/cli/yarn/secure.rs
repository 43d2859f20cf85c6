//! Kerberos. The containers have delegation tokens and no ticket.

use testkit::{Aspect, Ha, Kerberos, Protection};

use super::commands::mixed_tree;
use super::losses::*;
use super::*;

fn secured(kerberos: Kerberos) -> Builder {
    with_small_blocks().kerberos(kerberos).kms()
}

#[test]
#[ignore = "starts clusters of its own"]
fn tokens_for_both_clusters_and_their_key_servers_travel_and_outlast_each_loss() {
    let near = with_short_expiry(secured(Kerberos { rpc: Protection::Privacy, ..Kerberos::default() }).yarn()).start();
    let same_realm = Kerberos { rpc: Protection::Privacy, realm: Some(near.realm().clone()), ..Kerberos::default() };
    let far = secured(same_realm).ha(Ha { nameservice: Some("far".into()), ..Ha::default() }).start();
    let zones = [(&near, [1; 16]), (&far, [2; 16])].map(|(cluster, material)| {
        let zone = Spot::on(cluster);
        cluster.judge().create_key("key", material);
        cluster.judge().create_zone(&zone.path, "key");
        zone.join("tree")
    });
    let [source, target] = zones;
    let (source, bytes) = mixed_tree(source);
    let ended = on_yarn(&near, copy(&source, &target), 2).args(["--target-conf".into(), far.conf_dir()]).run();
    assert_eq!(ended.exits(0).moved().iter().sum::<u64>(), bytes);
    assert!(!ended.stderr.contains("cannot renew"), "{}", ended.stderr);
    source.describe().assert_same(&target.describe(), Aspect::PORTABLE);
    let renewals = near.log(Daemon::ResourceManager(0));
    let renewed = |service: &str| {
        renewals.lines().any(|line| line.contains("Renewed delegation-token") && line.contains(service))
    };
    assert!(
        renewed("ha-hdfs:far")
            && [&near, &far].iter().all(|it| renewed(&format!(":{}", it.address(Daemon::Kms).port())))
    );

    let (small, back) = (Spot::on(&far).with(&["a"]), Spot::on(&near));
    on_yarn(&near, copy(&small, &back), 1).args(["--source-conf".into(), far.conf_dir()]).run().exits(0);
    back.assert_copy_of(&small);

    a_killed_worker_is_replaced(&near, &Spot::on(&near));
    a_new_master_copies_only_the_rest(&near, &Spot::on(&near));
    a_lost_node_is_done_without(&near, &Spot::on(&near));
}

#[test]
#[ignore = "starts a cluster of its own, and waits for tokens to expire"]
fn with_a_keytab_a_run_outlasts_its_tokens() {
    let lives = [("max-lifetime", 24_000), ("renew-interval", 24_000)];
    let short =
        |cluster: Builder, (key, millis)| cluster.property(&format!("dfs.namenode.delegation.token.{key}"), millis);
    let cluster = lives.into_iter().fold(quick(secured(Kerberos::default()).yarn()), short);
    let cluster = cluster.property("ipc.client.connection.maxidletime", 500).start();
    let (source, target) = (slow_tree(&cluster, 100), Spot::on(&cluster));
    let command = on_yarn(&cluster, copy(&source, &target), 2).args(["--worker-bandwidth", "1MiB"]);
    let application = Application::start(command.args(["--keytab".into(), cluster.realm().keytab("backup")]));
    // A connection outlives the token that opened it, but a new worker needs a new one.
    application.wait_until("the first tokens had expired", || published(&target) > 60);
    application.workers().iter().for_each(|worker| worker.signal(Signal::SIGKILL));
    application.wait().exits(0).says("is lost").assert_nothing_is_left(&cluster);
    target.assert_copy_of(&source);
}

#[test]
#[ignore = "starts clusters of its own"]
fn a_cluster_whose_tokens_cannot_be_renewed_is_still_copied_to() {
    let (near, far) = (quick(secured(Kerberos::default()).yarn()).start(), secured(Kerberos::default()).start());
    let (source, target) = (Spot::on(&near).with(&["a", "d/b"]), Spot::on(&far));
    let command =
        on_yarn(&near, copy(&source, &target), 1).env([("KRB5_CONFIG", near.realm().krb5_conf_with(far.realm()))]);
    let options = ["--target-conf".into(), far.conf_dir(), "--target-keytab".into(), far.realm().keytab("backup")];
    command.args(options).run().exits(0).says("cannot renew the other cluster's tokens");
    target.assert_copy_of(&source);
    assert_eq!(near.judge().list(STAGING).names(), [USER]);
}
