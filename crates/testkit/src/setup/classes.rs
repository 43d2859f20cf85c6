//! The kit's own Java classes, compiled on first use.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{HBase, Hadoop, Jdk, cache, run};

macro_rules! sources {
    ($($file:literal),* $(,)?) => { &[$(($file, include_str!(concat!("../../java/", $file)))),*] };
}

/// Each file's name and text.
pub(super) type Sources = &'static [(&'static str, &'static str)];

const SOURCES: Sources = sources![
    "daemon/FormattedNameNode.java",
    "judge/Changes.java",
    "judge/Entry.java",
    "judge/Fingerprint.java",
    "judge/HdfsTree.java",
    "judge/Judge.java",
    "judge/Keys.java",
    "judge/LocalTree.java",
    "judge/Login.java",
    "judge/OldClient.java",
    "judge/Parallel.java",
    "judge/Queries.java",
    "judge/Request.java",
    "judge/Server.java",
    "judge/Tools.java",
    "judge/Writes.java",
    "load/Mkdirs.java",
];

pub(crate) fn own_classes() -> PathBuf {
    cache::entry(&cache::name_for("classes", SOURCES), |dir| compile(SOURCES, &Hadoop::default().classpath(), dir, &[]))
}

/// Compiles the Java sources with every warning an error, but for those about Hadoop's own jars.
pub fn lint_java() {
    let scratch = tempfile::tempdir().expect("create a temporary directory");
    let flags = ["-Xlint:all,-path,-classfile", "-Werror"];
    compile(SOURCES, &Hadoop::default().classpath(), scratch.path(), &flags);
    HBase::default().compile(scratch.path(), &flags);
    super::flume::compile(scratch.path(), &flags);
}

pub(super) fn compile(sources: Sources, classpath: &str, dir: &Path, flags: &[&str]) {
    for (name, text) in sources {
        let file = dir.join(name);
        fs::create_dir_all(file.with_file_name("")).and_then(|()| fs::write(file, text)).expect("write a Java source");
    }
    run(Command::new(Jdk::v17().program("javac"))
        .args(["-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", classpath])
        .args(flags)
        .args(sources.iter().map(|(name, _)| name))
        .current_dir(dir));
}
