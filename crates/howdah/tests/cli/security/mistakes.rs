//! Each usual mistake is named at once, with the next step.

use std::fs;
use std::time::{Duration, Instant};

use testkit::{Sandbox, TokenFormat};

use super::{SECURE, conf_with, copy_within, write_sample};
use crate::command::{Howdah, copy};

/// Far less than the minutes for which a cluster that is down is waited for.
const AT_ONCE: Duration = Duration::from_secs(20);

#[track_caller]
fn assert_named(howdah: Howdah, mistake: &str, next_step: &str) {
    let began = Instant::now();
    let ended = howdah.run();
    assert_eq!(ended.exits(4).says(mistake).says(next_step).stderr.lines().count(), 1, "{}", ended.stderr);
    assert!(began.elapsed() < AT_ONCE);
}

fn any_copy() -> Howdah {
    copy_within(&SECURE, "/never-read", "/never-written")
}

#[test]
fn no_ticket() {
    assert_named(any_copy().env([("KRB5CCNAME", "FILE:/nowhere")]), "no Kerberos ticket", "run kinit");
}

#[test]
fn an_expired_ticket() {
    SECURE.realm().limit_ticket_life("brief", Duration::from_secs(1));
    let tickets = SECURE.realm().ticket_cache("brief");
    std::thread::sleep(Duration::from_secs(2));
    assert_named(any_copy().option("--ticket-cache", tickets), "ticket has expired", "run kinit");
}

#[test]
fn a_principal_that_the_keytab_or_cache_does_not_have() {
    let (realm, as_bob) = (SECURE.realm(), || any_copy().option("--principal", "bob"));
    assert_named(as_bob().option("--keytab", realm.keytab("alice")), "principal is wrong", "klist -k");
    assert_named(as_bob().option("--ticket-cache", realm.ticket_cache("alice")), "principal is wrong", "klist");
}

#[test]
fn a_server_with_another_principal_than_the_configured_one() {
    let (sandbox, key) = (Sandbox::create(), "dfs.namenode.kerberos.principal");
    let conf = conf_with(&SECURE, &sandbox, key, &SECURE.realm().principal("nn/_HOST"));
    assert_named(any_copy().option("--conf", conf), "its Kerberos principal is hdfs/", key);
}

/// Simulated: a cache file records how far this host's clock is from the KDC's, and the library adds that to it.
#[test]
fn clock_skew() {
    let tickets = SECURE.realm().ticket_cache("alice");
    let file = tickets.trim_start_matches("FILE:");
    let mut cache = fs::read(file).unwrap();
    assert_eq!(cache[..8], [5, 4, 0, 12, 0, 1, 0, 8], "the header has the offset first");
    cache[8..12].copy_from_slice(&1200_u32.to_be_bytes());
    fs::write(file, cache).unwrap();
    assert_named(any_copy().option("--ticket-cache", tickets), "clock skew", "NTP");
}

#[test]
fn a_protection_mismatch() {
    let sandbox = Sandbox::create();
    write_sample(&SECURE, "/mismatch");
    for key in ["hadoop.rpc.protection", "dfs.data.transfer.protection"] {
        let conf = conf_with(&SECURE, &sandbox, key, "integrity");
        let to_disk = copy(SECURE.url("/mismatch/dir/blocks"), sandbox.path().join("copy")).env(SECURE.client_env());
        assert_named(to_disk.option("--conf", conf), "protection mismatch: it offers privacy", key);
    }
}

#[test]
fn no_gssapi_library() {
    let without = any_copy().env([("HOWDAH_GSSAPI_LIBRARY", "/nowhere/libgssapi_krb5.so.2")]);
    assert_named(without, "needs a GSSAPI library", "install libgssapi-krb5-2");
}

#[test]
fn a_configuration_without_kerberos_for_a_secure_cluster() {
    assert_named(copy(SECURE.url("/a"), SECURE.url("/b")), "demands Kerberos", "HADOOP_CONF_DIR");
}

#[test]
fn a_token_that_the_cluster_does_not_know() {
    let sandbox = Sandbox::create();
    let mut tokens = fs::read(SECURE.token_file("carol", TokenFormat::Writable)).unwrap();
    let owners: Vec<_> = (0..tokens.len()).filter(|&at| tokens[at..].starts_with(b"carol")).collect();
    owners.into_iter().for_each(|at| tokens[at] = b'k');
    let unknown = any_copy().env([("HADOOP_TOKEN_FILE_LOCATION", sandbox.write("tokens", tokens))]);
    assert_named(unknown, "the token has expired, was cancelled", "get a new one");
}
