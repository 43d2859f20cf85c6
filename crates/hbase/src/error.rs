//! Why a call failed, and whether another try may work.

use hadoop::Address;

use crate::TableName;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The server marks these as final, and means only that the scanner is.
const OF_A_LOST_SCANNER: [&str; 4] =
    ["UnknownScannerException", "OutOfOrderScannerNextException", "ScannerResetException", "LeaseException"];
/// The region is where it was, and wants a pause.
const OF_A_BUSY_SERVER: [&str; 5] = [
    "RegionTooBusyException",
    "CallQueueTooBigException",
    "CallDroppedException",
    "RpcThrottlingException",
    "ThrottlingException",
];
/// The exceptions inside a batch's reply come without the mark.
const FINAL: [&str; 8] = [
    "DoNotRetryIOException",
    "AccessDeniedException",
    "NoSuchColumnFamilyException",
    "FailedSanityCheckException",
    "ConstraintException",
    "QuotaExceededException",
    "SpaceLimitingException",
    "RequestTooBigException",
];
const LONGEST_MESSAGE: usize = 500;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// `class` is without its package.
    #[error("{message} ({class})")]
    Remote { class: String, message: String, is_final: bool },

    /// A server is down, or a region is between servers.
    #[error("{0}; check the address, and that HBase is running")]
    Unavailable(String),

    #[error("cannot log in to {address}: {problem}")]
    Login { address: Address, problem: String },

    #[error("the exchange with {address} failed: {problem}; check that it is HBase 2")]
    Protocol { address: Address, problem: String },

    #[error("there is no table {0}; check its name, and its namespace")]
    NoTable(TableName),

    #[error("the table {0} is disabled; enable it")]
    Disabled(TableName),

    #[error("{0}")]
    Invalid(String),
}

impl Error {
    /// Keeps the first line of a stack trace.
    pub(crate) fn thrown(class: &str, trace: &str, is_final: bool) -> Error {
        let line = trace.lines().next().unwrap_or_default();
        let message = line.trim_start_matches(&format!("{class}: ")).replace(char::is_control, " ");
        let class = class.rsplit(['.', '$']).next().unwrap_or(class);
        Error::Remote {
            is_final: (is_final || FINAL.contains(&class)) && !OF_A_LOST_SCANNER.contains(&class),
            class: class.into(),
            message: message.chars().take(LONGEST_MESSAGE).collect(),
        }
    }

    pub(crate) fn protocol(address: &Address, problem: impl ToString) -> Error {
        Error::Protocol { address: address.clone(), problem: problem.to_string() }
    }

    pub fn is(&self, simple_class_name: &str) -> bool {
        matches!(self, Error::Remote { class, .. } if class == simple_class_name)
    }

    /// If a caller gets such an error, the client has tried for long.
    pub fn is_passing(&self) -> bool {
        matches!(self, Error::Remote { is_final: false, .. } | Error::Unavailable(_))
    }

    /// Whether what is known of the region's or the master's place may be out of date.
    pub(crate) fn doubts_the_place(&self) -> bool {
        !OF_A_BUSY_SERVER.iter().any(|class| self.is(class))
    }
}
