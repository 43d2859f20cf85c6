//! A secure cluster behind a relay.

use testkit::{Aspect, Daemon};

use super::{SECURE, copy_within, write_sample};
use crate::relay::{CREDENTIAL, Relay, relay};

#[test]
fn kerberos_wire_encryption_and_the_kms_work_through_a_relay() {
    let (judge, kms) = (SECURE.judge(), SECURE.address(Daemon::Kms));
    judge.create_key("relayed", [7; _]);
    judge.create_zone("/relayed", "relayed");
    write_sample(&SECURE, "/relayed/data");
    let relay = Relay::start(relay("127.0.0.1").env([CREDENTIAL]));
    let run = |target| copy_within(&SECURE, "/relayed/data", target).args(relay.via("--via")).env([CREDENTIAL]);
    run("/relayed/copy").run().exits(0);
    judge.describe("/relayed/data").assert_same(&judge.describe("/relayed/copy"), Aspect::PORTABLE);
    relay.assert_carried(kms, 1);
}
