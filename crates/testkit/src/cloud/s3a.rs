//! Hadoop's own client of S3.

use std::process::Command;

use super::Minio;
use crate::jvm::{Jvm, Tuning};
use crate::setup::Hadoop;

impl Minio {
    /// What S3A, or howdah, needs in `core-site.xml` to reach it.
    pub fn s3a_properties(&self) -> Vec<(&'static str, String)> {
        vec![
            ("fs.s3a.endpoint", self.endpoint()),
            ("fs.s3a.endpoint.region", "us-east-1".into()),
            ("fs.s3a.path.style.access", "true".into()),
            ("fs.s3a.access.key", Minio::ACCESS_KEY.into()),
            ("fs.s3a.secret.key", Minio::SECRET_KEY.into()),
            // The default chain ends at the cloud's instance metadata.
            ("fs.s3a.aws.credentials.provider", "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider".into()),
        ]
    }

    /// A JVM for one of Hadoop's tools, such as `FsShell` or `DistCp`, that knows the bucket as `s3a://bucket`.
    /// Its first use fetches AWS's SDK, which is 650 MB.
    pub fn s3a_tool(&self, main_class: &str, tuning: Tuning) -> Command {
        self.sandbox.write("conf/core-site.xml", "<configuration/>");
        let mut jvm = Jvm::new(&self.sandbox, Hadoop::default(), tuning, None);
        jvm.add_to_classpath(Hadoop::default().s3a_classpath());
        let mut command = jvm.command(&self.sandbox, "WARN", main_class);
        let scratch = [("hadoop.tmp.dir", self.sandbox.mkdir("tmp").display().to_string())];
        command.args(self.s3a_properties().into_iter().chain(scratch).map(|(name, value)| format!("-D{name}={value}")));
        command.env("AWS_EC2_METADATA_DISABLED", "true");
        command
    }
}
