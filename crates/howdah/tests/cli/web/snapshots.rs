//! Snapshot diffs over HTTP are those of RPC.

use std::ffi::OsStr;

use hadoop::{Config, Identity};
use store::Name;

use super::PLAIN;
use crate::spot::Spot;

#[tokio::test]
async fn a_snapshot_diff_is_the_same_by_every_protocol() {
    let tree = Spot::on(&PLAIN).with(&["d/gone", "d/é &+", "moved/a", "grown", "e/1", "e/2", "e/3"]);
    tree.judge.snapshot(&tree.path, "a");
    ["d/gone", "e/1", "e/2", "e/3"].iter().for_each(|name| tree.judge.delete(&tree.at(name)));
    tree.judge.rename(&tree.at("moved"), &tree.at("d/here"));
    tree.judge.rename(&tree.at("d/é &+"), &tree.at("up"));
    tree.judge.append(&tree.at("grown"), 10);
    let tree = tree.with(&["d/new"]);
    tree.judge.snapshot(&tree.path, "b");
    for later in [Some(Name::own("b")), None] {
        let mut answers = Vec::new();
        for url in [tree.url.clone(), PLAIN.web_url("webhdfs", &tree.path), PLAIN.gateway_url("httpfs", &tree.path)] {
            let place = store::resolve(OsStr::new(&url), &(Config::default(), Identity::simple("backup"))).unwrap();
            let (snapshots, earlier) = (place.store.snapshots().unwrap(), Name::own("a"));
            let differences = snapshots.differences(&place.path, Some(&earlier), later.as_ref()).await;
            if later.is_none() && url.starts_with("httpfs") {
                assert_eq!(differences.unwrap_err().kind, store::ErrorKind::Unsupported);
                continue;
            }
            let differences = differences.unwrap();
            answers.push(differences.iter().map(|it| format!("{it:?}")).collect::<std::collections::BTreeSet<_>>());
        }
        assert!(answers[0].len() > 8 && answers.iter().all(|answer| *answer == answers[0]), "{answers:#?}");
    }
}
