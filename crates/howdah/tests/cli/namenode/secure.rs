//! With Kerberos.

use testkit::{Cluster, Ha, Hadoop, Kerberos};

use super::{FIRST, Guarded};
use crate::clouds::MINIO;
use crate::repositories::Repo;
use crate::settings::overridden;

#[test]
#[ignore = "starts a cluster of its own"]
fn a_secure_namenode_is_backed_up_to_a_bucket_only_with_a_key() {
    let builder = Guarded::bare().kerberos(Kerberos::default()).property("dfs.cluster.administrators", "backup");
    let site = Guarded { repo: Repo::in_bucket(&*MINIO), ..Guarded::new(builder) };
    site.cluster.judge().mkdir("/secret");
    site.cluster.token_file("alice", testkit::TokenFormat::Writable);
    site.backup().run().exits(3).says("must be encrypted");
    let site = Guarded { repo: site.repo.encrypted(), ..site };
    site.repo.backup(&site.url, &[]).run().exits(4).says("demands Kerberos");
    site.backup().report(0);
    assert_eq!(site.drill().report(0)["loaded_files"], 2);
    site.lose_and_restore(&[]);
    site.cluster.restart(FIRST);
    assert!(site.cluster.judge().exists("/secret"));
}

#[test]
#[ignore = "starts clusters of its own"]
fn secure_journalnodes_give_their_edits_to_a_namenodes_principal() {
    [Hadoop::V3_4_2, Hadoop::V2_7_3].into_iter().for_each(with_journalnodes);
}

fn with_journalnodes(hadoop: Hadoop) {
    let site =
        Guarded::new(Cluster::builder().hadoop(hadoop).datanodes(0).ha(Ha::default()).kerberos(Kerberos::default()));
    let site = Guarded { url: site.cluster.url("").replace("hdfs:", "namenode:"), ..site };
    site.cluster.judge().mkdir("/secret");
    // Hadoop 2's web servers have a key for that name alone.
    let conf = overridden(&site.cluster.conf_dir(), &[]);
    let settings = std::fs::read_to_string(conf.path().join("hdfs-site.xml")).unwrap();
    conf.write("hdfs-site.xml", settings.replace(">127.0.0.1:", ">localhost:"));
    let backup = || site.backup().env([("HADOOP_CONF_DIR", conf.path())]);
    assert_ne!(backup().run().code, Some(0));
    let (realm, keytab) = (site.cluster.realm(), site.cluster.realm().service_keytab());
    let login = ["--keytab", keytab.to_str().unwrap(), "--principal", &realm.principal("hdfs/localhost")];
    backup().args(login).report(0);
    assert_eq!(site.drill().report(0)["loaded_files"], 2);
}

#[test]
#[ignore = "starts a cluster of its own"]
fn a_secure_hadoop_1_serves_a_namenodes_principal_and_its_keys_are_read() {
    let site = Guarded::new(Guarded::bare().hadoop(Hadoop::V1_2_1).kerberos(Kerberos::default()));
    let site = Guarded { url: site.url.replace("127.0.0.1", "localhost"), ..site };
    let (realm, keytab) = (site.cluster.realm(), site.cluster.realm().service_keytab());
    let login = ["--keytab", keytab.to_str().unwrap(), "--principal", &realm.principal("hdfs/localhost")];
    site.backup().run().exits(1).says("403");
    site.backup().args(login).report(0);
    let restored = site.restore_aside(&[]).report(0);
    assert!(restored["steps"].to_string().contains("cTime"), "{restored}");
    assert_eq!(site.drill().report(0)["loaded_files"], 1);
}
