//! `webhdfs://`, `swebhdfs://` with Kerberos, `httpfs://` and `hftp://`.

use std::sync::LazyLock;

use super::{Subject, conformance};
use crate::web::{PLAIN, SECURE};

mod webhdfs {
    use super::*;

    static STORE: LazyLock<Subject> = LazyLock::new(|| Subject {
        url: PLAIN.web_url("webhdfs", "/conformance-webhdfs"),
        ..Subject::on(&PLAIN, "conformance-webhdfs")
    });

    conformance!(STORE);
}

mod httpfs {
    use super::*;

    static STORE: LazyLock<Subject> = LazyLock::new(|| Subject {
        url: PLAIN.gateway_url("httpfs", "/conformance-httpfs"),
        ..Subject::on(&PLAIN, "conformance-httpfs")
    });

    conformance!(variant STORE);
}

mod swebhdfs {
    use super::*;

    static STORE: LazyLock<Subject> = LazyLock::new(|| Subject {
        url: SECURE.web_url("swebhdfs", "/conformance-swebhdfs"),
        prepare: Box::new(|run, side| {
            let login = SECURE.client_env().into_iter().filter(|(name, _)| name.starts_with("KRB5"));
            match side {
                "" => run.env(SECURE.client_env()).args(["-Dipc.client.fallback-to-simple-auth-allowed=true"]),
                _ => run.env(login).args([format!("{side}conf").as_ref(), SECURE.conf_dir().as_os_str()]),
            }
        }),
        ..Subject::on(&SECURE, "conformance-swebhdfs")
    });

    conformance!(variant STORE);
}

mod hftp {
    use std::collections::BTreeMap;

    use super::super::{Attributes, Holds, NewFile, Seen, Witness};
    use super::*;
    use crate::web::{OLD, OLD_CLIENT};

    static STORE: LazyLock<Subject> = LazyLock::new(|| Subject {
        witness: Box::new(Hadoop1),
        path: "/conformance".into(),
        url: OLD.web_url("hftp", "/conformance"),
        prepare: Box::new(|run, _| run),
        holds: Holds {
            time_step: 1000,
            // No file is executable, and no directory's time can be set.
            alters_attributes: true,
            // XML has no other control characters, and Hadoop 1's client takes a backslash for a slash.
            name: |name| !name.contains(['\x1b', '\\']),
            ..Holds::default()
        },
    });

    conformance!(read_only STORE);

    struct Hadoop1;

    impl Witness for Hadoop1 {
        fn write(&self, files: &[NewFile]) {
            files.iter().for_each(|file| OLD_CLIENT.write(&file.path, &file.bytes(), 8 << 20));
        }

        fn mkdir(&self, path: &str) {
            OLD_CLIENT.mkdir(path);
        }

        fn remove(&self, path: &str) {
            OLD_CLIENT.delete(path);
        }

        fn exists(&self, path: &str) -> bool {
            !OLD_CLIENT.describe(path).is_empty()
        }

        fn describe(&self, path: &str) -> BTreeMap<String, Seen> {
            let seen = |(name, testkit::OldEntry { bytes, owner, group, mode, modified })| {
                let attributes = Some(Attributes { owner: Some((owner, group)), mode, modified });
                (name, Seen { attributes, ..bytes.map_or(Seen::directory(), |bytes| Seen::file(&bytes)) })
            };
            OLD_CLIENT.describe(path).into_iter().map(seen).collect()
        }

        fn set_attributes(&self, path: &str, Attributes { owner, mode, modified }: &Attributes) {
            let owner = owner.as_ref().map(|(owner, group)| (owner.as_str(), group.as_str()));
            OLD_CLIENT.set_attributes(path, owner, *mode, *modified);
        }

        fn unfinished(&self, _path: &str) -> usize {
            unreachable!("it is never a target")
        }
    }
}
