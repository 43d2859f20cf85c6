//! `s3://` on MinIO, `az://` on Azurite, and `gs://` on a fake.

use std::collections::BTreeMap;

use testkit::Bucket;

use super::{Attributes, Holds, NewFile, Seen, Subject, Witness};

mod s3 {
    use std::sync::LazyLock;

    use crate::clouds::MINIO;
    use crate::conformance::{Subject, conformance};

    static S3: LazyLock<Subject> = LazyLock::new(|| super::subject(&*MINIO, 1000, |_| true));

    conformance!(S3);
}

mod azure {
    use std::sync::LazyLock;

    use crate::clouds::AZURITE;
    use crate::conformance::{Subject, conformance};

    fn holds(path: &str) -> bool {
        !path.contains(|it: char| it.is_control() || it == '\\') && !path.ends_with('.')
    }

    static AZURE: LazyLock<Subject> = LazyLock::new(|| super::subject(&*AZURITE, 1000, holds));

    conformance!(AZURE);
}

mod gcs {
    use std::sync::LazyLock;

    use testkit::FakeGcs;

    use crate::clouds::GCS;
    use crate::conformance::{Subject, conformance};

    static GOOGLE: LazyLock<Subject> =
        LazyLock::new(|| super::subject(&*GCS, FakeGcs::KEYS_IN_A_PAGE, |path| !path.contains(char::is_control)));

    conformance!(GOOGLE);
}

fn subject(bucket: &'static dyn Bucket, page: usize, name: fn(&str) -> bool) -> Subject {
    Subject {
        witness: Box::new(bucket),
        path: "conformance".into(),
        url: format!("{}/conformance", bucket.url()),
        prepare: Box::new(|run, _| run.env(bucket.env())),
        holds: Holds { attributes_as_labels: true, name, page, several_parts: (16 << 20) + 1001, ..Holds::default() },
    }
}

fn keys_at(bucket: &dyn Bucket, path: &str) -> Vec<String> {
    bucket.keys(path).into_iter().filter(|key| key == path || key[path.len()..].starts_with('/')).collect()
}

impl Witness for &'static dyn Bucket {
    fn write(&self, files: &[NewFile]) {
        files.iter().for_each(|file| self.put(&file.path, &file.bytes()));
    }

    fn mkdir(&self, path: &str) {
        self.put(&format!("{path}/"), b"");
    }

    fn remove(&self, path: &str) {
        keys_at(*self, path).iter().rev().for_each(|key| self.delete(key));
    }

    fn exists(&self, path: &str) -> bool {
        !keys_at(*self, path).is_empty()
    }

    fn describe(&self, path: &str) -> BTreeMap<String, Seen> {
        let mut tree = BTreeMap::new();
        for key in keys_at(*self, path) {
            let below = &key[path.len()..];
            let name = |end: usize| below[..end].trim_start_matches('/').to_owned();
            tree.extend(below.match_indices('/').map(|(slash, _)| (name(slash), Seen::directory())));
            tree.extend((!key.ends_with('/')).then(|| (name(below.len()), Seen::file(&self.get(&key)))));
        }
        tree
    }

    fn set_attributes(&self, path: &str, _: &Attributes) {
        unreachable!("the attributes of {path} are a label");
    }

    fn unfinished(&self, path: &str) -> usize {
        self.uploads(&format!("{path}/")).len()
    }
}
