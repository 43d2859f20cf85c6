//! Written means on disk: a simulated power cut after every step of a copy.

mod disk;
mod recorder;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use copy::{CancellationToken, Options};
use store::Place;
use tempfile::TempDir;

use crate::disk::{Disk, Luck, Tree, read_tree};
use crate::recorder::{History, Recorder};

struct Scene {
    source: PathBuf,
    /// The simulated disk.
    root: PathBuf,
    _scratch: TempDir,
}

impl Scene {
    fn with(files: &[&str]) -> Scene {
        let scratch = TempDir::new().unwrap();
        let [source, root] = ["source", "disk"].map(|name| scratch.path().canonicalize().unwrap().join(name));
        fs::create_dir(&root).unwrap();
        let scene = Scene { source, root, _scratch: scratch };
        files.iter().for_each(|name| scene.write(name, name));
        scene
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.source.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Checks that each power cut leaves old or new files, and that none after the end loses anything.
    /// Returns what each would leave of the target.
    async fn copy(&self, source: &str, target: &str) -> Vec<Tree> {
        let local = |path: &Path| {
            store::resolve(path.as_os_str(), &(hadoop::Config::default(), hadoop::Identity::simple("me"))).unwrap()
        };
        let (source, old) = (self.source.join(source).canonicalize().unwrap(), below(&read_tree(&self.root), target));
        let history = Arc::new(History { disk: Disk::under(&self.root), power_cuts: Vec::new() }.into());
        let Place { store, path } = local(&self.root.join(target));
        let recorded = Place { store: Arc::new(Recorder { inner: store, history: Arc::clone(&history) }), path };
        let options = Options { delete: true, allow_mass_delete: true, ..Options::default() };
        let report = copy::run(local(&source), recorded, options, Arc::default(), &CancellationToken::new()).await;
        assert!(report.is_complete(), "{:?} {:?}", report.error, report.take_failures().collect::<Vec<_>>());

        let (new, History { disk, power_cuts }) = (read_tree(&source), &mut *history.lock().await);
        let power_cuts: Vec<_> = power_cuts.iter().map(|tree| below(tree, target)).collect();
        power_cuts.iter().for_each(|left| assert_old_or_new(left, &old, &new));
        let durable = disk.after_power_cut(Luck::Nothing);
        assert_eq!(below(&durable, target), new);
        assert!(!durable.keys().any(|path| is_howdahs(path)));
        power_cuts
    }
}

fn below(tree: &Tree, top: &str) -> Tree {
    tree.iter().filter_map(|(path, version)| Some((path.strip_prefix(top).ok()?.into(), version.clone()))).collect()
}

fn is_howdahs(path: &Path) -> bool {
    path.to_string_lossy().contains(".howdah-")
}

fn bytes<'a>(tree: &'a Tree, path: &Path) -> Option<&'a Vec<u8>> {
    tree.get(path)?.bytes.as_ref()
}

fn assert_old_or_new(left: &Tree, old: &Tree, new: &Tree) {
    for path in left.keys().chain(old.keys()).filter(|path| !is_howdahs(path)) {
        let found = bytes(left, path);
        assert!(found == bytes(old, path) || found == bytes(new, path), "{path:?} would hold {found:?}");
    }
}

#[tokio::test]
async fn a_first_copy_is_whole_or_absent_and_then_durable() {
    let scene = Scene::with(&["file", "flat/a", "flat/b", "nested/file", "nested/deeper/a-file-of-several-parts"]);
    let power_cuts = scene.copy(".", "new/parents/copy").await;
    let files_left = |tree: &Tree| tree.keys().filter(|it| !is_howdahs(it) && bytes(tree, it).is_some()).count();
    assert!(power_cuts.iter().any(|tree| (1..5).contains(&files_left(tree))), "no cut fell in the middle");
}

#[tokio::test]
async fn an_update_is_old_or_new_and_then_durable() {
    let scene = Scene::with(&["replaced", "a/replaced", "b/grows", "c/mode", "d/gone/file", "e/kind/file", "same"]);
    scene.copy(".", "copy").await;
    scene.write("replaced", "other bytes, and enough of them for several parts");
    scene.write("a/replaced", "other");
    scene.write("b/grows", "b/grows by a tail");
    fs::set_permissions(scene.source.join("c/mode"), fs::Permissions::from_mode(0o400)).unwrap();
    fs::remove_dir_all(scene.source.join("d/gone")).unwrap();
    fs::remove_dir_all(scene.source.join("e/kind")).unwrap();
    scene.write("e/kind", "a file now");
    scene.copy(".", "copy").await;
}

#[tokio::test]
async fn a_single_file_is_old_or_new_and_then_durable() {
    let scene = Scene::with(&[]);
    for text in ["first", "second", "second, with a tail"] {
        scene.write("file", text);
        scene.copy("file", "parent/file").await;
    }
}

#[tokio::test]
async fn a_renamed_file_is_always_under_one_of_its_names() {
    let scene = Scene::with(&["d/before"]);
    scene.copy(".", "copy").await;
    fs::rename(scene.source.join("d/before"), scene.source.join("after")).unwrap();
    for left in scene.copy(".", "copy").await {
        assert!(["d/before", "after"].iter().any(|name| left.contains_key(Path::new(name))));
    }
}
