//! Why a request failed, sorted by what to do about it.

use hadoop::{Address, http, rpc};
use reqwest::StatusCode;
use serde::Deserialize;

use crate::Error;

const LONGEST_MESSAGE: usize = 1000;

pub(super) enum Fault {
    /// There was no answer, so the call may have run.
    Lost(String),
    Standby,
    /// The server asks for the call again later.
    Busy(Error),
    Final(Error),
}

#[derive(Deserialize)]
struct Envelope {
    #[serde(rename = "RemoteException")]
    exception: Exception,
}

#[derive(Deserialize)]
struct Exception {
    #[serde(rename = "javaClassName")]
    class: String,
    message: Option<String>,
}

impl Fault {
    pub fn of_transport(error: http::Error, address: &Address) -> Fault {
        match error {
            // Jetty 6 puts an error's message in the status line, whatever characters the path in it has.
            http::Error::Unreachable(cause) if cause.contains("invalid HTTP status") => {
                Fault::Final(remote("web server", "it refused, in words that are not valid HTTP"))
            }
            http::Error::Unreachable(cause) => Fault::Lost(cause),
            http::Error::Kerberos(error) if error.is_passing() => Fault::Lost(error.to_string()),
            other => Fault::Final(login(address, other.to_string())),
        }
    }

    pub fn of_reply(status: StatusCode, body: &[u8], address: &Address) -> Fault {
        let Ok(Envelope { exception }) = serde_json::from_slice(body) else {
            return Fault::of_page(status, &String::from_utf8_lossy(body), address);
        };
        let error = remote(&exception.class, &exception.message.unwrap_or_default());
        let any = |classes: &[&str]| classes.iter().any(|class| error.is(class));
        // A standby that cannot check a token wraps its refusal.
        let wraps = |class| error.is("SecurityException") && error.says(class);
        if any(&["StandbyException", "ObserverRetryOnActiveException"]) || wraps("StandbyException") {
            Fault::Standby
        } else if any(&["RetriableException", "SafeModeException"]) || wraps("RetriableException") {
            Fault::Busy(error)
        } else if any(&["SecurityException", "InvalidToken", "AuthorizationException", "AuthenticationException"]) {
            Fault::Final(refused_login(address, &error.to_string()))
        } else {
            Fault::Final(error)
        }
    }

    /// A web server's own page, which says nothing about any file: its 404 is never a file that is missing.
    fn of_page(status: StatusCode, page: &str, address: &Address) -> Fault {
        let title = page.split_once("<title>").and_then(|(_, rest)| rest.split_once("</title>"));
        let said = title.map_or(status.to_string(), |(title, _)| presentable(title));
        match status.as_u16() {
            408 | 429 | 502..=504 => Fault::Lost(said),
            403 if page.is_empty() => Fault::Final(remote("AccessControlException", "the gateway forbids this")),
            401 | 403 => Fault::Final(refused_login(address, &said)),
            400 | 500 => Fault::Final(remote("web server", &said)),
            _ => Fault::Final(Error::Rpc(rpc::Error::Protocol {
                address: address.clone(),
                problem: format!("it answered \"{said}\"; check the URL's scheme and port, and that it serves that"),
            })),
        }
    }
}

fn refused_login(address: &Address, said: &str) -> Error {
    let lower = said.to_lowercase();
    let advice = if lower.contains("impersonate") || lower.contains("super-user") {
        "unset HADOOP_PROXY_USER, or allow it in the cluster's proxyuser settings"
    } else if lower.contains("token") {
        "the token has expired, was cancelled or is another cluster's: get a new one"
    } else {
        "if it demands Kerberos, point HADOOP_CONF_DIR at its configuration and use the host name of its HTTP principal"
    };
    login(address, format!("{said}; {advice}"))
}

fn login(address: &Address, problem: String) -> Error {
    Error::Rpc(rpc::Error::Login { address: address.clone(), problem })
}

/// The error that RPC gives for this exception.
pub(super) fn remote(class: &str, message: &str) -> Error {
    Error::Rpc(rpc::Error::Remote { class: class.into(), message: presentable(message) })
}

pub(super) fn missing(path: &str) -> Error {
    remote("FileNotFoundException", &format!("{path} does not exist"))
}

pub(super) fn taken(path: &str) -> Error {
    remote("FileAlreadyExistsException", &format!("{path} already exists"))
}

/// One line, with no stack trace, and no token from a URL that the server quotes.
fn presentable(message: &str) -> String {
    let message = message.split("\n\tat ").next().unwrap_or_default().trim_end().replace(char::is_control, " ");
    let mut parts = message.split("delegation=");
    let first = parts.next().unwrap_or_default().to_owned();
    let is_of_token = |it: char| it.is_ascii_alphanumeric() || "-_=%".contains(it);
    let whole = parts.fold(first, |whole, part| whole + "delegation=HIDDEN" + part.trim_start_matches(is_of_token));
    whole.chars().take(LONGEST_MESSAGE).collect()
}

pub(super) fn is_remote(error: &Error) -> bool {
    matches!(error, Error::Rpc(rpc::Error::Remote { .. }))
}

pub(super) fn is_login(error: &Error) -> bool {
    matches!(error, Error::Rpc(rpc::Error::Login { .. }))
}

pub(super) fn is_missing(error: &Error) -> bool {
    error.is("FileNotFoundException")
}

/// Whether the server is too old for the operation.
pub(super) fn is_unknown(error: &Error) -> bool {
    error.says("parameter \"op\"") || error.says("HttpFSFileSystem.Operation.") || error.says("Invalid Operation [")
}

/// Nothing in place of the errors that `is_expected` picks.
pub(super) fn unless<T>(is_expected: fn(&Error) -> bool, outcome: Result<T, Error>) -> Result<Option<T>, Error> {
    match outcome {
        Err(error) if is_expected(&error) => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// For a call that moves a file's bytes. What is not about the file itself is a fault that another try may get past.
pub(super) fn of_data(error: Error) -> Error {
    const LASTING_CLASSES: [&str; 11] = [
        "FileNotFoundException",
        "FileAlreadyExistsException",
        "AlreadyBeingCreatedException",
        "ParentNotDirectoryException",
        "AccessControlException",
        "DSQuotaExceededException",
        "NSQuotaExceededException",
        "QuotaByStorageTypeExceededException",
        "PathComponentTooLongException",
        "MaxDirectoryItemsExceededException",
        "InvalidPathException",
    ];
    const LASTING_WORDS: [&str; 6] = [
        "Specified block size",
        "must divide block size",
        "Requested replication",
        "is under construction",
        "Byte-per-checksum not matched",
        "Invalid value for webhdfs parameter",
    ];
    let lasts = LASTING_CLASSES.iter().any(|it| error.is(it)) || LASTING_WORDS.iter().any(|it| error.says(it));
    if error.says("out of the range") || error.says("File not found") {
        Error::Changed
    } else if is_remote(&error) && !lasts {
        Error::DataNodes(error.to_string())
    } else {
        error
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(status: u16, body: &str) -> Error {
        match Fault::of_reply(status.try_into().unwrap(), body.as_bytes(), &Address::parse("nn", 1).unwrap()) {
            Fault::Final(error) => error,
            _ => panic!("{body} is taken for a fault that passes"),
        }
    }

    #[test]
    fn only_the_file_systems_own_word_makes_a_file_missing() {
        let thrown = r#"{"RemoteException":{"javaClassName":"java.io.FileNotFoundException","message":null}}"#;
        assert!(is_missing(&refusal(404, thrown)));
        assert!(!is_missing(&refusal(404, "<html><title>Error 404 Not Found</title>")));
    }

    #[test]
    fn a_token_that_a_server_quotes_is_hidden() {
        let url = "/f?op=OPEN&delegation=Ab-c_9&x=1 and delegation=Ab-c_9";
        let thrown = format!(r#"{{"RemoteException":{{"javaClassName":"E","message":"{url}"}}}}"#);
        for body in [thrown, format!("<title>{url}</title>")] {
            let said = refusal(500, &body).to_string();
            assert!(said.contains("&x=1") && !said.contains("Ab-c"), "{said}");
        }
    }
}
