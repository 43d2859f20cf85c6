//! The local disk.

use std::sync::LazyLock;

use super::{Holds, Subject, conformance};
use crate::clusters::NEAR;
use crate::spot::DISK;

static LOCAL: LazyLock<Subject> = LazyLock::new(|| {
    let url = DISK.mkdir("conformance").display().to_string();
    Subject {
        witness: Box::new(NEAR.judge()),
        path: format!("file://{url}"),
        url,
        prepare: Box::new(|run, _| run),
        holds: Holds {
            owners: nix::unistd::geteuid().is_root(),
            name: |name| !name.contains('\0'),
            several_parts: (128 << 20) + 1001,
            ..Holds::default()
        },
    }
});

conformance!(LOCAL);
