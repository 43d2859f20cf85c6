//! What an HttpFS gateway does otherwise than a NameNode.

use testkit::{Daemon, FileSpec, wait_until};

use super::meddler::{Meddler, unknown_operation};
use super::{PLAIN, at_gateway};
use crate::clusters::NEAR;
use crate::command::copy;
use crate::spot::{LOCK, Spot};

#[test]
fn nothing_but_the_gateway_is_reached() {
    let (source, target, meddler) = (at_gateway().with(&["d/file"]), at_gateway(), Meddler::new(|it| it.forward()));
    meddler.on("source", meddler.on("target", copy(&source, &target))).run().exits(0);
    assert!(meddler.requests("").iter().all(|port| *port == PLAIN.address(Daemon::Gateway).port()));
    target.assert_copy_of(&source);
}

#[test]
fn a_crash_while_a_file_is_replaced_keeps_the_old_version() {
    let (source, target) = (Spot::on(&NEAR).with(&["file", "b", "c"]), at_gateway());
    copy(&source, &target).run().exits(0);
    let (old, source) = (target.judge.read(&target.at("file")), source.with(&["file"]));
    let meddler = Meddler::new(|exchange| {
        let publishes = exchange.has("op=RENAME") && exchange.has("/tree/file/&");
        if publishes && exchange.strikes(usize::MAX) { Vec::new() } else { exchange.forward() }
    });
    let run = meddler.on("target", copy(&source, &target)).start();
    wait_until("the old version is aside", || meddler.strikes() > 0);
    run.kill();
    let aside = target.files().into_iter().find(|name| name.starts_with("file.howdah-aside-")).unwrap();
    assert_eq!(target.judge.read(&target.at(&aside)), old);

    copy(&source, &target).args(["--delete"]).run().exits(0);
    target.assert_copy_of(&source);
}

#[test]
fn a_claim_that_loses_the_race_for_the_lock_backs_out_of_the_winners() {
    let (source, target) = (Spot::on(&NEAR).with(&["file"]), at_gateway());
    let rival = target.join(LOCK).join("1/v1_0.elsewhere_1_4242_1_0");
    let winner = rival.clone();
    let meddler = Meddler::new(move |exchange| {
        if exchange.has("op=RENAME") && exchange.strikes(1) {
            winner.judge.mkdir(&winner.path);
        }
        exchange.forward()
    });
    let (run, mut its_clock) = (meddler.on("target", copy(&source, &target)).start(), 1..);
    wait_until("the run has seen a renewal", || {
        if rival.exists() {
            rival.judge.set_times(&rival.path, its_clock.next().unwrap(), -1);
        }
        run.has_ended()
    });
    run.wait().exits(3).says("process 4242");
    assert_eq!(target.join(LOCK).list().names(), ["1", "1/v1_0.elsewhere_1_4242_1_0"]);
}

/// Simulated: a gateway before Hadoop 3.4 lacks these operations.
#[test]
fn an_older_gateway_serves_as_source_and_target() {
    let (source, target) = (at_gateway(), at_gateway());
    source.write("blocks", FileSpec::new(10_000).block_size(4096));
    let open = source.judge.hold_open(&source.at("open"), FileSpec::new(3000));
    let meddler = Meddler::new(|exchange| {
        let lacks = ["GET_BLOCK_LOCATIONS", "=GETSTATUS", "LISTSTATUS_BATCH"].iter().any(|it| exchange.has(it));
        if lacks { unknown_operation() } else { exchange.forward() }
    });
    meddler.on("source", meddler.on("target", copy(&source, &target))).run().exits(0);
    target.assert_has_bytes_of(&source);
    open.close();
}
