//! Jobs whose target is a bucket. Google's is a fake.

use serde_json::json;
use testkit::{Bucket, Minio};

use super::{Jobs, KEEP};
use crate::clouds::{AZURITE, GCS, MINIO, Prefix};
use crate::spot::DISK;

const LOCK: &str = "lock_for = \"1d\"";

fn source(name: &str) -> String {
    DISK.write(&format!("{name}/a"), "bytes");
    DISK.mkdir(name).display().to_string()
}

#[test]
fn each_cloud_is_tried_and_gets_no_object() {
    let source = source("check-clouds");
    for bucket in [&*MINIO as &dyn Bucket, &*AZURITE, &*GCS] {
        let url = Prefix::new(bucket).url;
        let jobs = Jobs::one(&source, &url, KEEP).env(bucket.env());
        let checked = jobs.check(0);
        checked.assert_all_ok();
        for verb in ["add", "read", "delete"] {
            checked.finds("ok", "write", &format!("may {verb}"));
        }
        let prefix = url.splitn(4, '/').last().unwrap();
        assert_eq!(bucket.keys(prefix), [""; 0]);
        jobs.passes();
        assert!(!bucket.keys(prefix).is_empty());
        Jobs::one(&source, &url, LOCK).env(bucket.env()).fails("write", "Object Lock");
    }
    let wrong = Jobs::one(&source, &Prefix::new(&*MINIO).url, "").env(MINIO.env());
    let checked = wrong.env([("AWS_SECRET_ACCESS_KEY", "hush")]).check(4);
    assert!(checked.finds("failed", "reach", "Signature").contains("credentials"));
    assert!(!checked.0.to_string().contains("hush"));
}

#[test]
fn each_right_is_tried_and_not_even_a_version_is_left_under_object_lock() {
    let (source, minio) = (source("check-rights"), Minio::start_with_object_lock());
    let jobs = |prefix: &str, actions: &str, more| {
        let actions = Vec::from_iter(actions.split(' ').map(|action| format!("s3:{action}")));
        let resources = ["arn:aws:s3:::bucket", "arn:aws:s3:::bucket/*"];
        let statement = json!({ "Effect": "Allow", "Action": actions, "Resource": resources });
        let keys = minio.keys_limited_to(&json!({ "Version": "2012-10-17", "Statement": [statement] }));
        Jobs::one(&source, &format!("s3://bucket/{prefix}"), more).env(minio.env()).env(keys)
    };
    jobs("a", "ListBucket GetObject", "").fails("write", "s3:PutObject");
    jobs("b", "ListBucket PutObject", "").check(1).finds("failed", "write", "s3:GetObject");
    jobs("c", "GetObject PutObject", "").check(1);
    jobs("d", "ListBucket GetObject PutObject", LOCK).fails("write", "s3:PutObjectRetention");
    jobs("e", "ListBucket GetObject PutObject", KEEP).check(1).finds("failed", "write", "s3:DeleteObject");
    jobs("f", "ListBucket GetObject PutObject", "").passes().assert_all_ok();

    minio.lock_by_default(1);
    let all = format!("{LOCK}\n{KEEP}");
    let locking = jobs("g", "ListBucket GetObject PutObject DeleteObject GetObjectRetention PutObjectRetention", &all);
    locking.check(0).finds("ok", "write", "may lock");
    assert_eq!(minio.versions("g"), []);
    locking.passes();
    let before = minio.versions("g");
    locking.check(0).assert_all_ok();
    assert_eq!(minio.versions("g"), before);
}
