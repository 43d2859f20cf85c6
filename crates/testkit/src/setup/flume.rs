//! Flume's jars, and the classes that drive its clients.

use std::path::{Path, PathBuf};

use super::{Hadoop, cache, classes, jars};

const VERSION: &str = "1.11.0";
const SOURCES: classes::Sources = sources!["flume/FlumeClients.java", "judge/Server.java"];
const ARTIFACTS: [[&str; 3]; 6] = [
    ["org.apache.flume", "flume-ng-node", VERSION],
    ["org.apache.flume", "flume-ng-sdk", VERSION],
    ["org.apache.flume.flume-ng-sinks", "flume-hdfs-sink", VERSION],
    ["org.apache.flume.flume-ng-channels", "flume-file-channel", VERSION],
    ["org.apache.flume.flume-ng-clients", "flume-ng-log4jappender", VERSION],
    // For Avro's reader.
    ["com.github.luben", "zstd-jni", "1.5.6-4"],
];

/// Flume needs its own Guava, Netty and Avro ahead of Hadoop's. The jars are fetched on first use.
pub(crate) fn classpath() -> String {
    let flume = jars::fetch("flume", VERSION, ARTIFACTS.map(|it| it.map(String::from)).into());
    format!("{flume}:{}", Hadoop::default().classpath())
}

pub(crate) fn client_classes() -> PathBuf {
    cache::entry(&cache::name_for("flume-classes", (SOURCES, VERSION)), |dir| compile(dir, &[]))
}

pub(super) fn compile(dir: &Path, flags: &[&str]) {
    classes::compile(SOURCES, &classpath(), dir, flags);
}
