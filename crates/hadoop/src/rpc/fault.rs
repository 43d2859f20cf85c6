//! Why one try of a call failed, sorted by what to do about it.

use super::Error;
use super::error::simple_name;
use super::messages::{FATAL_UNAUTHORIZED, ResponseHeader};
use crate::Address;

#[derive(Clone, Debug)]
pub(super) enum Fault {
    /// The call was never sent.
    Unavailable(String),
    /// The server is up, but another one is active, or will be.
    Standby,
    /// The connection ended with the call in flight, so it may have run.
    Lost(String),
    /// The server asks for the call again later.
    Busy(Error),
    /// Trying again will not help.
    Final(Error),
}

impl Fault {
    /// For an exception that leaves the connection open.
    pub(super) fn of_exception(header: ResponseHeader) -> Fault {
        let message = without_stack_trace(&header.error_message).to_owned();
        let class = header.exception_class;
        match simple_name(&class) {
            // An observer answers these too, to a client that does not track its state.
            "StandbyException" | "ObserverRetryOnActiveException" => Fault::Standby,
            "RetriableException" => Fault::Busy(Error::Remote { class, message }),
            // That of a start-up ends by itself, and an administrator's often lasts only for a checkpoint.
            "SafeModeException" => Fault::Busy(Error::Remote { class, message: message.replace('\n', " ") }),
            _ => Fault::Final(Error::Remote { class, message }),
        }
    }

    /// For an exception after which the server closes the connection.
    pub(super) fn of_fatal_exception(header: ResponseHeader, address: &Address) -> Fault {
        let unauthorized = header.error_detail == FATAL_UNAUTHORIZED;
        let address = address.clone();
        match Fault::of_exception(header) {
            Fault::Final(refusal) if unauthorized => {
                Fault::Final(Error::Login { address, problem: explain_refusal(&refusal) })
            }
            Fault::Final(error) => {
                let problem = format!("it closed the connection, saying: {error}; see the server's log");
                Fault::Final(Error::Protocol { address, problem })
            }
            passing => passing,
        }
    }
}

pub(super) const DEMANDS_KERBEROS: &str = "it demands Kerberos, but the configuration in use does not say so; point \
                                           HADOOP_CONF_DIR at this cluster's configuration";

fn explain_refusal(refusal: &Error) -> String {
    let said = refusal.to_string();
    if said.contains("SIMPLE authentication is not enabled") {
        return DEMANDS_KERBEROS.to_owned();
    }
    let advice = if said.contains("GSS initiate failed") {
        // Only the server's log has the reason.
        "it rejected the Kerberos ticket: look for clock skew between this host, the server and the KDC, and then for \
         an outdated keytab on the server"
    } else if refusal.is("InvalidToken") || said.contains("DIGEST-MD5") {
        "the token has expired, was cancelled or is another cluster's: get a new one"
    } else if said.contains("impersonate") || said.contains("super-user") {
        "unset HADOOP_PROXY_USER, or allow it in the cluster's hadoop.proxyuser settings"
    } else {
        "ask the cluster's administrator to let this user in"
    };
    format!("{said}; {advice}")
}

fn without_stack_trace(message: &str) -> &str {
    message.split_once("\n\tat ").map_or(message, |(before, _)| before).trim_end()
}
