//! Kerberos and encryption zones.

use testkit::{Cluster, Daemon, Kerberos};

use super::{Jobs, KEEP, job};
use crate::spot::Spot;

#[test]
#[ignore = "it starts a secure cluster of its own"]
fn logins_and_keys_are_tried() {
    let cluster = Cluster::builder().kerberos(Kerberos::default()).kms().start();
    let (judge, source, target) = (cluster.judge(), Spot::on(&cluster), Spot::on(&cluster));
    for (key, zone) in [("sales", source.join("zone")), ("vault", target.parent())] {
        judge.create_key(key, [key.len() as u8; 16]);
        judge.mkdir(&zone.path);
        judge.create_zone(&zone.path, key);
    }
    let source = source.with(&["a", "zone/b"]);
    let jobs = |target: &str, more| Jobs::one(&source.url, target, more).env(cluster.client_env());

    let checked = jobs(&target.url, KEEP).passes();
    assert!(checked.finds("note", "login", "ticket that expires in 2").contains("keytab"));
    checked.finds("ok", "zones", "sales, vault");
    assert_eq!(checked.uncovered("kms_keys"), ["sales", "vault"].map(|key| format!("{key} of {}", cluster.url(""))));
    jobs(&Spot::on(&cluster).url, "").fails("zones", "in the clear");
    jobs(&Spot::local().url, "").fails("zones", "key_file");
    assert_eq!(jobs(&Spot::local().url, "exclude = [\"zone\"]").passes().uncovered("kms_keys"), [""; 0]);
    let raw = |spot: &Spot| cluster.url(&format!("/.reserved/raw{}", spot.path));
    Jobs::one(&raw(&source), &raw(&Spot::on(&cluster)), "").env(cluster.client_env()).passes();

    let with_keytab = |keytab: std::path::PathBuf| {
        let settings = format!("[cluster.\"{}\"]\nkeytab = {keytab:?}\n", cluster.url("").replace("hdfs://", ""));
        Jobs::of(&(settings + &job("a", &source.url, &target.url, KEEP))).env(cluster.client_env())
    };
    with_keytab(cluster.realm().keytab("backup")).passes().finds("ok", "login", "with a keytab");
    with_keytab("/no/such/keytab".into()).check(4).finds("failed", "login", "keytab");
    jobs(&target.url, "").env([("KRB5CCNAME", "/no/such/cache")]).check(4).finds("failed", "login", "kinit");
    Jobs::one(&source.url, &target.url, "").check(4).finds("failed", "namenode", "demands Kerberos");

    cluster.kill(Daemon::Kms);
    jobs(&target.url, "").check(4).finds("failed", "zones", "cannot reach the KMS");
}
