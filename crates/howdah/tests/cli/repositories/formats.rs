//! Repositories that earlier releases wrote. They are kept for ever, and never written again.

use std::fs;
use std::path::Path;

use super::{Dir, Repo};

pub fn kept(name: &str) -> Repo {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/kept");
    let key = Some(top.join(format!("{name}.key"))).filter(|key| key.exists());
    Repo { key, ..Repo::at(top.join(name).to_str().unwrap()) }.duplicate()
}

#[test]
fn format_1_is_read_and_added_to() {
    for repo in ["format-1", "format-1-encrypted"].map(kept) {
        assert_eq!(repo.ask("verify", &["--all"]).report(0)["points"].as_array().unwrap().len(), 2);
        assert_eq!((repo.points("source"), &repo.points("pinned")[0]), (vec!["kept".into(); 2], &"asked for".into()));
        let [first, second] = ["1", "2"].map(|point| repo.restored(&["--point", point]));
        let read = |tree: &Dir, name: &str| fs::read_to_string(tree.0.join(name)).unwrap();
        assert_eq!((read(&first, "log"), read(&second, "log")), ("one\n".into(), "one\ntwo\n".into()));
        assert!(read(&second, "long") == "y\n".repeat(40 << 20));
        assert!((1..=1100).all(|index| read(&second, &format!("many/{index}")).is_empty()));
        let [mode, _, seconds, nanoseconds, ..] = second.describe()[Path::new("log")];
        assert_eq!((mode & 0o7777, seconds, nanoseconds), (0o640, 1_000_000_000, 5));

        assert!(super::number(&repo.backup(&second, &["--source-name", "kept"]).report(0)["stored"]) < 70_000);
        repo.ask("prune", &["--keep-last", "1"]).report(0);
        assert_eq!(repo.restored(&[]).describe(), second.describe());
    }
}

#[test]
fn a_later_format_is_refused() {
    let repo = kept("format-1");
    fs::write(format!("{}/howdah-repository", repo.url), r#"{"format":2}"#).unwrap();
    repo.ask("points", &[]).run().exits(2).says("newest howdah");
}
