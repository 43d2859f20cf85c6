//! HTTP has no retry cache, and WebHDFS makes missing parents. Neither may lead to a false result.

use std::collections::HashSet;
use std::sync::Mutex;

use testkit::{FileSpec, Ha};

use super::meddler::Meddler;
use super::{at_gateway, at_namenode, over};
use crate::clusters::{NEAR, with_small_blocks};
use crate::command::{SLOW_FILE, assert_counts, copy};
use crate::spot::{LOCK, Spot};

#[test]
fn a_call_whose_reply_is_lost_is_not_taken_for_a_failure() {
    for target in [at_namenode(), at_gateway()] {
        let source = Spot::on(&NEAR).with(&["replaced", "deleted", "kept"]);
        copy(&source, &target).run().exits(0);
        source.judge.delete(&source.at("deleted"));
        let source = source.with(&["replaced", "new/file"]);
        source.write("parts", FileSpec::new((32 << 20) + 1).block_size(8 << 20));
        let answered = Mutex::new(HashSet::new());
        let meddler = Meddler::new(move |exchange| {
            let changes = ["op=RENAME", "op=DELETE", "op=CONCAT"].iter().any(|it| exchange.has(it));
            let is_lost =
                (changes || exchange.body.len() == 1) && answered.lock().unwrap().insert(exchange.line.clone());
            let reply = exchange.forward();
            if is_lost && exchange.strikes(usize::MAX) { Vec::new() } else { reply }
        });
        let report = meddler.on("target", copy(&source, &target).args(["--delete"])).report(0);
        assert_counts(&report, [("copied", 3), ("deleted", 1)]);
        assert!(meddler.strikes() > 6);
        assert_eq!(meddler.requests("op=CONCAT").len(), 2);
        target.assert_copy_of(&source);
    }
}

#[test]
fn a_run_whose_staging_is_taken_away_does_not_bring_it_back_and_publish() {
    for (target, operation) in [(at_namenode(), "op=MKDIRS"), (at_gateway(), "op=CREATE&overwrite")] {
        let (source, lock) = (Spot::on(&NEAR).with(&["d/file"]), target.join(LOCK).join("1"));
        let meddler = Meddler::new(move |exchange| {
            if exchange.has(operation) && exchange.has("/.howdah-run/1/") && exchange.strikes(1) {
                lock.judge.delete(&lock.path);
            }
            exchange.forward()
        });
        meddler.on("target", copy(&source, &target)).run().exits(3).says("lock is gone");
        assert!(!target.join("d").exists());
    }
}

#[test]
#[ignore = "starts a cluster of its own"]
fn a_copy_by_nameservice_outlasts_a_failover_and_reads_from_no_observer() {
    let cluster = with_small_blocks().ha(Ha { observers: 1, ..Ha::default() }).start();
    let spot = || over(Spot::on(&cluster), |path| cluster.web_url("webhdfs", path));
    let (source, target) = (spot().with(&["a", "d/b"]), spot());
    source.write("slow", FileSpec::new(2 * SLOW_FILE));
    let run = copy(&source, &target).env(cluster.client_env()).slowly().start().pause_when(|| target.is_staging());
    cluster.kill(cluster.active_namenode().unwrap());
    let active = cluster.fail_over();
    run.resume().exits(0);
    target.assert_copy_of(&source);

    let meddler = Meddler::new(|exchange| exchange.forward());
    meddler.on("source", copy(&source, Spot::local()).env(cluster.client_env())).run().exits(0);
    assert_eq!(
        HashSet::from_iter(meddler.requests("op=LISTSTATUS")),
        HashSet::from([cluster.web_address(active).port()])
    );
}
