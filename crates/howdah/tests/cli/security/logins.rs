//! Each way of logging in copies as the right user.

use std::fs;

use testkit::{Aspect, FileSpec, Sandbox, TokenFormat};

use super::{SECURE, conf_with, copy_between, copy_within, write_sample};
use crate::clusters::NEAR;
use crate::command::{Howdah, copy};

/// Copies a tree that only the superuser could give its owner, so the copy belongs to whoever logged in.
fn owner_of_copy(name: &str, log_in: impl FnOnce(Howdah) -> Howdah) -> String {
    let (judge, source, target) = (SECURE.judge(), format!("/{name}/source"), format!("/{name}/copy"));
    write_sample(&SECURE, &source);
    judge.set_mode(&format!("/{name}"), 0o777);
    log_in(copy_within(&SECURE, &source, &target).env([("KRB5CCNAME", "FILE:/nowhere")])).run().exits(0);
    let copied = judge.describe(&target);
    judge.describe(&source).assert_same(&copied, &[Aspect::Content]);
    copied["dir/blocks"].owner.clone()
}

#[test]
fn a_ticket_cache_logs_in() {
    let tickets = SECURE.realm().ticket_cache("alice");
    assert_eq!(owner_of_copy("cache-in-env", |it| it.env([("KRB5CCNAME", &tickets)]).as_user("bob")), "alice");
    assert_eq!(owner_of_copy("cache-as-option", |it| it.option("--ticket-cache", &tickets)), "alice");
}

#[test]
fn each_side_has_its_own_principal() {
    let realm = SECURE.realm();
    let log_in = |howdah: Howdah| {
        let howdah = howdah.option("--source-ticket-cache", realm.ticket_cache("alice"));
        howdah.option("--target-keytab", realm.keytab("bob")).option("--target-principal", realm.principal("bob"))
    };
    assert_eq!(owner_of_copy("two-principals", log_in), "bob");
}

#[test]
fn a_proxy_user_owns_the_copy_if_the_cluster_allows_it() {
    let as_proxy_for = |user| {
        move |it: Howdah| it.option("--keytab", SECURE.realm().keytab("oozie")).env([("HADOOP_PROXY_USER", user)])
    };
    assert_eq!(owner_of_copy("proxy", as_proxy_for("alice")), "alice");
    as_proxy_for("carol")(copy_within(&SECURE, "/proxy/source", "/proxy/other")).run().exits(4).says("impersonate");
}

#[test]
fn delegation_tokens_serve_for_hdfs_and_the_kms_and_reach_no_log() {
    let judge = SECURE.judge();
    judge.create_key("tokens", [1; 16]);
    for format in [TokenFormat::Writable, TokenFormat::Protobuf] {
        let (name, file) = (format!("tokens-{format:?}"), SECURE.token_file("alice", format));
        judge.create_zone(&format!("/{name}"), "tokens");
        assert_eq!(owner_of_copy(&name, |it| it.env([("HADOOP_TOKEN_FILE_LOCATION", &file)])), "alice");

        let again = copy_within(&SECURE, &format!("/{name}/source"), &format!("/{name}/again")).args(["-vv"]);
        let log = again.env([("HADOOP_TOKEN_FILE_LOCATION", &file)]).run().exits(0).stderr.clone();
        // A password has 20 bytes or more, so in base64 or hexadecimal it would be a longer word than any other.
        let longest_word = log.split(|it: char| !it.is_ascii_alphanumeric()).map(str::len).max();
        assert!(log.contains("dir/blocks") && longest_word < Some(24), "{log}");
    }
}

#[test]
fn a_file_that_is_being_written_is_measured_with_its_block_token() {
    let judge = SECURE.judge();
    let open = judge.hold_open("/secure-open/log", FileSpec::new(3000));
    open.add(500);
    copy_within(&SECURE, "/secure-open", "/secure-open-copy").run().exits(0);
    assert_eq!(judge.read("/secure-open-copy/log"), judge.read("/secure-open/log"));
    open.close();
}

#[test]
fn one_side_may_be_secure_and_the_other_not() {
    write_sample(&SECURE, "/mixed");
    let original = SECURE.judge().describe("/mixed");
    copy_between(&SECURE, "/mixed", &NEAR, "/mixed").run().exits(0);
    original.assert_same(&NEAR.judge().describe("/mixed"), Aspect::HDFS);

    let back = copy(NEAR.url("/mixed"), SECURE.url("/mixed-back")).env(SECURE.client_env());
    back.option("--source-conf", NEAR.conf_dir()).run().exits(0);
    original.assert_same(&SECURE.judge().describe("/mixed-back"), Aspect::HDFS);
}

#[test]
fn a_secure_configuration_reaches_an_insecure_cluster_only_if_it_says_so() {
    write_sample(&SECURE, "/fallback");
    let both_as_secure = || copy(SECURE.url("/fallback"), NEAR.url("/fallback")).env(SECURE.client_env());
    both_as_secure().run().exits(4).says("does not authenticate");
    assert!(!NEAR.judge().exists("/fallback"));

    let sandbox = Sandbox::create();
    let lenient = conf_with(&SECURE, &sandbox, "ipc.client.fallback-to-simple-auth-allowed", "true");
    both_as_secure().option("--conf", &lenient).run().exits(0);
    SECURE.judge().describe("/fallback").assert_same(&NEAR.judge().describe("/fallback"), &[Aspect::Content]);

    // Not for a cluster that the configuration is about.
    let site = fs::read_to_string(lenient.join("core-site.xml")).unwrap();
    let misleading = sandbox.write("misleading/core-site.xml", site.replace(&SECURE.url(""), &NEAR.url("")));
    both_as_secure().option("--conf", misleading.parent().unwrap()).run().exits(4).says("does not authenticate");
}
