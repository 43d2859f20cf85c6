//! Hadoop's jars, resolved by Maven.

use std::fs;
use std::process::Command;

use super::packages::MAVEN;
use super::{Jdk, cache, run};

/// A release of Apache Hadoop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Hadoop {
    /// For hftp. It has one DataNode, and [`crate::OldClient`] in place of the judge.
    V1_2_1,
    /// These three are laid out as Hadoop 1 is. Their edits have no lengths, and 2.0 has an RPC of its own.
    V2_0_2,
    V2_0_6,
    V2_2_0,
    V2_7_3,
    #[default]
    V3_4_2,
    V3_5_0,
}

impl Hadoop {
    pub fn version(self) -> &'static str {
        match self {
            Self::V1_2_1 => "1.2.1",
            Self::V2_0_2 => "2.0.2-alpha",
            Self::V2_0_6 => "2.0.6-alpha",
            Self::V2_2_0 => "2.2.0",
            Self::V2_7_3 => "2.7.3",
            Self::V3_4_2 => "3.4.2",
            Self::V3_5_0 => "3.5.0",
        }
    }

    pub(crate) fn is_too_old_for_the_judge(self) -> bool {
        matches!(self, Self::V1_2_1 | Self::V2_0_2 | Self::V2_0_6 | Self::V2_2_0)
    }

    /// The class path entry for this release's jars, which are fetched on first use.
    pub fn classpath(self) -> String {
        let all = self.fetch("hadoop", self.artifacts());
        let first = |jar| all.replace('*', &format!("jasper-{jar}-5.5.12.jar"));
        // Another of Hadoop 1's jars has clashing copies of their classes.
        if self == Self::V1_2_1 { [first("compiler"), first("runtime"), all.clone()].join(":") } else { all }
    }

    /// The same for an HttpFS gateway.
    pub fn gateway_classpath(self) -> String {
        self.fetch("httpfs", vec![["org.apache.hadoop", "hadoop-hdfs-httpfs", self.version()].map(String::from)])
    }

    /// The same for S3A, with AWS's SDK.
    pub fn s3a_classpath(self) -> String {
        self.fetch("hadoop-aws", vec![["org.apache.hadoop", "hadoop-aws", self.version()].map(String::from)])
    }

    fn fetch(self, label: &str, artifacts: Vec<[String; 3]>) -> String {
        fetch(label, self.version(), artifacts)
    }

    /// Maven's group, artifact and version of each.
    fn artifacts(self) -> Vec<[String; 3]> {
        let modules: &[&str] = match self {
            Self::V1_2_1 => &["core"],
            Self::V2_0_2 | Self::V2_0_6 | Self::V2_2_0 => &["common", "hdfs"],
            Self::V2_7_3 => &["common", "hdfs", "distcp", "mapreduce-client-core", "mapreduce-client-jobclient"],
            Self::V3_4_2 | Self::V3_5_0 => &[
                "common",
                "hdfs",
                "hdfs-client",
                "distcp",
                // Before MapReduce, or Maven leaves out a Bouncy Castle jar that the ResourceManager needs.
                "yarn-server-resourcemanager",
                "yarn-server-nodemanager",
                "mapreduce-client-core",
                "mapreduce-client-jobclient",
                "mapreduce-client-app",
                "mapreduce-client-shuffle",
                "yarn-server-timelineservice",
            ],
        };
        let hadoop = |module| ["org.apache.hadoop".into(), format!("hadoop-{module}"), self.version().into()];
        let pinned = match self {
            // It is missing from the release's POM.
            Self::V1_2_1 => Some(["org.slf4j", "slf4j-log4j12", "1.7.5"]),
            // Maven would pick an older one, on which WebHDFS fails.
            Self::V2_7_3 => Some(["org.apache.httpcomponents", "httpclient", "4.2.5"]),
            _ => None,
        };
        let pinned = pinned.map(|artifact| artifact.map(String::from));
        let kms = (self == Self::V3_4_2).then_some(&"kms");
        modules.iter().chain(kms).map(hadoop).chain(pinned).collect()
    }
}

/// The class path entry for the artifacts and all that they need.
pub(super) fn fetch(label: &str, version: &str, artifacts: Vec<[String; 3]>) -> String {
    let dir = cache::entry(&cache::name_for(&format!("{label}-{version}"), &artifacts), |dir| {
        eprintln!("testkit: fetching {label} {version}");
        fs::create_dir_all(dir).and_then(|()| fs::write(dir.join("pom.xml"), pom(&artifacts))).expect("write a POM");
        run(Command::new(MAVEN.program("mvn"))
            .args(["-B", "-q", "dependency:copy-dependencies", "-DoutputDirectory=lib", "-DincludeScope=runtime"])
            .env("JAVA_HOME", Jdk::v17().home)
            .current_dir(dir));
    });
    format!("{}/lib/*", dir.display())
}

/// Old releases ask for a jar that JDKs no longer have.
const WITHOUT_TOOLS: &str =
    "<exclusions><exclusion><groupId>jdk.tools</groupId><artifactId>*</artifactId></exclusion></exclusions>";

fn pom(artifacts: &[[String; 3]]) -> String {
    let coordinates = |[group, artifact, version]: [&str; 3]| {
        format!("<groupId>{group}</groupId><artifactId>{artifact}</artifactId><version>{version}</version>")
    };
    let dependencies: String = artifacts
        .iter()
        .map(|artifact| {
            format!(
                "<dependency>{}{WITHOUT_TOOLS}</dependency>\n",
                coordinates(artifact.each_ref().map(String::as_str))
            )
        })
        .collect();
    format!(
        "<project><modelVersion>4.0.0</modelVersion>{}<dependencies>\n{dependencies}</dependencies></project>\n",
        coordinates(["howdah", "testkit", "0"])
    )
}
