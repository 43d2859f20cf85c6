//! howdah and Hadoop's S3A read what the other wrote.

use testkit::setup::run;
use testkit::{Bucket, Tuning};

use super::{LARGE, MINIO, Prefix, assert_holds, directory};
use crate::command::assert_counts;

const FILES: &[(&str, usize)] = &[("empty", 0), ("d/a b+é%41", 1000), ("d.txt", 1), ("large", LARGE)];

fn hadoop_fs(arguments: &[&str]) {
    run(MINIO.s3a_tool("org.apache.hadoop.fs.FsShell", Tuning::Test).arg("-Dfs.s3a.multipart.size=5M").args(arguments));
}

#[test]
#[ignore = "fetches AWS's SDK"]
fn each_reads_what_the_other_wrote_with_its_empty_directories() {
    let source = directory(FILES);
    std::fs::create_dir_all(source.join("hollow/inner")).unwrap();
    let [ours, theirs] = [(); 2].map(|()| Prefix::new(&*MINIO));
    let as_s3a = |prefix: &Prefix| prefix.url.replace("s3:", "s3a:");
    let [read_by_them, read_by_us] = [(); 2].map(|()| directory(&[]).join("tree"));

    ours.copy_from(&source).run().exits(0);
    hadoop_fs(&["-get", &as_s3a(&ours), read_by_them.to_str().unwrap()]);
    MINIO.put(theirs.key.trim_end_matches("tree"), b"");
    hadoop_fs(&["-put", source.to_str().unwrap(), &as_s3a(&theirs)]);
    theirs.copy_to(&read_by_us).run().exits(0);
    for copy in [read_by_them, read_by_us] {
        assert_holds(&copy, FILES);
        assert!(copy.join("hollow/inner").is_dir());
    }
    assert_counts(&theirs.copy_from(&source).report(0), [("bytes", 0)]);
}
