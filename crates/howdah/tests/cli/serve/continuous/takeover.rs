//! The edit log of a NameNode that is becoming active, asked far more often than a job asks.

use std::ffi::OsStr;
use std::time::Duration;

use hadoop::{Config, Identity};
use nix::unistd::{User, getuid};
use store::{ErrorKind, Place};
use testkit::{Daemon, FileSpec};

use crate::breakable::Breakable;
use crate::spot::Spot;

/// As the user who started the NameNode, and so is its superuser.
fn open(url: &str) -> Place {
    let user = User::from_uid(getuid()).unwrap().unwrap().name;
    store::resolve(OsStr::new(url), &(Config::default(), Identity::simple(&user))).unwrap()
}

#[test]
fn a_takeover_is_not_taken_for_a_return_to_an_earlier_state() {
    let stage = Breakable::take();
    let (cluster, runtime) = (stage.cluster, tokio::runtime::Runtime::new().unwrap());
    let (_entered, spot) = (runtime.enter(), Spot::on(cluster));
    let active = cluster.active_namenode().unwrap();
    let standby = [0, 1].map(Daemon::NameNode).into_iter().find(|it| *it != active).unwrap();
    let [old, new] = [active, standby].map(|it| open(&format!("hdfs://{}/", cluster.address(it))));
    let (old_log, log) = (old.store.edit_log().unwrap(), new.store.edit_log().unwrap());
    let start = runtime.block_on(old_log.end()).unwrap();
    spot.write("file", FileSpec::new(10));
    let cursor = runtime.block_on(old_log.read(&old.path, start)).unwrap().cursor;
    let failover = runtime.spawn_blocking(|| cluster.fail_over());
    let ask = async |question: u8| {
        loop {
            let is_last = failover.is_finished();
            let answer = match question {
                0 => log.end().await.map(|end| assert!(end.txid >= cursor.txid, "{end:?} is before {cursor:?}")),
                1 => log.read(&new.path, cursor).await.map(drop),
                _ => log.recognize(cursor).await,
            };
            match answer {
                _ if is_last => break answer.unwrap(),
                Err(error) => assert_ne!(error.kind, ErrorKind::Changed, "{error}"),
                Ok(()) => {}
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    runtime.block_on(async { tokio::join!(ask(0), ask(1), ask(2)) });
}
