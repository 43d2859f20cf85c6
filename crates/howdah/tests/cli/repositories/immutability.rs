//! What the credentials of a backup can and cannot do, and Object Lock, on a MinIO of these tests' own.

use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use testkit::{Bucket, Minio};

use super::{Dir, MIB, Repo, number};
use crate::backups::name_of;

const ADDING: [&str; 3] = ["s3:GetObject", "s3:PutObject", "s3:ListBucket"];
const LOCKING: [&str; 2] = ["s3:GetObjectRetention", "s3:PutObjectRetention"];

type Keys = Vec<(&'static str, String)>;

fn keys_for(minio: &Minio, actions: &[&str]) -> Keys {
    let statement =
        json!({ "Effect": "Allow", "Action": actions, "Resource": ["arn:aws:s3:::bucket", "arn:aws:s3:::bucket/*"] });
    minio.keys_limited_to(&json!({ "Version": "2012-10-17", "Statement": [statement] }))
}

impl Repo {
    fn with_keys(&self, keys: &Keys) -> Repo {
        Repo { env: [&self.env[..], keys].concat(), ..self.clone() }
    }

    fn prefix(&self) -> String {
        format!("{}/", self.url.strip_prefix("s3://bucket/").unwrap())
    }

    /// For how many more days each object is locked that a point needs.
    fn days_locked(&self, minio: &Minio) -> BTreeMap<String, i64> {
        let keys = ["howdah-repository", "keys/", "spares/", "packs/", "points/"]
            .iter()
            .flat_map(|it| minio.keys(&(self.prefix() + it)));
        let days = |key: &String| {
            let until =
                minio.header(key, "x-amz-object-lock-retain-until-date").map(|it| it.parse::<Timestamp>().unwrap());
            until.map_or(0, |until| {
                (until.duration_since(Timestamp::now()) + SignedDuration::from_hours(1)).as_hours() / 24
            })
        };
        keys.filter(|key| !key.contains("/0000000000000000/"))
            .map(|key| (key[self.prefix().len()..].into(), days(&key)))
            .collect()
    }
}

#[test]
fn after_all_the_harm_that_a_backups_credentials_allow_every_point_restores() {
    let minio = Minio::start_with_object_lock();
    let (source, admin) = (Dir::with(&[("a", 2 * MIB), ("d/b", 100)]), Repo::in_bucket(&minio).encrypted());
    // More than a backup needs, as careless policies give.
    let keys = keys_for(&minio, &[&ADDING[..], &LOCKING, &["s3:DeleteObject", "s3:DeleteObjectVersion"]].concat());
    let (writer, prefix) = (admin.with_keys(&keys_for(&minio, &[&ADDING[..], &LOCKING].concat())), admin.prefix());
    let mut states = Vec::new();
    for text in ["first", "second"] {
        source.write("d/c", text);
        states.push((name_of(&writer.backup(&source, &["--lock-for", "30d"]).report(0)), source.describe()));
    }
    assert_eq!(minio.versions(&prefix).len(), minio.keys(&prefix).len(), "nothing was overwritten or deleted");
    let assert_all_restore = |options: &[&str]| {
        for (point, state) in &states {
            assert_eq!(&admin.restored(&[&["--point", point], options].concat()).describe(), state);
        }
    };
    std::thread::sleep(Duration::from_millis(1100));
    let before = Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    std::thread::sleep(Duration::from_millis(1100));

    // With the key too: points of ruined files to push the good ones out, and a prune.
    ["a", "d/b", "d/c"].iter().for_each(|name| source.write(name, "pay up"));
    let intruder = admin.with_keys(&keys);
    (0..2).for_each(|_| _ = intruder.backup(&source, &[]).report(0));
    ["1", "2"].iter().for_each(|point| _ = intruder.ask("pin", &[point, "--remove"]).report(0));
    assert_eq!(intruder.ask("prune", &["--keep-last", "1"]).report(0)["pruned"]["space"]["locked_points"], 2);
    // Then rubbish under names of every kind.
    for key in minio.keys(&prefix).iter().chain(&["condemned/0", "damage/0", "awaited/0"].map(|it| prefix.clone() + it))
    {
        let other =
            if key.ends_with(['0', '1', '2']) { format!("{}9", &key[..key.len() - 1]) } else { format!("{key}0") };
        assert!(minio.keys(&other).contains(&other) || minio.allows(&keys, "PUT", &other, &[], b"hwd1 rubbish"));
    }
    assert_all_restore(&[]);

    // Then every version that can be is destroyed, and the rest is covered with new versions and delete markers.
    let destroyed = minio
        .versions(&prefix)
        .into_iter()
        .map(|(key, id)| minio.allows(&keys, "DELETE", &key, &[("versionId", &id)], b""));
    let destroyed = Vec::from_iter(destroyed);
    assert!(destroyed.contains(&true) && destroyed.contains(&false));
    for key in minio.keys(&prefix) {
        assert!(minio.allows(&keys, "PUT", &key, &[], b"pay up") && minio.allows(&keys, "DELETE", &key, &[], b""));
    }
    admin.ask("points", &[]).run().exits(2).says("--as-of");
    assert_all_restore(&["--as-of", &before]);
    admin.ask("verify", &["--all", "--as-of", &before]).report(0);
}

#[test]
fn credentials_that_cannot_delete_back_up_and_others_prune() {
    let (minio, source) = (&*crate::clouds::MINIO, Dir::with(&[("a", MIB)]));
    let admin = Repo::in_bucket(minio);
    let writer = admin.with_keys(&keys_for(minio, &ADDING));
    admin.backup(&source, &["--lock-for", "1d"]).run().exits(2).says("Object Lock");
    for name in ["b", "c"] {
        source.write(name, name);
        writer.backup(&source, &[]).report(0);
    }
    writer.ask("prune", &["--keep-last", "1"]).run().exits(1).says("AccessDenied");
    assert_eq!(admin.ask("prune", &["--keep-last", "1"]).report(0)["pruned"]["points"].as_array().unwrap().len(), 1);
    let reader = admin.with_keys(&keys_for(minio, &["s3:GetObject", "s3:ListBucket"]));
    reader.assert_restores(&source);
    reader.ask("verify", &[]).run().exits(0).says("not kept");
}

#[test]
fn all_that_a_point_needs_is_locked_for_its_time_however_old() {
    let minio = Minio::start_with_object_lock();
    let (source, repo) = (Dir::with(&[("old", MIB), ("d/gone", 100)]), Repo::in_bucket(&minio).encrypted());
    repo.backup(&source, &[]).report(0);
    assert!(repo.days_locked(&minio).values().all(|days| *days == 0));
    let assert_locked_for = |least: i64, point: &str| {
        let all = repo.days_locked(&minio);
        let mut needed = all.iter().filter(|(key, _)| !key.starts_with("points/") || key.ends_with(point));
        assert!(needed.all(|(_, days)| (least..2 * least).contains(days)), "{all:?}");
    };
    // The bucket's default would lock only what is new.
    minio.lock_by_default(8);
    repo.backup(&source, &[]).report(0);
    assert_locked_for(8, "/2");
    repo.backup(&source, &["--lock-for", "40d"]).report(0);
    assert_locked_for(40, "/3");
    fs::remove_file(source.0.join("d/gone")).unwrap();
    repo.backup(&source, &["--lock-for", "41d"]).report(0);
    assert_locked_for(41, "/4");
    let blind = repo.with_keys(&keys_for(&minio, &[&ADDING[..], &["s3:DeleteObject"]].concat()));
    blind.ask("prune", &["--keep-last", "1"]).run().exits(3).says("s3:GetObjectRetention");
    let pruned = &repo.ask("prune", &["--keep-last", "1", "--lock-for", "100d"]).report(0)["pruned"];
    assert_eq!((pruned["points"].as_array().unwrap().len(), number(&pruned["space"]["deleted"])), (1, 0));
    assert_locked_for(100, "/2");
}
