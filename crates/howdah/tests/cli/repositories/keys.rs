//! Encryption.

use std::fs;

use super::{Dir, Repo, fresh};

#[test]
fn names_bytes_and_sizes_are_hidden() {
    let sizes = [1000, 3000].map(|length| {
        let (source, repo) = (Dir::with(&[("salaries", length)]), Repo::local().encrypted());
        repo.backup(&source, &[]).report(0);
        let content = fs::read(source.0.join("salaries")).unwrap();
        for object in repo.objects("") {
            let stored =
                [fs::read(&object).unwrap(), object.strip_prefix(&repo.url).unwrap().to_str().unwrap().into()].concat();
            for secret in [b"salaries", source.text().as_bytes(), &content[..16]] {
                assert!(!stored.windows(secret.len()).any(|window| window == secret), "{object:?}");
            }
        }
        repo.bytes_in("packs")
    });
    assert_eq!(sizes[0], sizes[1]);
}

#[test]
fn keys_come_and_go_without_rewriting_data() {
    let (source, first) = (Dir::with(&[("a", 1000)]), Repo::local().encrypted());
    first.backup(&source, &[]).report(0);
    let (second, packs) = (Repo { key: Some(fresh()), ..first.clone() }, first.objects("packs"));
    let passphrase = second.key.as_ref().unwrap().to_str().unwrap();
    fs::write(passphrase, "correct horse\n").unwrap();
    second.ask("points", &[]).run().exits(2).says("opens none of its keys");
    Repo { key: None, ..first.clone() }.backup(&source, &[]).run().exits(2).says("--key-file");

    first.command(["key", "add", &first.url, passphrase]).report(0);
    let keys = first.command(["key", "list", &first.url]).report(0);
    let old = keys.as_array().unwrap().iter().find(|key| key["in_use"] == true).unwrap()["name"].as_str().unwrap();
    first.command(["key", "remove", &first.url, old]).run().exits(3).says("in use");
    second.command(["key", "remove", &first.url, old]).report(0);
    first.ask("points", &[]).run().exits(2);
    second.assert_restores(&source);
    assert_eq!(first.objects("packs"), packs);
    crate::command::howdah(["key", "new", passphrase]).run().exits(2).says("exists");
}

#[test]
fn whoever_swaps_in_a_repository_without_a_key_gets_no_data() {
    let (source, plain) = (Dir::with(&[("a", 1000)]), Repo::local());
    plain.backup(Dir::with(&[("b", 1)]), &[]).report(0);
    plain.clone().encrypted().backup(&source, &[]).run().exits(3).says("without a key");
    assert_eq!(plain.points("name").len(), 1);
}
