//! Hadoop 1, and the releases of Hadoop 2 whose edits have no lengths.

use std::sync::Arc;

use testkit::{Cluster, Daemon, Hadoop, OldClient};

use super::{FIRST, Guarded, before};
use crate::repositories::Repo;
use crate::web::meddler::Meddler;

/// Without the times of directories, which an old NameNode does not get back from its own edits.
fn contents(client: &OldClient) -> String {
    let mut entries = client.describe("/data");
    entries.values_mut().filter(|entry| entry.bytes.is_none()).for_each(|directory| directory.modified = 0);
    format!("{entries:?}")
}

/// `hadoop secondarynamenode -checkpoint force`. One that looks for the NameNode's image in the wrong place fails.
fn checkpoint(cluster: &Cluster, can_end: bool) {
    let own = format!("127.0.0.1:{}", std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port());
    let web = cluster.web_address(if can_end { FIRST } else { Daemon::DataNode(0) }).to_string();
    cluster.reconfigure(&[("dfs.secondary.http.address", &own), ("dfs.http.address", &web)]);
    let mut secondary = cluster.java("org.apache.hadoop.hdfs.server.namenode.SecondaryNameNode");
    let output = secondary.args(["-checkpoint", "force"]).output().unwrap();
    cluster.reconfigure(&[]);
    assert_eq!(output.status.success(), can_end, "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn hadoop_1_is_restored_after_a_loss_and_says_when_its_backup_stands_still() {
    let site = Guarded::new(Cluster::builder().hadoop(Hadoop::V1_2_1));
    let (cluster, client) = (&site.cluster, site.cluster.old_client());
    site.backup().report(0);
    client.write("/data/doomed/é", &[7; 3000], 1024);
    client.set_attributes("/data/doomed/é", Some(("alice", "staff")), 0o640, 1_000_000);
    assert_eq!(site.backup().report(0)["new_image"], false);

    checkpoint(cluster, false);
    client.write("/data/unseen", b"in edits.new", 1024);
    site.backup().run().exits(1).says("has stopped advancing");
    checkpoint(cluster, true);
    assert_eq!(site.backup().report(0)["new_image"], true);
    let whole = contents(&client);

    // The blocks outlast the delete only if their DataNode does not hear of it.
    cluster.kill(Daemon::DataNode(0));
    client.delete("/data/doomed");
    site.backup().report(0);
    site.restore_aside(&["--txid", "3"]).run().exits(2).says("whole point");
    let [delete] = &site.removals("/data/doomed/é")[..] else { panic!("one delete") };
    site.restore_aside(&["--point", "4"]).run().exits(3).says("deletes: 1");
    assert!(site.lose_and_restore(&before(delete))["steps"].to_string().contains("dfs.safemode.threshold.pct"));
    cluster.heal();
    assert_eq!(contents(&cluster.old_client()), whole);
    site.backup().report(0);
    assert_eq!(site.drill().report(0)["loaded_files"], cluster.old_client().describe("/").len());
    site.repo.ask("verify", &["--all"]).report(0);
}

#[test]
#[ignore = "starts a cluster of its own"]
fn hadoop_1s_image_and_edits_are_not_mixed_across_a_checkpoint_and_an_upgrade_keeps_its_time() {
    let site = Arc::new(Guarded::new(Cluster::builder().hadoop(Hadoop::V1_2_1)));
    let (client, own) = (site.cluster.old_client(), site.clone());
    client.write("/data/before", b"one", 1024);
    let meddler = Meddler::before(site.cluster.web_address(FIRST).port(), move |exchange| {
        if exchange.has("getedit") && exchange.strikes(1) {
            checkpoint(&own.cluster, true);
            client.write("/data/after", b"two", 1024);
        }
        exchange.forward()
    });
    site.repo.backup(format!("namenode://{}", meddler.address()), &[]).report(0);
    let whole = contents(&site.cluster.old_client());
    site.lose_and_restore(&[]);
    // As an upgrade leaves it, after which DataNodes refuse a lower one.
    let version = site.cluster.data_dir(FIRST).join("current/VERSION");
    std::fs::write(&version, std::fs::read_to_string(&version).unwrap().replace("cTime=0", "cTime=1234")).unwrap();
    site.cluster.kill(Daemon::DataNode(0));
    site.cluster.heal();
    assert_eq!((contents(&site.cluster.old_client()), meddler.strikes()), (whole, 1));

    let (other, to) = (Repo::local(), crate::repositories::fresh());
    other.backup(&site.url, &[]).report(0);
    other.ask("restore", &["--to", to.to_str().unwrap()]).report(0);
    assert!(std::fs::read_to_string(to.join("current/VERSION")).unwrap().contains("cTime=1234\n"));
}

#[test]
#[ignore = "starts clusters of its own"]
fn the_first_releases_of_hadoop_2_are_restored_to_just_before_a_delete() {
    for hadoop in [Hadoop::V2_2_0, Hadoop::V2_0_6, Hadoop::V2_0_2] {
        let site = Guarded::new(Cluster::builder().hadoop(hadoop));
        let (cluster, client) = (&site.cluster, site.cluster.old_client());
        client.write("/data/doomed/file", b"bytes", 1 << 20);
        site.backup().report(0);
        client.mkdir("/data/late");
        let whole = contents(&client);
        cluster.kill(Daemon::DataNode(0));
        client.delete("/data/doomed");
        assert_eq!(site.backup().report(0)["new_image"], false);
        site.lose_and_restore(&before(&site.removals("/data/doomed/file")[0]));
        cluster.heal();
        assert_eq!(contents(&cluster.old_client()), whole, "{hadoop:?}");
        cluster.old_client().write("/data/new", b"more", 1 << 20);
    }
}
