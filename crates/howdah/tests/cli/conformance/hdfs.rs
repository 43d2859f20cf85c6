//! `hdfs://`.

use std::sync::LazyLock;

use super::{Subject, conformance};
use crate::clusters::FAR;

static HDFS: LazyLock<Subject> = LazyLock::new(|| Subject::on(&FAR, "conformance-hdfs"));

conformance!(HDFS);
