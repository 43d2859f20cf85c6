//! The command line of a JVM that runs Hadoop's classes.

use std::fmt::Display;
use std::path::PathBuf;
use std::process::Command;

use crate::kerberos::Realm;
use crate::sandbox::Sandbox;
use crate::setup::{Hadoop, Jdk, own_classes};

/// Hadoop and its libraries reflect on the JDK's internals.
const OPENED_PACKAGES: [&str; 11] = [
    "java.base/java.lang",
    "java.base/java.lang.reflect",
    "java.base/java.io",
    "java.base/java.net",
    "java.base/java.nio",
    "java.base/java.util",
    "java.base/java.util.concurrent",
    "java.base/jdk.internal.misc",
    "java.base/sun.nio.ch",
    "java.security.jgss/sun.security.jgss",
    "java.security.jgss/sun.security.krb5",
];

pub(crate) const LOG4J: &str = "\
log4j.rootLogger=${testkit.log},stderr
log4j.appender.stderr=org.apache.log4j.ConsoleAppender
log4j.appender.stderr.target=System.err
log4j.appender.stderr.layout=org.apache.log4j.PatternLayout
log4j.appender.stderr.layout.ConversionPattern=%d{ABSOLUTE} %p %c{1}: %m%n
log4j.logger.org.apache.hadoop.util.NativeCodeLoader=ERROR
log4j.logger.org.apache.hadoop.mapreduce.Job=INFO
";

/// What a JVM is tuned for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tuning {
    /// A short life on few cores: a small heap, one collector thread, the quick compiler alone and no verifier.
    Test,
    /// The JVM's own compilers and collector, as in production.
    Benchmark,
}

impl Tuning {
    fn flags(self) -> &'static [&'static str] {
        match self {
            Self::Test => &[
                "-Xms48m",
                "-Xmx768m",
                "-XX:+UseSerialGC",
                "-XX:TieredStopAtLevel=1",
                "-XX:+UnlockDiagnosticVMOptions",
                "-XX:-BytecodeVerificationRemote",
            ],
            Self::Benchmark => &["-Xmx4g"],
        }
    }
}

#[derive(Clone)]
pub(crate) struct Jvm {
    java: PathBuf,
    flags: Vec<String>,
    classpath: Vec<String>,
}

impl Jvm {
    pub fn new(sandbox: &Sandbox, hadoop: Hadoop, tuning: Tuning, realm: Option<&Realm>) -> Self {
        if !sandbox.path().join("resources/log4j.properties").exists() {
            sandbox.write("resources/log4j.properties", LOG4J);
        }
        let mut flags: Vec<String> = tuning.flags().iter().map(|flag| flag.to_string()).collect();
        flags.extend([
            "-XX:-UsePerfData".into(), // A killed JVM would leave its file in /tmp.
            "-Djava.net.preferIPv4Stack=true".into(),
            format!("-Djava.io.tmpdir={}", sandbox.mkdir("tmp").display()),
            format!("-Dhadoop.log.dir={}", sandbox.mkdir("logs").display()),
        ]);
        flags.extend(OPENED_PACKAGES.map(|package| format!("--add-opens={package}=ALL-UNNAMED")));
        // Java ignores KRB5_CONFIG.
        flags.extend(realm.map(|realm| format!("-Djava.security.krb5.conf={}", realm.krb5_conf().display())));
        let directories = [sandbox.mkdir("conf"), sandbox.mkdir("resources"), own_classes()];
        let mut classpath: Vec<String> = directories.iter().map(|dir| dir.display().to_string()).collect();
        classpath.push(hadoop.classpath());
        Self { java: Jdk::v17().program("java"), flags, classpath }
    }

    /// With other jars in the place of Hadoop's.
    pub fn with_libraries(&self, entry: String) -> Self {
        let directories = self.classpath.iter().filter(|it| !it.contains('*')).cloned();
        Self { classpath: directories.chain([entry]).collect(), ..self.clone() }
    }

    pub fn set_property(&mut self, name: &str, value: impl Display) {
        self.flags.push(format!("-D{name}={value}"));
    }

    pub fn add_to_classpath(&mut self, entry: String) {
        self.classpath.push(entry);
    }

    pub fn flags(&self) -> &[String] {
        &self.flags
    }

    pub fn classpath(&self) -> &[String] {
        &self.classpath
    }

    /// `log_level` is log4j's.
    pub fn command(&self, sandbox: &Sandbox, log_level: &str, main_class: &str) -> Command {
        let mut command = sandbox.command(&self.java);
        command.args(&self.flags).arg(format!("-Dtestkit.log={log_level}"));
        command.args(["-cp", &self.classpath.join(":"), main_class]);
        command.env("LC_ALL", "C.UTF-8");
        for variable in ["HADOOP_USER_NAME", "HADOOP_PROXY_USER", "HADOOP_TOKEN_FILE_LOCATION", "KRB5CCNAME"] {
            command.env_remove(variable);
        }
        command
    }
}
