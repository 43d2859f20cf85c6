//! Uploads in parts and the lock, when a run is stopped, killed or overtaken.

use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use testkit::Bucket;

use super::{LARGE, MINIO, Prefix, directory};
use crate::running::Running;

fn paused_in_an_upload(target: &Prefix) -> Running {
    let run = target.copy_from(directory(&[("large", LARGE)])).args(["--bandwidth", "8MiB"]);
    run.start().pause_when(|| target.uploads().contains(&target.key("large")))
}

#[test]
fn ctrl_c_leaves_no_upload_and_no_lock() {
    let target = Prefix::new(&*MINIO);
    let run = paused_in_an_upload(&target);
    run.signal(Signal::SIGINT);
    run.resume().exits(130);
    assert!(target.names().is_empty() && target.uploads().is_empty());
}

#[test]
fn the_next_run_aborts_the_uploads_of_a_killed_one_and_no_others() {
    let target = Prefix::new(&*MINIO);
    MINIO.begin_upload(&target.key("theirs"));
    paused_in_an_upload(&target).kill();
    assert!(!target.copy_from(directory(&[("small", 1)])).run().exits(0).stderr.contains("waiting"));
    assert_eq!((target.names(), target.uploads()), (vec!["small".into()], vec![target.key("theirs")]));
}

#[test]
fn what_someone_writes_during_an_upload_is_not_replaced() {
    for length in [2 << 20, LARGE] {
        let target = Prefix::new(&*MINIO);
        let run = target
            .copy_from(directory(&[("a", 1), ("file", length)]))
            .args(["--bandwidth", &format!("{}B", length / 2)]);
        let run = run.start().pause_when(|| target.names().contains(&"a".into()));
        MINIO.put(&target.key("file"), b"theirs");
        run.resume().exits(1).says("someone else changed it");
        assert_eq!((MINIO.get(&target.key("file")), target.uploads().len()), (b"theirs".into(), 0));
    }
}

/// The owner on another host is simulated, by a record with that host's name in place of the real one.
#[test]
#[ignore = "waits for a lock to expire"]
fn an_owner_that_stops_renewing_is_replaced_and_fenced() {
    let target = Prefix::new(&*MINIO);
    let paused = paused_in_an_upload(&target);
    let label = ("x-amz-meta-howdah", "1;size=0;mode=600;owner=v1_elsewhere_1_4242_1_0;group=;mtime=1");
    MINIO.put_with(&target.key(".howdah-run/1"), b"", &[label]);
    let began = Instant::now();
    target.copy_from(directory(&[("newer", 1)])).run().exits(0).says("process 4242 on elsewhere");
    assert!(began.elapsed() >= Duration::from_secs(60));
    paused.resume().exits(3).says("another run took the target over");
    assert_eq!((target.names(), target.uploads().len()), (vec!["newer".into()], 0));
}
