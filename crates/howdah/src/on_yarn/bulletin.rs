//! What a master tells its clients, and what it leaves with the ResourceManager for those that come too late.

use copy::Counts;
use serde::{Deserialize, Serialize};

/// A ResourceManager keeps 64 KiB of diagnostics.
pub const LONGEST_KEPT: usize = 24 << 10;
const BEFORE_CODE: &str = "howdah's exit code: ";
const BEFORE_REPORT: &str = "\nReport:\n";
const BEFORE_LOG: &str = "\nEnd of the log:\n";

/// The first message to a master.
#[derive(Serialize, Deserialize)]
pub enum Caller {
    Worker,
    Client,
    /// YARN has given this master up, and started the caller in its place.
    Successor,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Question {
    /// How much the client has of each.
    pub log: u64,
    pub report: u64,
    pub wants_a_stop: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Bulletin {
    pub counts: Counts,
    /// Whole lines.
    pub log: Vec<u8>,
    /// Only once no other master will write one.
    pub report: Vec<u8>,
    /// Once nothing more will come.
    pub exit_code: Option<u8>,
}

#[derive(Debug, PartialEq)]
pub struct Epitaph {
    pub exit_code: u8,
    /// Nothing if it was too long.
    pub report: Option<String>,
    pub log: String,
}

impl Epitaph {
    pub fn write(&self) -> String {
        let report = self.report.as_ref().map(|report| format!("{BEFORE_REPORT}{report}")).unwrap_or_default();
        format!("{BEFORE_CODE}{}{report}{BEFORE_LOG}{}", self.exit_code, self.log)
    }

    pub fn read(diagnostics: &str) -> Option<Epitaph> {
        let (head, log) = diagnostics.split_once(BEFORE_CODE)?.1.split_once(BEFORE_LOG)?;
        let (code, report) = head.split_once(BEFORE_REPORT).map_or((head, None), |(code, it)| (code, Some(it.into())));
        Some(Epitaph { exit_code: code.parse().ok()?, report, log: log.into() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_epitaph_reads_back_after_what_yarn_has_added_and_nothing_else_is_one() {
        for report in [None, Some(String::new()), Some("1 file copied\n".into())] {
            let epitaph = Epitaph { exit_code: 130, report, log: "a\nb\n".into() };
            assert_eq!(Epitaph::read(&format!("Attempt recovered after RM restart{}", epitaph.write())), Some(epitaph));
        }
        assert_eq!(Epitaph::read("AM Container exited with exitCode: 0"), None);
    }
}
