//! The kit's own Java classes, compiled on first use.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Hadoop, Jdk, cache, run};

macro_rules! sources {
    ($($file:literal),* $(,)?) => { &[$(($file, include_str!(concat!("../../java/", $file)))),*] };
}

/// Each file's name and text.
const SOURCES: &[(&str, &str)] = sources![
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
    "judge/Tools.java",
    "judge/Writes.java",
];

pub(crate) fn own_classes() -> PathBuf {
    cache::entry(&cache::name_for("classes", SOURCES), |dir| compile(dir, &[]))
}

/// Compiles the Java sources with every warning an error, but for those about Hadoop's own jars.
pub fn lint_java() {
    let scratch = tempfile::tempdir().expect("create a temporary directory");
    compile(scratch.path(), &["-Xlint:all,-path,-classfile", "-Werror"]);
}

fn compile(dir: &Path, flags: &[&str]) {
    for (name, text) in SOURCES {
        let file = dir.join(name);
        fs::create_dir_all(file.with_file_name("")).and_then(|()| fs::write(file, text)).expect("write a Java source");
    }
    run(Command::new(Jdk::v17().program("javac"))
        .args(["-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", &Hadoop::default().classpath()])
        .args(flags)
        .args(SOURCES.iter().map(|(name, _)| name))
        .current_dir(dir));
}
