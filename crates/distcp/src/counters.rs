//! DistCp's counters. One that nothing has touched is left out.

use std::collections::BTreeMap;
use std::time::Duration;

use copy::{Outcome, Visit};

/// In the order in which they are printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Counter {
    Bandwidth,
    BytesCopied,
    BytesExpected,
    BytesFailed,
    BytesSkipped,
    Copied,
    Directories,
    Failed,
    Skipped,
}

impl Counter {
    /// As today's releases print it.
    pub fn title(self) -> &'static str {
        self.names().0
    }

    pub fn key(self) -> &'static str {
        self.names().1
    }

    /// Whether older releases printed it, under its key.
    pub fn is_old(self) -> bool {
        !matches!(self, Counter::Bandwidth | Counter::BytesExpected | Counter::Directories)
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Counter::Bandwidth => ("Bandwidth in Bytes", "BANDWIDTH_IN_BYTES"),
            Counter::BytesCopied => ("Bytes Copied", "BYTESCOPIED"),
            Counter::BytesExpected => ("Bytes Expected", "BYTESEXPECTED"),
            Counter::BytesFailed => ("Bytes Failed", "BYTESFAILED"),
            Counter::BytesSkipped => ("Bytes Skipped", "BYTESSKIPPED"),
            Counter::Copied => ("Files Copied", "COPY"),
            Counter::Directories => ("DIR_COPY", "DIR_COPY"),
            Counter::Failed => ("Files Failed", "FAIL"),
            Counter::Skipped => ("Files Skipped", "SKIP"),
        }
    }
}

#[derive(Default)]
pub(crate) struct Counters(BTreeMap<Counter, u64>);

impl Counters {
    pub fn count(&mut self, visit: &Visit) {
        let amounts: &[_] = match visit.outcome {
            Outcome::Directory => &[(Counter::Directories, 1)],
            Outcome::Skipped => &[(Counter::Skipped, 1), (Counter::BytesSkipped, visit.size)],
            Outcome::Copied(sent) => {
                &[(Counter::Copied, 1), (Counter::BytesCopied, sent), (Counter::BytesExpected, visit.size)]
            }
            Outcome::Failed(_) => &[(Counter::Failed, 1), (Counter::BytesFailed, visit.size)],
        };
        for (counter, amount) in amounts {
            *self.0.entry(*counter).or_default() += amount;
        }
    }

    pub fn failed(&self) -> u64 {
        self.0.get(&Counter::Failed).copied().unwrap_or(0)
    }

    /// `failed` has the failures that were not of a file's bytes too, so that an alert on that counter sees each one.
    pub fn close(mut self, failed: u64, elapsed: Duration) -> BTreeMap<Counter, u64> {
        if failed > self.failed() {
            self.0.insert(Counter::Failed, failed);
        }
        let sent = self.0.get(&Counter::BytesCopied).copied().unwrap_or(0);
        if !self.0.is_empty() {
            self.0.insert(Counter::Bandwidth, sent / elapsed.as_secs().max(1));
        }
        self.0
    }
}
