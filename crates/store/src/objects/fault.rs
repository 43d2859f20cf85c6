//! What a failed request means, and whether another try can help.

use std::time::Duration;

use http::{HeaderMap, StatusCode};

use super::reply::{Element, header, parse};
use crate::{Error, ErrorKind};

pub(super) const DAMAGED: &str = "; the bytes were damaged on the way, so check the network";

pub(super) struct Fault {
    pub error: Error,
    pub retry: Retry,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Retry {
    Never,
    AFewTimes,
    Patiently,
}

pub(super) fn changed_meanwhile() -> Error {
    Error::new(ErrorKind::Changed, "someone else changed it meanwhile; run again")
}

impl From<Error> for Fault {
    fn from(error: Error) -> Fault {
        Fault { error, retry: Retry::Never }
    }
}

impl Fault {
    pub fn silence(server: &str, limit: Duration) -> Fault {
        let cause = format!("{server} said nothing for {limit:?}; check the endpoint and the network");
        Fault { error: Error::new(ErrorKind::Unreachable, cause), retry: Retry::Patiently }
    }

    pub fn transport(server: &str, error: reqwest::Error) -> Fault {
        let (cause, retry) = match hadoop::http::Error::from(error) {
            error @ hadoop::http::Error::Untrusted { .. } => (format!("{server}: {error}"), Retry::Never),
            error => (format!("{server}: {error}; check the endpoint and the network"), Retry::Patiently),
        };
        Fault { error: Error::new(ErrorKind::Unreachable, cause), retry }
    }

    /// S3 sends its status before it copies or joins, and any error after.
    pub fn late(text: &str) -> Fault {
        Fault::refusal(StatusCode::INTERNAL_SERVER_ERROR, &HeaderMap::new(), text)
    }

    /// Only the code and the message's first line are shown. The rest can repeat the request, with its secrets.
    pub fn refusal(status: StatusCode, headers: &HeaderMap, text: &str) -> Fault {
        use {ErrorKind::*, Retry::*};
        let document = parse(text).ok();
        let field = |name| document.as_ref().and_then(|it| it.root_element().optional(name)?.lines().next());
        // The answer to a HEAD has no body.
        let code = field("Code").or(header(headers, "x-ms-error-code")).or(header(headers, "x-minio-error-code"));
        let (kind, retry, advice) = match (code.unwrap_or_default(), status.as_u16()) {
            ("NoSuchBucket" | "ContainerNotFound", _) => (Invalid, Never, "; check the bucket's name, or create it"),
            (
                "InvalidAccessKeyId"
                | "SignatureDoesNotMatch"
                | "ExpiredToken"
                | "InvalidToken"
                | "InvalidTokenId"
                | "AuthenticationFailed",
                _,
            )
            | (_, 401) => (Unreachable, AFewTimes, "; check the credentials"),
            ("RequestTimeTooSkewed", _) => (Unreachable, AFewTimes, "; set this machine's clock"),
            ("AuthorizationHeaderMalformed", _) | (_, 301) => (Invalid, Never, "; check the endpoint and the region"),
            ("BadDigest" | "XAmzContentChecksumMismatch" | "Md5Mismatch", _) => (Other, AFewTimes, DAMAGED),
            ("InvalidObjectState" | "BlobArchived", _) => (Other, Never, "; restore it from the archive first"),
            ("PreconditionFailed" | "BlobAlreadyExists", _) | (_, 412) => {
                (Changed, Never, "; someone else changed it meanwhile, so run again")
            }
            (_, 416) => (Corrupt, Never, "; it is shorter than it was"),
            ("DirectoryIsNotEmpty", _) => (Exists, Never, ""),
            ("NoSuchKey" | "NoSuchUpload", _) | (_, 404) => (NotFound, Never, ""),
            ("QuotaExceeded" | "XMinioAdminBucketQuotaExceeded", _) | (_, 507) => (Full, Never, ""),
            ("AccessDenied", _) | (_, 403) => (Denied, Never, ""),
            ("XMinioInvalidObjectName" | "KeyTooLongError", _) | (_, 501) => (Unsupported, Never, ""),
            ("RequestTimeout" | "IncompleteBody" | "ConditionalRequestConflict" | "OperationAborted", _)
            | (_, 307 | 408 | 429 | 500..) => (Unavailable, Patiently, "; run again later"),
            _ => (Other, Never, ""),
        };
        let said = code.map_or(status.to_string(), str::to_owned);
        let message = field("Message").map(|it| format!(" ({})", it.trim_end_matches('.'))).unwrap_or_default();
        let cause = format!("the service answered {said}{message}{advice}").replace(char::is_control, " ");
        Fault { error: Error::advised(kind, cause), retry }
    }
}
