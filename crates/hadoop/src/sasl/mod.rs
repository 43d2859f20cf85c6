//! The two SASL mechanisms that Hadoop uses, apart from the messages that carry them.

mod digest;
mod exchange;
mod gssapi;
mod protection;

use std::sync::Arc;

use parking_lot::Mutex;

pub(crate) use digest::Digest;
pub use exchange::{Exchange, ExchangeError, KerberosService};
pub(crate) use gssapi::Gssapi;
pub(crate) use protection::{Protection, Protections};

/// The most bytes to wrap at once. Java takes 64 KiB with the wrapping.
pub const LARGEST_MESSAGE: usize = (64 << 10) - 256;

#[derive(Clone, Debug, thiserror::Error)]
pub enum SaslError {
    #[error("protection mismatch: it offers {offered}, but {key} is {accepted}; set that as the cluster does")]
    ProtectionMismatch { offered: String, key: &'static str, accepted: String },

    #[error("the SASL exchange failed ({0}); check what lies between this host and the server")]
    Broken(String),
}

/// The client's end of an exchange in which each side proves who it is.
pub(crate) trait Mechanism: Send {
    fn respond(&mut self, challenge: &[u8]) -> Result<Vec<u8>, SaslError>;

    /// What was agreed. `None` until the server has proved who it is.
    fn protection(&self) -> Option<Protection>;

    fn wrap(&mut self, message: &[u8]) -> Result<Vec<u8>, SaslError>;

    fn unwrap(&mut self, wrapped: &[u8]) -> Result<Vec<u8>, SaslError>;
}

/// Signs or encrypts the messages that follow an exchange. A connection's reader and writer each hold a clone.
#[derive(Clone)]
pub struct Layer(Arc<Mutex<Box<dyn Mechanism>>>);

impl Layer {
    /// For when the server has announced success. `None` if messages go as they are.
    pub(crate) fn after(mechanism: Box<dyn Mechanism>) -> Result<Option<Layer>, SaslError> {
        match mechanism.protection() {
            None => Err(SaslError::Broken("the server did not prove who it is".into())),
            Some(Protection::Authentication) => Ok(None),
            Some(_) => Ok(Some(Layer(Arc::new(Mutex::new(mechanism))))),
        }
    }

    pub fn wrap(&self, message: &[u8]) -> Result<Vec<u8>, SaslError> {
        self.0.lock().wrap(message)
    }

    pub fn unwrap(&self, wrapped: &[u8]) -> Result<Vec<u8>, SaslError> {
        self.0.lock().unwrap(wrapped)
    }
}

fn broken(cause: impl ToString) -> SaslError {
    SaslError::Broken(cause.to_string())
}
