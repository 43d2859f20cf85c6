//! A repository on the local disk gives the points, for a mirror's verification too.

use std::fs;

use jiff::tz::TimeZone;
use store::{Error, ErrorKind, Path};
use tempfile::TempDir;

use crate::mirror::{self, Mirror};
use crate::retention::Retention;
use crate::snapshotted::Snapshotted;
use crate::stored::{self, Settings, Whose};
use crate::verify::Request;
use crate::{Archive, Point, Watch};

/// The first point has the file `old`, and the second has `new` in its place.
async fn two_points() -> (Box<dyn Archive>, Vec<Point>, TempDir) {
    let top = tempfile::tempdir().unwrap();
    let [source, target] = ["source", "target"].map(|it| store::on_this_host(top.path().join(it).as_os_str()).unwrap());
    let request = mirror::Request {
        source,
        target,
        exclude: Vec::new(),
        commands: Default::default(),
        overwrite_target: false,
        allow_mass_delete: false,
        allow_decrypt: false,
        pin: false,
        compare_every: None,
        bandwidth: Default::default(),
        retention: Retention { points: Default::default(), source_snapshots: Default::default(), zone: TimeZone::UTC },
        dry_run: false,
    };
    fs::create_dir(top.path().join("source")).unwrap();
    for name in ["old", "new"] {
        let file = top.path().join("source").join(name);
        fs::write(&file, name).unwrap();
        Box::pin(stored::back_up(&request, &Settings::default(), &Watch::default())).await.unwrap();
        fs::remove_file(file).unwrap();
    }
    let archive = crate::open(&request.target, &Default::default(), Whose::All).await.unwrap();
    let points = archive.points().await.unwrap();
    (archive, points, top)
}

async fn files_read(archive: &dyn Archive, all: &[Point], chosen: &[Point], path: &str) -> Result<u64, ErrorKind> {
    let path = Path::parse(path.as_bytes()).unwrap();
    let request =
        Request { points: chosen.into(), path, sample: None, is_of_everything: false, bandwidth: Default::default() };
    archive.verify(all, &request, &Watch::default()).await.map(|it| it.read.files).map_err(|error| error.kind)
}

#[tokio::test]
async fn a_path_that_no_point_has_is_not_verified_in_either_kind_of_archive() {
    let (repository, points, top) = two_points().await;
    let mirror = Mirror::new(Snapshotted::at_root(store::on_this_host(top.path().as_os_str()).unwrap()));
    for archive in [&*repository, &mirror] {
        assert_eq!(files_read(archive, &points, &points, "typo").await, Err(ErrorKind::Invalid));
    }
    for path in ["old", "new"] {
        assert_eq!(files_read(&*repository, &points, &points, path).await, Ok(1));
    }
}

#[tokio::test]
async fn damage_in_another_point_does_not_hide_that_the_chosen_one_lacks_the_path() {
    let (archive, mut points, top) = two_points().await;
    let target = store::on_this_host(top.path().join("target").as_os_str()).unwrap();
    let repository = repository::Repository::open(&target, &Default::default()).await.unwrap().unwrap();
    points[0].tree = repository.view(Err(Error::new(ErrorKind::Corrupt, "rot")), "first".into());
    assert_eq!(files_read(&*archive, &points, &points[1..], "typo").await, Err(ErrorKind::Invalid));
}
