//! What a check has found, and what to do about it.

use std::fmt::Display;

use store::{Error, ErrorKind, Result};

/// Errors name options, and a job has keys in their place.
const KEYS: [(&str, &str); 3] =
    [("--key-file", "key_file"), ("--lock-for", "lock_for"), ("--repository", "repository = true")];
const MOST_SHOWN: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Configuration,
    Login,
    NameNode,
    DataNodes,
    Clock,
    Reach,
    Sides,
    Read,
    Write,
    Owners,
    Repository,
    Archive,
    Ttl,
    Logs,
    Snapshots,
    Retention,
    Zones,
    Continuous,
    Commands,
}

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Fine,
    /// A backup would succeed as far as was tried, and someone should know this.
    Note,
    Failed,
    Unreachable,
    /// The configuration is wrong.
    Invalid,
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub need: Need,
    pub verdict: Verdict,
    pub text: String,
    /// All but what is fine have one.
    pub fix: Option<String>,
}

/// Of one cluster or one job.
pub struct Section {
    pub name: String,
    pub findings: Vec<Finding>,
}

impl Need {
    pub fn word(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn fine(self, text: impl Display) -> Finding {
        Finding { need: self, verdict: Verdict::Fine, text: text.to_string(), fix: None }
    }

    pub fn note(self, text: impl Display, fix: impl Display) -> Finding {
        self.fine(text).judged(Verdict::Note).with_fix(fix)
    }

    pub fn failed(self, text: impl Display, fix: impl Display) -> Finding {
        self.note(text, fix).judged(Verdict::Failed)
    }

    /// An error ends with its next step, if it has one.
    pub fn error(self, error: Error) -> Finding {
        let (cause, fix) = error.cause.rsplit_once("; ").unwrap_or((&error.cause, usual_fix(error.kind)));
        let in_a_job = |text: &str| KEYS.iter().fold(text.to_owned(), |text, (option, key)| text.replace(option, key));
        let finding = self.failed(Error { cause: in_a_job(cause), ..error.clone() }, in_a_job(fix));
        let is_out_of_reach = matches!(error.kind, ErrorKind::Unreachable | ErrorKind::Unavailable);
        if is_out_of_reach { finding.judged(Verdict::Unreachable) } else { finding }
    }

    pub(super) fn error_unless_denied(self, error: Error, fix_if_denied: impl Display) -> Finding {
        if error.kind == ErrorKind::Denied { self.error(error).with_fix(fix_if_denied) } else { self.error(error) }
    }

    pub(super) fn or_error(self, finding: Result<Finding>) -> Finding {
        finding.unwrap_or_else(|error| self.error(error))
    }
}

fn usual_fix(kind: ErrorKind) -> &'static str {
    match kind {
        ErrorKind::NotFound => "check the path",
        ErrorKind::Invalid => "correct the job, or its cluster's settings",
        ErrorKind::Unreachable | ErrorKind::Unavailable => "check that it is running, and the network",
        _ => "see the log of that server or system",
    }
}

impl Finding {
    /// For a job whose URLs could not be made into stores.
    pub(super) fn of_login(error: Error) -> Finding {
        match error.kind {
            ErrorKind::Unreachable => Need::Login.error(error),
            _ => Need::Configuration.error(error).judged(Verdict::Invalid),
        }
    }

    pub(super) fn judged(self, verdict: Verdict) -> Finding {
        Finding { verdict, ..self }
    }

    pub(super) fn with_fix(self, fix: impl Display) -> Finding {
        Finding { fix: Some(fix.to_string()), ..self }
    }

    pub(super) fn is_failure(&self) -> bool {
        self.verdict > Verdict::Note
    }
}

impl Section {
    pub fn verdict(&self) -> Verdict {
        self.findings.iter().map(|finding| finding.verdict).max().unwrap_or(Verdict::Fine)
    }
}

/// The first few, and the number of the rest.
pub(super) fn some_of(all: impl IntoIterator<Item = impl Display>) -> String {
    let mut all = all.into_iter();
    let shown = Vec::from_iter(all.by_ref().take(MOST_SHOWN).map(|it| it.to_string())).join(", ");
    match all.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
