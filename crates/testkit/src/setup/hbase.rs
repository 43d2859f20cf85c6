//! HBase's jars, and the judge's classes for them.

use std::path::PathBuf;

use super::{Hadoop, cache, classes, jars};

const SOURCES: classes::Sources = sources![
    "hbase/Call.java",
    "hbase/Cells.java",
    "hbase/Exports.java",
    "hbase/HBaseJudge.java",
    "hbase/Operations.java",
    "hbase/Tables.java",
    "judge/Server.java",
];

/// A release of Apache HBase.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum HBase {
    V2_1_4,
    #[default]
    V2_6_1,
}

impl HBase {
    pub fn version(self) -> &'static str {
        match self {
            Self::V2_1_4 => "2.1.4",
            Self::V2_6_1 => "2.6.1-hadoop3",
        }
    }

    /// The HDFS that it runs on.
    pub fn hadoop(self) -> Hadoop {
        if self == Self::V2_1_4 { Hadoop::V2_7_3 } else { Hadoop::V3_4_2 }
    }

    /// With the Hadoop client that it was built with. The jars are fetched on first use.
    pub fn classpath(self) -> String {
        let modules =
            ["hbase-server", "hbase-mapreduce", "hbase-endpoint"].map(|it| ["org.apache.hbase", it, self.version()]);
        // 2.1 leaves out this jar, which its Hadoop client needs.
        let tracing = (self == Self::V2_1_4).then_some(["org.apache.htrace", "htrace-core", "3.1.0-incubating"]);
        jars::fetch(
            "hbase",
            self.version(),
            modules.into_iter().chain(tracing).map(|it| it.map(String::from)).collect(),
        )
    }

    pub(crate) fn judge_classes(self) -> PathBuf {
        cache::entry(&cache::name_for("hbase-classes", (SOURCES, self.version())), |dir| self.compile(dir, &[]))
    }

    pub(super) fn compile(self, dir: &std::path::Path, flags: &[&str]) {
        classes::compile(SOURCES, &self.classpath(), dir, flags);
    }
}
