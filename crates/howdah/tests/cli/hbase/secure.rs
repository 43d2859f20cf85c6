//! Kerberos, and rights that hide a part of a table.

use testkit::{Kerberos, Protection};

use super::round_trip::{comes_back_whole, with_everything};
use super::*;

fn works_with_kerberos(release: HBase, rpc: Protection) {
    let cluster = cluster(release, 1).kerberos(Kerberos { rpc, ..Kerberos::default() }).start();
    let (realm, anonymous) = (cluster.realm(), with_everything(&cluster));
    anonymous.export_until(1).run().exits(4).says("log in to Kerberos");
    let text = |path: PathBuf| path.display().to_string();
    let env = |cache: String| {
        let configuration = [("HBASE_CONF_DIR", text(cluster.conf_dir())), ("KRB5_CONFIG", text(realm.krb5_conf()))];
        configuration.into_iter().chain([("KRB5CCNAME", cache)]).collect()
    };
    comes_back_whole(&Case { env: env(realm.ticket_cache("backup")), ..anonymous.clone() });

    let case = Case { env: env(text(scratch().join("none"))), destination: text(scratch()), ..anonymous };
    case.export_until(1).run().exits(4).says("kinit");
    let as_alice = || case.export_until(3).args(["--keytab".into(), realm.keytab("alice")]);
    let says = |words: &str| testkit::wait_until(words, || as_alice().run().stderr.contains(words));
    as_alice().run().exits(1).says("AccessDeniedException");
    case.table.grant("alice", "CREATE", None);
    case.table.grant("alice", "READ", Some("f"));
    // HBase would show her the one family, and say nothing of the others.
    says("may not read all of the family gg");
    assert!(!Path::new(&case.archive()).exists());
    ["gg", "m"].into_iter().for_each(|family| case.table.grant("alice", "READ", Some(family)));
    testkit::wait_until("she may read all of it", || as_alice().run().code == Some(0));
    assert_eq!(case.ask("verify", &[]).report(0)["cells"], case.table.raw(ALWAYS).count);

    let plain = Case { env: env(realm.ticket_cache("backup")), ..Case::with([]) };
    plain.export_until(1).run().exits(4).says("does not authenticate");
}

#[test]
#[ignore = "it starts a cluster of its own"]
fn hbase_2_6_with_encrypted_calls() {
    works_with_kerberos(HBase::V2_6_1, Protection::Privacy);
}

#[test]
#[ignore = "it starts a cluster of its own"]
fn hbase_2_6_with_authentication_alone() {
    works_with_kerberos(HBase::V2_6_1, Protection::Authentication);
}

#[test]
#[ignore = "it starts a cluster of its own"]
fn hbase_2_1_with_signed_calls() {
    works_with_kerberos(HBase::V2_1_4, Protection::Integrity);
}

#[test]
#[ignore = "it starts a cluster of its own"]
fn labels_that_may_hide_cells_take_a_word_from_the_user() {
    let by_labels = "org.apache.hadoop.hbase.security.visibility.VisibilityController";
    let cluster = cluster(HBase::V2_6_1, 1).property("hbase.security.authorization", true);
    let cluster = cluster.property("hbase.coprocessor.master.classes", by_labels).start();
    let case = Case::on(&cluster, &[]);
    case.table.write(hourly(0..1));
    case.export_until(1).run().exits(3).says("--visible-only");
    assert_eq!(case.export_until(1).args(["--visible-only"]).report(0)["cells"], 1);
}
