//! Moments that a real cluster cannot be made to stop at. A snapshot is simulated by hard links on the local disk.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use copy::{CancellationToken, Filter, Tenure};
use tempfile::TempDir;

use super::super::{Books, Journal};
use super::*;
use crate::mirror::Mirror;
use crate::names::Snapshot;
use crate::snapshotted::Snapshotted;

/// The point has the mirror's file `held`, and lacks `theirs`.
async fn warden() -> (RunWarden, TempDir) {
    let (top, point) = (tempfile::tempdir().unwrap(), Snapshot::new(1, 1));
    let (at, snapshot) = (|name: &str| top.path().join(name), format!("mirror/.snapshot/{point}"));
    ["source", "mirror/.howdah/following", &snapshot].iter().for_each(|name| fs::create_dir_all(at(name)).unwrap());
    ["source/held", "mirror/held", "mirror/theirs"].iter().for_each(|name| fs::write(at(name), name).unwrap());
    fs::hard_link(at("mirror/held"), at(&snapshot).join("held")).unwrap();
    let [source, live] = ["source", "mirror"].map(|name| store::on_this_host(at(name).as_os_str()).unwrap());
    let mirror = Mirror::new(Snapshotted::at_root(live.clone()));
    let books = Books {
        tenure: Arc::new(Tenure::take(&mirror.records(), &CancellationToken::new()).await.unwrap()),
        filter: Filter::default(),
        journal: Arc::new(Journal::load(&live, 1).await.unwrap()),
        reference: Mutex::new(point),
        mirror,
    };
    let (point, (claimed, deleted, gives_away)) = (books.mirror.at(point), Default::default());
    let shared = Arc::new(Shared { source, books, point, last_inode: u64::MAX, claimed, deleted, gives_away });
    let (written, put_off, opened) = Default::default();
    (RunWarden { shared, written, put_off, opened }, top)
}

fn path(text: &str) -> Path {
    Path::parse(text.as_bytes()).unwrap()
}

async fn described(tree: &Place, name: &str) -> Described {
    Described::stat(&tree.join(&path(name))).await.unwrap()
}

#[tokio::test]
async fn a_copy_replaces_nothing_once_the_file_that_it_was_to_replace_is_gone() {
    let (warden, top) = warden().await;
    let new = described(&warden.shared.source, "held").await.entry;
    let may_replace = async || warden.publish(&path("held"), (&new, None), &new, None, true).await.unwrap().is_some();
    assert!(may_replace().await);
    fs::remove_file(top.path().join("mirror/held")).unwrap();
    assert!(!may_replace().await);
    fs::rename(top.path().join("mirror/theirs"), top.path().join("mirror/held")).unwrap();
    assert!(!may_replace().await);
}

#[tokio::test]
async fn what_the_source_closes_while_its_copy_is_opened_is_looked_at_again() {
    for (mode_then, setbacks) in [(0o644, 0), (0o600, 1)] {
        let (warden, top) = warden().await;
        let set_mode = |name, mode| fs::set_permissions(top.path().join(name), Permissions::from_mode(mode)).unwrap();
        set_mode("mirror/held", 0o600);
        set_mode("source/held", 0o644);
        let wanted = described(&warden.shared.source, "held").await;
        let target = described(&warden.shared.live(), "held").await;
        assert!(warden.alter(&path("held"), &wanted, &target, target.entry.size).await.unwrap().is_some());
        set_mode("source/held", mode_then);
        warden.review().await;
        assert_eq!(*warden.put_off.lock(), vec![(path("held"), Setback::Busy); setbacks]);
    }
}

#[tokio::test]
async fn an_append_that_was_cut_off_is_journaled_before_it_is_closed_and_another_writer_is_left_alone() {
    let (warden, _top) = warden().await;
    let source = Entry { size: 5000, ..described(&warden.shared.source, "held").await.entry };
    for (name, is_own) in [("held", true), ("theirs", false)] {
        let open = Entry { is_open: true, ..described(&warden.shared.live(), name).await.entry };
        assert_eq!(warden.examine(&path(name), &source, Some(&open)).await.unwrap().is_some(), is_own);
        let deeds = Journal::load(&warden.shared.live(), 1).await.unwrap().deeds_of(open.id);
        assert_eq!(matches!(deeds[..], [Deed::Altered { size: 5000, .. }]), is_own);
    }
}
