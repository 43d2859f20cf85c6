//! An HA pair and its JournalNodes.

use std::fs;
use std::time::Instant;

use testkit::{Aspect, Cluster, Daemon, FileSpec, Ha, Hadoop, wait_until};

use super::following::{catch_up, serve};
use super::{FIRST, GUARDS, Guarded, before};

const SECOND: Daemon = Daemon::NameNode(1);
const JOURNALNODES: [Daemon; 3] = [Daemon::JournalNode(0), Daemon::JournalNode(1), Daemon::JournalNode(2)];

#[test]
#[ignore = "starts a cluster of its own"]
fn hadoop_3_is_backed_up_across_failovers_and_restored() {
    story(Hadoop::V3_4_2);
}

#[test]
#[ignore = "starts a cluster of its own"]
fn hadoop_2_is_backed_up_across_failovers_and_restored() {
    story(Hadoop::V2_7_3);
}

fn story(hadoop: Hadoop) {
    let builder = Cluster::builder().hadoop(hadoop).ha(Ha { journalnodes: 3, ..Ha::default() });
    let site = Guarded::new(builder.property(GUARDS[1].0, GUARDS[1].1));
    let by_address = site.url.clone();
    let site = &Guarded { url: site.cluster.url("").replace("hdfs:", "namenode:"), ..site };
    let (cluster, judge) = (&site.cluster, site.cluster.judge());
    let write = |name: &str| judge.write_tree(name, 4, 2, FileSpec::new(500));
    write("/first");
    let promised = || JOURNALNODES.map(|node| cluster.bean(node, "Journal-*")["LastPromisedEpoch"].clone());
    let epochs = promised();
    site.backup().report(0);
    let images = [FIRST, SECOND].map(|node| cluster.bean(node, "NameNodeActivity")["GetImageNumOps"].as_u64());
    assert_eq!((images, promised()), ([Some(0), Some(1)], epochs));

    // Each JournalNode that is asked lacks something, and so does each NameNode.
    cluster.kill(JOURNALNODES[0]);
    write("/second");
    cluster.fail_over();
    cluster.restart(JOURNALNODES[0]);
    write("/third");
    cluster.kill(SECOND);
    cluster.fail_over();
    wait_until("the JournalNode that was down takes edits again", || {
        judge.dfsadmin(&["-rollEdits"]).assert_success();
        let [first, _, third] = JOURNALNODES.map(|node| cluster.bean(node, "Journal-*")["LastWrittenTxId"].clone());
        first == third
    });
    cluster.pause(JOURNALNODES[1]);
    write("/doomed");
    site.backup().run().exits(0).says("slow to answer").says("cannot reach");
    cluster.resume(JOURNALNODES[1]);
    cluster.restart(SECOND);
    let elsewhere = crate::repositories::Repo::local();
    assert_eq!(elsewhere.backup(&by_address, &[]).report(0)["complete"], true);

    let client = crate::settings::overridden(&cluster.conf_dir(), &[]);
    let hdfs_site = fs::read_to_string(client.path().join("hdfs-site.xml")).unwrap();
    client.write("hdfs-site.xml", hdfs_site.replace("dfs.namenode.shared.edits.dir", "unknown"));
    site.backup().env([("HADOOP_CONF_DIR", client.path())]).report(0);

    let served = serve(site, "");
    catch_up(&served);
    cluster.fail_over();
    write("/followed");
    let whole = judge.describe("/");
    judge.shell(&["-rm", "-r", "-skipTrash", "/doomed"]).assert_success();
    let (left, began) = (judge.describe("/"), Instant::now());
    catch_up(&served);
    println!("the last edit was stored within {:?}", began.elapsed());
    served.kill();
    assert_eq!(site.timelines(), [1, 1, 1]);

    restore(site, &[]);
    judge.describe("/").assert_same(&left, Aspect::HDFS);
    restore(site, &before(&site.removals("/doomed")[0]));
    judge.describe("/").assert_same(&whole, Aspect::HDFS);
    assert!(site.backup().report(0)["alert"].is_string());
    assert_eq!(site.drill().report(0)["loaded_files"], whole.len());
}

/// By the steps that it prints.
fn restore(site: &Guarded, options: &[&str]) {
    let cluster = &site.cluster;
    cluster.kill(SECOND);
    fs::remove_dir_all(cluster.data_dir(SECOND)).unwrap();
    let steps = site.lose_and_restore(options)["steps"].to_string();
    assert!(steps.contains("-initializeSharedEdits -force") && steps.contains("-bootstrapStandby"), "{steps}");
    cluster.reconfigure(&GUARDS);
    cluster.namenode_command(FIRST, &["-initializeSharedEdits", "-force"]);
    cluster.start_namenode(FIRST);
    cluster.namenode_command(SECOND, &["-bootstrapStandby"]);
    cluster.start_namenode(SECOND);
    cluster.fail_over();
    cluster.judge().dfsadmin(&["-safemode", "leave"]).assert_success();
}
