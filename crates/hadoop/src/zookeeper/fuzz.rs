//! Fuzzes all that a server says on one connection.

use std::time::Duration;

use super::{GET_DATA, Grant, Link, MULTI, NO_NODE, Record, Stat, first_failure, take_bytes};
use crate::fuzz::{Target, block_on};

/// An input is the reply to a greeting, to a read, and to several changes.
pub const ZOOKEEPER: Target = Target { name: "zookeeper", seeds, read };

fn seeds() -> Vec<Vec<u8>> {
    let record = Record::default;
    let reply = |id| record().int(id).long(7).int(0);
    let failure = |code| record().int(-1).flag(false).int(code).int(code);
    let frames = [
        record().int(0).int(10_000).long(5).bytes([1; 16]),
        reply(1).bytes("data").then(&Record(vec![0; 68])),
        reply(2).then(&failure(0)).then(&failure(NO_NODE)),
    ];
    vec![frames.into_iter().fold(record(), |all, frame| all.bytes(frame.0)).0]
}

fn read(input: &[u8]) -> Option<()> {
    block_on(async {
        let (mut link, nothing) = (Link::new(tokio::io::join(input, tokio::io::sink())), Record::default());
        link.greet(&Grant::new(Duration::from_secs(1)), 0).await.ok()??;
        let mut node = link.call(1, GET_DATA, &nothing).await.ok()?.body;
        take_bytes(&mut node).and_then(|_| Stat::parse(node)).ok()?;
        first_failure(link.call(2, MULTI, &nothing).await.ok()?.body).ok().map(drop)
    })
}
