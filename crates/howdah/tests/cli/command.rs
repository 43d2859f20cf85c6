//! Runs howdah, cut off from this machine's own Hadoop, Kerberos and cloud settings.

use std::ffi::OsStr;
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::Value;
use testkit::Sandbox;

use crate::running::Running;

pub const SLOW_FILE: u64 = 1 << 20;

/// Left to itself, each cloud's search for credentials reads the user's files and ends at the machine's metadata.
const NO_CLOUD_IDENTITY: [(&str, &str); 5] = [
    ("AWS_EC2_METADATA_DISABLED", "true"),
    ("AWS_CONFIG_FILE", "/dev/null"),
    ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
    ("AZURE_CREDENTIAL_TYPE", "access_key"),
    ("GOOGLE_BEARER_TOKEN", "none"),
];

static HOME: LazyLock<Sandbox> = LazyLock::new(Sandbox::create);

pub struct Howdah(pub Command);

#[derive(Debug)]
#[must_use]
pub struct Ended {
    /// Nothing if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn howdah<S: AsRef<OsStr>>(arguments: impl IntoIterator<Item = S>) -> Howdah {
    howdah_at(std::env::var_os("HOWDAH_PROGRAM").unwrap_or(env!("CARGO_BIN_EXE_howdah").into()), arguments)
}

pub fn howdah_at<S: AsRef<OsStr>>(program: impl AsRef<OsStr>, arguments: impl IntoIterator<Item = S>) -> Howdah {
    let mut command = HOME.command(program);
    let prefixes = ["HADOOP_", "HBASE_", "HOWDAH_RELAY", "KRB5", "AWS_", "AZURE_", "GOOGLE_", "SERVICE_ACCOUNT"];
    let is_inherited = |name: &OsStr| prefixes.iter().any(|it| name.to_string_lossy().starts_with(it));
    for (name, _) in std::env::vars_os().filter(|(name, _)| is_inherited(name)) {
        command.env_remove(name);
    }
    command.envs(NO_CLOUD_IDENTITY).env("HADOOP_CONF_DIR", HOME.mkdir("conf")).args(arguments);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    Howdah(command)
}

pub fn copy(source: impl AsRef<OsStr>, target: impl AsRef<OsStr>) -> Howdah {
    howdah(["copy".as_ref(), source.as_ref(), target.as_ref()])
}

pub fn diff(a: impl AsRef<OsStr>, b: impl AsRef<OsStr>) -> Howdah {
    howdah(["diff".as_ref(), a.as_ref(), b.as_ref()])
}

/// One field of each item in one of a report's lists, sorted.
#[track_caller]
pub fn listed<'a>(report: &'a Value, list: &str, field: &str) -> Vec<&'a str> {
    let items = report[list].as_array().unwrap_or_else(|| panic!("no {list} in {report}"));
    let mut values: Vec<_> = items.iter().map(|item| item[field].as_str().expect("the field is text")).collect();
    values.sort();
    values
}

#[track_caller]
pub fn assert_counts<const N: usize>(report: &Value, counts: [(&str, u64); N]) {
    assert_eq!(counts.map(|(name, _)| (name, report[name].as_u64().expect("a count"))), counts, "{report}");
}

impl Howdah {
    pub fn args<S: AsRef<OsStr>>(mut self, arguments: impl IntoIterator<Item = S>) -> Howdah {
        self.0.args(arguments);
        self
    }

    pub fn env(mut self, variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>) -> Howdah {
        self.0.envs(variables);
        self
    }

    #[expect(clippy::wrong_self_convention, reason = "it names a user, and converts nothing")]
    pub fn as_user(self, user: &str) -> Howdah {
        self.env([("HADOOP_USER_NAME", user)])
    }

    /// Slow enough to be caught in the middle of a file of [`SLOW_FILE`] bytes.
    pub fn slowly(self) -> Howdah {
        self.args(["--bandwidth", "512KiB"])
    }

    /// Gives it a rate at which these bytes take two seconds, and expects success no sooner.
    #[track_caller]
    pub fn keeps_to_a_rate_for(self, bytes: u64) {
        let began = Instant::now();
        self.args(["--bandwidth", &format!("{}B", bytes / 2)]).run().exits(0);
        assert!(began.elapsed() > Duration::from_millis(1800), "{:?}", began.elapsed());
    }

    pub fn start(mut self) -> Running {
        Running::new(self.0.spawn().expect("start howdah"))
    }

    pub fn run(self) -> Ended {
        self.start().wait()
    }

    /// Runs it with `--json`, and expects this exit code.
    #[track_caller]
    pub fn report(self, code: i32) -> Value {
        let ended = self.args(["--json"]).run();
        serde_json::from_str(&ended.exits(code).stdout).unwrap_or_else(|error| panic!("{error}: {ended:#?}"))
    }
}

impl Ended {
    #[track_caller]
    pub fn exits(&self, code: i32) -> &Ended {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(&self, words: &str) -> &Ended {
        assert!(self.stderr.contains(words), "expected {words:?} in:\n{}", self.stderr);
        self
    }
}

impl From<Output> for Ended {
    fn from(output: Output) -> Ended {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ended { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}
