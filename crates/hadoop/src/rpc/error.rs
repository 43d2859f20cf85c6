//! Why a call failed for good, after whatever retries applied.

use crate::Address;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The server threw an exception. `class` is its full Java name.
    #[error("{message} ({})", simple_name(class))]
    Remote { class: String, message: String },

    /// No server would take the call. It may have run all the same, if a connection was lost with it in flight.
    #[error("cannot reach {}; check the address, and that the service is running and active", list_causes(causes))]
    Unreachable { causes: Vec<(Address, String)> },

    #[error("cannot log in to {address}: {problem}")]
    Login { address: Address, problem: String },

    /// What the server sent makes no sense, or it found that of what it was sent.
    #[error("the exchange with {address} failed: {problem}")]
    Protocol { address: Address, problem: String },
}

impl Error {
    /// The cause in [`Error::Unreachable`] for a server that is up, and leaves calls to another.
    pub const STANDBY: &str = "it is a standby";

    /// Whether the server threw exactly this class, named without its package or outer class.
    pub fn is(&self, simple_class_name: &str) -> bool {
        matches!(self, Error::Remote { class, .. } if simple_name(class) == simple_class_name)
    }

    /// Whether each server that was asked is up, and leaves the call to another.
    pub fn is_of_a_standby(&self) -> bool {
        let Error::Unreachable { causes } = self else { return false };
        !causes.is_empty() && causes.iter().all(|it| it.1 == Error::STANDBY)
    }
}

pub(super) fn simple_name(class: &str) -> &str {
    class.rsplit(['.', '$']).next().unwrap_or(class)
}

fn list_causes(causes: &[(Address, String)]) -> String {
    if causes.is_empty() {
        return "a service that has no address".to_owned();
    }
    causes.iter().map(|(address, cause)| format!("{address} ({cause})")).collect::<Vec<_>>().join(" or ")
}
